//! A simulator that its own host functions can use again, though they get no reference to it.
//!
//! Whoever may use the simulator next finds a pointer to it in a cell, and empties the cell
//! meanwhile. A host function is given the simulator as `&mut`, and puts that in the cell for as
//! long as the user's function runs. So the borrows nest, as they would with an argument.

use std::cell::Cell;
use std::ptr::NonNull;
use std::rc::Rc;

use crate::Simulator;

#[derive(Default)]
pub(super) struct Turn(Cell<Option<NonNull<Simulator>>>);

pub(super) struct Reentrant {
    /// From a `Box`.
    owned: NonNull<Simulator>,
    turn: Rc<Turn>,
}

/// Puts the cell's earlier content back, also during a panic.
struct Restore<'a>(&'a Turn, Option<NonNull<Simulator>>);

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.0.0.set(self.1);
    }
}

impl Turn {
    /// Lets `action` use `simulator` through its [`Reentrant`].
    pub fn offer<T>(&self, simulator: &mut Simulator, action: impl FnOnce() -> T) -> T {
        let _offered = Restore(self, self.0.replace(Some(simulator.into())));
        action()
    }
}

impl Reentrant {
    /// `create` is given what the simulator's host functions need.
    pub fn new(create: impl FnOnce(Rc<Turn>) -> Simulator) -> Self {
        let turn = Rc::<Turn>::default();
        let owned = NonNull::from(Box::leak(Box::new(create(Rc::clone(&turn)))));
        turn.0.set(Some(owned));
        Self { owned, turn }
    }

    pub fn with<T>(&self, action: impl FnOnce(&mut Simulator) -> T) -> T {
        let taken = Restore(&self.turn, self.turn.0.take());
        let mut pointer = (taken.1).expect("only a host function may use a machine that is in use");
        // SAFETY: a pointer in the cell is the innermost borrow, and we have taken it out.
        action(unsafe { pointer.as_mut() })
    }
}

impl Drop for Reentrant {
    fn drop(&mut self) {
        // SAFETY: `new` leaked this box, and every use of it borrows `self`.
        drop(unsafe { Box::from_raw(self.owned.as_ptr()) });
    }
}
