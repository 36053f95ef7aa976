//! Relocation specifiers, which take a part of an address or ask the linker for something: ELF's
//! `:lo12:x` and Apple's `x@PAGEOFF`.

use std::ops::Range;

use super::{Cursor, Diagnostic, Reference, Scope};
use crate::symbols::Value;

/// A specifier that follows its symbol, after `@`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suffix {
    Page,
    PageOffset,
    GotPage,
    GotPageOffset,
    DescriptorPage,
    DescriptorPageOffset,
    Got,
    GotDistance,
    Plt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Specifier {
    /// Where the name between the colons starts. What it means depends on the instruction.
    Prefix(usize),
    Suffix(Suffix),
    /// `=`, which asks for a literal pool. What follows has not been read.
    Literal,
}

impl Cursor<'_> {
    /// An expression with any specifier.
    #[inline]
    pub fn relocatable(
        &mut self,
        scope: &Scope<'_>,
    ) -> Result<(Option<Specifier>, Value), Diagnostic> {
        if self.peek() == b':' {
            return self.prefixed(scope);
        }
        let value = self.expression(scope)?;
        match self.peek() {
            b'@' => self.suffixed(value, scope),
            _ => Ok((None, value)),
        }
    }

    fn prefixed(&mut self, scope: &Scope<'_>) -> Result<(Option<Specifier>, Value), Diagnostic> {
        let before = *self;
        self.eat(b':');
        let name = self.word();
        if name.is_empty() || !self.eat(b':') {
            return Err(before.expected("a number, a name, or a specifier such as `:lo12:`"));
        }
        self.eat(b'#');
        let specifier = Specifier::Prefix(name.span().start);
        Ok((Some(specifier), self.expression(scope)?))
    }

    fn suffixed(
        &mut self,
        value: Value,
        scope: &Scope<'_>,
    ) -> Result<(Option<Specifier>, Value), Diagnostic> {
        const NAMES: [(&str, Suffix); 9] = [
            ("page", Suffix::Page),
            ("pageoff", Suffix::PageOffset),
            ("gotpage", Suffix::GotPage),
            ("gotpageoff", Suffix::GotPageOffset),
            ("tlvppage", Suffix::DescriptorPage),
            ("tlvppageoff", Suffix::DescriptorPageOffset),
            ("got", Suffix::Got),
            ("gotpcrel", Suffix::GotDistance),
            ("plt", Suffix::Plt),
        ];
        let (at, mut ahead) = (self.at(), *self);
        ahead.eat(b'@');
        let name = ahead.word();
        let Some(&(_, suffix)) = NAMES.iter().find(|(text, _)| name.is(text)) else {
            return Ok((None, value));
        };
        if !scope.syntax.is_apple() && !matches!(suffix, Suffix::GotDistance | Suffix::Plt) {
            let predicate = "is of Apple's dialect, which the target or the format chooses";
            return Err(Diagnostic::about(at..name.span().end, predicate));
        }
        *self = ahead;
        let value = self.rest_of_sum(value, scope)?;
        Ok((Some(Specifier::Suffix(suffix)), value))
    }

    /// A constant after an optional `#`. One that a relocation will give is zero for now.
    #[inline]
    pub fn immediate(&mut self, scope: &Scope<'_>) -> Result<i64, Diagnostic> {
        self.eat(b'#');
        if let Some(number) = self.plain_number() {
            return Ok(number);
        }
        let start = self.at();
        match self.relocatable(scope)? {
            (None, value) => scope.number(value, start..self.at()),
            (Some(specifier), value) => self.part(specifier, value, start..self.at(), scope),
        }
    }

    fn part(
        &self,
        specifier: Specifier,
        value: Value,
        span: Range<usize>,
        scope: &Scope<'_>,
    ) -> Result<i64, Diagnostic> {
        let is_page_offset = match specifier {
            Specifier::Prefix(at) => self.within(at..span.end).word().is("lo12"),
            other => other == Specifier::Suffix(Suffix::PageOffset),
        };
        if is_page_offset && scope.computes_page_offsets {
            if scope.may_wait {
                return Err(scope.wait(span.start));
            }
            let value = scope.resolve_or_import(value, span.start)?;
            if let Some(location) = value.location(scope) {
                scope.uses_pages.set(true);
                return Ok(location.address as i64 & 0xfff);
            }
        }
        scope.refer(Some(specifier), value, span).map(|()| 0)
    }
}

impl Scope<'_> {
    /// Notes that the instruction's field is filled in later.
    #[inline]
    pub fn refer(
        &self,
        specifier: Option<Specifier>,
        value: Value,
        span: Range<usize>,
    ) -> Result<(), Diagnostic> {
        if self.is_alone() {
            return Err(Diagnostic::about(span, "needs `TextAssembler`"));
        }
        let Range { start, end } = span;
        let earlier = self.reference.replace(Some(Reference {
            specifier,
            value,
            start,
            end,
        }));
        match earlier {
            Some(earlier) if earlier.end != end => Err(Diagnostic::about(
                span,
                "is the instruction's second relocation, but it can have only one",
            )),
            _ => Ok(()),
        }
    }
}
