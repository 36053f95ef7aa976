//! Signs the pointer that an instruction authenticates, as a wrong signature is a fault.

use std::arch::asm;

use arm64_disasm::Instruction;
use arm64_disasm::effects::Register::{self, Sp, X};
use arm64_disasm::internal::form;

use super::{ZERO, general_register};
use crate::execution::state::State;

#[derive(Clone, Copy)]
pub struct Signing {
    is_data: bool,
    /// `a` or `b`.
    key: char,
    pointer: Register,
    modifier: Register,
}

/// The key of a branch that authenticates.
pub fn branch_key(mnemonic: &str) -> Option<char> {
    let stems = ["bra", "blra", "reta"];
    let rest = stems.iter().find_map(|stem| mnemonic.strip_prefix(stem))?;
    rest.chars().next()
}

impl Signing {
    pub fn of(instruction: &Instruction) -> Option<Self> {
        let mnemonic = form(instruction).mnemonic;
        let [first, second] = [0, 1].map(|index| general_register(instruction, index));
        let named = first.map(|pointer| (pointer, second.unwrap_or(ZERO)));
        let (is_data, key, (pointer, modifier)) = if let Some(key) = branch_key(mnemonic) {
            (false, key, named.unwrap_or((X(30), Sp)))
        } else if let Some(key) = mnemonic.strip_prefix("ldra") {
            (true, key.chars().next()?, (second?, ZERO))
        } else {
            let rest = mnemonic.strip_prefix("aut")?;
            let registers = match named {
                Some(registers) => registers,
                None if rest.ends_with("1716") => (X(17), X(16)),
                None if rest.ends_with("sp") => (X(30), Sp),
                None => (X(30), ZERO),
            };
            let key = if rest.contains('b') { 'b' } else { 'a' };
            (rest.starts_with('d'), key, registers)
        };
        Some(Self {
            is_data,
            key,
            pointer,
            modifier,
        })
    }

    pub fn is_possible(self) -> bool {
        self.pointer != ZERO && self.pointer != self.modifier
    }

    pub fn sign(self, state: &mut State) {
        // The high bits of a pointer must be clear, to take the signature.
        let mut pointer = state.get(self.pointer) & 0xffff_ffff;
        let modifier = state.get(self.modifier);
        macro_rules! sign_with {
            ($mnemonic:literal) => {
                // SAFETY: it changes only the one register, and `max` has the instruction.
                unsafe {
                    asm!(
                        ".arch_extension pauth",
                        concat!($mnemonic, " {}, {}"),
                        inout(reg) pointer,
                        in(reg) modifier,
                    )
                }
            };
        }
        match (self.is_data, self.key) {
            (false, 'a') => sign_with!("pacia"),
            (false, _) => sign_with!("pacib"),
            (true, 'a') => sign_with!("pacda"),
            (true, _) => sign_with!("pacdb"),
        }
        state.set(self.pointer, pointer);
    }
}
