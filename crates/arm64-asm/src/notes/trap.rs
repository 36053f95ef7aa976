//! Instructions that may fault, and where execution goes on if they do.
//!
//! Until the code is finished, a trap site is a mark whose tag is the index of a *request*. So it
//! follows its instruction over islands and counters, and macros pass it on to their accesses.

use core::ops::Range;
use core::panic::Location;

use crate::buffer::Buffer;
use crate::code::MarkKind;
use crate::effects::Flow;
use crate::effects::usage::effects_of_word;
use crate::operand::Label;
use crate::parts::narrow;
use crate::{Code, ErrorKind};

/// An instruction that may fault; see [`Emitter::trap_site`](crate::Emitter::trap_site).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TrapSite {
    offset: u32,
    resume: u32,
}

impl TrapSite {
    /// A trap site for [`CodeParts`](crate::CodeParts).
    pub fn new(offset: usize, resume: usize) -> Self {
        let (offset, resume) = (narrow(offset), narrow(resume));
        Self { offset, resume }
    }

    /// Where the instruction is.
    #[inline]
    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// Where execution goes on if it faults.
    #[inline]
    pub fn resume(self) -> usize {
        self.resume as usize
    }
}

/// One call of `trap_site`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TrapRequest {
    resume: Label,
    at: u32,
    location: &'static Location<'static>,
    /// The offset of its last site.
    last: u32,
    /// Whether one of its marks has been found on an instruction that may fault.
    has_site: bool,
}

impl TrapRequest {
    /// Notes that one of its sites is at `offset`.
    pub fn reach(&mut self, offset: u32) {
        self.last = self.last.max(offset);
    }
}

impl Buffer {
    /// Makes the next instruction a trap site.
    #[track_caller]
    pub fn trap_site(&mut self, resume: Label) {
        if self.index_of(resume).is_none() {
            return;
        }
        self.add_mark(MarkKind::TrapSite, self.notes.trap_requests.len() as u64);
        let (offset, notes) = (self.cursor(), &mut *self.notes);
        notes.trap_requests.push(TrapRequest {
            resume,
            at: offset,
            last: offset,
            location: Location::caller(),
            has_site: false,
        });
    }

    /// Makes the load or store at `offset` a trap site. It must be no other, and have its final place.
    #[inline]
    pub fn add_known_trap_site(&mut self, offset: u32, resume: Label) {
        self.notes.known_traps.push((offset, resume));
    }

    #[inline]
    pub(crate) fn has_unresolved_trap_sites(&self) -> bool {
        !self.notes.trap_requests.is_empty() || !self.notes.known_traps.is_empty()
    }

    /// The indices of the requests that wait for the next instruction.
    #[inline]
    pub fn waiting_trap_sites(&self) -> Range<usize> {
        let end = self.notes.trap_requests.len();
        if end == 0 {
            return 0..0;
        }
        let waiting = &self.notes.marks[self.waiting_marks()..];
        let first = waiting.iter().find(|mark| mark.kind == MarkKind::TrapSite);
        first.map_or(end, |mark| mark.tag as usize)..end
    }

    /// Makes the access at `offset` a site of the request of this index, beside those of its marks.
    pub fn spread_trap_site(&mut self, request: usize, offset: u32) {
        self.notes.trap_candidates.push((offset, request));
        self.notes.trap_requests[request].reach(offset);
    }

    /// The label of the request of this index, and the offsets from the request to its last site.
    pub fn trap_request(&self, index: usize) -> Option<(Label, Range<u32>)> {
        let request = self.notes.trap_requests.get(index)?;
        Some((request.resume, request.at..request.last))
    }

    /// Turns the requests into sites, once everything has its final offset.
    #[inline(never)]
    pub fn resolve_trap_sites(&mut self) {
        if !self.has_unresolved_trap_sites() || self.error().is_some() {
            return;
        }
        // A label in padding turns that into instructions.
        if !self.notes.paddings.is_empty() {
            self.fill_entered_padding();
        }
        let notes = &mut *self.notes;
        let marked = notes
            .marks
            .iter()
            .filter(|mark| mark.kind == MarkKind::TrapSite);
        (notes.trap_candidates).extend(marked.map(|mark| (mark.offset, mark.tag as usize)));
        // These are two runs, each nearly in order, which a stable sort takes in linear time.
        notes.trap_candidates.sort();
        for index in 0..notes.trap_candidates.len() {
            let (offset, request) = self.notes.trap_candidates[index];
            // A macro may leave a mark on its first instruction, whatever that is.
            if self.may_fault(offset) {
                self.add_trap_site(offset, request);
            }
        }
        self.notes.trap_candidates.clear();
        if let Some(&request) = self.notes.trap_requests.iter().find(|it| !it.has_site) {
            let cause =
                "a load, a store, `udf` or `brk` must follow, or a macro whose purpose is one";
            self.refuse_trap_site(request, ErrorKind::InvalidOperand, cause);
        }
        self.notes
            .marks
            .retain(|mark| mark.kind != MarkKind::TrapSite);
        self.notes.trap_requests.clear();
        self.resolve_known_trap_sites();
    }

    fn resolve_known_trap_sites(&mut self) {
        let mut known = core::mem::take(&mut self.notes.known_traps);
        for alike in known.chunk_by(|a, b| a.1 == b.1) {
            let resume = self.offset_of(alike[0].1);
            let Some(resume) = resume.filter(|&at| self.instruction_at(at).is_some()) else {
                let cause = "`trap_site`: its label must be at an instruction";
                return self.fail(ErrorKind::InvalidOperand, format_args!("{cause}"));
            };
            let sites = alike.iter().map(|&(offset, _)| TrapSite { offset, resume });
            self.notes.trap_sites.extend(sites);
        }
        known.clear();
        self.notes.known_traps = known;
        (self.notes.trap_sites).sort_unstable_by_key(|site| site.offset);
    }

    /// Where execution goes on after a fault at any of `offsets`, once the sites are resolved.
    #[inline]
    pub fn resume_offsets(&self, offsets: Range<u32>) -> impl Iterator<Item = u32> {
        let sites = &self.notes.trap_sites;
        let later = &sites[sites.partition_point(|site| site.offset < offsets.start)..];
        (later
            .iter()
            .take_while(move |site| site.offset < offsets.end))
        .map(|site| site.resume)
    }

    fn add_trap_site(&mut self, offset: u32, index: usize) {
        self.notes.trap_requests[index].has_site = true;
        let request = self.notes.trap_requests[index];
        let Some(resume) = self.offset_of(request.resume) else {
            let cause = "its label is never bound";
            return self.refuse_trap_site(request, ErrorKind::UnboundLabel, cause);
        };
        let site = TrapSite { offset, resume };
        let last = self.notes.trap_sites.last();
        let is_checked = last.is_some_and(|last| last.resume == resume);
        let cause = match last {
            _ if !is_checked && self.instruction_at(resume).is_none() => {
                "its label must be at an instruction"
            }
            Some(&last) if last == site => return,
            Some(last) if last.offset == offset => "the instruction already resumes elsewhere",
            _ => return self.notes.trap_sites.push(site),
        };
        self.refuse_trap_site(request, ErrorKind::InvalidOperand, cause);
    }

    fn may_fault(&self, at: u32) -> bool {
        let effects = self.instruction_at(at).map(effects_of_word);
        effects.is_some_and(|it| it.memory().is_some() || it.flow() == Flow::Trap)
    }

    #[cold]
    fn refuse_trap_site(&mut self, request: TrapRequest, kind: ErrorKind, cause: &str) {
        let (at, location) = (request.at, request.location);
        self.fail_at(kind, at, location, format_args!("`trap_site`: {cause}"));
    }
}

impl Code {
    /// The trap sites, in the order of their offsets. No two have the same.
    #[inline]
    pub fn trap_sites(&self) -> &[TrapSite] {
        &self.notes.trap_sites
    }
}
