//! What went wrong in a script, and where.

/// The characters that end a line in JavaScript.
pub const LINE_ENDS: [char; 4] = ['\n', '\r', '\u{2028}', '\u{2029}'];

/// A byte offset in the source.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position(pub usize);

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ScriptError {
    pub position: Position,
    pub message: String,
}

pub type Result<T, E = ScriptError> = std::result::Result<T, E>;

impl Position {
    pub fn error(self, message: impl Into<String>) -> ScriptError {
        ScriptError {
            position: self,
            message: message.into(),
        }
    }

    /// Both count from 1, and the column counts characters.
    pub fn line_and_column(self, source: &str) -> (usize, usize) {
        let before = &source[..self.0];
        let ends = before.matches(LINE_ENDS).count() - before.matches("\r\n").count();
        let column = before.chars().rev().take_while(|c| !LINE_ENDS.contains(c));
        (ends + 1, column.count() + 1)
    }
}
