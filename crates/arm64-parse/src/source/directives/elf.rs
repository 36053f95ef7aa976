//! The directives that only ELF has.

use arm64_object::{Binding, RelocationKind, SymbolKind, Visibility};

use super::Obey;
use super::elf_sections::{section_name, tag};
use crate::source::assembly::{Assembly, Outcome};
use crate::source::attributes::Attributes;
use crate::source::fixup::{Field, Fixup};
use crate::source::relocation::KEEPS_SYMBOL;
use crate::symbols::Definition;
use crate::syntax::{Cursor, Diagnostic, Word};

/// In `st_other`: the function keeps other registers than the standard convention says.
const VARIANT_PCS: u16 = 0x80;

pub fn find(name: &[u8]) -> Option<Obey> {
    Some(match name {
        b".text" => |asm, cursor| asm.enter_well_known(".text", cursor),
        b".data" => |asm, cursor| asm.enter_well_known(".data", cursor),
        b".bss" => |asm, cursor| asm.enter_well_known(".bss", cursor),
        b".rodata" => |asm, cursor| asm.enter_well_known(".rodata", cursor),
        b".section" => |asm, cursor| asm.enter_elf_section(cursor),
        b".pushsection" => |asm, cursor| {
            asm.sections.push();
            asm.enter_elf_section(cursor)
        },
        b".subsection" => |asm, cursor| asm.enter_subsection(asm.here().piece, cursor),
        b".type" => |asm, cursor| asm.symbol_type(cursor),
        b".size" => |asm, cursor| asm.symbol_size(cursor),
        b".local" => |asm, cursor| asm.mark(cursor, |it| it.binding = Some(Binding::Local)),
        b".hidden" => |asm, cursor| asm.mark(cursor, Attributes::make_hidden),
        b".internal" => |asm, cursor| asm.mark(cursor, |it| it.visibility = Visibility::Internal),
        b".protected" => |asm, cursor| asm.mark(cursor, |it| it.visibility = Visibility::Protected),
        b".variant_pcs" => |asm, cursor| asm.mark(cursor, |it| it.flags |= VARIANT_PCS),
        b".weakref" => |asm, cursor| asm.weak_reference(cursor),
        b".symver" => |asm, cursor| asm.version(cursor),
        b".aeabi_subsection" => |asm, cursor| asm.attribute_subsection(cursor),
        b".aeabi_attribute" => |asm, cursor| asm.attribute(cursor),
        b".ident" => |asm, cursor| asm.ident(cursor),
        b".reloc" => |asm, cursor| asm.keep_symbol(cursor),
        b".tlsdescldr" => |asm, cursor| asm.mark_next_instruction(567, cursor),
        b".tlsdescadd" => |asm, cursor| asm.mark_next_instruction(568, cursor),
        b".tlsdesccall" => |asm, cursor| asm.mark_next_instruction(569, cursor),
        _ => return None,
    })
}

impl Assembly<'_> {
    fn symbol_type(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let symbol = self.symbol(cursor)?;
        cursor.eat(b',');
        let (name, attributes) = (tag(cursor)?, self.linkage.of(symbol));
        attributes.kind = match name.bytes() {
            // GCC gives an indirect function both types.
            b"function" | b"STT_FUNC" if attributes.kind == SymbolKind::IndirectFunction => {
                return Ok(());
            }
            b"function" | b"STT_FUNC" => SymbolKind::Function,
            b"object" | b"STT_OBJECT" | b"common" | b"STT_COMMON" => SymbolKind::Data,
            b"tls_object" | b"STT_TLS" => SymbolKind::ThreadLocal,
            b"gnu_indirect_function" | b"STT_GNU_IFUNC" => SymbolKind::IndirectFunction,
            b"notype" | b"STT_NOTYPE" => SymbolKind::Unknown,
            b"gnu_unique_object" => {
                attributes.binding = Some(Binding::Unique);
                SymbolKind::Data
            }
            _ => {
                let predicate = "is not a symbol's type, such as `%function` or `%object`";
                return Err(Diagnostic::about(name.span(), predicate));
            }
        };
        if attributes.kind == SymbolKind::IndirectFunction && self.job.is_for_code() {
            return Err(Diagnostic::about(
                name.span(),
                "needs an object file, and a loader",
            ));
        }
        Ok(())
    }

    fn symbol_size(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let symbol = self.symbol(cursor)?;
        cursor.expect(b',')?;
        let (start, value) = (cursor.at(), self.expression(cursor)?);
        self.linkage.of(symbol).size = Some((value, self.site(start..cursor.at())));
        Ok(())
    }

    /// `.weakref alias, target`
    fn weak_reference(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let alias = self.undefined_symbol(cursor.name()?)?;
        cursor.expect(b',')?;
        let (start, target) = (cursor.at(), self.symbol(cursor)?);
        let symbols = self.symbols.get_mut();
        let value = symbols.value(target);
        symbols.define(alias, Definition::Alias(value));
        self.linkage.of(target).is_weakly_referenced = true;
        self.linkage
            .aliases
            .push((alias, self.report.site(start..cursor.at())));
        Ok(())
    }

    /// `.symver name, other@VERSION`
    fn version(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let symbol = self.symbol(cursor)?;
        cursor.expect(b',')?;
        let (start, name) = (cursor.at(), section_name(cursor)?);
        if !name.contains('@') {
            return Err(Diagnostic::about(
                start..cursor.at(),
                "has no `@` and version",
            ));
        }
        self.symbols.get_mut().hold(symbol);
        self.linkage.versions.push((symbol, name));
        Ok(())
    }

    /// Adds a relocation that changes no bits, but lets a linker replace the instruction.
    fn mark_next_instruction(&mut self, number: u16, cursor: &mut Cursor<'_>) -> Outcome {
        self.add_marker(self.here().offset, RelocationKind::Elf(number), cursor)
    }

    /// `.reloc place, R_AARCH64_NONE, symbol`
    fn keep_symbol(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        if self.sections.current().contents.kind.is_zero_filled() {
            return self.refuse("is in a section that has only zeros");
        }
        let (start, offset) = (cursor.at(), self.offset_in_piece(cursor)?);
        if !(0..=self.here().offset.into()).contains(&offset) {
            let predicate = "lies outside what the section has so far";
            return Err(Diagnostic::about(start..cursor.at(), predicate));
        }
        cursor.expect(b',')?;
        let is_none =
            |word: Word<'_>| matches!(word.bytes(), b"R_AARCH64_NONE" | b"BFD_RELOC_NONE");
        if cursor.word_as(|word| is_none(word).then_some(())).is_none() {
            return Err(
                cursor.expected("`R_AARCH64_NONE`, the only relocation that `.reloc` takes")
            );
        }
        cursor.expect(b',')?;
        match self.job.is_for_code() {
            // No section is dropped from a `Code`.
            true => self.expression(cursor).map(drop),
            false => self.add_marker(offset as u32, KEEPS_SYMBOL, cursor),
        }
    }

    /// Adds a relocation that has no field, for the expression at `cursor`.
    fn add_marker(
        &mut self,
        offset: u32,
        kind: RelocationKind,
        cursor: &mut Cursor<'_>,
    ) -> Outcome {
        let (start, value) = (cursor.at(), self.expression(cursor)?);
        let fixup = Fixup {
            offset,
            field: Field::Specified(kind),
            value,
            site: self.site(start..cursor.at()),
        };
        self.sections.current_mut().add_fixup(fixup);
        Ok(())
    }
}
