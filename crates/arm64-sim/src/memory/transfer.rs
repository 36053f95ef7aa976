//! From guest addresses to the host's bytes. Every raw access to guest memory is in this file.
//!
//! The invariant: a [`Span`] that [`Memory::span_at`] gives is valid host memory until the regions
//! change, and the TLB, which remembers spans, is flushed whenever they do.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use super::guarded::unguarded;
use super::layout::GUARD;
use super::space::gap_at;
use super::tlb::{Hint, Span};
use super::{Access, Backing, Memory, Protection, SparseBytes, process, untagged};
use crate::FaultKind;
use crate::fault_kind::{Trap, require_aligned, trap};

/// The part of the host's address space that can hold memory. Null pointers and poison are
/// outside, so they are faults and not crashes.
const HOST_MEMORY: Range<u64> = 0x1000..1 << 48;

/// Evaluates `$body` with the `$size` bytes that the TLB has at `$place` as an atomic integer.
macro_rules! with_atomic {
    ($place:ident, $size:ident, |$atomic:ident| $body:expr) => {
        with_atomic!($place, $size, $atomic, $body, AtomicU8 AtomicU16 AtomicU32 AtomicU64)
    };
    ($place:ident, $size:ident, $atomic:ident, $body:expr, $($type:ident)*) => {
        match $size {
            $(size if size == size_of::<$type>() && $place.cast::<$type>().is_aligned() => {
                // SAFETY: what the TLB has is valid memory, by the module's invariant, and aligned.
                let $atomic = unsafe { &*$place.cast::<$type>() };
                Some(u128::from($body))
            })*
            _ => None,
        }
    };
}

/// The bytes of `COUNT` registers, as they lie in memory.
type Parts<const SIZE: usize, const COUNT: usize> = [[u8; SIZE]; COUNT];

impl Memory {
    /// Reads if the TLB has the address at hand, and that is not on the stack below `sp`.
    #[inline(always)]
    pub fn read_fast<const SIZE: usize, const COUNT: usize>(
        &mut self,
        hint: &Hint,
        address: u64,
        sp: u64,
    ) -> Option<Parts<SIZE, COUNT>> {
        let source = (self.tlb).guess(hint, address, SIZE * COUNT, sp, Access::Read)?;
        // SAFETY: what the TLB has is valid memory, by the module's invariant.
        Some(unsafe { source.cast::<Parts<SIZE, COUNT>>().read() })
    }

    /// Writes what `part` gives for each index, if the TLB has the address at hand.
    #[inline(always)]
    pub fn write_fast<const SIZE: usize, const COUNT: usize>(
        &mut self,
        hint: &Hint,
        address: u64,
        part: impl Fn(usize) -> [u8; SIZE],
    ) -> Option<()> {
        let target = (self.tlb).guess(hint, address, SIZE * COUNT, 0, Access::Write)?;
        for index in 0..COUNT {
            // SAFETY: as above.
            unsafe { target.cast::<[u8; SIZE]>().add(index).write(part(index)) };
        }
        Some(())
    }

    /// Whether a fast access has just failed that may succeed if it is tried again.
    #[inline(always)]
    pub fn take_new_hint(&mut self) -> bool {
        std::mem::take(&mut self.tlb.has_new_hint)
    }

    /// Reads through the TLB, if it has the address.
    #[inline(always)]
    pub fn try_read(&mut self, address: u64, bytes: &mut [u8]) -> bool {
        let source = self.tlb.find(address, bytes.len(), Access::Read);
        // SAFETY: what the TLB has is valid memory, by the module's invariant, and `bytes` is ours.
        (source.map(|source| unsafe {
            source.copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len())
        }))
        .is_some()
    }

    /// Writes through the TLB, if it has the address.
    #[inline(always)]
    pub fn try_write(&mut self, address: u64, bytes: &[u8]) -> bool {
        let target = self.tlb.find(address, bytes.len(), Access::Write);
        // SAFETY: as above.
        (target
            .map(|target| unsafe { target.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }))
        .is_some()
    }

    /// Reads a value with one of the host's atomics, if there is one and the TLB has the address.
    pub fn try_load_atomic(&mut self, address: u64, size: usize) -> Option<u128> {
        let place = self.tlb.find(address, size, Access::Read)?;
        // Only a relaxed load is sure to work on memory that the host cannot write.
        with_atomic!(place, size, |atomic| atomic.load(Ordering::Relaxed))
    }

    /// Updates a value likewise.
    pub fn try_update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u128) -> Option<u128>,
    ) -> Option<u128> {
        let place = self.tlb.find(address, size, Access::Write)?;
        with_atomic!(place, size, |atomic| {
            let (Ok(old) | Err(old)) =
                atomic.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |old| {
                    change(old.into()).map(|new| new as _)
                });
            old
        })
    }

    /// Checks that the guest may make an access, and puts its span into the TLB if it can.
    pub fn admit(&mut self, address: u64, size: usize, access: Access) -> Result<(), Trap> {
        let (mut next, tag) = (untagged(address), address - untagged(address));
        let end = next + size as u64;
        while next < end {
            let (span, protection) = self.permitted_span(next, access)?;
            let may_change_code = access == Access::Write && protection.allows(Access::Execute);
            let whole = span.start..span.start + span.size;
            let free = self.watchpoints.unwatched_part(whole, next, access);
            if let Some(Range { start, end }) = free.filter(|_| !may_change_code) {
                let part = Span {
                    start: start + tag,
                    size: end - start,
                    host: span.host + (start - span.start),
                };
                let is_stack = span.start == self.stack_start;
                self.tlb.insert(next + tag, part, access, is_stack);
            }
            next = span.start + span.size;
        }
        Ok(())
    }

    /// Reads whatever the protection.
    pub fn copy_out(&self, address: u64, bytes: &mut [u8]) -> Result<(), Trap> {
        let mut done = 0;
        while done < bytes.len() {
            let next = untagged(address) + done as u64;
            if let Some((_, guard, size)) = self.guard_piece(next, bytes.len() - done) {
                guard.read(next, &mut bytes[done..][..size]);
                done += size;
                continue;
            }
            let (source, size, _) = self.piece(next, bytes.len() - done, Access::Read)?;
            // SAFETY: the piece is valid memory, and no longer than the rest of `bytes`.
            unsafe { source.copy_to(bytes[done..].as_mut_ptr(), size) };
            done += size;
        }
        Ok(())
    }

    /// Writes whatever the protection: all of `bytes`, or none.
    pub fn copy_in(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        for is_rehearsal in [true, false] {
            let mut done = 0;
            while done < bytes.len() {
                let next = untagged(address) + done as u64;
                if let Some((start, _, size)) = self.guard_piece(next, bytes.len() - done) {
                    let backing = self.regions.get_mut(&start).map(|it| &mut it.backing);
                    if let (Some(Backing::Sparse(guard)), false) = (backing, is_rehearsal) {
                        guard.write(next, &bytes[done..][..size]);
                    }
                    done += size;
                    continue;
                }
                let (target, size, protection) =
                    self.piece(next, bytes.len() - done, Access::Write)?;
                let new = &bytes[done..][..size];
                done += size;
                if is_rehearsal {
                    continue;
                }
                if protection.allows(Access::Execute) {
                    // SAFETY: the piece is valid memory, and nothing writes it during the borrow.
                    let old = unsafe { std::slice::from_raw_parts(target, size) };
                    self.coherence.note_write(next, old, new);
                }
                // SAFETY: the piece is valid memory, as long as `new`.
                unsafe { target.copy_from(new.as_ptr(), size) };
            }
        }
        Ok(())
    }

    /// Lets `fill` write the region that starts at `start`, in which nothing has run yet.
    pub fn initialize<T>(&mut self, start: u64, fill: impl FnOnce(&mut [u8]) -> T) -> T {
        let (first, size, _) = (self.piece(start, usize::MAX, Access::Write))
            .expect("the region has just been made, and not as a guard");
        // SAFETY: these are the region's bytes, and `self` is borrowed while `fill` has them.
        fill(unsafe { std::slice::from_raw_parts_mut(first, size) })
    }

    /// Fills the region of pages that starts at `start` with zeros.
    #[cfg(feature = "linux")]
    pub(super) fn clear(&mut self, start: u64) {
        const ZEROS: &[u8] = &[0; super::pages::PAGE as usize];
        if let Backing::Host { .. } = self.regions[&start].backing {
            // A page that was never written takes none of the host's memory, and is left so.
            self.initialize(start, |bytes| {
                (bytes.chunks_mut(ZEROS.len()).filter(|page| *page != ZEROS))
                    .for_each(|page| page.fill(0));
            });
        }
    }

    /// The instruction at `address`.
    pub fn fetch(&self, address: u64) -> Result<u32, Trap> {
        let of_process = (self.is_left_to_process(address)).then(|| process::fetch(address));
        if let Some(word) = of_process.flatten() {
            return Ok(word);
        }
        self.executable_range(address)?;
        let mut word = [0; 4];
        self.copy_out(address, &mut word)?;
        Ok(u32::from_le_bytes(word))
    }

    /// The whole instructions of the executable region that has one at `address`.
    pub fn executable_range(&self, address: u64) -> Result<Range<u64>, Trap> {
        require_aligned(address, 4)?;
        let access = Access::Execute;
        let region = if self.is_left_to_process(address) {
            process::range_at(address).unwrap_or_default()
        } else {
            let (span, _) = self.permitted_span(address, access)?;
            span.start..span.start + span.size
        };
        let range = region.start..region.end & !3;
        match range.contains(&address) {
            true => Ok(range),
            false => trap(FaultKind::Unmapped { address, access }),
        }
    }

    /// Whether the code of the whole process decides what can run at `address`.
    fn is_left_to_process(&self, address: u64) -> bool {
        self.has_process_code
            && (process::near().contains(&address) || self.region_at(address).is_none())
    }

    /// If `address` is in a guard: its start, its bytes, and how many of `size` are there together.
    fn guard_piece(&self, address: u64, size: usize) -> Option<(u64, &SparseBytes, usize)> {
        let (start, region) = self.region_at(address)?;
        let Backing::Sparse(bytes) = &region.backing else {
            return None;
        };
        let size = (region.end - address).min(size as u64) as usize;
        Some((start, bytes, size.min(SparseBytes::rest_of_page(address))))
    }

    /// Where the first of `size` bytes at `address` are, and how many are there together.
    fn piece(
        &self,
        address: u64,
        size: usize,
        access: Access,
    ) -> Result<(*mut u8, usize, Protection), Trap> {
        let (span, protection) = self.span_at(address, access)?;
        let size = size.min((span.start + span.size - address) as usize);
        let place = span.find(address, size).expect("the size was cut to fit");
        Ok((place, size, protection))
    }

    fn permitted_span(&self, address: u64, access: Access) -> Result<(Span, Protection), Trap> {
        let (span, protection) = self.span_at(address, access)?;
        if protection.allows(access) {
            Ok((span, protection))
        } else if span.start == self.stack_start - GUARD {
            trap(FaultKind::StackOverflow { address })
        } else {
            trap(FaultKind::Protected { address, access })
        }
    }

    /// The region at `address`, or in shared memory the gap between two. A guard has no span.
    fn span_at(&self, address: u64, access: Access) -> Result<(Span, Protection), Trap> {
        if let Some((start, region)) = self.region_at(address) {
            let Backing::Host { start: host, .. } = region.backing else {
                return trap(FaultKind::Protected { address, access });
            };
            let size = region.end - start;
            return Ok((Span { start, size, host }, region.protection));
        }
        if self.shared_code.is_none()
            || access == Access::Execute
            || !HOST_MEMORY.contains(&address)
        {
            return trap(FaultKind::Unmapped { address, access });
        }
        let gap = gap_at(&self.regions, address);
        let gap = gap.start.max(HOST_MEMORY.start)..gap.end.min(HOST_MEMORY.end);
        let Some(Range { start, end }) = unguarded(gap, address) else {
            return trap(FaultKind::Protected { address, access });
        };
        let size = end - start;
        // Whoever made the memory shared has promised that the guest uses only valid parts of it.
        let host = start;
        Ok((Span { start, size, host }, Protection::ReadWrite))
    }
}
