//! A simulated machine: one simulator for each thread that uses it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ptr;
use std::rc::Rc;
use std::sync::{Arc, Weak};

use super::host_functions;
use super::turn::Reentrant;
use crate::{Options, Simulator};

#[derive(Clone)]
pub(super) struct Simulated(Arc<Identity>);

/// Its address tells machines apart. A `Weak` keeps that from being used again.
struct Identity(Options);

type Simulators = BTreeMap<usize, (Weak<Identity>, Rc<Reentrant>)>;

thread_local! {
    /// A simulator is dropped only while this is not borrowed, as its closures may own machines.
    static SIMULATORS: RefCell<Simulators> = const { RefCell::new(BTreeMap::new()) };
}

impl Simulated {
    pub fn new(options: Options) -> Self {
        let simulated = Self(Arc::new(Identity(options)));
        // So that a lack of memory shows here.
        simulated.of_this_thread();
        simulated
    }

    pub fn options(&self) -> &Options {
        &self.0.0
    }

    pub fn with<T>(&self, action: impl FnOnce(&mut Simulator) -> T) -> T {
        self.of_this_thread().with(|simulator| {
            simulator.catch_up();
            action(simulator)
        })
    }

    fn of_this_thread(&self) -> Rc<Reentrant> {
        let key = self.0.key();
        let found = SIMULATORS.try_with(|all| Some(Rc::clone(&all.borrow().get(&key)?.1)));
        if let Ok(Some(simulator)) = found {
            return simulator;
        }
        let simulator = Rc::new(Reentrant::new(|turn| {
            // SAFETY: every method of `Machine` that runs code or gives the simulator is unsafe.
            unsafe { Simulator::for_machine(*self.options(), host_functions::for_simulator(turn)) }
        }));
        // While the thread exits this may fail, and the simulator then serves for one use.
        let _orphans = SIMULATORS.try_with(|all| {
            let all = &mut *all.borrow_mut();
            all.insert(key, (Arc::downgrade(&self.0), Rc::clone(&simulator)));
            // Those of machines whose last handle was dropped by another thread.
            let dead = all.iter().filter(|(_, it)| it.0.strong_count() == 0);
            let dead = Vec::from_iter(dead.map(|(&key, _)| key));
            Vec::from_iter(dead.iter().map(|key| all.remove(key)))
        });
        simulator
    }
}

impl Identity {
    fn key(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        let _simulator = SIMULATORS.try_with(|all| all.borrow_mut().remove(&self.key()));
    }
}
