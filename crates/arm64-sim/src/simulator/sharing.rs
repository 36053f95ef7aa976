//! What a machine's simulator has in common with all others: code, and host functions.

use std::collections::HashMap;
use std::rc::Rc;

use arm64_disasm::{Instruction, Mnemonic};

use super::Simulator;
use crate::Options;
use crate::call::Callback;
use crate::memory::process::{self, Installed};

/// Finds a host function of the whole process by its number.
pub(crate) type HostFunctions = Box<dyn Fn(usize) -> Option<Rc<Callback>>>;

pub(super) struct Sharing {
    /// What [`process::changes`] was when the decoded instructions were last brought up to date.
    seen: u64,
    /// What the simulator's own methods have installed, by its address.
    pub installed: HashMap<u64, Installed>,
    pub host_functions: HostFunctions,
}

impl Sharing {
    /// Whether some decoded instructions may be out of date.
    #[inline(always)]
    pub fn is_behind(&self) -> bool {
        self.seen != process::changes()
    }

    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// Makes `code` the simulator's, and gives its address.
    pub fn keep(&mut self, code: Installed) -> u64 {
        let address = code.address();
        self.installed.insert(address, code);
        address
    }
}

impl Simulator {
    /// # Safety
    ///
    /// As for [`sharing_memory`](Self::sharing_memory).
    pub(crate) unsafe fn for_machine(options: Options, host_functions: HostFunctions) -> Self {
        // SAFETY: the caller's promise.
        let mut simulator = unsafe { Self::sharing_memory(options) };
        simulator.cpu.memory.map_process_code();
        simulator.sharing = Some(Sharing {
            seen: process::changes(),
            installed: HashMap::new(),
            host_functions,
        });
        simulator
    }

    /// Forgets the instructions that have been freed or patched, by any thread.
    #[inline]
    pub(crate) fn catch_up(&mut self) {
        let Some(sharing) = self.sharing.as_mut().filter(|it| it.is_behind()) else {
            return;
        };
        let everything = || Vec::from([0..u64::MAX; 1]);
        for range in process::changed_since(&mut sharing.seen).unwrap_or_else(everything) {
            self.flush(range);
        }
    }

    /// Whether another thread may patch this instruction, so that [`catch_up`](Self::catch_up) must
    /// come before each time that it runs.
    pub(super) fn may_be_patched(&self, pc: u64, instruction: &Instruction) -> bool {
        use Mnemonic::{B, Bl, Nop};
        self.sharing.is_some()
            && matches!(instruction.mnemonic(), B | Bl | Nop)
            && process::image_at(pc).is_some_and(|(image, offset)| image.is_patchable(offset))
    }
}
