//! `.file` and `.loc`.

use arm64_object::{LineRow, Lines, SectionId, SourceFile};

use crate::error::Position;
use crate::source::assembly::{Assembly, Outcome};
use crate::symbols::Place;
use crate::syntax::{Cursor, Diagnostic};

const MAX_FILE: i64 = 1 << 20;

/// What the object's line table does not hold. Until the end, its rows have pieces for sections.
#[derive(Default)]
pub struct LineTable {
    /// `is_stmt 0`, which holds until `is_stmt 1`.
    is_between_statements: bool,
    /// Where each instruction was written, if that has been asked for.
    pub instructions: Vec<(Place, Position)>,
}

impl LineTable {
    pub fn note_instruction(&mut self, place: Place, position: Position) {
        self.instructions.push((place, position));
    }
}

impl Assembly<'_> {
    /// `.file "name"`, or `.file number "directory" "name" md5 digest`.
    pub(super) fn file(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        if cursor.peek() == b'"' {
            let name = cursor.text_string()?;
            self.object.source_name.get_or_insert(name);
            return Ok(());
        }
        let (start, number) = (cursor.at(), self.constant_in(0..=MAX_FILE, cursor)? as u32);
        let (span, mut file) = (start..cursor.at(), SourceFile::default());
        let next = self.object.lines.files.len() + 1;
        if number as usize > next + Lines::MAX_UNUSED_FILES && !self.job.is_for_code() {
            let predicate = "leaves more than 65,536 numbers without a file";
            return Err(Diagnostic::about(span, predicate));
        }
        file.name = cursor.text_string()?;
        if cursor.peek() == b'"' {
            file.directory = std::mem::replace(&mut file.name, cursor.text_string()?);
        }
        if cursor.eat_word("md5") {
            file.md5 = Some(cursor.word().wide_integer()?.to_be_bytes());
        }
        match self
            .object
            .lines
            .files
            .entry(number)
            .or_insert_with(|| file.clone())
        {
            earlier if *earlier == file => Ok(()),
            _ => Err(Diagnostic::about(span, "is the number of another file")),
        }
    }

    /// `.loc file line column`, and options.
    pub(super) fn loc(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let (start, here) = (cursor.at(), self.here());
        let file = number(cursor)?;
        if !self.object.lines.files.contains_key(&file) {
            return Err(Diagnostic::about(start..cursor.at(), "has had no `.file`"));
        }
        let mut row = LineRow::new(SectionId(here.piece), here.offset, file, number(cursor)?);
        if cursor.peek().is_ascii_digit() {
            row.column = number(cursor)?;
        }
        // The rows at one address are its views, and are counted from 0.
        let earlier = self
            .sections
            .current()
            .view
            .filter(|&(at, _)| at == here.offset);
        let mut view = earlier.map_or(0, |(_, view)| view + 1);
        while !cursor.is_at_end() {
            let before = *cursor;
            match cursor.word().bytes() {
                b"view" if cursor.eat(b'-') => view = self.constant_in(0..=0, cursor)? as u32,
                // It only claims that the view is the first.
                b"view" if cursor.eat_word("0") => {}
                b"view" => drop(self.define_alias(cursor.name()?, i64::from(view).into())?),
                b"is_stmt" => {
                    self.lines.is_between_statements = self.constant_in(0..=1, cursor)? == 0
                }
                b"discriminator" => row.discriminator = number(cursor)?,
                b"prologue_end" => row.ends_prologue = true,
                b"epilogue_begin" => row.starts_epilogue = true,
                b"basic_block" => row.starts_block = true,
                b"isa" => drop(self.constant_in(0..=0, cursor)?),
                _ => return Err(before.expected("an option of `.loc`, such as `is_stmt`")),
            }
        }
        row.is_statement = !self.lines.is_between_statements;
        self.sections.current_mut().view = Some((here.offset, view));
        self.object.lines.rows.push(row);
        Ok(())
    }
}

/// No comma follows, so it is no expression.
#[inline]
fn number(cursor: &mut Cursor<'_>) -> Result<u32, Diagnostic> {
    if !cursor.peek().is_ascii_digit() {
        return Err(cursor.expected("a number"));
    }
    let word = cursor.word();
    (word.integer()?.try_into())
        .map_err(|_| Diagnostic::about(word.span(), "does not fit in 32 bits"))
}
