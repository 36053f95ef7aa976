//! ELF's relocations.

use object::elf::*;

use crate::{Binding, Definition, Error, Object, Relocation, RelocationKind, SectionId, SymbolId};

/// What an entry refers to.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Symbol(SymbolId),
    Section(SectionId),
}

/// A relocation in ELF's terms.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub offset: u32,
    pub kind: u32,
    pub target: Target,
    pub addend: i64,
}

impl Entry {
    /// For a relocation in the section `home`.
    pub fn new(object: &Object, home: SectionId, relocation: &Relocation) -> Result<Self, Error> {
        let refuse = |reason| object.refuse(&object[home], relocation, reason);
        let kind = number(relocation.kind).ok_or_else(|| refuse("ELF has no such relocation"))?;
        let (mut target, mut addend) = (Target::Symbol(relocation.symbol), relocation.addend);
        if let RelocationKind::Difference { minus, .. } = relocation.kind {
            // ELF subtracts only the field's own address.
            let minus = &object.symbols[minus];
            if minus.definition != Definition::Section(home) {
                return Err(refuse("what is subtracted must be in the same section"));
            }
            addend = addend
                .wrapping_add(i64::from(relocation.offset).wrapping_sub_unsigned(minus.value));
        }

        let symbol = &object.symbols[relocation.symbol];
        if let (Binding::Temporary, Definition::Section(section)) =
            (symbol.binding, symbol.definition)
        {
            // A linker that merges constants finds the one that is meant by the symbol, or by the
            // addend if that is a section's. And only a symbol has an entry in the offset table.
            let is_merged = super::flags_of(&object[section]) & u64::from(SHF_MERGE) != 0;
            if kind < R_AARCH64_MOVW_GOTOFF_G0 && !(is_merged && addend != 0) {
                target = Target::Section(section);
                addend = addend.wrapping_add_unsigned(symbol.value);
            }
        }
        Ok(Self {
            offset: relocation.offset,
            kind,
            target,
            addend,
        })
    }

    pub fn is_thread_local(self) -> bool {
        (R_AARCH64_TLSGD_ADR_PREL21..=R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC).contains(&self.kind)
    }
}

fn number(kind: RelocationKind) -> Option<u32> {
    use RelocationKind::*;

    Some(match kind {
        Address(2) => R_AARCH64_ABS16,
        Address(4) => R_AARCH64_ABS32,
        Address(8) => R_AARCH64_ABS64,
        Distance(2) | Difference { size: 2, .. } => R_AARCH64_PREL16,
        Distance(4) | Difference { size: 4, .. } => R_AARCH64_PREL32,
        Distance(8) | Difference { size: 8, .. } => R_AARCH64_PREL64,
        Call26 => R_AARCH64_CALL26,
        Jump26 => R_AARCH64_JUMP26,
        Branch19 => R_AARCH64_CONDBR19,
        Branch14 => R_AARCH64_TSTBR14,
        Literal19 => R_AARCH64_LD_PREL_LO19,
        Address21 => R_AARCH64_ADR_PREL_LO21,
        Page21 => R_AARCH64_ADR_PREL_PG_HI21,
        PageOffset12 => R_AARCH64_ADD_ABS_LO12_NC,
        ScaledPageOffset12(0) => R_AARCH64_LDST8_ABS_LO12_NC,
        ScaledPageOffset12(1) => R_AARCH64_LDST16_ABS_LO12_NC,
        ScaledPageOffset12(2) => R_AARCH64_LDST32_ABS_LO12_NC,
        ScaledPageOffset12(3) => R_AARCH64_LDST64_ABS_LO12_NC,
        ScaledPageOffset12(4) => R_AARCH64_LDST128_ABS_LO12_NC,
        GotPage21 => R_AARCH64_ADR_GOT_PAGE,
        GotPageOffset12 => R_AARCH64_LD64_GOT_LO12_NC,
        // R_AARCH64_GOTPCREL32.
        GotRelative32 => 315,
        Elf(number) => number.into(),
        _ => return None,
    })
}
