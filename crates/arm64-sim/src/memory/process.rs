//! The code of all simulated machines, which belongs to the whole process, as it does natively.
//!
//! Each simulator decodes it for itself. Whoever frees or patches some adds the range to a short
//! log, and a simulator reads the log before it enters another function or runs a patch point.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};
use std::{ptr, slice};

use arm64_asm::{Code, Patch, PatchStore, RelocationError};
use arm64_link::Batch;

use super::layout::{CODE_MARGIN, code_space};
use super::space::gap_at;
use super::{Backing, Buffer, Protection, Region, Regions, Space};
use crate::Error;
use crate::image::Image;

/// A simulator that has missed more changes than this forgets all that it has decoded.
const LOG_LENGTH: usize = 256;

/// The first 128 MiB of code. A set that does not fit there gets a buffer of its own.
static NEAR: LazyLock<Buffer> =
    LazyLock::new(|| Buffer::new(Code::MAX_SIZE).unwrap_or_else(|error| panic!("{error}")));
static TABLE: LazyLock<RwLock<Table>> = LazyLock::new(|| {
    RwLock::new(Table {
        taken: Regions::new(),
        space: code_space(NEAR.address()),
        images: BTreeMap::new(),
        log: VecDeque::new(),
    })
});
/// How many entries the log has ever had. It changes only under the table's lock.
static CHANGES: AtomicU64 = AtomicU64::new(0);

struct Table {
    /// The addresses of each [`Installed`].
    taken: Regions,
    space: Space,
    /// The code that may run, by its address.
    images: BTreeMap<u64, Arc<Image>>,
    /// The last ranges that were freed or patched, the oldest first.
    log: VecDeque<Range<u64>>,
}

/// One piece of code, which is freed when this is dropped.
pub(crate) struct Installed {
    address: u64,
    image: Arc<Image>,
    _far: Option<Arc<Buffer>>,
}

// Freeing must work during a panic too.
fn read() -> RwLockReadGuard<'static, Table> {
    TABLE.read().unwrap_or_else(PoisonError::into_inner)
}

fn write() -> RwLockWriteGuard<'static, Table> {
    TABLE.write().unwrap_or_else(PoisonError::into_inner)
}

/// The addresses of the first 128 MiB, which are valid host memory for ever.
pub(super) fn near() -> Range<u64> {
    NEAR.address()..NEAR.address() + Code::MAX_SIZE as u64
}

pub(crate) fn install(code: &Code) -> Result<Installed, Error> {
    let (size, alignment) = (code.bytes().len(), code.alignment());
    let relocate = |_, addresses: &[u64], memory: &mut [u8]| code.relocate(memory, addresses[0]);
    Ok(place(&[code], &[0], size, alignment, relocate)?.remove(0))
}

pub(crate) fn install_all(batch: &Batch<'_>) -> Result<Vec<Installed>, Error> {
    let layout = batch.layout(|_| CODE_MARGIN as usize)?;
    let relocate =
        |index, addresses: &[u64], memory: &mut [u8]| batch.write(index, addresses, memory);
    let (offsets, size) = (layout.offsets(), layout.size());
    place(batch.codes(), offsets, size, batch.alignment(), relocate)
}

/// Finds `size` bytes, in which `codes` lie at `offsets`, and has `relocate` write each by index.
fn place(
    codes: &[&Code],
    offsets: &[usize],
    size: usize,
    alignment: usize,
    relocate: impl Fn(usize, &[u64], &mut [u8]) -> Result<(), RelocationError>,
) -> Result<Vec<Installed>, Error> {
    if codes.iter().any(|code| code.bytes().is_empty()) {
        return Err(Error::Empty);
    }
    let images = Vec::from_iter(codes.iter().map(|code| Arc::new(Image::of(code))));
    let table = &mut *write();
    let (base, far) = match (table.space).place(&table.taken, size as u64, alignment as u64) {
        Some(base) => (base, None),
        None => {
            let buffer = Buffer::new(size + alignment)?;
            let base = buffer.address().next_multiple_of(alignment as u64);
            (base, Some(Arc::new(buffer)))
        }
    };
    let start = ptr::with_exposed_provenance_mut(base as usize);
    // SAFETY: the bytes are in a buffer, and hold no code. Nobody else can take them meanwhile.
    let memory = unsafe { slice::from_raw_parts_mut(start, size) };
    let addresses = Vec::from_iter(offsets.iter().map(|&offset| base + offset as u64));
    for (index, &offset) in offsets.iter().enumerate() {
        relocate(index, &addresses, &mut memory[offset..])?;
    }
    let add = |(address, image): (u64, Arc<Image>)| {
        table.add(address, &image);
        let _far = far.clone();
        Installed {
            address,
            image,
            _far,
        }
    };
    Ok(addresses.into_iter().zip(images).map(add).collect())
}

/// The code that holds `pc`, and the offset in it.
pub(crate) fn image_at(pc: u64) -> Option<(Arc<Image>, usize)> {
    Image::find(&read().images, pc)
}

/// The addresses of the code that holds `pc`.
pub(super) fn range_at(pc: u64) -> Option<Range<u64>> {
    let table = read();
    let (&start, image) = table.images.range(..=pc).next_back()?;
    Some(start..start + image.size() as u64).filter(|range| range.contains(&pc))
}

/// The instruction at `pc`, which another thread may be patching.
pub(super) fn fetch(pc: u64) -> Option<u32> {
    let table = read();
    let (&start, image) = table.images.range(..=pc).next_back()?;
    (pc % 4 == 0 && pc - start + 4 <= image.size() as u64).then(|| {
        let word = ptr::with_exposed_provenance_mut(pc as usize);
        // SAFETY: the word is aligned, and in code that the lock keeps from being freed.
        unsafe { AtomicU32::from_ptr(word) }.load(Ordering::Acquire)
    })
}

/// Changes the patch points under `tag`, in the code that starts at `address`.
pub(crate) fn patch(address: u64, tag: u64, patch: Patch) -> Result<(), Error> {
    let mut table = write();
    let image = table.images.get(&address).cloned();
    let image = image.ok_or(Error::NoCode(address))?;
    for store in image.patch_points.plan(address, tag, patch)? {
        table.store(address, image.size(), store);
    }
    Ok(())
}

/// Keeps the code that starts at `address` from running again, and says whether there was any.
pub(crate) fn withdraw(address: u64) -> bool {
    write().withdraw(address)
}

/// A number that goes up whenever code is freed or patched.
#[inline(always)]
pub(crate) fn changes() -> u64 {
    CHANGES.load(Ordering::Acquire)
}

/// Gives the ranges that have changed since [`changes`] was `seen`, and updates that. `None` means
/// that any may have.
pub(crate) fn changed_since(seen: &mut u64) -> Option<Vec<Range<u64>>> {
    let table = read();
    let missed = changes() - std::mem::replace(seen, changes());
    let first = table.log.len().checked_sub(missed as usize)?;
    Some(table.log.range(first..).cloned().collect())
}

impl Table {
    fn add(&mut self, address: u64, image: &Arc<Image>) {
        let range = address..address + image.size() as u64;
        self.space.split(&gap_at(&self.taken, address), &range);
        let region = Region::new(
            range.end,
            Protection::ReadExecute,
            Backing::host(address, None),
        );
        self.taken.insert(address, region);
        self.images.insert(address, Arc::clone(image));
    }

    fn withdraw(&mut self, address: u64) -> bool {
        let image = self.images.remove(&address);
        (image.inspect(|image| self.note(address..address + image.size() as u64))).is_some()
    }

    /// Writes into the live code of `size` bytes at `address`.
    fn store(&mut self, address: u64, size: usize, store: PatchStore) {
        let pointer = |offset: usize, bytes: usize| {
            assert!(offset + bytes <= size && (address as usize + offset) % bytes == 0);
            ptr::with_exposed_provenance_mut::<u8>(address as usize + offset)
        };
        match store {
            // SAFETY: as asserted, the place is aligned and in the code.
            PatchStore::Literal(offset, value) => unsafe {
                AtomicU64::from_ptr(pointer(offset, 8).cast()).store(value, Ordering::Release);
            },
            PatchStore::Instruction(offset, word) => {
                // SAFETY: as above.
                let instruction = unsafe { AtomicU32::from_ptr(pointer(offset, 4).cast()) };
                instruction.store(word, Ordering::Release);
                self.note(address + offset as u64..address + offset as u64 + 4);
            }
        }
    }

    fn note(&mut self, changed: Range<u64>) {
        if self.log.len() == LOG_LENGTH {
            self.log.pop_front();
        }
        self.log.push_back(changed);
        CHANGES.fetch_add(1, Ordering::Release);
    }
}

impl Installed {
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Replaces an instruction. A simulator notices when it next enters this code.
    pub fn store(&self, offset: usize, word: u32) {
        let store = PatchStore::Instruction(offset, word);
        write().store(self.address, self.image.size(), store);
    }
}

impl Drop for Installed {
    fn drop(&mut self) {
        let table = &mut *write();
        table.withdraw(self.address);
        table.taken.remove(&self.address);
        let range = self.address..self.address + self.image.size() as u64;
        (table.space).join(&gap_at(&table.taken, self.address), &range);
    }
}
