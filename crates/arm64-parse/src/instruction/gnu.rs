//! Spellings that only GNU as takes, and that have one meaning.

use arm64_asm::operand::{Arrangement, ImmShift, Operand, Reg, imm};
use arm64_asm::registers::XZR;

use super::argument::{Argument, Scale};
use super::line::Line;
use super::shape::{MAX_OPERANDS, Shape};
use super::{Encoded, index};

impl Line<'_> {
    /// For operands that no form has taken as they are.
    #[cold]
    pub(super) fn as_gnu_spelling(&self, shapes: &[Shape]) -> Option<Encoded> {
        let encode = |shapes, arguments: &[Argument]| Line { arguments, ..*self }.encode(shapes);
        match self.arguments {
            // `mov x0, x1, lsl #3`
            [to, from]
                if self.name.is("mov") && matches!(from.operand, Some(Operand::Shifted(_))) =>
            {
                let Operand::Reg(register) = to.operand? else {
                    return None;
                };
                let zero = to.with(Reg::from(XZR).with_width(register.width()).into());
                encode(index::find(b"orr")?.0, &[to.clone(), zero, from.clone()])
            }
            // `movi v0.16b, #-1` and `movi v0.16b, #9, lsl #0`
            [to, byte] if self.name.is("movi") => {
                let Operand::Vector(vector) = to.operand? else {
                    return None;
                };
                let mut text = self.cursor.within(byte.span.clone());
                let value = text.immediate(self.scope).ok()?;
                let fits = [Arrangement::B8, Arrangement::B16].contains(&vector.arrangement())
                    && matches!(byte.scale, None | Some(Scale::Shift(ImmShift::Lsl, 0)))
                    && text.is_at_end()
                    && (-128..=255).contains(&value);
                fits.then(|| encode(shapes, &[to.clone(), byte.with(imm(value & 0xff).into())]))?
            }
            // `v0.4s[1]` for `v0.s[1]`
            arguments => {
                let mut plain = [Argument::EMPTY; MAX_OPERANDS];
                for (plain, argument) in plain.iter_mut().zip(arguments) {
                    let lane = argument.operand.and_then(lane_of_whole_vector);
                    *plain = lane.map_or(argument.clone(), |lane| argument.with(lane));
                }
                encode(shapes, &plain[..arguments.len()])
            }
        }
    }
}

fn lane_of_whole_vector(operand: Operand) -> Option<Operand> {
    let Operand::Lane(lane) = operand else {
        return None;
    };
    let arrangement = lane.group().filter(|group| group.bytes() >= 8)?;
    let scalar = lane.register().scalar(arrangement.element());
    Some(scalar.lane(lane.index()).into())
}
