//! Defining symbols, and what a linker is told about them.

use arm64_object::{Binding, SymbolKind};
use foldhash::HashSet;

use super::apple::ALTERNATIVE_ENTRY;
use crate::source::assembly::{Assembly, Outcome};
use crate::source::attributes::{AttributeTable, Attributes};
use crate::source::report::Site;
use crate::symbols::{Definition, Symbol, Value};
use crate::syntax::{Cursor, Diagnostic, Word, label_number, numbered_reference};

#[derive(Default)]
pub struct Linkage {
    pub attributes: AttributeTable,
    /// The labels that have names, in order, if the product is a `Code`.
    pub labels: Vec<Symbol>,
    /// The names for values that were not known when they were defined.
    pub aliases: Vec<(Symbol, Site)>,
    /// `.symver`
    pub versions: Vec<(Symbol, String)>,
    /// The names that `.eqv` has defined or used, which cannot be set again.
    fixed: HashSet<Symbol>,
}

impl Linkage {
    #[inline]
    pub fn binding(&self, symbol: Symbol) -> Option<Binding> {
        self.attributes.get(symbol)?.binding
    }

    pub fn is_exported(&self, symbol: Symbol) -> bool {
        self.binding(symbol)
            .is_some_and(|binding| !matches!(binding, Binding::Local | Binding::Temporary))
    }

    pub fn of(&mut self, symbol: Symbol) -> &mut Attributes {
        self.attributes.of(symbol)
    }
}

impl Assembly<'_> {
    /// Whether `name` is that of a label that stays out of an object's symbol table.
    #[inline]
    pub fn is_temporary(&self, name: &[u8]) -> bool {
        match self.job.syntax.is_apple() {
            true => name.first().is_none_or(|&letter| letter == b'L'),
            false => name.is_empty() || name.starts_with(b".L"),
        }
    }

    #[inline]
    fn symbol_named(&self, name: Word<'_>) -> Result<Symbol, Diagnostic> {
        match *name == *b"." {
            true => Err(Diagnostic::about(name.span(), "is not a name")),
            false => self.scope().symbol(name),
        }
    }

    pub(super) fn symbol(&self, cursor: &mut Cursor<'_>) -> Result<Symbol, Diagnostic> {
        self.symbol_named(cursor.name()?)
    }

    #[inline]
    pub(super) fn undefined_symbol(&self, name: Word<'_>) -> Result<Symbol, Diagnostic> {
        match self.symbol_named(name)? {
            symbol if !self.symbols.borrow().is_defined(symbol) => Ok(symbol),
            _ => Err(Diagnostic::about(name.span(), "is already defined")),
        }
    }

    #[inline]
    fn label_here(&self) -> Definition {
        Definition::Label {
            place: self.here(),
            atom: self.sections.current().atom(),
        }
    }

    #[inline]
    pub fn bind(&mut self, symbol: Symbol) {
        let label = self.label_here();
        self.symbols.get_mut().define(symbol, label);
    }

    pub fn numbered_label(&mut self, name: Word<'_>) -> Outcome {
        let Some(number) = label_number(&name) else {
            return self.refuse("is neither a name nor a decimal number without leading zeros");
        };
        let label = self.label_here();
        self.symbols.get_mut().define_numbered(number, label);
        Ok(())
    }

    #[inline]
    pub fn label(&mut self, name: Word<'_>) -> Outcome {
        let symbol = self.undefined_symbol(name)?;
        if self.job.is_for_code() {
            self.linkage.labels.push(symbol);
        } else if self.job.syntax.is_apple() && !self.is_temporary(&name) {
            let flags = self.linkage.attributes.get(symbol).map_or(0, |it| it.flags);
            if flags & ALTERNATIVE_ENTRY == 0 {
                let piece = self.sections.current_mut();
                piece.atoms.push(piece.size());
            }
        }
        self.bind(symbol);
        Ok(())
    }

    /// `.set name, value`, or `.equiv` if it may not `replace` a definition.
    pub(super) fn set(&mut self, may_replace: bool, cursor: &mut Cursor<'_>) -> Outcome {
        let name = cursor.name()?;
        cursor.expect(b',')?;
        if !may_replace {
            self.undefined_symbol(name)?;
        }
        self.assign(name, cursor)
    }

    /// `.eqv name, value`. GNU as works the value out anew at each use, so it is taken only if that
    /// always gives the same.
    pub(super) fn define_formula(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let mut words = *cursor;
        self.set(false, cursor)?;
        while !words.is_at_end() {
            let word = { words }.word();
            if *word == *b"." || numbered_reference(&word).is_some() {
                let predicate = "would mean another place at each use: write `.set` or a macro";
                return Err(Diagnostic::about(word.span(), predicate));
            } else if let Ok(symbol) = self.symbol(&mut { words }) {
                self.linkage.fixed.insert(symbol);
            }
            words.skip_token();
        }
        Ok(())
    }

    /// `name = value`
    pub fn assign(&mut self, name: Word<'_>, cursor: &mut Cursor<'_>) -> Outcome {
        if *name == *b"." {
            return self.org(cursor);
        }
        // As an operand, this would be a register to us and a constant to LLVM, or the reverse.
        if ["ip0", "ip1", "x31", "w31"].iter().any(|one| name.is(one)) {
            let predicate = "is a register's name to some assemblers: choose another";
            return Err(Diagnostic::about(name.span(), predicate));
        }
        let start = cursor.at();
        let value = self.expression(cursor)?.folded(self.symbols.get_mut());
        let symbol = self.define_alias(name, value)?;
        if value.constant().is_none() {
            let site = self.site(start..cursor.at());
            self.linkage.aliases.push((symbol, site));
        }
        Ok(())
    }

    pub(super) fn define_alias(
        &mut self,
        name: Word<'_>,
        value: Value,
    ) -> Result<Symbol, Diagnostic> {
        let old = self.symbol_named(name)?;
        let symbols = self.symbols.get_mut();
        let new = match symbols.definition(old) {
            Definition::Undefined => old,
            Definition::Alias(_) if self.linkage.fixed.contains(&old) => {
                let predicate = "is defined or used by `.eqv`, so it cannot be set again";
                return Err(Diagnostic::about(name.span(), predicate));
            }
            Definition::Alias(_) => symbols.successor(old),
            _ => return Err(Diagnostic::about(name.span(), "is already defined")),
        };
        symbols.define(new, Definition::Alias(value));
        if new != old {
            self.linkage.attributes.transfer(old, new);
        }
        Ok(new)
    }

    /// Changes the attributes of each symbol in a list.
    pub(super) fn mark(&mut self, cursor: &mut Cursor<'_>, change: fn(&mut Attributes)) -> Outcome {
        cursor.each(|cursor| {
            let symbol = self.symbol(cursor)?;
            change(self.linkage.of(symbol));
            Ok(())
        })
    }

    /// `.comm name, size, alignment`, or `.lcomm`.
    pub(super) fn common(&mut self, is_local: bool, cursor: &mut Cursor<'_>) -> Outcome {
        let (name, is_apple) = (cursor.name()?, self.job.syntax.is_apple());
        let symbol = self.undefined_symbol(name)?;
        cursor.expect(b',')?;
        let (start, size) = (cursor.at(), self.unsigned(cursor)?);
        let site = self.site(start..cursor.at());
        let alignment = cursor.optional(|cursor| match is_apple {
            true => self.power(cursor),
            false => self.alignment(cursor),
        })?;
        // Without one, it has what any C object of its size could need.
        let alignment = alignment.unwrap_or(u64::from(size).next_power_of_two().min(16));
        let attributes = self.linkage.of(symbol);
        (attributes.kind, attributes.alignment) = (SymbolKind::Data, alignment);
        attributes.size = Some((i64::from(size).into(), site));
        let is_local = is_local || attributes.binding == Some(Binding::Local);
        if !is_local {
            attributes.make_global();
        }
        if !is_local && !self.job.is_for_code() {
            if size == 0 && is_apple {
                return self.refuse("needs a size, as Mach-O takes 0 for an undefined symbol");
            }
            self.symbols.get_mut().define(symbol, Definition::Common);
            return Ok(());
        }
        let piece = if is_apple {
            self.apple_section("__DATA,__bss")
        } else {
            self.elf_section(".bss")
        };
        self.reserve(piece, name, size, alignment)
    }

    /// Defines `name` as zeros in `piece`.
    pub(super) fn reserve(
        &mut self,
        piece: u32,
        name: Word<'_>,
        size: u32,
        alignment: u64,
    ) -> Outcome {
        self.in_piece(piece, |asm| {
            asm.align(alignment, Some(&[0]), u64::MAX)?;
            asm.label(name)?;
            asm.put_repeated(&[0], size as usize)
        })
    }

    /// Makes the first section, and [`Symbol::START`] at its start.
    pub fn begin_text(&mut self) {
        match self.job.syntax.is_apple() {
            true => self.apple_section("__TEXT,__text"),
            false => self.elf_section(".text"),
        };
        let label = self.label_here();
        self.symbols.get_mut().add(label);
    }
}
