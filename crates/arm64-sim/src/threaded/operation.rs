//! Operations, and the handlers of those that do not branch.
//!
//! The compiler does not turn a call into a jump in a function that has lent out one of its locals.
//! So only closures that are known to be simple are inlined into their handlers. The others are
//! called, which keeps their frames from piling up on the host's stack.

use std::mem::needs_drop;

use super::node::{Cursor, Exit, Fuel, Handler, Node, Unit, faulted};
use crate::cpu::{Cpu, Mask, Registers};
use crate::fault_kind::Trap;

/// Drops the closure of a node.
pub(super) type Destructor = unsafe fn(Cursor);

impl<T> Node<T> {
    const DESTRUCTOR: Option<Destructor> = match needs_drop::<T>() {
        true => Some(destroy::<T>),
        false => None,
    };
}

unsafe fn destroy<T>(at: Cursor) {
    // SAFETY: whoever owns the node calls this once.
    unsafe { at.0.cast::<Node<T>>().cast_mut().drop_in_place() }
}

/// An instruction, ready to run.
pub(crate) struct Operation {
    /// The node, and then one that ends the run.
    units: Box<[Unit]>,
    destructor: Option<Destructor>,
    is_branch: bool,
}

// The generic functions here are compiled for each of several hundred closures. To keep builds
// short, they leave what they can to functions that are not generic.
impl Operation {
    /// # Safety
    ///
    /// `handler` must be one for a `Node<T>`, and `is_branch` true if it follows links.
    pub(super) unsafe fn new<T: 'static>(handler: Handler, data: T, is_branch: bool) -> Self {
        let mut units = with_end(Node::<T>::UNITS);
        // SAFETY: there is room for the node, and it needs no more alignment than a unit.
        unsafe { (&raw mut *units as *mut Node<T>).write(Node { handler, data }) };
        Self {
            units,
            destructor: Node::<T>::DESTRUCTOR,
            is_branch,
        }
    }

    /// An operation on registers alone.
    pub fn compute<F: Fn(&mut Registers) + 'static>(run: F) -> Self {
        // SAFETY: the handler is for this closure.
        unsafe { Self::new(compute::<F>, run, false) }
    }

    /// The same, for a closure of a few machine instructions that calls nothing.
    pub fn inline<F: Fn(&mut Registers) + 'static>(run: F) -> Self {
        // SAFETY: the handler is for this closure.
        unsafe { Self::new(inline::<F>, run, false) }
    }

    /// An operation that may reach memory, and fault.
    pub fn access<F: Fn(&mut Cpu) -> Result<(), Trap> + 'static>(run: F) -> Self {
        // SAFETY: the handler is for this closure.
        unsafe { Self::new(access::<F>, run, false) }
    }

    /// What comes before an instruction, and ends the run there if `may_go_on` says no.
    pub fn hook<F: Fn(&mut Cpu) -> bool + 'static>(may_go_on: F) -> Self {
        // SAFETY: the handler is for this closure.
        unsafe { Self::new(hook::<F>, may_go_on, false) }
    }

    /// Tries `fast` first, which calls nothing. It either has the same effect as this operation, or
    /// has none and gives `None`.
    pub fn with_fast_path<F: Fn(&mut Cpu) -> Option<()> + 'static>(self, fast: F) -> Self {
        // SAFETY: the handler is for this closure.
        unsafe { self.behind(attempt::<F>, fast) }
    }

    /// The same for a closure that wants the host's vector unit and fused multiplication. An x86
    /// processor without AVX2 and FMA keeps to this operation.
    pub fn with_vector_path<F: Fn(&mut Cpu) -> Option<()> + 'static>(self, fast: F) -> Self {
        #[cfg(target_arch = "x86_64")]
        {
            #[target_feature(enable = "avx2,fma")]
            unsafe fn with_avx2<F: Fn(&mut Cpu) -> Option<()>>(
                at: Cursor,
                cpu: &mut Cpu,
                fuel: Fuel,
            ) -> Fuel {
                // SAFETY: the caller's promise.
                unsafe { attempt::<F>(at, cpu, fuel) }
            }
            fn has_avx2() -> bool {
                is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
            }
            if !has_avx2() {
                return self;
            }
            // SAFETY: the handler is for this closure, and the processor has its features.
            unsafe { self.behind(with_avx2::<F>, fast) }
        }
        #[cfg(not(target_arch = "x86_64"))]
        self.with_fast_path(fast)
    }

    /// An operation whose data is the [`Attempt`] of `fast` and this one.
    ///
    /// # Safety
    ///
    /// `handler` must be one for a `Node<Attempt<F>>` that follows no links.
    unsafe fn behind<F>(self, handler: Handler, fast: F) -> Self {
        const { assert!(align_of::<F>() <= align_of::<Attempt<()>>() && !needs_drop::<F>()) };
        // SAFETY: by the assertion and `repr(C)`, the node starts as a `Node<Attempt<()>>` does,
        // and has nothing more to drop. There is room for `fast`, which completes it.
        unsafe {
            let mut operation = self.begin_attempt(handler, Node::<Attempt<F>>::UNITS);
            let node = &raw mut *operation.units as *mut Node<Attempt<F>>;
            (&raw mut (*node).data.fast).write(fast);
            operation
        }
    }

    /// A node of `size` units that has all of an [`Attempt`] but its closure.
    ///
    /// # Safety
    ///
    /// `size` must be that of the handler's node, and the caller must add the closure.
    unsafe fn begin_attempt(self, handler: Handler, size: usize) -> Self {
        let (general, mut units) = (Box::new(self), with_end(size));
        let data = Attempt { general, fast: () };
        // SAFETY: this is the least of attempts, so there is room for it.
        unsafe { (units.as_mut_ptr().cast::<Node<Attempt<()>>>()).write(Node { handler, data }) };
        Self {
            units,
            destructor: Node::<Attempt<()>>::DESTRUCTOR,
            is_branch: false,
        }
    }

    /// Runs it as a part of another operation.
    ///
    /// # Panics
    ///
    /// If it is a branch.
    pub fn run(&self, cpu: &mut Cpu) -> Result<(), Trap> {
        assert!(!self.is_branch, "a branch runs only in a block");
        // SAFETY: it is no branch, and a node follows it.
        unsafe { Cursor(self.units.as_ptr()).run(cpu, 0) };
        cpu.context.trap.take().map_or(Ok(()), Err)
    }

    pub fn is_branch(&self) -> bool {
        self.is_branch
    }

    #[cfg(test)]
    pub fn handler_address(&self) -> usize {
        // SAFETY: every node starts with its handler.
        unsafe { *self.units.as_ptr().cast::<Handler>() as usize }
    }

    /// How many units its node takes.
    pub(super) fn size(&self) -> usize {
        self.units.len() - Node::<()>::UNITS
    }

    /// Moves the node to the start of `room`, whose owner must then call the destructor.
    pub(super) fn move_to(mut self, room: &mut [Unit]) -> Option<Destructor> {
        let size = self.size();
        room[..size].swap_with_slice(&mut self.units[..size]);
        self.destructor.take()
    }

    /// Whether this build has made the calls from handler to handler into jumps.
    pub(super) fn handlers_jump(cpu: &mut Cpu) -> bool {
        fn note_depth(registers: &mut Registers) {
            let local = 0_u8;
            registers.pc ^= std::hint::black_box(&raw const local).addr() as u64;
        }
        let twice = [(); 2].map(|()| Self::compute(note_depth));
        let size = twice[0].size();
        let (mut units, pc) = (with_end(2 * size), cpu.registers.pc);
        for (operation, room) in twice.into_iter().zip(units.chunks_mut(size)) {
            operation.move_to(room);
        }
        // SAFETY: neither is a branch, and a node follows each.
        unsafe { Cursor(units.as_ptr()).run(cpu, 0) };
        std::mem::replace(&mut cpu.registers.pc, pc) == pc
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        if let Some(destructor) = self.destructor {
            // SAFETY: the node is still here, and this is its destructor.
            unsafe { destructor(Cursor(self.units.as_ptr())) }
        }
    }
}

/// So many blank units, and then a node that ends the run.
fn with_end(count: usize) -> Box<[Unit]> {
    let mut units = Unit::blank(count + Node::<()>::UNITS);
    let handler: Handler = |_, _, fuel| fuel;
    // SAFETY: there is room for this node.
    unsafe { (units[count..].as_mut_ptr().cast::<Node<()>>()).write(Node { handler, data: () }) };
    units
}

#[repr(C)]
struct Attempt<F> {
    general: Box<Operation>,
    fast: F,
}

/// Calls `closure`, which is never inlined.
#[inline(never)]
pub(super) fn call<A, R>(closure: &impl Fn(&mut A) -> R, argument: &mut A) -> R {
    closure(argument)
}

// The rest are handlers, and have the requirements of `Handler`.

unsafe fn compute<F: Fn(&mut Registers)>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel {
    // SAFETY: this is a `Node<F>`, and another node follows it.
    unsafe {
        call(at.data::<F>(), &mut cpu.registers);
        at.next::<F>().run(cpu, fuel)
    }
}

unsafe fn inline<F: Fn(&mut Registers)>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel {
    // SAFETY: this is a `Node<F>`, and another node follows it.
    unsafe {
        at.data::<F>()(&mut cpu.registers);
        at.next::<F>().run(cpu, fuel)
    }
}

unsafe fn access<F>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel
where
    F: Fn(&mut Cpu) -> Result<(), Trap>,
{
    // SAFETY: this is a `Node<F>`, and another node follows it.
    unsafe {
        let result = call(at.data::<F>(), cpu);
        conclude(at, at.next::<F>(), cpu, fuel, result)
    }
}

unsafe fn hook<F: Fn(&mut Cpu) -> bool>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel {
    // SAFETY: this is a `Node<F>`, and another node follows it.
    unsafe {
        if at.data::<F>()(cpu) {
            return at.next::<F>().run(cpu, fuel);
        }
    }
    cpu.context.exit = Exit::Before(at);
    fuel
}

#[inline(always)]
unsafe fn attempt<F: Fn(&mut Cpu) -> Option<()>>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel {
    // SAFETY: this is a `Node<Attempt<F>>`, and another node follows it.
    unsafe {
        let (Attempt { general, fast }, next) = (at.data::<Attempt<F>>(), at.next::<Attempt<F>>());
        match fast(cpu) {
            Some(()) => next.run(cpu, fuel),
            None => fall_back(at, cpu, fuel, general, next),
        }
    }
}

/// Follows a fast path that has declined. One that has only looked in the wrong entry of the TLB
/// gets a second try.
///
/// # Safety
///
/// `next` must be the node after `at`.
#[cold]
#[inline(never)]
unsafe fn fall_back(at: Cursor, cpu: &mut Cpu, fuel: Fuel, to: &Operation, next: Cursor) -> Fuel {
    // SAFETY: the caller's promise.
    unsafe {
        match cpu.memory.take_new_hint() {
            true => at.run(cpu, fuel),
            false => run_instead(at, cpu, fuel, to, next),
        }
    }
}

/// # Safety
///
/// `next` must be the node after `at`.
#[inline(never)]
unsafe fn run_instead(at: Cursor, cpu: &mut Cpu, fuel: Fuel, to: &Operation, next: Cursor) -> Fuel {
    let result = to.run(cpu);
    // SAFETY: the caller's promise.
    unsafe { conclude(at, next, cpu, fuel, result) }
}

/// Goes on after an access, unless that has faulted or wants attention.
///
/// # Safety
///
/// `next` must be the node after `at`.
#[inline(always)]
unsafe fn conclude(
    at: Cursor,
    next: Cursor,
    cpu: &mut Cpu,
    fuel: Fuel,
    result: Result<(), Trap>,
) -> Fuel {
    match result {
        Err(trap) => faulted(at, cpu, fuel, trap),
        // SAFETY: the caller's promise.
        Ok(()) if cpu.registers.alerts & Mask::ATTENTION == 0 => unsafe { next.run(cpu, fuel) },
        Ok(()) => {
            cpu.context.exit = Exit::After(at);
            fuel
        }
    }
}
