//! Which lines of the compiler emitted the code, and how often that code runs.

use alloc::vec::Vec;
use core::mem::take;
use core::ops::Range;
use core::panic::Location;

use arm64_asm::ErrorKind;
use arm64_asm::internal::{Buffer, Form, effects_of_word, forms};
use arm64_asm::operand::Operand;
use arm64_asm::prelude::*;

use crate::islands::Next;
use crate::words::is_one_of;
use crate::{MacroAssembler, RawAssembler};

/// What is recorded about the Rust code that calls the assembler; see
/// [`MacroAssembler::set_coverage`].
#[doc(alias = "GENERATED_CODE_COVERAGE", alias = "ACCESS_MASM")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Coverage {
    /// Nothing.
    #[default]
    Off,
    /// The `file:line` behind each range of code, as its [`Code::source_positions`]. The code is
    /// the same as without, but that an island may come earlier.
    Lines,
    /// Those, and how often each range is entered: the code increments the `u64` of each
    /// [site](MacroAssembler::coverage_sites), not atomically.
    Counts {
        /// Where the array of counters is when the code runs.
        address: u64,
        /// The length of the array. A site beyond it is an error.
        capacity: usize,
    },
}

/// A location where code increments a counter; see [`MacroAssembler::coverage_sites`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CoverageSite {
    location: &'static Location<'static>,
    /// Where the increment starts.
    start: u32,
    offset: u32,
}

impl CoverageSite {
    /// The call that emitted the code which is counted.
    pub fn location(self) -> &'static Location<'static> {
        self.location
    }

    /// Where that code starts in its own [`Code`], after the increment.
    pub fn offset(self) -> usize {
        self.offset as usize
    }
}

/// The most bytes of an increment.
pub(super) const COUNTER_BYTES: u32 = 9 * 4;
/// Nothing may come inside a sequence this short, such as `movprfx` and the instruction after it.
const TIGHT_SEQUENCE: u32 = 12;
/// The longest exclusive loop that is sure to make progress.
const EXCLUSIVE_BYTES: u32 = 128;

/// For `bti`, `paciasp` or `pacibsp`, which an indirect branch must arrive right at: the `bti` that
/// admits the same branches.
pub(super) fn landing_pad_like(word: u32) -> Option<u32> {
    if is_one_of(word, &[&forms::PACIASP, &forms::PACIBSP]) {
        return Some(forms::BTI_BTI.encode(&[Operand::Name(Bti::C.into())])?.1);
    }
    forms::BTI_BTI.has(word).then_some(word)
}

/// For an exclusive access, whether it is a load.
fn exclusive_load(word: u32) -> Option<bool> {
    static EXCLUSIVES: &[&Form] = &[
        &forms::LDXR_REG_MEM,
        &forms::LDXRB_REG_MEM,
        &forms::LDXRH_REG_MEM,
        &forms::LDXP_REG_REG_MEM,
        &forms::LDAXR_REG_MEM,
        &forms::LDAXRB_REG_MEM,
        &forms::LDAXRH_REG_MEM,
        &forms::LDAXP_REG_REG_MEM,
        &forms::LDTXR_REG_MEM,
        &forms::LDATXR_REG_MEM,
        &forms::STXR_REG_REG_MEM,
        &forms::STXRB_REG_REG_MEM,
        &forms::STXRH_REG_REG_MEM,
        &forms::STXP_REG_REG_REG_MEM,
        &forms::STLXR_REG_REG_MEM,
        &forms::STLXRB_REG_REG_MEM,
        &forms::STLXRH_REG_REG_MEM,
        &forms::STLXP_REG_REG_REG_MEM,
        &forms::STTXR_REG_REG_MEM,
        &forms::STLTXR_REG_REG_MEM,
    ];
    let access = effects_of_word(word).memory()?;
    is_one_of(word, EXCLUSIVES).then_some(!access.stores())
}

#[derive(Debug, Default)]
pub(super) struct Recorder {
    mode: Coverage,
    /// The line of the current range.
    line: Option<(&'static str, u32)>,
    sites: Vec<CoverageSite>,
    /// How many of them are in finished code.
    finished_sites: usize,
    /// The size of the tight sequence that the next instruction begins, or 0.
    tight_bytes: u32,
    /// No increment may come before this offset.
    quiet_until: u32,
    /// Whether a path has begun where no increment may stand, so that one is due as soon as it may.
    is_owed: bool,
    /// The call that emitted the last instruction, if that is a landing pad that begins a path.
    landing_pad: Option<&'static Location<'static>>,
}

impl Recorder {
    pub fn is_on(&self) -> bool {
        self.mode != Coverage::Off
    }

    pub fn restart(&mut self, was_finished: bool) {
        if was_finished {
            self.finished_sites = self.sites.len();
        }
        self.sites.truncate(self.finished_sites);
        (self.line, self.tight_bytes, self.quiet_until) = (None, 0, 0);
        (self.is_owed, self.landing_pad) = (false, None);
    }

    /// Returns the room that the sequence needs, with an increment before it.
    pub fn before_sequence(&mut self, bytes: u32) -> u32 {
        if !matches!(self.mode, Coverage::Counts { .. }) {
            return bytes;
        }
        self.tight_bytes = if bytes <= TIGHT_SEQUENCE { bytes } else { 0 };
        bytes + COUNTER_BYTES * (1 + u32::from(self.landing_pad.is_some()))
    }

    /// Records the caller's line, and says whether that begins a range.
    #[track_caller]
    fn note_line(&mut self, raw: &mut RawAssembler) -> bool {
        self.note_line_of(raw, Location::caller())
    }

    pub fn note_line_of(
        &mut self,
        raw: &mut RawAssembler,
        location: &'static Location<'static>,
    ) -> bool {
        let line = (location.file(), location.line());
        let is_new = self.is_on() && self.line.replace(line) != Some(line);
        if is_new {
            raw.buffer.source_position(line.0, line.1);
        }
        is_new
    }

    /// Notes the path that a label at the cursor begins.
    pub fn note_label(&mut self, buffer: &Buffer) {
        self.is_owed |= buffer.has_label_at_cursor();
    }

    /// Whether an increment is due at the cursor, and no exclusive loop or sequence forbids it.
    #[track_caller]
    pub fn wants_counter(&mut self, raw: &mut RawAssembler) -> bool {
        self.note_label(&raw.buffer);
        self.is_owed |= self.note_line(raw);
        let is_counting = matches!(self.mode, Coverage::Counts { .. });
        self.is_owed && is_counting && raw.buffer.cursor() >= self.quiet_until
    }

    #[track_caller]
    pub fn before_instruction(&mut self, raw: &mut RawAssembler, word: u32) {
        self.count_landing_pad(raw);
        if self.wants_counter(raw) && raw.islands.open_blocks == 0 {
            match landing_pad_like(word) {
                Some(_) => self.landing_pad = Some(Location::caller()),
                None => self.count(raw, Location::caller()),
            }
        }
        let (cursor, tight_bytes) = (raw.buffer.cursor(), take(&mut self.tight_bytes));
        self.quiet_until = match exclusive_load(word) {
            // Any store in the loop could make the exclusive one fail for ever.
            Some(true) => cursor + EXCLUSIVE_BYTES,
            Some(false) => cursor,
            None => self.quiet_until.max(cursor + tight_bytes),
        };
    }

    #[track_caller]
    pub fn before_alignment(&mut self, raw: &mut RawAssembler) {
        if let Some(location) = self.landing_pad.take() {
            self.count_before_labels(raw, location);
        }
        self.note_line(raw);
    }

    #[track_caller]
    pub fn before_data(&mut self, raw: &mut RawAssembler) {
        (self.landing_pad, self.tight_bytes) = (None, 0);
        self.note_line(raw);
    }

    /// Counts the path of the landing pad before the cursor, if a label joins another path to it.
    /// Otherwise the next increment does for both.
    #[track_caller]
    pub fn count_landing_pad(&mut self, raw: &mut RawAssembler) {
        match self.landing_pad.take() {
            Some(location) if raw.buffer.has_label_at_cursor() => {
                self.count_before_labels(raw, location);
            }
            _ => {}
        }
    }

    #[track_caller]
    fn count_before_labels(
        &mut self,
        raw: &mut RawAssembler,
        location: &'static Location<'static>,
    ) {
        if raw.islands.open_blocks > 0 {
            return;
        }
        // No island may come while the labels are detached.
        raw.checkpoint(Next::Code(COUNTER_BYTES + 4));
        let detached = raw.buffer.detach();
        self.count(raw, location);
        raw.buffer.attach(detached);
    }

    /// Emits an increment for `location`. Labels stay before it, and marks go to the instruction
    /// after it.
    #[track_caller]
    fn count(&mut self, raw: &mut RawAssembler, location: &'static Location<'static>) {
        raw.checkpoint(Next::Code(COUNTER_BYTES + 4));
        let (start, marks) = (raw.buffer.cursor(), raw.buffer.waiting_marks());
        self.increment(raw);
        raw.buffer.note_insertion(start);
        raw.buffer.move_marks(marks);
        self.add_site(location, start..raw.buffer.cursor());
    }

    /// Emits the increment of the next site's counter. It changes no register and no flag.
    #[track_caller]
    pub fn increment(&mut self, raw: &mut RawAssembler) {
        let Coverage::Counts { address, capacity } = self.mode else {
            return;
        };
        if self.sites.len() >= capacity {
            return raw.buffer.fail(
                ErrorKind::TooLarge,
                format_args!("coverage needs more counters than the {capacity} that it was given"),
            );
        }
        let start = raw.buffer.cursor();
        raw.stp(IP0, IP1, SP.pre_index(-16));
        raw.load_constant(
            IP0.untyped(),
            address.wrapping_add(8 * self.sites.len() as u64),
        );
        raw.ldr(IP1, IP0.at(0));
        raw.add(IP1, IP1, 1);
        raw.str(IP1, IP0.at(0));
        raw.ldp(IP0, IP1, SP.post_index(16));
        raw.increments.0.push(start..raw.buffer.cursor());
        self.is_owed = false;
    }

    /// Records the site whose increment, with its padding, is at the offsets `increment`.
    pub fn add_site(&mut self, location: &'static Location<'static>, increment: Range<u32>) {
        self.sites.push(CoverageSite {
            location,
            start: increment.start,
            offset: increment.end,
        });
    }

    /// Forgets the last site, unless `set_coverage` has done so.
    pub fn drop_site(&mut self) {
        self.sites.pop();
    }
}

/// Where the current code increments counters. An increment saves and restores the registers that
/// it uses, so code that reads the words back passes over it.
///
/// It is kept apart from the sites, which `set_coverage` may forget in the middle of the code.
#[derive(Debug, Default)]
pub(crate) struct Increments(Vec<Range<u32>>);

impl Increments {
    #[inline]
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Forgets the last one, which has been taken out of the code.
    pub(super) fn withdraw_last(&mut self) {
        self.0.pop();
    }

    /// Where the increment ends that the offset `at` is in, if it is in one.
    pub fn end_of(&self, at: u32) -> Option<u32> {
        let next = self
            .0
            .get(self.0.partition_point(|range| range.end <= at))?;
        next.contains(&at).then_some(next.end)
    }
}

impl MacroAssembler {
    /// Where the instruction is that follows `label`: behind the increment, if that has one.
    #[cfg(feature = "runtime")]
    pub(crate) fn instruction_at(&self, label: Label) -> Option<u32> {
        let at = self.raw.buffer.offset_of(label)?;
        let Some(watch) = &self.raw.watch else {
            return Some(at);
        };
        let sites = &watch.coverage.sites[watch.coverage.finished_sites..];
        let index = sites.binary_search_by_key(&at, |site| site.start);
        Some(index.map_or(at, |index| sites[index].offset))
    }

    /// Chooses what is recorded about the calls that emit code, and returns the previous choice.
    /// It forgets the [sites](Self::coverage_sites). It outlasts `finish` and `reset`.
    ///
    /// It takes the place of [`source_position`](Emitter::source_position), so call only one of
    /// them. Give your own helpers `#[track_caller]` to see their callers instead.
    ///
    /// An increment comes where the line changes, and at each label, which stays before it. It
    /// changes no register and no flag, but uses 16 bytes below sp. There is none inside a
    /// [block](Self::begin_block), an exclusive loop or a memory copy, or after `movprfx`; a path
    /// that begins there is counted at the next place that can have one. So is a path that begins
    /// with a landing pad, or with an [exact block](Self::begin_exact_block) at a label.
    pub fn set_coverage(&mut self, mode: Coverage) -> Coverage {
        let fresh = Recorder {
            mode,
            ..Recorder::default()
        };
        let previous = self.change_watch(|watch| core::mem::replace(&mut watch.coverage, fresh));
        if previous.line.is_some() {
            self.source_position("", 0);
        }
        previous.mode
    }

    /// The sites that are counted, each at its counter's index: those of all the code that was
    /// finished since [`set_coverage`](Self::set_coverage), and then those of the current code.
    pub fn coverage_sites(&self) -> &[CoverageSite] {
        self.raw
            .watch
            .as_ref()
            .map_or(&[], |watch| &watch.coverage.sites)
    }
}
