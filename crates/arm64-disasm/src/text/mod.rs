//! An instruction as text.

mod line;
mod names;
mod operands;
mod recipe;

use core::fmt::{self, Display};

use arm64_asm::operand::Operand;
use line::{Buffer, CAPACITY, Line, is_short};
pub use recipe::Template;

use crate::Instruction;

impl Instruction {
    /// Writes the mnemonic and the first `count` operands. The condition of `b.cond` is its first
    /// operand, but is written as part of the mnemonic.
    #[inline(always)]
    fn write(&self, count: usize, line: &mut Line<'_>) -> fmt::Result {
        line.stem(self.mnemonic());
        let mut operands = self.operands()[..count].iter().enumerate();
        if let Some(Operand::Cond(cond)) = self.operands().first() {
            line.cond(*cond);
            operands.next();
        }
        let mut separator = (*b"    ", 1);
        for (index, operand) in operands {
            line.padded(separator.0, separator.1);
            separator = (*b",   ", self.row.separator.into());
            line.operand(operand, || self.row.encoding().slots[index].1.notation())?;
        }
        Ok(())
    }

    /// Writes the instruction with `destination` in place of its last operand, such as the name of
    /// what is at its [`target`](Self::target). An instruction without a target prints as usual.
    ///
    /// ```
    /// let call = arm64_disasm::decode(0x9400_0010)?;
    /// assert_eq!(call.with_destination("memcpy").to_string(), "bl memcpy");
    /// # Ok::<(), arm64_disasm::Undefined>(())
    /// ```
    pub fn with_destination(&self, destination: impl Display) -> impl Display {
        WithDestination(self, destination)
    }
}

impl Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(recipe) = self.recipe {
            let number = recipe.number.value(self.word);
            if is_short(number) && f.width().is_none() && f.precision().is_none() {
                let mut buffer = Buffer::<64>::EMPTY;
                let mut line = Line::new(&mut buffer);
                line.by_recipe(recipe, self.word, number);
                return f.write_str(line.as_str()?);
            }
        }
        self.fmt_by_operands(f)
    }
}

impl Instruction {
    #[inline(never)]
    fn fmt_by_operands(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut buffer = Buffer::<CAPACITY>::EMPTY;
        let mut line = Line::new(&mut buffer);
        self.write(self.operands().len(), &mut line)?;
        f.pad(line.as_str()?)
    }
}

struct WithDestination<'a, D>(&'a Instruction, D);

impl<D: Display> Display for WithDestination<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(instruction, destination) = self;
        let [before @ .., Operand::Destination(_)] = instruction.operands() else {
            return write!(f, "{instruction}");
        };
        let mut buffer = Buffer::<CAPACITY>::EMPTY;
        let mut line = Line::new(&mut buffer);
        instruction.write(before.len(), &mut line)?;
        let separator = match before {
            [] | [Operand::Cond(_)] => " ",
            _ => ", ",
        };
        write!(f, "{}{separator}{destination}", line.as_str()?)
    }
}
