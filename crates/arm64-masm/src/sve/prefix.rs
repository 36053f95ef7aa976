//! Destructive instructions whose destination is not their first source.
//!
//! The prefix is never predicated: then the inactive elements are the first source's, as they are
//! without a prefix, and every instruction that takes a prefix takes this one.

use arm64_asm::effects::Role;
use arm64_asm::operand::Operand;
use arm64_asm::prelude::*;

use super::Call;
use crate::MacroAssembler;

fn sized_like(vector: ZReg, like: ZReg) -> ZReg {
    like.element()
        .map_or(vector.v().z(), |element| vector.with_element(element))
}

fn vectors(operands: &[Operand]) -> RegList {
    let masks = operands.iter().map(|one| one.registers().vector_mask());
    RegList::from_masks(0, masks.fold(0, |all, mask| all | mask))
}

impl MacroAssembler {
    #[track_caller]
    pub(super) fn expand_destructive(&mut self, call: Call<'_>, destination: ZReg) -> bool {
        // The encodings of a form differ only in their sizes.
        let encoding = &call.form.encodings[0];
        let Some(index) = (encoding.roles().iter()).position(|role| *role == Role::Tied(0)) else {
            return false;
        };
        let Operand::Z(source) = call.operands[index] else {
            return false;
        };
        if source.v() == destination.v() {
            return false;
        }
        // The prefix would overwrite another source.
        let is_read = vectors(&call.operands()[1..]).contains(destination.v());
        let result = match is_read {
            true => self.vector_temporary(vectors(call.operands()), &call).z(),
            false => destination.v().z(),
        };
        if encoding.effects(encoding.bits).takes_prefix() {
            self.raw.movprfx(result, source.v().z());
        } else {
            self.raw.mov(result.d(), source.d());
        }
        call.with(0, sized_like(result, destination))
            .with(index, sized_like(result, source))
            .emit(self);
        if is_read {
            self.raw.mov(destination.d(), result.d());
        }
        true
    }
}
