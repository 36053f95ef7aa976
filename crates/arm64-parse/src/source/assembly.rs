//! One reading of a source: its state, and the loop over its statements.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};

use arm64_object::{Format, Object};

use super::directives::{self, BuildAttributes, Directive, Frames, LineTable, Linkage};
use super::expansion::{Expansions, Reader};
use super::features::Features;
use super::instructions::Instructions;
use super::report::{self, Report, Site};
use super::sections::Sections;
use super::{Placement, TextAssembler};
use crate::Errors;
use crate::input::Input;
use crate::symbols::{Place, Symbols, Value};
use crate::syntax::{self, Cursor, Diagnostic, Scope, Statements, Syntax};

const MAX_SOURCE: usize = 1 << 30;

/// Each reading settles at least one guess. Compilers' sources need three at most.
const MAX_READINGS: usize = 16;

/// What a statement gives.
pub type Outcome = Result<(), Diagnostic>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    Code(Placement),
    Object(Format),
}

/// What has been asked for.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub options: &'a TextAssembler,
    pub product: Product,
    pub syntax: Syntax,
    /// The source's name, if the line of each instruction is wanted.
    pub name: Option<&'a str>,
}

/// Sizes that are needed before they can be known. Each list is in the order of the source.
#[derive(Clone, Default, PartialEq)]
pub struct Guesses {
    /// The bytes of each LEB128 number that depends on a later label. They start as 1, and only
    /// grow.
    pub leb_sizes: Vec<u8>,
    /// What the address of each piece is, as far as its alignment goes. They start as 0.
    pub piece_starts: Vec<u64>,
}

pub struct Assembly<'a> {
    pub job: Job<'a>,
    pub guesses: &'a Guesses,
    pub symbols: RefCell<Symbols>,
    pub sections: Sections,
    pub linkage: Linkage,
    pub instructions: Instructions,
    pub features: Features,
    pub frames: Frames,
    pub lines: LineTable,
    pub build_attributes: BuildAttributes,
    pub expansions: Expansions,
    /// What directives have said of the object as a whole.
    pub object: Object,
    pub report: Report,
    /// The name of the present instruction or directive.
    pub head: Range<usize>,
}

impl Job<'_> {
    pub fn origin(&self) -> Option<u64> {
        match self.product {
            Product::Code(Placement::At(address)) => Some(address),
            _ => None,
        }
    }

    pub fn is_for_code(&self) -> bool {
        matches!(self.product, Product::Code(_))
    }

    /// Reads `source` until no guess is wrong. `finish` gives nothing if it has found an error.
    pub fn run<T>(
        self,
        source: &[u8],
        finish: fn(&mut Assembly<'_>) -> Option<T>,
    ) -> Result<T, Errors> {
        if source.len() > MAX_SOURCE {
            return Err(report::about_source("the source is larger than 1 GiB"));
        }
        let mut guesses = Guesses::default();
        for _ in 0..MAX_READINGS {
            let mut assembly = self.read(source, &guesses, Report::default());
            if assembly.report.is_cut_short() {
                return Err(assembly.report.into_errors());
            }
            let better = assembly.lay_out();
            if better != guesses && !assembly.report.has_errors() {
                drop(assembly);
                guesses = better;
                continue;
            }
            if let Some(product) = finish(&mut assembly).filter(|_| !assembly.report.has_errors()) {
                return Ok(product);
            }
            let report = std::mem::take(&mut assembly.report);
            drop(assembly);
            return Err(match report.for_next_reading() {
                Ok(next) => self.read(source, &guesses, next).report.into_errors(),
                Err(errors) => errors,
            });
        }
        Err(report::about_source(
            "the sizes of LEB128 numbers or of subsections still depend on each other after 16 \
             readings of the source",
        ))
    }

    fn read<'a>(self, source: &[u8], guesses: &'a Guesses, report: Report) -> Assembly<'a>
    where
        Self: 'a,
    {
        let format = match self.syntax.is_apple() {
            true => Format::MachO,
            false => Format::Elf,
        };
        let mut assembly = Assembly {
            job: self,
            guesses,
            symbols: RefCell::default(),
            sections: Sections::default(),
            linkage: Linkage::default(),
            instructions: Instructions::default(),
            features: Features::new(self.options.target.features()),
            frames: Frames::default(),
            lines: LineTable::default(),
            build_attributes: BuildAttributes::default(),
            expansions: Expansions::default(),
            object: Object::new(format),
            report,
            head: 0..0,
        };
        assembly.begin_text();
        let (text, errors) = readable(source);
        let input = Input::root(&text);
        assembly.read_file(&input, errors);
        assembly.define_section_symbols();
        assembly.end_frames();
        assembly.refuse_open_data_regions();
        assembly.end_pools();
        assembly.end_build_attributes();
        assembly
    }
}

/// A file's text without what cannot be read, and the errors for that.
pub fn readable(file: &[u8]) -> (Cow<'_, [u8]>, Vec<Diagnostic>) {
    let file = syntax::without_byte_order_mark(file);
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..] = file {
        let message = "the source is UTF-16 or binary: save it as UTF-8 text";
        return (Cow::default(), vec![Diagnostic::new(0, message)]);
    }
    // A long line is not read, but the others are, for their own errors.
    let (mut text, mut errors) = (Cow::Borrowed(file), Vec::new());
    for (line, diagnostic) in syntax::long_lines(file) {
        text.to_mut()[line].fill(b' ');
        errors.push(diagnostic);
    }
    (text, errors)
}

impl Assembly<'_> {
    pub fn read_file(&mut self, input: &Input<'_>, errors: Vec<Diagnostic>) {
        for error in errors {
            self.report.add(input, &error);
        }
        self.read(input);
    }

    /// Obeys the statements of a text.
    pub fn read(&mut self, input: &Input<'_>) {
        let mut reader = Reader::new(input, self.job.syntax);
        while self.report.goes_on() && !self.expansions.is_leaving {
            let outcome = match reader.statements.next() {
                None => return self.end_conditions(&reader),
                Some(Err(error)) => Err(error),
                Some(Ok(cursor)) => {
                    input.statement.set(cursor.at());
                    self.report.begin_statement(input);
                    self.statement(&mut reader, cursor)
                }
            };
            if let Err(error) = outcome {
                self.report.add(input, &error);
            }
        }
    }

    #[inline]
    fn statement<'t>(&mut self, reader: &mut Reader<'t>, mut cursor: Cursor<'t>) -> Outcome {
        if let (Syntax::ImpliedApple, Some(remark)) = (self.job.syntax, reader.statements.remark())
        {
            if let Err(error) = self.check_remark(reader.input.text, remark) {
                self.report.add(reader.input, &error);
            }
        }
        let name = loop {
            let (is_quoted, name) = match cursor.peek() {
                b'"' => (true, cursor.name()?),
                _ => (false, cursor.word()),
            };
            self.head = name.span();
            match cursor.peek() {
                b':' if !name.is_empty() => {
                    cursor.eat(b':');
                    match name.starts_with_digit() && !is_quoted {
                        true => self.numbered_label(name)?,
                        false => self.label(name)?,
                    }
                    if cursor.is_at_end() {
                        return Ok(());
                    }
                }
                b'=' if !name.is_empty() && (is_quoted || !self.expansions.has_macro(&name)) => {
                    cursor.eat(b'=');
                    if name.starts_with_digit() && !is_quoted {
                        return self.refuse("is not a name");
                    }
                    return self
                        .assign(name, &mut cursor)
                        .and_then(|()| cursor.expect_end());
                }
                _ if is_quoted => return Err(cursor.expected("`:` or `=`")),
                _ => break name,
            }
        };
        if name.starts_with(b".") {
            match directives::find(&name, self.job.syntax) {
                Some(Directive::Plain(obey)) => {
                    return obey(self, &mut cursor).and_then(|()| cursor.expect_end());
                }
                Some(Directive::Control(control)) => return self.control(control, reader, cursor),
                None => {}
            }
        }
        if let Some(definition) = self.expansions.find_macro(&name) {
            self.use_macro(&definition, reader.input, cursor)
        } else if name.starts_with(b".") {
            self.refuse(directives::unknown(&name, self.job.syntax))
        } else if cursor.peek() == b'.' && cursor.eat_word(".req") {
            self.name_register(name, cursor)
        } else {
            self.instruction(name, cursor, reader.input)
        }
    }

    /// Refuses a comment after `;` that GNU's dialect would take for statements that add bytes.
    #[cold]
    fn check_remark(&self, text: &[u8], remark: Range<usize>) -> Outcome {
        let statements = Statements::new(&text[remark.clone()], Syntax::Gnu);
        for mut cursor in statements.flatten() {
            let mut name = cursor.word();
            while !name.is_empty() && cursor.eat(b':') {
                name = cursor.word();
            }
            if directives::find(&name, Syntax::Gnu).is_some() || self.is_instruction(name, cursor) {
                let message = "for an Apple target `;` starts a comment, but a statement follows: \
                    put that on a line of its own, write `//`, or choose a dialect";
                return Err(Diagnostic::new(remark.start - 1, message));
            }
        }
        Ok(())
    }

    /// An error about the present instruction or directive as a whole.
    #[cold]
    pub fn refuse<T>(&self, predicate: impl Into<Cow<'static, str>>) -> Result<T, Diagnostic> {
        Err(Diagnostic::about(self.head.clone(), predicate))
    }

    /// Remembers a part of the present statement, for an error that may show at the end.
    #[inline]
    pub fn site(&self, span: Range<usize>) -> Site {
        self.report.site(span)
    }

    #[inline]
    pub fn here(&self) -> Place {
        self.sections.here()
    }

    #[inline]
    pub fn scope(&self) -> Scope<'_> {
        let atom = self.sections.current().atom();
        Scope::new(&self.symbols, self.here(), atom, self.job.syntax)
    }

    pub fn expression(&self, cursor: &mut Cursor<'_>) -> Result<Value, Diagnostic> {
        cursor.expression(&self.scope())
    }

    /// A number that must be known now.
    #[inline]
    pub fn constant(&self, cursor: &mut Cursor<'_>) -> Result<i64, Diagnostic> {
        (cursor.plain_number()).map_or_else(|| cursor.constant(&self.scope()), Ok)
    }

    #[inline]
    pub fn constant_in(
        &self,
        valid: RangeInclusive<i64>,
        cursor: &mut Cursor<'_>,
    ) -> Result<i64, Diagnostic> {
        let (start, value) = (cursor.at(), self.constant(cursor)?);
        if valid.contains(&value) {
            return Ok(value);
        }
        let predicate = format!("must be {} to {}", valid.start(), valid.end());
        Err(Diagnostic::about(start..cursor.at(), predicate))
    }

    #[inline]
    pub fn unsigned(&self, cursor: &mut Cursor<'_>) -> Result<u32, Diagnostic> {
        Ok(self.constant_in(0..=u32::MAX.into(), cursor)? as u32)
    }
}
