//! The Rust functions that simulated machines call. Each has one address in all of them.

use std::any::TypeId;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::turn::Turn;
use crate::ExternFunction;
use crate::call::Callback;
use crate::simulator::{HostFunctions, shared_function_address};

/// Makes a function's callback for one simulator.
type Adapter = Box<dyn Fn(Rc<Turn>) -> Callback + Send>;

struct Known {
    /// Each function's number, under its address and type.
    numbers: BTreeMap<(u64, TypeId), usize>,
    adapters: Vec<Adapter>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known {
        numbers: BTreeMap::new(),
        adapters: Vec::new(),
    });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn address_of<F: ExternFunction + 'static>(function: F) -> u64 {
    let Known { numbers, adapters } = &mut *known();
    let entry = numbers.entry((function.address(), TypeId::of::<F>()));
    shared_function_address(*entry.or_insert_with(|| {
        adapters.push(Box::new(move |turn| {
            Callback::typed(move |simulator, arguments| {
                // SAFETY: whoever called the code has promised that it calls functions rightly.
                Ok(turn.offer(simulator, || unsafe { function.invoke(arguments) }))
            })
        }));
        adapters.len() - 1
    }))
}

/// All of them, present and future, for the simulator of `turn`.
pub(super) fn for_simulator(turn: Rc<Turn>) -> HostFunctions {
    let made = RefCell::new(HashMap::<usize, Rc<Callback>>::new());
    Box::new(move |number| {
        if let Some(callback) = made.borrow().get(&number) {
            return Some(Rc::clone(callback));
        }
        let callback = Rc::new(known().adapters.get(number)?(Rc::clone(&turn)));
        made.borrow_mut().insert(number, Rc::clone(&callback));
        Some(callback)
    })
}
