//! `.include` and `.incbin`.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use arm64_asm::Code;

use crate::error::Position;
use crate::input::{Cause, Input, printable};
use crate::source::assembly::{Assembly, Outcome, readable};
use crate::source::sections::TOO_LARGE;
use crate::syntax::{Cursor, Diagnostic};

/// What each `.incbin` counts as among the expansions, so that empty ones come to the limit too.
const COST_OF_OPENING: usize = 1024;

pub struct File {
    name: Arc<str>,
    bytes: Vec<u8>,
}

/// A file that a statement has named, and that exists.
struct Found {
    path: PathBuf,
    size: u64,
    span: std::ops::Range<usize>,
}

impl Found {
    fn read(&self, start: u64, length: u64) -> Result<Vec<u8>, Diagnostic> {
        let read = || -> io::Result<Vec<u8>> {
            let (mut file, mut bytes) = (fs::File::open(&self.path)?, Vec::new());
            file.seek(SeekFrom::Start(start))?;
            file.take(length).read_to_end(&mut bytes).map(|_| bytes)
        };
        read().map_err(|error| {
            Diagnostic::about(self.span.clone(), format!("cannot be read: {error}"))
        })
    }
}

impl Assembly<'_> {
    fn find_file(&self, name: &str, span: std::ops::Range<usize>) -> Result<Found, Diagnostic> {
        let directories = &self.job.options.include_directories;
        let mut paths = directories.iter().map(|directory| directory.join(name));
        let predicate = match paths.find_map(|path| Some((fs::metadata(&path).ok()?, path))) {
            // A device or a pipe might never end.
            Some((metadata, _)) if !metadata.is_file() => "is not a regular file".into(),
            Some((metadata, path)) => {
                let size = metadata.len();
                return Ok(Found { path, size, span });
            }
            None if directories.is_empty() => {
                "is not read, as there is no include directory".into()
            }
            None => {
                let names = directories.iter().map(|directory| format!("{directory:?}"));
                format!("is not in {}", names.collect::<Vec<_>>().join(" or "))
            }
        };
        Err(Diagnostic::about(span, predicate))
    }

    pub(super) fn include(&mut self, input: &Input<'_>, mut cursor: Cursor<'_>) -> Outcome {
        let (span, name) = (cursor.span(), cursor.text_string()?);
        cursor.expect_end()?;
        let file = match self.expansions.files.get(&name) {
            Some(file) => Rc::clone(file),
            None => {
                let found = self.find_file(&name, span)?;
                self.check_expansion(input, found.size.try_into().unwrap_or(usize::MAX))?;
                let path = found.path.strip_prefix(".").unwrap_or(&found.path);
                let file = Rc::new(File {
                    name: printable(path.as_os_str().as_encoded_bytes()),
                    bytes: found.read(0, found.size)?,
                });
                self.expansions.files.insert(name, Rc::clone(&file));
                file
            }
        };
        self.admit(input, file.bytes.len())?;
        let (text, errors) = readable(&file.bytes);
        let start = Position::start_of(Some(Arc::clone(&file.name)));
        self.read_file(&input.child(&text, &start, Cause::Include), errors);
        Ok(())
    }

    /// `.incbin "file", skip, count`
    pub fn include_bytes(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let (start, name) = (cursor.at(), cursor.text_string()?);
        let found = self.find_file(&name, start..cursor.at())?;
        let size = found.size.try_into().unwrap_or(i64::MAX);
        let has_skip = cursor.eat(b',') && cursor.peek() != b',';
        let skip = has_skip.then(|| self.constant_in(0..=size, cursor));
        let skip = skip.transpose()?.unwrap_or(0);
        let count = cursor.optional(|cursor| self.constant_in(0..=size - skip, cursor))?;
        let count = count.unwrap_or(size - skip);
        if count > Code::MAX_SIZE as i64 {
            return self.give_up(TOO_LARGE);
        }
        let input = Input::root(&[]);
        input.statement.set(start);
        self.admit(&input, COST_OF_OPENING)?;
        self.put_data(&found.read(skip as u64, count as u64)?)
    }
}
