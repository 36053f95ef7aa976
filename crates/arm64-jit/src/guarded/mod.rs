//! Memory whose bounds the processor checks, and the process's list of it.

mod reservation;

use std::ops::Bound::{Excluded, Unbounded};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize, Ordering};
use std::{fmt, io, slice};

pub(crate) use reservation::Reservation;

use crate::lookup::{Table, watch_forks};
use crate::os::Lock;

pub(crate) static MEMORIES: Table<Arc<Bounds>> = Table::new();
/// How many have ever been reserved.
static RESERVATIONS: AtomicU64 = AtomicU64::new(0);

/// A large range of addresses, of which one part is accessible and can grow. It never moves.
///
/// An access to the rest from a trap site is a [`TrapKind::OutOfBounds`](crate::TrapKind), so code
/// whose offsets cannot leave the range needs no bounds checks. It works on any host, for the
/// simulator. Dropping it frees it; by then no code may be using it.
///
/// ```
/// # use arm64_jit::GuardedMemory;
/// const PAGE: usize = GuardedMemory::PAGE_SIZE;
/// let mut memory = GuardedMemory::reserve(1 << 30)?;
/// memory.make_accessible(0..PAGE)?;
/// assert!(memory.write(PAGE - 2, b"grow").is_err());
/// memory.make_accessible(0..2 * PAGE)?;
/// memory.write(PAGE - 2, b"grow")?;
/// assert_eq!(&memory.as_mut_slice()[PAGE..][..3], b"ow\0");
/// # Ok::<(), arm64_jit::MemoryError>(())
/// ```
pub struct GuardedMemory {
    reservation: Reservation,
    bounds: Arc<Bounds>,
    growing: Lock<()>,
}

static_assertions::assert_impl_all!(GuardedMemory: Send, Sync);

/// A memory's size, and the offsets of its accessible part. Those only ever move apart.
pub(crate) struct Bounds {
    size: usize,
    start: AtomicUsize,
    /// Zero while nothing is accessible. It is written after `start`.
    end: AtomicUsize,
}

impl Bounds {
    fn accessible(&self) -> Range<usize> {
        match self.end.load(Ordering::Acquire) {
            0 => 0..0,
            end => self.start.load(Ordering::Acquire)..end,
        }
    }
}

/// Why [`GuardedMemory`] refused a request. Its contents are as before.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MemoryError {
    /// The size to reserve is zero.
    #[error("guarded memory cannot be empty")]
    Empty,
    /// This size or offset is not a multiple of [`GuardedMemory::PAGE_SIZE`].
    #[error("guarded memory comes in pages of 64 KiB, and {0:#x} is not a multiple of that")]
    NotWholePages(usize),
    /// The offsets are not inside the part that the request is for.
    #[error("the offsets {range:?} are not within the guarded memory's {limits:?}")]
    #[non_exhaustive]
    OutOfBounds {
        /// What was asked for.
        range: Range<usize>,
        /// The accessible part, for reading and writing, and otherwise the whole.
        limits: Range<usize>,
    },
    /// There would be two accessible parts.
    #[error("the offsets {range:?} do not adjoin the accessible part, {accessible:?}")]
    #[non_exhaustive]
    Gap {
        /// What was asked for.
        range: Range<usize>,
        /// What is accessible.
        accessible: Range<usize>,
    },
    /// The system has no addresses or no memory left.
    #[error("the system refused {bytes:#x} bytes of guarded memory: {cause}")]
    #[non_exhaustive]
    System {
        /// How much was asked for.
        bytes: usize,
        /// Its answer.
        cause: io::Error,
    },
}

impl GuardedMemory {
    /// What sizes and bounds are multiples of: 64 KiB, the largest page of any AArch64 system, so
    /// that the same accesses trap on all.
    pub const PAGE_SIZE: usize = 64 << 10;

    /// Reserves `size` bytes of addresses, none of them accessible. That takes no memory.
    ///
    /// # Errors
    ///
    /// [`MemoryError::Empty`], [`MemoryError::NotWholePages`] or [`MemoryError::System`].
    pub fn reserve(size: usize) -> Result<Self, MemoryError> {
        if size == 0 {
            return Err(MemoryError::Empty);
        }
        require_whole_pages(size)?;
        let (start, end) = Default::default();
        let memory = Self {
            reservation: Reservation::new(size).map_err(refused(size))?,
            bounds: Arc::new(Bounds { size, start, end }),
            growing: Lock::new(()),
        };
        watch_forks();
        MEMORIES.set(memory.address(), Some(Arc::clone(&memory.bounds)));
        RESERVATIONS.fetch_add(1, Ordering::Release);
        Ok(memory)
    }

    /// Adds the offsets in `range` to the accessible part, also while code is using the memory.
    ///
    /// New bytes are zeros. The part can grow upwards, and downwards as a stack does.
    ///
    /// # Errors
    ///
    /// A [`MemoryError`] unless the range is whole pages inside the memory, and overlaps or adjoins
    /// what is accessible already; or if the system refuses.
    #[doc(alias = "grow", alias = "commit")]
    pub fn make_accessible(&self, range: Range<usize>) -> Result<(), MemoryError> {
        require_within(range.clone(), 0..self.size())?;
        require_whole_pages(range.start)?;
        require_whole_pages(range.end)?;
        if range.is_empty() {
            return Ok(());
        }
        let _growing = self.growing.lock();
        let accessible = Some(self.accessible()).filter(|part| !part.is_empty());
        let accessible = accessible.unwrap_or(range.start..range.start);
        if range.end < accessible.start || accessible.end < range.start {
            return Err(MemoryError::Gap { range, accessible });
        }
        // Each side counts as soon as the system has granted it, in case it refuses the other.
        if accessible.end < range.end {
            self.open(accessible.end..range.end)?;
            self.bounds.start.store(accessible.start, Ordering::Release);
            self.bounds.end.store(range.end, Ordering::Release);
        }
        if range.start < accessible.start {
            self.open(range.start..accessible.start)?;
            self.bounds.start.store(range.start, Ordering::Release);
        }
        Ok(())
    }

    fn open(&self, range: Range<usize>) -> Result<(), MemoryError> {
        (self.reservation.make_accessible(range.clone())).map_err(refused(range.len()))
    }

    /// The address of offset 0 as a number, for generated code.
    pub fn address(&self) -> u64 {
        self.as_ptr().expose_provenance() as u64
    }

    /// The address of offset 0. It is valid for the accessible offsets until this is dropped.
    pub fn as_ptr(&self) -> *mut u8 {
        self.reservation.at(0)
    }

    /// How many bytes are reserved.
    pub fn size(&self) -> usize {
        self.reservation.size()
    }

    /// The offsets that can be read and written.
    pub fn accessible(&self) -> Range<usize> {
        self.bounds.accessible()
    }

    /// Fills `bytes` from `offset`. Other threads may be writing: each byte is old or new.
    ///
    /// # Errors
    ///
    /// [`MemoryError::OutOfBounds`] unless all of them are accessible.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<(), MemoryError> {
        for (from, to) in self.shared(offset, bytes.len())?.iter().zip(bytes) {
            *to = from.load(Ordering::Relaxed);
        }
        Ok(())
    }

    /// Writes `bytes` at `offset`, a byte at a time.
    ///
    /// # Errors
    ///
    /// [`MemoryError::OutOfBounds`] unless all of them are accessible.
    pub fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), MemoryError> {
        for (to, from) in self.shared(offset, bytes.len())?.iter().zip(bytes) {
            to.store(*from, Ordering::Relaxed);
        }
        Ok(())
    }

    /// The accessible part, for one that has the memory to itself. Whoever calls generated code
    /// must see to it that the code leaves the memory alone meanwhile.
    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        let part = self.accessible();
        // SAFETY: the bytes are accessible and initialised, and `self` is borrowed exclusively.
        unsafe { slice::from_raw_parts_mut(self.reservation.at(part.start), part.len()) }
    }

    fn shared(&self, offset: usize, size: usize) -> Result<&[AtomicU8], MemoryError> {
        require_within(offset..offset.saturating_add(size), self.accessible())?;
        // SAFETY: the bytes stay accessible, and through `&self` Rust reaches them only as atomics.
        Ok(unsafe { slice::from_raw_parts(self.reservation.at(offset).cast(), size) })
    }
}

impl Drop for GuardedMemory {
    fn drop(&mut self) {
        MEMORIES.set(self.address(), None);
    }
}

impl fmt::Debug for GuardedMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GuardedMemory")
            .field("address", &self.as_ptr())
            .field("size", &self.size())
            .field("accessible", &self.accessible())
            .finish()
    }
}

fn require_whole_pages(bytes: usize) -> Result<(), MemoryError> {
    match bytes % GuardedMemory::PAGE_SIZE {
        0 => Ok(()),
        _ => Err(MemoryError::NotWholePages(bytes)),
    }
}

fn require_within(range: Range<usize>, limits: Range<usize>) -> Result<(), MemoryError> {
    match [limits.start, range.start, range.end, limits.end].is_sorted() {
        true => Ok(()),
        false => Err(MemoryError::OutOfBounds { range, limits }),
    }
}

fn refused(bytes: usize) -> impl Fn(io::Error) -> MemoryError {
    move |cause| MemoryError::System { bytes, cause }
}

/// For simulators and fault handlers. These take no lock and allocate nothing.
impl GuardedMemory {
    /// Whether `address` is in any guarded memory.
    ///
    /// The accessible part counts too: it may have grown since a fault, and for an access that lies
    /// across its end a processor may report any of the bytes.
    pub fn any_holds(address: u64) -> bool {
        MEMORIES.read(|memories| {
            let last = memories.range(..=address).next_back();
            last.is_some_and(|(start, bounds)| address - start < bounds.size as u64)
        })
    }

    /// The addresses around `address` that are in no memory's guard, or `None` if it is in one.
    pub fn unguarded_around(address: u64) -> Option<Range<u64>> {
        MEMORIES.read(|memories| {
            let mut free = 0..(memories.range((Excluded(address), Unbounded)).next())
                .map_or(u64::MAX, |next| *next.0);
            if let Some((&start, bounds)) = memories.range(..=address).next_back() {
                free.start = start + bounds.size as u64;
                if address < free.start {
                    let part = bounds.accessible();
                    free = start + part.start as u64..start + part.end as u64;
                }
            }
            free.contains(&address).then_some(free)
        })
    }

    /// A number that changes whenever addresses get a guard.
    #[inline]
    pub fn generation() -> u64 {
        RESERVATIONS.load(Ordering::Acquire)
    }
}
