//! Dividing a `Code` into the functions that unwinders, profilers and linkers are told about.

use alloc::vec::Vec;
use core::ops::Range;

use arm64_asm::operand::XReg;
use arm64_asm::registers::SP;
use arm64_asm::{Code, SavedReg, UnwindStep};

use crate::dwarf::{FrameSection, leb128, write_frames};
use crate::{Format, FrameDescription, FrameInstruction, Object, Section, SectionId, SectionKind};

/// A function that has unwind steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CodeFrame {
    /// Its offsets in the code. It is never empty.
    pub range: Range<usize>,
    /// Those after `Begin` that hold for some instruction, with offsets into the code.
    pub steps: Vec<(usize, UnwindStep)>,
}

/// The functions that have unwind steps, in order.
pub fn frames(code: &Code) -> Vec<CodeFrame> {
    let size = code.bytes().len();
    let mut frames = Vec::<CodeFrame>::new();
    for (offset, step) in code.unwind_steps() {
        if let Some(frame) = frames.last_mut() {
            match step {
                UnwindStep::Begin | UnwindStep::End => {
                    frame.range.end = frame.range.end.min(offset)
                }
                _ => frame.steps.push((offset, step)),
            }
        }
        if step == UnwindStep::Begin {
            let (range, steps) = (offset..size, Vec::new());
            frames.push(CodeFrame { range, steps });
        }
    }
    frames.retain_mut(|frame| {
        frame.steps.retain(|&(offset, _)| offset < frame.range.end);
        !frame.range.is_empty()
    });
    frames
}

impl CodeFrame {
    /// A table in the form of `.eh_frame` for an unwinder in this process, where the code is at
    /// `address`. It has a common entry and then this function's, each a multiple of eight bytes,
    /// and no terminator.
    pub fn to_eh_frame(&self, address: u64) -> Vec<u8> {
        let mut object = Object::new(Format::Elf);
        let mut text = Section::new("", SectionKind::elf_bytes(0));
        text.address = Some(address);
        let frame = self.in_section(object.add_section(text));
        write_frames(&mut object, &[frame], FrameSection::Eh);
        object.sections.swap_remove(1).bytes
    }

    /// The steps as DWARF's instructions.
    pub(super) fn in_section(&self, section: SectionId) -> FrameDescription {
        let mut frame =
            FrameDescription::new(section, self.range.start as u32..self.range.end as u32);
        // DWARF can only toggle whether the return address is signed.
        let (mut is_signed, mut remembered) = (false, Vec::new());
        for &(at, step) in &self.steps {
            let instruction = match step {
                UnwindStep::Cfa { base, offset } => FrameInstruction::Cfa(general(base), offset),
                UnwindStep::CfaLoaded {
                    base,
                    offset,
                    addend,
                } => loaded_cfa(general(base) as u8, offset, addend),
                UnwindStep::Saved { register, offset } => {
                    FrameInstruction::Offset(saved(register), offset)
                }
                UnwindStep::Restored(register) => FrameInstruction::Restore(saved(register)),
                UnwindStep::Signed | UnwindStep::Authenticated => {
                    if is_signed == (step == UnwindStep::Signed) {
                        continue;
                    }
                    is_signed = !is_signed;
                    FrameInstruction::NegateRaState
                }
                UnwindStep::Remember => {
                    remembered.push(is_signed);
                    FrameInstruction::RememberState
                }
                UnwindStep::Recall => {
                    is_signed = remembered.pop().unwrap_or_default();
                    FrameInstruction::RestoreState
                }
                _ => unreachable!("{step:?} inside a frame"),
            };
            frame.instructions.push((at as u32, instruction));
        }
        frame
    }
}

/// The CFA is `addend` plus what is in memory at `base + offset`.
fn loaded_cfa(base: u8, offset: i32, addend: u32) -> FrameInstruction {
    let (def_cfa_expression, breg0, deref, plus_uconst) = (0x0f, 0x70, 0x06, 0x23);
    let mut bytes = Vec::from([def_cfa_expression, 0, breg0 + base]);
    leb128::signed(&mut bytes, offset.into());
    bytes.extend([deref, plus_uconst]);
    leb128::unsigned(&mut bytes, addend.into());
    bytes[1] = bytes.len() as u8 - 2;
    FrameInstruction::Escape(bytes.into())
}

fn general(register: XReg) -> u16 {
    match register {
        SP => 31,
        _ => register.number().into(),
    }
}

fn saved(register: SavedReg) -> u16 {
    match register {
        SavedReg::X(register) => general(register),
        SavedReg::D(register) => 64 + u16::from(register.number()),
        _ => unreachable!("this version does not know {register:?}"),
    }
}
