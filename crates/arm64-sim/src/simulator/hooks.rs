//! Hooks on the instructions, blocks and memory accesses in a range of addresses.
//!
//! Those on code become nodes of the blocks that they cover, and those on memory keep their range
//! out of the TLB. So nothing else has to test for them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use super::run::Position;
use super::{Simulator, unmapped};
use crate::cpu::{Cpu, Mask};
use crate::threaded::Operation;
use crate::{Access, Error, Registers};

/// Names a hook, for [`Simulator::remove_hook`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HookId(u64);

/// What a hook can do with the simulator, between two instructions.
///
/// For anything else, such as mapping memory or making a call, [`pause`](Self::pause).
pub struct HookContext<'a>(&'a mut Cpu);

impl HookContext<'_> {
    /// The address of the next instruction.
    #[inline]
    pub fn pc(&self) -> u64 {
        self.0.registers.pc
    }

    /// The registers.
    #[inline]
    pub fn registers(&self) -> &Registers {
        &self.0.registers
    }

    /// The registers, to change them. If pc is moved, the code goes on there.
    #[inline]
    pub fn registers_mut(&mut self) -> &mut Registers {
        &mut self.0.registers
    }

    /// As [`Simulator::read`]. No hook sees this access.
    ///
    /// # Errors
    ///
    /// [`Error::Unmapped`].
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.0.memory.copy_out(address, bytes).map_err(unmapped)
    }

    /// As [`Simulator::write`], but it also flushes the instructions that it writes.
    ///
    /// # Errors
    ///
    /// [`Error::Unmapped`]. Nothing is written then.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.0.memory.copy_in(address, bytes).map_err(unmapped)?;
        self.0.memory.flush(address..address + bytes.len() as u64);
        self.0.notice_changed_code();
        Ok(())
    }

    /// Makes the call pause with [`Event::Requested`](crate::Event::Requested) before its next
    /// instruction. Hooks that have been called for that instruction are not called again.
    pub fn pause(&mut self) {
        self.0.must_pause = true;
        self.0.registers.alerts |= Mask::ATTENTION;
    }
}

impl fmt::Debug for HookContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("HookContext")
            .field(self.registers())
            .finish()
    }
}

/// Adjacent bytes that an instruction has read or written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryAccess {
    /// The instruction's address.
    pub pc: u64,
    /// Where the bytes start, without a tag.
    pub address: u64,
    /// How many there are.
    pub size: usize,
    /// Its kind.
    pub access: Access,
}

/// The hooks on code that have not been called yet for an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Due {
    /// Those on blocks, and then those on instructions.
    All,
    Instruction,
    None,
}

/// Blocks share it with [`Hooks`].
type CodeHook = Rc<RefCell<Box<dyn FnMut(&mut Cpu)>>>;
type MemoryHook = Box<dyn FnMut(&mut HookContext<'_>, MemoryAccess)>;

#[derive(Default)]
pub(super) struct Hooks {
    count: u64,
    blocks: BTreeMap<HookId, (Range<u64>, CodeHook)>,
    instructions: BTreeMap<HookId, (Range<u64>, CodeHook)>,
    memory: BTreeMap<HookId, (Range<u64>, Access, MemoryHook)>,
}

impl Hooks {
    pub fn any_on_code(&self) -> bool {
        !self.blocks.is_empty() || !self.instructions.is_empty()
    }

    /// What calls the hooks on a block that starts at `pc`, if it has any.
    pub fn on_block(&self, pc: u64) -> Option<Operation> {
        operation(covering(&self.blocks, pc), pc)
    }

    /// The same for the instruction at `pc`.
    pub fn on_instruction(&self, pc: u64) -> Option<Operation> {
        operation(covering(&self.instructions, pc), pc)
    }

    fn next_id(&mut self) -> HookId {
        self.count += 1;
        HookId(self.count)
    }
}

fn covering(
    hooks: &BTreeMap<HookId, (Range<u64>, CodeHook)>,
    pc: u64,
) -> impl Iterator<Item = &CodeHook> {
    (hooks.values()).filter_map(move |(range, hook)| range.contains(&pc).then_some(hook))
}

fn operation<'a>(hooks: impl Iterator<Item = &'a CodeHook>, pc: u64) -> Option<Operation> {
    let hooks = Vec::from_iter(hooks.cloned());
    let may_go_on =
        move |cpu: &Cpu| cpu.registers.pc == pc && cpu.registers.alerts & Mask::ATTENTION == 0;
    match &hooks[..] {
        [] => None,
        [only] => {
            let only = only.clone();
            Some(Operation::hook(move |cpu| {
                call_each([&only], cpu, pc);
                may_go_on(cpu)
            }))
        }
        _ => Some(Operation::hook(move |cpu| {
            call_each(&hooks, cpu, pc);
            may_go_on(cpu)
        })),
    }
}

/// Calls hooks until one moves pc.
#[inline(always)]
fn call_each<'a>(hooks: impl IntoIterator<Item = &'a CodeHook>, cpu: &mut Cpu, pc: u64) {
    cpu.registers.pc = pc;
    for hook in hooks {
        hook.borrow_mut()(cpu);
        if cpu.registers.pc != pc {
            break;
        }
    }
}

fn code_hook(mut hook: impl FnMut(&mut HookContext<'_>) + 'static) -> CodeHook {
    Rc::new(RefCell::new(Box::new(move |cpu| {
        hook(&mut HookContext(cpu))
    })))
}

impl Simulator {
    /// Calls `hook` before each instruction whose address is in `range`.
    ///
    /// Hooks are called in the order in which they were added. If one moves pc, the instruction
    /// does not run, though it takes its fuel, and later hooks are not called for it.
    pub fn add_instruction_hook(
        &mut self,
        range: Range<u64>,
        hook: impl FnMut(&mut HookContext<'_>) + 'static,
    ) -> HookId {
        let id = self.hooks.next_id();
        self.cache.invalidate(range.clone());
        (self.hooks.instructions).insert(id, (range, code_hook(hook)));
        id
    }

    /// Calls `hook` before the first instruction of each block that starts in `range`, and before
    /// that instruction's own hooks.
    ///
    /// A block starts where a call begins, and wherever the code goes on after a branch, taken or
    /// not, a host function, an `svc`, a trap, or a change of pc.
    pub fn add_block_hook(
        &mut self,
        range: Range<u64>,
        hook: impl FnMut(&mut HookContext<'_>) + 'static,
    ) -> HookId {
        let id = self.hooks.next_id();
        self.cache.invalidate(range.clone());
        self.hooks.blocks.insert(id, (range, code_hook(hook)));
        id
    }

    /// Calls `hook` after an instruction has read, or written, any byte of `range`. An instruction
    /// that faults is not reported.
    ///
    /// # Panics
    ///
    /// For [`Access::Execute`]: that is an [instruction hook](Self::add_instruction_hook).
    #[track_caller]
    pub fn add_memory_hook(
        &mut self,
        range: Range<u64>,
        access: Access,
        hook: impl FnMut(&mut HookContext<'_>, MemoryAccess) + 'static,
    ) -> HookId {
        assert!(
            access != Access::Execute,
            "use an instruction hook to watch execution"
        );
        let id = self.hooks.next_id();
        self.cpu.memory.hook(range.clone(), access);
        (self.hooks.memory).insert(id, (range, access, Box::new(hook)));
        id
    }

    /// Removes and drops a hook, if it is still there.
    pub fn remove_hook(&mut self, id: HookId) {
        let hooks = &mut self.hooks;
        if let Some((range, hook)) = hooks.blocks.remove(&id).or(hooks.instructions.remove(&id)) {
            self.cache.invalidate(range);
            // Dead blocks may share it for a while yet.
            *hook.borrow_mut() = Box::new(|_| {});
        } else if let Some((range, access, _)) = hooks.memory.remove(&id) {
            self.cpu.memory.unhook(range, access);
        }
    }

    /// For a slow step. Says whether the instruction at `pc` is to run now.
    pub(super) fn call_due_hooks(&mut self, pc: u64) -> bool {
        let stages = [
            (Due::All, &self.hooks.blocks, Due::Instruction),
            (Due::Instruction, &self.hooks.instructions, Due::None),
        ];
        for (due, hooks, then) in stages {
            if self.position.due_at(pc) != due {
                continue;
            }
            call_each(covering(hooks, pc), &mut self.cpu, pc);
            self.position.set_due(pc, then);
            if self.cpu.registers.pc != pc {
                self.position = Position::after(pc);
                self.executed += 1;
                return false;
            } else if self.cpu.must_pause {
                self.debugging.paused_at = Some(pc);
                return false;
            }
        }
        true
    }

    /// Calls the hooks on what the last instruction has accessed.
    #[inline]
    pub(super) fn report_accesses(&mut self) {
        for index in 0..self.cpu.memory.watchpoints.hooked_accesses.len() {
            let (bytes, access) = self.cpu.memory.watchpoints.hooked_accesses[index].clone();
            let report = MemoryAccess {
                pc: self.position.previous_pc,
                address: bytes.start,
                size: (bytes.end - bytes.start) as usize,
                access,
            };
            for (range, kind, hook) in self.hooks.memory.values_mut() {
                if *kind == access && range.start.max(bytes.start) < range.end.min(bytes.end) {
                    hook(&mut HookContext(&mut self.cpu), report);
                }
            }
        }
    }
}
