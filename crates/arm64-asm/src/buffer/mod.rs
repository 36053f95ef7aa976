//! The code that is being assembled, with its labels and notes.

mod data;
mod errors;
mod features;
mod finish;
mod fixups;
mod labels;
mod notes;
mod trail;
mod window;

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

pub use errors::Token;
pub use features::Features;
pub use fixups::Fixup;
use fixups::Late;
pub(crate) use labels::{Binding, Labels};
pub(crate) use notes::{NoteLists, Notes};

use window::{SMALLEST_STEP, Window};

use crate::{Code, Error, ErrorKind, Target};

/// Code is kept in words, since indexing them takes fewer host instructions than slicing bytes.
pub(crate) type Word = [u8; 4];

/// Where the cursor is; see [`Buffer::resume`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Position(usize);

/// `false`, with a hint that the fast path seldom declines.
#[cold]
#[inline]
pub(crate) const fn declined() -> bool {
    false
}

/// What every sink writes to.
#[derive(Debug)]
pub struct Buffer {
    /// The code, and after it the window. A window apart from the code would have to be copied, and
    /// is slower.
    words: Vec<Word>,
    /// The words that hold code, at most `Code::MAX_SIZE / 4`.
    filled: usize,
    /// The bytes that odd data has left over in the last of them. The window is then closed.
    slack: u32,
    window: Window,
    labels: Labels,
    /// References to labels that were unbound, since the last [`settle`](Self::settle).
    recent: Vec<Fixup>,
    /// Those that wait for the end.
    deferred: Vec<Fixup>,
    late: Vec<Late>,
    trail: trail::Trail,
    features: Features,
    pub(crate) notes: Notes,
    /// The offset that the last alignment reached, and that alignment.
    aligned: (u32, u32),
    open_scopes: Vec<errors::OpenScope>,
    error: Option<Error>,
    hides_offsets: bool,
    target: Target,
}

impl Buffer {
    /// An empty buffer with its first window open.
    #[inline]
    pub fn new(target: Target) -> Self {
        Self {
            // Zeros would make this a `calloc`, which glibc serves far more slowly at this size.
            words: vec![[0xff; 4]; SMALLEST_STEP],
            filled: 0,
            slack: 0,
            window: Window::first(0),
            labels: Labels::new(),
            recent: Vec::new(),
            deferred: Vec::new(),
            late: Vec::new(),
            trail: trail::Trail::new(),
            features: Features::new(target.features()),
            notes: Notes::new(),
            aligned: (0, 4),
            open_scopes: Vec::new(),
            error: None,
            hides_offsets: false,
            target,
        }
    }

    /// Forgets everything but the target and the memory.
    #[inline]
    pub fn reset(&mut self) {
        self.labels.reset();
        self.open_scopes.clear();
        self.error = None;
        self.start_again();
    }

    /// Forgets what is left when code has been finished and its labels taken.
    #[inline]
    fn start_again(&mut self) {
        (self.filled, self.slack) = (0, 0);
        self.window = Window::first(self.words.len());
        self.recent.clear();
        self.deferred.clear();
        self.late.clear();
        self.trail.clear();
        self.features.reset();
        self.notes.clear();
        self.aligned = (0, 4);
    }

    /// What the code is made for.
    #[inline(always)]
    pub fn target(&self) -> Target {
        self.target
    }

    /// The size of the code so far.
    #[inline(always)]
    pub fn cursor(&self) -> u32 {
        self.filled as u32 * 4 - self.slack
    }

    /// What a slow path returns to the inlined code that called it.
    #[inline(always)]
    pub fn position(&self) -> Position {
        Position(self.filled)
    }

    /// Stores the cursor again, unchanged. The compiler then knows its value after the slow path
    /// as well as after the fast one, and keeps it in a register from one instruction to the next.
    #[inline(always)]
    pub fn resume(&mut self, position: Position) {
        debug_assert_eq!(self.filled, position.0);
        self.filled = position.0;
    }

    /// Appends `word` if the window has room for it.
    #[inline(always)]
    #[must_use]
    pub fn try_put(&mut self, word: u32) -> bool {
        let filled = self.filled;
        let Some(place) = self.words.get_mut(filled) else {
            return declined();
        };
        *place = word.to_le_bytes();
        self.filled = filled + 1;
        true
    }

    /// Appends the first `count` of `words`, if the window has room for them all.
    #[inline(always)]
    #[must_use]
    pub fn try_put_first<const N: usize>(&mut self, count: usize, words: [u32; N]) -> bool {
        let filled = self.filled;
        let Some(place) = self.words.get_mut(filled..filled + N) else {
            return declined();
        };
        place.copy_from_slice(&words.map(u32::to_le_bytes));
        self.filled = filled + count.min(N);
        true
    }

    /// Appends as many of `words` as the window has room for, and gives the others.
    #[inline]
    pub fn put_what_fits<'a>(&mut self, words: &'a [u32]) -> &'a [u32] {
        let window = self.words.get_mut(self.filled..).unwrap_or_default();
        let (fitting, rest) = words.split_at(window.len().min(words.len()));
        for (place, word) in window.iter_mut().zip(fitting) {
            *place = word.to_le_bytes();
        }
        self.filled += fitting.len();
        rest
    }

    /// Appends `word` whether the window has room or not.
    #[track_caller]
    pub fn force_put(&mut self, word: u32) {
        if self.extend_window(4) && self.try_put(word) {
            return;
        }
        if self.slack != 0 {
            let message =
                "an instruction must be at a multiple of 4 bytes: call `align(4)` after data";
            return self.fail(ErrorKind::Misaligned, format_args!("{message}"));
        }
        if let Some(place) = self.append(4) {
            place.copy_from_slice(&word.to_le_bytes());
        }
    }

    /// Adds `len` zero bytes to the code, unless that passes the limit. Closes the window.
    #[track_caller]
    fn append(&mut self, len: usize) -> Option<&mut [u8]> {
        if !self.admit_size(len) {
            return None;
        }
        let start = self.cursor() as usize;
        let end = start + len;
        self.words.truncate(self.filled);
        self.filled = end.div_ceil(4);
        self.slack = (self.filled * 4 - end) as u32;
        self.words.resize(self.filled, [0; 4]);
        self.close_window();
        Some(&mut self.words.as_flattened_mut()[start..end])
    }

    /// Whether there is no error and `len` more bytes stay in the limit, which is an error if not.
    #[track_caller]
    pub fn admit_size(&mut self, len: usize) -> bool {
        if len > Code::MAX_SIZE - self.cursor() as usize {
            self.fail(
                ErrorKind::TooLarge,
                format_args!(
                    "{len} more bytes would pass the limit of 128 MiB on one piece of code"
                ),
            );
        }
        self.error.is_none()
    }

    /// The instruction at an offset below the cursor.
    #[inline]
    pub fn word_at(&self, at: u32) -> u32 {
        debug_assert_eq!(at % 4, 0);
        u32::from_le_bytes(self.words[at as usize / 4])
    }

    /// The whole words of the code so far.
    #[inline]
    pub fn words(&self) -> &[[u8; 4]] {
        &self.words[..self.cursor() as usize / 4]
    }

    /// The offsets that hold data, in order.
    #[inline]
    pub fn data_ranges(&self) -> &[Range<u32>] {
        &self.notes.data
    }

    /// Replaces the instruction at an offset below the cursor.
    #[inline]
    pub fn rewrite(&mut self, at: u32, word: u32) {
        debug_assert_eq!(at % 4, 0);
        self.words[at as usize / 4] = word.to_le_bytes();
    }
}
