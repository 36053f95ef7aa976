//! Making every access of a macro a trap site.
//!
//! A trap site travels as a mark does, which is enough for a macro that passes its marks to all of
//! its accesses. The others, such as `claim`, name their extent here.

use core::ops::Range;

use crate::MacroAssembler;

/// The trap sites that were asked for just before a macro.
#[derive(Debug)]
#[must_use = "give it to `cover_accesses`"]
pub(crate) struct WaitingTrapSites {
    /// The offset at which the macro starts.
    start: u32,
    requests: Range<usize>,
}

impl MacroAssembler {
    #[inline]
    pub(crate) fn waiting_trap_sites(&self) -> WaitingTrapSites {
        WaitingTrapSites {
            start: self.raw.buffer.cursor(),
            requests: self.raw.buffer.waiting_trap_sites(),
        }
    }

    /// Puts `sites` on every load and store since they were asked for.
    #[inline]
    pub(crate) fn cover_accesses(&mut self, sites: WaitingTrapSites) {
        if !sites.requests.is_empty() {
            self.spread_trap_sites(sites);
        }
    }

    /// A prologue may be completed only at the end, and no one frame state holds all through it.
    #[inline]
    #[track_caller]
    pub(crate) fn refuse_trap_sites_at_prologue(&mut self) {
        if !self.raw.buffer.waiting_trap_sites().is_empty() {
            self.refuse(
                "`enter_frame` cannot be a trap site: to catch a stack overflow, make a load from \
                 below the frame one, before the prologue",
            );
        }
    }

    #[inline(never)]
    fn spread_trap_sites(&mut self, WaitingTrapSites { start, requests }: WaitingTrapSites) {
        for offset in self.accesses_from(start) {
            for request in requests.clone() {
                self.raw.buffer.spread_trap_site(request, offset);
            }
        }
    }
}
