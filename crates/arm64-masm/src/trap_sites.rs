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

impl WaitingTrapSites {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// The same sites, for a part of the macro that starts at the offset `start`.
    #[cfg(feature = "runtime")]
    pub fn starting_at(self, start: u32) -> Self {
        Self { start, ..self }
    }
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
        if !sites.is_empty() {
            self.spread_trap_sites(sites);
        }
    }

    /// Puts `sites` on each access that will be written at these offsets, which are reserved.
    pub(crate) fn cover_reserved(&mut self, sites: &WaitingTrapSites, reserved: Range<u32>) {
        for request in sites.requests.clone() {
            for offset in reserved.clone().step_by(4) {
                self.raw.buffer.spread_trap_site(request, offset);
            }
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
