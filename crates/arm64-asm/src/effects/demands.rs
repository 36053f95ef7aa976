//! What a register allocator must know of an instruction, before its registers have numbers.

use super::usage::{Field, Usage, usage_of};
use super::{Flow, MemoryAccess, RegisterSet, Role};
use crate::codec::Miss;
use crate::generated::effects::USAGES;
use crate::operand::Operand;
use crate::operand::virtuals::{Mention, is_virtual};
use crate::table::{Encoding, Form, Rule, Slot};

/// The effects of a form that do not depend on which registers it is given.
#[derive(Clone, Copy)]
pub struct Demands {
    /// The part that each operand plays.
    pub roles: &'static [Role],
    /// The operands' slots, if some of them may take only certain registers, or lists.
    pub slots: Option<&'static [Slot]>,
    /// Whether some of its registers must differ from others.
    pub has_distinct: bool,
    usage: &'static Usage,
}

impl core::fmt::Debug for Demands {
    #[inline]
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("Demands").field(&self.roles).finish()
    }
}

impl Demands {
    /// The registers that it reads, and those that it writes, though no operand names them.
    #[inline]
    pub fn unnamed(&self) -> (RegisterSet, RegisterSet) {
        (
            RegisterSet(self.usage.reads),
            RegisterSet(self.usage.writes),
        )
    }

    /// As [`Effects::flow`](super::Effects::flow).
    #[inline]
    pub fn flow(&self) -> Flow {
        self.usage.flow
    }

    /// As [`Effects::merges`](super::Effects::merges).
    #[inline]
    pub fn merges(&self) -> bool {
        self.usage.merges
    }

    /// As [`Effects::memory`](super::Effects::memory).
    #[inline]
    pub fn memory(&self) -> Option<MemoryAccess> {
        self.usage.memory
    }

    /// The most registers that one operand stands for. `ld64b` names the first of eight.
    pub fn longest_list(&self) -> u32 {
        self.usage
            .fields
            .iter()
            .map(Field::count)
            .max()
            .unwrap_or(0)
    }
}

impl Form {
    /// The demands for `operands`, which may have virtual registers, and any constants.
    #[inline]
    pub fn demands(&self, operands: &[Operand]) -> Demands {
        // For these types, the encodings of a form all have the same effects.
        let is_plain = |operand: &Operand| {
            use Operand::*;
            matches!(
                operand,
                Reg(_) | Shifted(_) | Extended(_) | FpReg(_) | Vector(_) | Mem(_) | Imm(_)
            ) || matches!(operand, ShiftedImm(_) | Destination(_) | Cond(_) | Nzcv(_))
        };
        let first = &self.encodings[0];
        let usage = USAGES.get(usize::from(first.usage));
        let is_distinct = |rule: &Rule| !matches!(rule, Rule::Copy(..));
        let has_distinct = (self.encodings.iter()).any(|one| one.rules.iter().any(is_distinct));
        match usage.filter(|usage| usage.fields.iter().all(Field::is_free)) {
            Some(usage) if operands.iter().all(is_plain) => Demands {
                roles: first.roles(),
                slots: None,
                has_distinct,
                usage,
            },
            _ => self.demands_by_encoding(operands, has_distinct),
        }
    }

    // This and the next two are `inline` so that only arm64-regalloc compiles them.
    #[inline]
    fn demands_by_encoding(&self, operands: &[Operand], has_distinct: bool) -> Demands {
        let mut encoding = self.nearest_encoding(operands);
        let mut usage = USAGES.get(usize::from(encoding.usage));
        if usage.is_none() || operands.iter().any(|one| matches!(one, Operand::Name(_))) {
            // A keyword or a number chooses the effects of a system instruction.
            if let Some((exact, word)) = self.encode_with_any_registers(operands) {
                encoding = exact;
                usage = USAGES
                    .get(usize::from(exact.usage))
                    .or(Some(usage_of(word)));
            }
        }
        let usage = usage.unwrap_or_else(|| usage_of(encoding.bits));
        Demands {
            roles: usage.roles.unwrap_or(encoding.roles()),
            slots: Some(encoding.slots),
            has_distinct,
            usage,
        }
    }

    /// The first encoding for the operands' types and sizes, whatever their values.
    #[inline]
    fn nearest_encoding(&self, operands: &[Operand]) -> &'static Encoding {
        let misfit = |encoding: &&Encoding| {
            let slots = encoding.slots.iter().zip(operands);
            let misses = slots.map(|(Slot(size, codec), &operand)| {
                match (codec.encode_any(operand, *size, encoding.bits), operand) {
                    (Ok(_) | Err(Miss::Value), _) => 0,
                    // A macro can make up for these.
                    (Err(Miss::Kind), Operand::Mem(_) | Operand::VectorMem(_)) => 1,
                    (Err(_), _) => 2,
                }
            });
            misses.sum::<u32>()
        };
        (self.encodings.iter().min_by_key(misfit)).unwrap_or(&self.encodings[0])
    }

    #[inline]
    fn encode_with_any_registers(&self, operands: &[Operand]) -> Option<(&'static Encoding, u32)> {
        let mut physical = [*operands.first()?; 6];
        for (new, old) in physical.iter_mut().zip(operands) {
            let any = |one: Mention| Some(if is_virtual(one.code) { 0 } else { one.code });
            *new = old.rename(any)?;
        }
        self.encode(physical.get(..operands.len())?)
    }
}
