//! `.rept`, `.irp` and `.irpc`.

use super::arguments::{argument, unquoted};
use super::{Control, LEAST_EXPANSION, Reader, Template};
use crate::input::Cause;
use crate::source::assembly::{Assembly, Outcome};
use crate::syntax::Cursor;

impl Assembly<'_> {
    pub(super) fn repeat<'a>(
        &mut self,
        control: Control,
        reader: &mut Reader<'a>,
        mut cursor: Cursor<'a>,
    ) -> Outcome {
        let Some((body, position)) = reader.body(Control::EndRepeat) else {
            return self.refuse("has no `.endr`");
        };
        let (input, mut name, mut values) = (reader.input, None, Vec::new());
        let count = if control == Control::Repeat {
            let count = self.constant_in(0..=i64::MAX, &mut cursor)?;
            cursor.expect_end()?;
            count.try_into().unwrap_or(usize::MAX)
        } else {
            name = Some(cursor.name()?.bytes());
            cursor.eat(b',');
            while !cursor.is_at_end() {
                let span = argument(&mut cursor, !self.job.syntax.is_apple());
                match (unquoted(cursor.text(span)), control) {
                    (text, Control::ForEach) => values.push(text),
                    (text, _) => values.extend(text.chunks(1)),
                }
            }
            // Without values, the body is read once with an empty one.
            values.len().max(1)
        };
        let parameter = |text: &[u8]| (Some(text) == name).then_some(0);
        let template = Template::new(&input.text[body], position, parameter);
        let least = template.size_with(&[]).max(LEAST_EXPANSION);
        self.check_expansion(input, count.saturating_mul(least))?;
        for round in 0..count {
            let value = values.get(round).copied().unwrap_or_default();
            self.expand(
                &template,
                &[value],
                round,
                (input, Cause::Repetition(round)),
            )?;
            if std::mem::take(&mut self.expansions.is_leaving) || !self.report.goes_on() {
                break;
            }
        }
        Ok(())
    }
}
