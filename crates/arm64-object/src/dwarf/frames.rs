//! Call frame information, as `.eh_frame` or `.debug_frame`.
//!
//! Each function has a *description* (DWARF's FDE), which points to a *common entry* (CIE).

use alloc::collections::BTreeMap;
use alloc::string::String;

use super::output::Output;
use crate::{
    Format, FrameDescription, FrameInstruction, FramePointer, Object, RelocationKind, SectionKind,
};

// Parts of a pointer's encoding: `DW_EH_PE_*`.
const ABSOLUTE: u8 = 0x00;
const SIGNED_4: u8 = 0x0b;
const PC_RELATIVE: u8 = 0x10;
const INDIRECT: u8 = 0x80;

const SP: u16 = 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FrameSection {
    Eh,
    #[cfg_attr(not(feature = "write"), expect(dead_code))]
    Debug,
}

/// All that a common entry says.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Common {
    /// What offsets from the CFA are counted in.
    data_factor: i32,
    return_register: u16,
    is_simple: bool,
    /// `None` in `.debug_frame`, which has no such extensions.
    augmentation: Option<Augmentation>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Augmentation {
    personality: Option<FramePointer>,
    lsda_encoding: Option<u8>,
    address_encoding: u8,
    is_signal_frame: bool,
    uses_b_key: bool,
    is_tagged: bool,
}

impl FramePointer {
    /// Its size in bytes, if it has an encoding that a relocation can fill in.
    pub fn size(self) -> Option<u8> {
        match self.encoding & !(PC_RELATIVE | INDIRECT) {
            0x02 | 0x0a => Some(2),
            0x03 | 0x0b => Some(4),
            0x00 | 0x04 | 0x08 | 0x0c => Some(8),
            _ => None,
        }
    }
}

/// Appends `frames` to one of the sections of `object`.
pub(crate) fn write_frames(
    object: &mut Object,
    frames: &[FrameDescription],
    section: FrameSection,
) {
    // Coalesced, and kept only with the functions that it describes.
    const MACH_O_FLAGS: u32 = 0x6800_000b;
    const SHF_ALLOC: u64 = 2;

    let is_placed = (frames.iter()).all(|frame| object[frame.section].address.is_some());
    let mut out = match (section, object.format) {
        (FrameSection::Debug, _) => Output::to_debugging(object, "debug_frame"),
        (FrameSection::Eh, Format::Elf) => {
            let flags = if is_placed { 0 } else { SHF_ALLOC };
            Output::to(object, ".eh_frame", SectionKind::elf_bytes(flags))
        }
        (FrameSection::Eh, Format::MachO) => {
            let flags = MACH_O_FLAGS;
            Output::to(object, "__TEXT,__eh_frame", SectionKind::MachO { flags })
        }
    };
    let alignment = &mut out.object[out.section].alignment;
    *alignment = 8.max(*alignment);

    let mut offsets = BTreeMap::new();
    for frame in frames {
        let common = Common::of(frame, out.object, section);
        let offset = *offsets.entry(common).or_insert_with(|| {
            let offset = out.offset();
            entry(&mut out, |out| common.write(out));
            offset
        });
        entry(&mut out, |out| describe(out, frame, common, offset));
    }
}

/// Pads an entry to a multiple of eight bytes with `DW_CFA_nop`.
fn entry(out: &mut Output<'_>, write: impl FnOnce(&mut Output<'_>)) {
    let start = out.offset();
    out.with_length(|out| {
        write(out);
        let end = start + (out.offset() - start).next_multiple_of(8);
        out.bytes().resize(end, 0);
    });
}

impl Common {
    fn of(frame: &FrameDescription, object: &Object, section: FrameSection) -> Self {
        use FrameInstruction::{Cfa, CfaOffset, Offset, ValueOffset};

        let (usual_factor, relative) = match object.format {
            Format::Elf => (-4, PC_RELATIVE | SIGNED_4),
            Format::MachO => (-8, PC_RELATIVE),
        };
        let fits = frame.instructions.iter().all(|(_, it)| match *it {
            Cfa(_, offset @ ..0) | CfaOffset(offset @ ..0) => offset % usual_factor == 0,
            Offset(_, offset) | ValueOffset(_, offset) => offset % usual_factor == 0,
            _ => true,
        });
        let augmentation = Augmentation {
            personality: frame.personality,
            lsda_encoding: frame.lsda.map(|lsda| lsda.encoding),
            // A distance needs no relocating when the program is loaded.
            address_encoding: object[frame.section].address.map_or(relative, |_| ABSOLUTE),
            is_signal_frame: frame.is_signal_frame,
            uses_b_key: frame.uses_b_key,
            is_tagged: frame.is_tagged,
        };
        Self {
            data_factor: if fits { usual_factor } else { 1 },
            return_register: frame.return_register,
            is_simple: frame.is_simple,
            augmentation: (section == FrameSection::Eh).then_some(augmentation),
        }
    }

    fn write(self, out: &mut Output<'_>) {
        let (version, code_factor) = (1, 1u8);
        out.integer(self.augmentation.map_or(u32::MAX, |_| 0).into(), 4);
        out.byte(version);
        out.string(
            &self
                .augmentation
                .map(Augmentation::letters)
                .unwrap_or_default(),
        );
        out.unsigned(code_factor);
        out.signed(self.data_factor.into());
        out.byte(self.return_register as u8);
        if let Some(augmentation) = self.augmentation {
            augmentation.write(out);
        }
        if !self.is_simple {
            instruction(out, &FrameInstruction::Cfa(SP, 0), self.data_factor);
        }
    }
}

impl Augmentation {
    fn letters(self) -> String {
        let letters = [
            ('z', true),
            ('P', self.personality.is_some()),
            ('L', self.lsda_encoding.is_some()),
            ('R', true),
            ('S', self.is_signal_frame),
            ('B', self.uses_b_key),
            ('G', self.is_tagged),
        ];
        let present = letters.into_iter().filter(|&(_, is_present)| is_present);
        present.map(|(letter, _)| letter).collect()
    }

    fn write(self, out: &mut Output<'_>) {
        let personality = self.personality.and_then(FramePointer::size);
        out.byte(personality.map_or(0, |size| 1 + size) + self.lsda_encoding.map_or(0, |_| 1) + 1);
        if let Some(personality) = self.personality {
            out.byte(personality.encoding);
            pointer(out, personality);
        }
        out.extend(self.lsda_encoding.as_slice());
        out.byte(self.address_encoding);
    }
}

fn pointer(out: &mut Output<'_>, pointer: FramePointer) {
    let size = pointer.size().unwrap_or(8);
    let kind = match (pointer.encoding & (PC_RELATIVE | INDIRECT), size) {
        // An ELF source names the slot that holds the address. For Mach-O the linker makes it.
        (0x90, 4) if out.object.format == Format::MachO => RelocationKind::GotRelative32,
        (how, _) if how & PC_RELATIVE != 0 => RelocationKind::Distance(size),
        _ => RelocationKind::Address(size),
    };
    out.relocated(kind, pointer.symbol, size);
}

fn describe(out: &mut Output<'_>, frame: &FrameDescription, common: Common, common_offset: usize) {
    match common.augmentation {
        Some(_) => out.integer((out.offset() - common_offset) as u64, 4),
        None => out.section_offset(out.section, common_offset),
    }
    let length = frame.range.len() as u64;
    match common
        .augmentation
        .map_or(ABSOLUTE, |it| it.address_encoding)
    {
        ABSOLUTE => {
            out.address(frame.section, frame.range.start);
            out.integer(length, 8);
        }
        encoding => {
            let symbol = out.label(frame.section, frame.range.start.into());
            let start = FramePointer { encoding, symbol };
            pointer(out, start);
            out.integer(length, start.size().unwrap_or(8));
        }
    }
    if common.augmentation.is_some() {
        out.byte(frame.lsda.and_then(FramePointer::size).unwrap_or(0));
        frame.lsda.inspect(|&lsda| pointer(out, lsda));
    }
    let mut location = frame.range.start;
    for (offset, next) in &frame.instructions {
        advance(out, offset - location);
        location = *offset;
        instruction(out, next, common.data_factor);
    }
}

/// `DW_CFA_advance_loc` in its shortest form.
fn advance(out: &mut Output<'_>, distance: u32) {
    let (opcode, size) = match distance {
        0 => return,
        1..0x40 => (0x40 | distance as u8, 0),
        0x40..0x100 => (0x02, 1),
        0x100..0x1_0000 => (0x03, 2),
        _ => (0x04, 4),
    };
    out.byte(opcode);
    out.integer(distance.into(), size);
}

fn instruction(out: &mut Output<'_>, instruction: &FrameInstruction, data_factor: i32) {
    use FrameInstruction::*;

    let factored = |offset: i32| Some(i64::from(offset) / i64::from(data_factor));
    // An opcode has unsigned operands, and then perhaps a signed one that is factored.
    let (opcode, unsigned, signed): (u8, &[u32], _) = match *instruction {
        Cfa(register, offset @ 0..) => (0x0c, &[register.into(), offset as u32], None),
        Cfa(register, offset) => (0x12, &[register.into()], factored(offset)),
        CfaRegister(register) => (0x0d, &[register.into()], None),
        CfaOffset(offset @ 0..) => (0x0e, &[offset as u32], None),
        CfaOffset(offset) => (0x13, &[], factored(offset)),
        Offset(register, offset) => match factored(offset) {
            Some(units @ 0..) if register < 0x40 => (0x80 | register as u8, &[units as u32], None),
            Some(units @ 0..) => (0x05, &[register.into(), units as u32], None),
            units => (0x11, &[register.into()], units),
        },
        ValueOffset(register, offset) => (0x15, &[register.into()], factored(offset)),
        Register(register, other) => (0x09, &[register.into(), other.into()], None),
        Restore(register @ ..0x40) => (0xc0 | register as u8, &[], None),
        Restore(register) => (0x06, &[register.into()], None),
        Undefined(register) => (0x07, &[register.into()], None),
        SameValue(register) => (0x08, &[register.into()], None),
        RememberState => (0x0a, &[], None),
        RestoreState => (0x0b, &[], None),
        NegateRaState => (0x2d, &[], None),
        NegateRaStateWithPc => (0x2c, &[], None),
        Escape(ref bytes) => return out.extend(bytes),
    };
    out.byte(opcode);
    unsigned.iter().for_each(|&operand| out.unsigned(operand));
    signed.inspect(|&operand| out.signed(operand));
}
