//! Branches: the operations that end a block and enter the next.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{Ordering, compiler_fence};

use super::block::Header;
use super::node::{Cursor, Exit, Fuel, faulted};
use super::operation::{Operation, call};
use crate::cpu::{Cpu, Registers};
use crate::fault_kind::Trap;
use crate::memory::process;

/// The target of a direct branch.
pub(crate) struct Link {
    /// The block at `pc`, or one that cannot be entered.
    pub(super) block: Cell<*const Header>,
    pc: u64,
}

impl Link {
    fn to(pc: u64) -> Self {
        let block = Cell::new(Header::closed());
        Self { block, pc }
    }
}

/// Live blocks, or one that cannot be entered, by a hash of their addresses.
pub(super) struct JumpTable([Cell<*const Header>; Self::ENTRIES]);

impl JumpTable {
    const ENTRIES: usize = 4096;

    pub fn new() -> Box<Self> {
        Box::new(Self([const { Cell::new(Header::closed()) }; Self::ENTRIES]))
    }

    #[inline(always)]
    pub fn entry(&self, pc: u64) -> &Cell<*const Header> {
        &self.0[(pc / 4) as usize % Self::ENTRIES]
    }
}

struct Jump<F> {
    link: Link,
    effect: F,
}

struct Fork<F> {
    is_taken: F,
    taken: Link,
    not_taken: Link,
}

struct Indirect<T, E, G> {
    kind: u8,
    target: T,
    effect: E,
    general: G,
}

impl Operation {
    /// Runs `effect`, which calls nothing, and goes to `target`.
    pub fn jump<F: Fn(&mut Registers) + 'static>(target: u64, effect: F) -> Self {
        let link = Link::to(target);
        // SAFETY: the handler is for this data.
        unsafe { Self::new(jump::<F>, Jump { link, effect }, true) }
    }

    /// Goes to `target` or to `next`, as `is_taken` says, which calls nothing.
    pub fn fork<F: Fn(&mut Registers) -> bool + 'static>(
        target: u64,
        next: u64,
        is_taken: F,
    ) -> Self {
        let data = Fork {
            is_taken,
            taken: Link::to(target),
            not_taken: Link::to(next),
        };
        // SAFETY: the handler is for this data.
        unsafe { Self::new(fork::<F>, data, true) }
    }

    /// Goes to the address that `general` gives.
    pub fn indirect<G: Fn(&mut Cpu) -> Result<u64, Trap> + 'static>(general: G) -> Self {
        // SAFETY: the handler is for this closure.
        unsafe { Self::new(indirect::<G>, general, true) }
    }

    /// The same, but if the jump table has a block at `target` whose
    /// [landing pad](super::Draft::landing_pad) has the bit `kind`, only `effect` runs. Those two
    /// call nothing.
    pub fn predicted<T, E, G>(kind: u8, target: T, effect: E, general: G) -> Self
    where
        T: Fn(&Registers) -> u64 + 'static,
        E: Fn(&mut Registers) + 'static,
        G: Fn(&mut Cpu) -> Result<u64, Trap> + 'static,
    {
        let data = Indirect {
            kind,
            target,
            effect,
            general,
        };
        // SAFETY: the handler is for this data.
        unsafe { Self::new(predicted::<T, E, G>, data, true) }
    }
}

/// Runs `block` if it has its fuel and none of its alerts, or else ends the run with `leave`.
///
/// # Safety
///
/// A run must be going on, and `block` be one of its cache's or the closed one.
#[inline(always)]
unsafe fn enter(
    block: *const Header,
    cpu: &mut Cpu,
    fuel: Fuel,
    leave: impl FnOnce(&mut Cpu, Fuel) -> Fuel,
) -> Fuel {
    // SAFETY: the caller's promise.
    let header = unsafe { &*block };
    let left = fuel.wrapping_sub(header.length.into());
    if left < 0 || header.watches.get() & cpu.registers.alerts != 0 {
        return leave(cpu, fuel);
    }
    cpu.context.block = block;
    // SAFETY: a block that can be entered has nodes, of which the last is a branch.
    unsafe { Header::nodes(block).run(cpu, left) }
}

/// # Safety
///
/// A run must be going on, and `link` be in one of its cache's blocks.
#[inline(always)]
unsafe fn follow(link: &Link, cpu: &mut Cpu, fuel: Fuel) -> Fuel {
    let leave = |cpu: &mut Cpu, fuel| leave(link, cpu, fuel, link.pc);
    // SAFETY: a link leads to a block of the same cache, or to the closed one.
    unsafe { enter(link.block.get(), cpu, fuel, leave) }
}

#[cold]
#[inline(never)]
fn leave(link: *const Link, cpu: &mut Cpu, fuel: Fuel, pc: u64) -> Fuel {
    cpu.registers.pc = pc;
    cpu.context.exit = Exit::Branch(link);
    // If the compiler knows the result, it makes the callers keep it and call this.
    std::hint::black_box(fuel)
}

/// The block at `pc`, if the jump table has it and the code has not changed.
///
/// # Safety
///
/// A run must be going on.
#[inline(always)]
unsafe fn look_up(cpu: &Cpu, pc: u64) -> Option<*const Header> {
    // SAFETY: the run has borrowed the table, and the blocks in it.
    let (block, start) = unsafe {
        let block = (*cpu.context.table).entry(pc).get();
        (block, (*block).start)
    };
    let is_current = (cpu.context.changes).is_none_or(|seen| seen == process::changes());
    (start == pc && is_current).then_some(block)
}

/// Goes to the target that `general` gives.
///
/// # Safety
///
/// A run must be going on.
#[inline(never)]
unsafe fn resolve<G>(at: Cursor, cpu: &mut Cpu, fuel: Fuel, general: &G) -> Fuel
where
    G: Fn(&mut Cpu) -> Result<u64, Trap>,
{
    let pc = match call(general, cpu) {
        Ok(pc) => pc,
        Err(trap) => return faulted(at, cpu, fuel, trap),
    };
    // SAFETY: the caller's promise.
    unsafe {
        let block = look_up(cpu, pc).unwrap_or(Header::closed());
        enter(block, cpu, fuel, |cpu, fuel| {
            leave(ptr::null(), cpu, fuel, pc)
        })
    }
}

// The rest are handlers, and have the requirements of `Handler`.

unsafe fn jump<F: Fn(&mut Registers)>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel {
    // SAFETY: this is a `Node<Jump<F>>`, in a run.
    unsafe {
        let Jump { link, effect } = at.data::<Jump<F>>();
        effect(&mut cpu.registers);
        follow(link, cpu, fuel)
    }
}

unsafe fn fork<F: Fn(&mut Registers) -> bool>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel {
    // SAFETY: this is a `Node<Fork<F>>`, in a run.
    unsafe {
        let fork = at.data::<Fork<F>>();
        if (fork.is_taken)(&mut cpu.registers) {
            // This keeps the compiler from choosing the link by a conditional move, which the host
            // would wait for and not predict.
            compiler_fence(Ordering::SeqCst);
            follow(&fork.taken, cpu, fuel)
        } else {
            follow(&fork.not_taken, cpu, fuel)
        }
    }
}

unsafe fn indirect<G>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel
where
    G: Fn(&mut Cpu) -> Result<u64, Trap>,
{
    // SAFETY: this is a `Node<G>`, in a run.
    unsafe { resolve(at, cpu, fuel, at.data::<G>()) }
}

unsafe fn predicted<T, E, G>(at: Cursor, cpu: &mut Cpu, fuel: Fuel) -> Fuel
where
    T: Fn(&Registers) -> u64,
    E: Fn(&mut Registers),
    G: Fn(&mut Cpu) -> Result<u64, Trap>,
{
    // SAFETY: this is a `Node<Indirect<T, E, G>>`, in a run.
    unsafe {
        let branch = at.data::<Indirect<T, E, G>>();
        let pc = (branch.target)(&cpu.registers);
        match look_up(cpu, pc) {
            Some(block) if (*block).landing_pad & branch.kind != 0 => {
                (branch.effect)(&mut cpu.registers);
                enter(block, cpu, fuel, |cpu, fuel| {
                    leave(ptr::null(), cpu, fuel, pc)
                })
            }
            _ => resolve(at, cpu, fuel, &branch.general),
        }
    }
}
