//! A function as text, before allocation.

use alloc::format;
use alloc::vec::Vec;
use core::fmt::{self, Display};

use arm64_asm::internal::{Buffer, FIRST_VIRTUAL, RegisterBank as Bank, Sink, Text, is_virtual};
use arm64_asm::operand::{Destination, Label, Operand};

use crate::FunctionBuilder;
use crate::analysis::Class;
use crate::program::{Item, Mention, Op, Program, Span, Unit, UnitKind, VariableKind};

/// `operand` with its virtual registers numbered from 0, as the function has made them.
pub(crate) fn numbered(operand: Operand, first_code: u32) -> Operand {
    let number = |code: u32| FIRST_VIRTUAL + (code.wrapping_sub(first_code) & u32::MAX >> 2);
    let renamed = operand.rename(|it| {
        Some(if is_virtual(it.code) {
            number(it.code)
        } else {
            it.code
        })
    });
    renamed.unwrap_or(operand)
}

/// Prints a variable as `%x3`.
#[derive(Clone, Copy)]
pub(crate) struct Name(&'static str, u32);

impl Name {
    pub fn of(program: &Program, index: u32) -> Self {
        let variable = &program.variables[index as usize];
        let prefix = match variable.bank {
            Bank::General if variable.bytes == 4 => "w",
            Bank::General => "x",
            Bank::Vector if Class::of(variable) == Class::Scalable => "z",
            Bank::Vector => "v",
            Bank::Predicate => "p",
        };
        Self(prefix, index)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}{}", self.0, self.1)
    }
}

/// Prints an instruction or a macro.
pub(crate) struct ItemText<'a> {
    name: &'static str,
    program: &'a Program,
    /// Those of its unit.
    kind: UnitKind,
    mentions: Span,
    item: &'a Item,
    buffer: &'a Buffer,
}

impl<'a> ItemText<'a> {
    /// `None` for a label or a note.
    pub fn of_instruction(
        program: &'a Program,
        kind: UnitKind,
        mentions: Span,
        item: &'a Item,
        buffer: &'a Buffer,
    ) -> Option<Self> {
        let name = match item.op {
            Op::Form(form) => form.mnemonic,
            Op::Word(word) => *word.name,
            Op::Widened(method) | Op::Incoming(method) => method.name,
            Op::Closure(index) => program.closures[index as usize].name,
            Op::Call => "call",
            Op::TailCall => "tail_call",
            Op::Return => "return",
            Op::Nothing(name) if !matches!(kind, UnitKind::Split | UnitKind::Barrier) => name,
            _ => return None,
        };
        Some(Self {
            name,
            program,
            kind,
            mentions,
            item,
            buffer,
        })
    }

    fn mentions(&self, flag: u8) -> Vec<Name> {
        let mentions = self.program.mentions[self.mentions.range()].iter();
        let chosen = mentions.filter(|it| it.has(flag) && !it.has(Mention::CALLEE));
        Vec::from_iter(chosen.map(|it| Name::of(self.program, it.variable)))
    }
}

impl Display for ItemText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let recorded = &self.program.operands[self.item.operands.range()];
        let operands = Vec::from_iter(
            recorded
                .iter()
                .map(|&it| numbered(it, self.program.first_code)),
        );
        let text = format!("{}", Text(self.name, &operands));
        let mut labels = operands.iter().filter_map(|operand| match *operand {
            Operand::Destination(Destination::Label(label)) => Some(label),
            _ => None,
        });
        let mut parts = text.splitn(labels.clone().count() + 1, "<label>");
        f.write_str(parts.next().unwrap_or(""))?;
        for (part, label) in parts.zip(&mut labels) {
            write!(f, "{}{part}", LabelText(self.buffer, label))?;
        }
        if let UnitKind::Fixed(_) = self.kind {
            let mut separator = if operands.is_empty() { " " } else { ", " };
            for name in self.mentions(Mention::READ) {
                write!(f, "{}{name}", core::mem::replace(&mut separator, ", "))?;
            }
            separator = if let Op::Call = self.item.op {
                " -> "
            } else {
                " "
            };
            for name in self.mentions(Mention::WRITE) {
                write!(f, "{}{name}", core::mem::replace(&mut separator, ", "))?;
            }
        }
        if let Op::Incoming(_) = self.item.op {
            f.write_str(" (sp as on entry)")?;
        }
        Ok(())
    }
}

struct LabelText<'a>(&'a Buffer, Label);

impl Display for LabelText<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.find_index(self.1) {
            Some(0) => f.write_str("entry"),
            Some(index) => write!(f, "L{index}"),
            None => f.write_str("<foreign label>"),
        }
    }
}

/// The function so far, before allocation: its stack slots and lists, its instructions, and then its
/// cold code. Virtual registers are numbered in the order in which they were made.
impl Display for FunctionBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (program, buffer) = (&self.program, self.buffer());
        if self.is_finished {
            return Ok(());
        }
        for (variable, index) in program.variables.iter().zip(0..) {
            let name = Name::of(program, index);
            match variable.kind {
                VariableKind::Slot { depth, bytes } => {
                    writeln!(
                        f,
                        "    // {name} is a stack slot of {bytes} bytes at [x29, #-{depth}]"
                    )?;
                }
                VariableKind::List { start, count } => {
                    write!(f, "    // from {name} on are")?;
                    for &member in &program.members[start as usize..][..count as usize] {
                        write!(f, " {}", Name::of(program, member))?;
                    }
                    writeln!(f)?;
                }
                VariableKind::Reference { .. } => writeln!(f, "    // {name} is a reference")?,
                VariableKind::Plain => {}
            }
        }
        let parts = |unit: &Unit| (unit.kind, unit.mentions, unit.items);
        let open_run = (UnitKind::Run, Span::default(), self.items_of_open_run());
        let hot = program.units.iter().map(parts).chain([open_run]);
        for (kind, mentions, items) in hot.chain(self.cold_units.iter().map(parts)) {
            for item in &program.items[items.range()] {
                match (
                    item.op,
                    ItemText::of_instruction(program, kind, mentions, item, buffer),
                ) {
                    (_, Some(text)) => writeln!(f, "    {text}")?,
                    (Op::Bind(label), _) => writeln!(f, "{}:", LabelText(buffer, label))?,
                    (Op::Mark(tag), _) => writeln!(f, "    mark {tag}")?,
                    (Op::TrapSite(to) | Op::Guard(to), _) => {
                        writeln!(f, "    trap_site {}", LabelText(buffer, to))?
                    }
                    (Op::Comment(index), _) => {
                        for line in program.comments[index as usize].split(['\n', '\r']) {
                            writeln!(f, "    // {line}")?;
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
