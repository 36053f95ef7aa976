//! A `Code`'s relocations as an object's.

use alloc::collections::BTreeSet;

use arm64_asm::{Code, Reference, Relocation, RelocationKind as CodeKind, RelocationTarget};

use crate::RelocationKind;

/// The immediate of an `add`, a load or a store.
const PAGE_OFFSET: u32 = 0xfff << 10;

/// Those that a linker must apply. It adds a trampoline of its own if one is needed, so ours are
/// left without their addresses, which a position-independent program could not have in its code.
pub(super) fn needed(code: &Code) -> impl Iterator<Item = Relocation> {
    let all = code.relocations().iter().copied();
    let jumps = all.clone().filter(|it| it.kind() == CodeKind::Shortcut26);
    let trampoline_literals = BTreeSet::from_iter(jumps.map(|jump| {
        // The address follows a load and a jump.
        let distance = Reference::Branch26.decode(word_at(code, jump.offset()));
        jump.offset().wrapping_add_signed(distance as isize + 8)
    }));
    all.filter(move |it| !trampoline_literals.contains(&it.offset()))
}

/// The kind that does what `relocation` does, if there is one, and the bits of its first word that
/// it fills in.
pub(super) fn kind(code: &Code, relocation: Relocation) -> Option<(RelocationKind, u32)> {
    use CodeKind::{Address64, Field, PageOffset12, ScaledPageOffset12, Shortcut26};

    let is_symbol = matches!(relocation.target(), RelocationTarget::Symbol { .. });
    let field = match relocation.kind() {
        Address64 => return Some((RelocationKind::Address(8), 0)),
        Shortcut26 | Field(Reference::Branch26) => Reference::Branch26,
        // Part of an address may be a plain number in another instruction.
        _ if !is_symbol => return None,
        PageOffset12 => return Some((RelocationKind::PageOffset12, PAGE_OFFSET)),
        ScaledPageOffset12(size) => {
            let log2 = size.bytes().ilog2() as u8;
            return Some((RelocationKind::ScaledPageOffset12(log2), PAGE_OFFSET));
        }
        Field(field) => field,
        _ => return None,
    };
    let kind = match field {
        Reference::Branch26 => match word_at(code, relocation.offset()) >> 31 {
            1 => RelocationKind::Call26,
            _ => RelocationKind::Jump26,
        },
        Reference::Branch19 => RelocationKind::Branch19,
        Reference::Branch14 => RelocationKind::Branch14,
        Reference::Literal19 => RelocationKind::Literal19,
        Reference::Address21 => RelocationKind::Address21,
        Reference::Page21 => RelocationKind::Page21,
        _ => return None,
    };
    Some((kind, field.mask()))
}

fn word_at(code: &Code, offset: usize) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| code.bytes()[offset + byte]))
}
