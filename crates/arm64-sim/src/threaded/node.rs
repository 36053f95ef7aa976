//! How nodes lie in memory, and how a run goes from one to the next.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr;

use super::block::Header;
use super::jumps::{JumpTable, Link};
use crate::cpu::Cpu;
use crate::fault_kind::Trap;

/// A node takes a whole number of these.
#[repr(C, align(16))]
pub(super) struct Unit(UnsafeCell<MaybeUninit<[u8; 16]>>);

impl Unit {
    pub fn blank(count: usize) -> Box<[Self]> {
        let blank = || Self(UnsafeCell::new(MaybeUninit::uninit()));
        std::iter::repeat_with(blank).take(count).collect()
    }
}

/// How many instructions the run may still begin. A block pays for all of its own on entry.
pub(super) type Fuel = i64;

/// Runs the node at the cursor and those after it, and gives the fuel that is left.
///
/// # Safety
///
/// The node must be one that was made with this handler. Unless it is a branch, another must follow
/// it. A branch needs the [`Context`] of a run.
pub(super) type Handler = unsafe fn(Cursor, &mut Cpu, Fuel) -> Fuel;

#[repr(C, align(16))]
pub(super) struct Node<T> {
    pub handler: Handler,
    pub data: T,
}

impl<T> Node<T> {
    pub const UNITS: usize = {
        assert!(align_of::<Self>() == align_of::<Unit>());
        size_of::<Self>() / size_of::<Unit>()
    };
}

/// The address of a node.
#[derive(Clone, Copy)]
pub(super) struct Cursor(pub *const Unit);

impl Cursor {
    /// # Safety
    ///
    /// As for a [`Handler`].
    #[inline(always)]
    pub unsafe fn run(self, cpu: &mut Cpu, fuel: Fuel) -> Fuel {
        // SAFETY: every node starts with its handler.
        unsafe { (*self.0.cast::<Handler>())(self, cpu, fuel) }
    }

    /// # Safety
    ///
    /// This must be a `Node<T>` that lives for `'a`.
    #[inline(always)]
    pub unsafe fn data<'a, T>(self) -> &'a T {
        // SAFETY: the caller's promise.
        unsafe { &(*(self.0 as *const Node<T>)).data }
    }

    /// The node after this one, which is a `Node<T>`.
    #[inline(always)]
    pub fn next<T>(self) -> Self {
        Self(self.0.wrapping_add(Node::<T>::UNITS))
    }
}

/// Where a run has ended.
#[derive(Clone, Copy)]
pub(super) enum Exit {
    /// At the end of the block, with pc set. A direct branch gives its link.
    Branch(*const Link),
    /// At a node whose instruction has not been completed.
    Before(Cursor),
    /// At a node whose instruction has.
    After(Cursor),
}

/// What handlers need beside the processor's state, and what they leave for the run's caller.
pub(crate) struct Context {
    /// The block that was entered last.
    pub(super) block: *const Header,
    pub(super) table: *const JumpTable,
    /// As [`Start::changes`](super::Start::changes).
    pub(super) changes: Option<u64>,
    pub(super) exit: Exit,
    pub(super) trap: Option<Trap>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            block: ptr::null(),
            table: ptr::null(),
            changes: None,
            exit: Exit::Branch(ptr::null()),
            trap: None,
        }
    }
}

/// Ends the run with a fault.
#[cold]
#[inline(never)]
pub(super) fn faulted(at: Cursor, cpu: &mut Cpu, fuel: Fuel, trap: Trap) -> Fuel {
    cpu.context.exit = Exit::Before(at);
    cpu.context.trap = Some(trap);
    fuel
}
