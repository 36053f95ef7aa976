//! The stubs through which a linked file calls other libraries, and its own indirect functions.
//! They have no symbols.

use arm64_disasm::effects::Flow;
use arm64_disasm::{Instruction, Mnemonic, decode};

use super::pages::Pages;
use super::symbols::{Extent, Name};
use super::{Program, Section};

impl Program<'_> {
    /// Names each stub after the slot that it jumps through, with `suffix`.
    pub(super) fn name_stubs(&mut self, suffix: &'static str) {
        for section in &self.sections {
            for offset in (0..section.bytes.len()).step_by(4) {
                let Some((address, slot)) = stub_at(section, offset) else {
                    continue;
                };
                let is_unnamed = self.symbols.names_at(0, address).next().is_none();
                if let Some(name) = self.symbols.slot(slot).filter(|_| is_unnamed) {
                    let name = Name {
                        suffix,
                        ..name.clone()
                    };
                    self.symbols.add_name(0, address, name, Extent::Unknown);
                }
            }
        }
    }
}

/// The addresses of the stub whose `adrp` is at `offset`, and of its slot.
fn stub_at(section: &Section<'_>, offset: usize) -> Option<(u64, u64)> {
    // Linkers use x16 or x17, the two that a call may change on its way.
    const ADRP_X16_OR_X17: (u32, u32) = (0x9f00_001e, 0x9000_0010);

    let word = |index: isize| {
        let bytes = section.bytes.get(offset.checked_add_signed(4 * index)?..)?;
        Some(u32::from_le_bytes(*bytes.first_chunk()?))
    };
    word(0).filter(|word| word & ADRP_X16_OR_X17.0 == ADRP_X16_OR_X17.1)?;
    let at = |index| decode(word(index)?).ok();
    let address =
        |index: isize| (section.address).wrapping_add_signed(offset as i64 + 4 * index as i64);

    // The load may follow an `add`, and the jump an `add` and a check of the signature.
    let mut pages = Pages::default();
    let mut slots = (0..3).map_while(|index| Some((at(index)?, address(index))));
    let slot = slots.find_map(|(one, at)| pages.follow(&one, at, false))?;
    let mut flows = (1..5).map_while(at).map(|one| one.effects().flow());
    flows
        .find(|&flow| flow != Flow::Next)
        .filter(|&flow| flow == Flow::IndirectJump)?;

    // If execution falls into it, it is the end of a function.
    let first = at(-1).map_or(0, |pad| -isize::from(pad.mnemonic() == Mnemonic::Bti));
    let is_reached = |before: Instruction| {
        before.mnemonic() != Mnemonic::Nop && super::pages::falls_through(before.effects().flow())
    };
    (!at(first - 1).is_some_and(is_reached)).then_some((address(first), slot))
}
