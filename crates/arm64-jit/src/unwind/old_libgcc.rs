//! Registering many functions with libgcc 12 and older.
//!
//! Those keep their registrations in a linked list, which each removal and each step of unwinding
//! walks, so one for each function takes quadratic time. Here all functions that start in one
//! *bucket*, an aligned range of addresses, share a table of pointers to their FDEs. A change registers the new table
//! before it withdraws the old, so another thread's panic always finds its functions.
//!
//! Newer versions keep a tree, which is fast and cannot hold two tables for the same addresses.
//!
//! # When a table's header may be freed
//!
//! libgcc's `_Unwind_Find_FDE` searches under a lock, but reads the header of the table in which it
//! found the function after letting go of it. That function is on the searching thread's stack, so
//! it stays installed until the search is over. Hence a withdrawn header is freed either if it was
//! never searched, or once its bucket has no function left. Nothing depends on timing.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use arm64_object::code::CodeFrame;

use super::description::{__deregister_frame, __register_frame, Description};
use super::libgcc::Libgcc;
use crate::os::Lock;

/// libgcc looks only in the nearest registration below an address, so another library's must not
/// lie among the functions of a table. Two pages of the smallest size leave no room for one.
const BUCKET_BYTES: usize = 8 << 10;

/// A bucket that has had to keep so many headers stops sharing, which bounds their memory.
const MOST_KEPT: usize = 256;

/// Not known yet, or the buckets if libgcc is old.
static BUCKETS: Lock<Option<Option<Buckets>>> = Lock::new(None);

struct Buckets {
    libgcc: Libgcc,
    by_number: BTreeMap<usize, Bucket>,
}

/// Registers `functions`, unless this is another unwinder.
pub(super) fn add(functions: &[Description]) -> bool {
    update(functions, Bucket::add)
}

/// Undoes [`add`].
pub(super) fn remove(functions: &[Description]) -> bool {
    update(functions, Bucket::remove)
}

fn update(functions: &[Description], change: fn(&mut Bucket, Libgcc, &[Description])) -> bool {
    let mut buckets = BUCKETS.lock();
    let buckets = buckets.get_or_insert_with(|| {
        let libgcc = Libgcc::linked().filter(|&libgcc| is_old(libgcc))?;
        let by_number = BTreeMap::new();
        Some(Buckets { libgcc, by_number })
    });
    let Some(Buckets { libgcc, by_number }) = buckets else {
        return false;
    };
    for changed in functions.chunk_by(|a, b| a.address / BUCKET_BYTES == b.address / BUCKET_BYTES) {
        let number = changed[0].address / BUCKET_BYTES;
        let bucket = by_number.entry(number).or_default();
        change(bucket, *libgcc, changed);
        if bucket.functions.is_empty() {
            by_number.remove(&number);
        }
    }
    true
}

#[derive(Default)]
struct Bucket {
    functions: Vec<Member>,
    table: Option<Table>,
    /// Those of earlier tables, which an unwinder may still be reading.
    kept: Vec<Header>,
}

/// The addresses of a function and of its FDE, which stays until the function has been removed.
#[derive(Clone, Copy, PartialEq)]
struct Member {
    address: usize,
    entry: usize,
}

impl Member {
    fn of(function: &Description) -> Self {
        Self {
            address: function.address,
            entry: function.entry().expose_provenance(),
        }
    }

    fn register_alone(self) {
        // SAFETY: the entry is well formed, and stays where it is until it is deregistered.
        unsafe { __register_frame(ptr::with_exposed_provenance(self.entry)) };
    }
}

impl Bucket {
    /// Otherwise each function is registered alone.
    fn shares(&self) -> bool {
        self.kept.len() < MOST_KEPT
    }

    fn add(&mut self, libgcc: Libgcc, new: &[Description]) {
        self.functions.extend(new.iter().map(Member::of));
        if self.shares() {
            return self.replace_table(libgcc);
        }
        new.iter().map(Member::of).for_each(Member::register_alone);
    }

    fn remove(&mut self, libgcc: Libgcc, gone: &[Description]) {
        (self.functions).retain(|&member| gone.iter().all(|gone| Member::of(gone) != member));
        if self.shares() {
            return self.replace_table(libgcc);
        }
        for function in gone {
            // SAFETY: it was registered alone, once.
            unsafe { __deregister_frame(function.entry()) };
        }
    }

    fn replace_table(&mut self, libgcc: Libgcc) {
        let new = (!self.functions.is_empty()).then(|| Table::register(libgcc, &self.functions));
        if let Some(old) = std::mem::replace(&mut self.table, new) {
            let header = old.withdraw(libgcc);
            if header.was_searched() {
                self.kept.push(header);
            }
        }
        let shares = self.shares();
        if let Some(table) = self.table.take_if(|_| !shares) {
            // From the top down, as each hides the table from the addresses above it.
            self.functions.sort_by_key(|member| member.address);
            (self.functions.iter().copied().rev()).for_each(Member::register_alone);
            self.kept.push(table.withdraw(libgcc));
        }
    }
}

/// The addresses of a terminator and of the FDEs, and a zero.
struct Table(Vec<usize>);

impl Table {
    fn register(libgcc: Libgcc, functions: &[Member]) -> Self {
        // libgcc would not withdraw a table whose first four bytes are zero, as an FDE's address
        // may be. So each starts with a lone terminator, at 4 more than a multiple of 8.
        static ZEROS: u64 = 0;
        let first = [(&raw const ZEROS).expose_provenance() + 4];
        let entries = functions.iter().map(|member| member.entry);
        let table = Vec::from_iter(first.into_iter().chain(entries).chain([0]));
        // SAFETY: the entries stay until `withdraw`, and each FDE outlives that.
        unsafe { (libgcc.register_table)(table.as_ptr()) };
        Self(table)
    }

    fn withdraw(self, libgcc: Libgcc) -> Header {
        // SAFETY: the table was registered once.
        Header(unsafe { (libgcc.withdraw_table)(self.0.as_ptr()) })
    }
}

/// What libgcc allocated for a table that has been withdrawn.
struct Header(*mut c_void);

// SAFETY: nothing writes to it any more, and any thread may free it.
unsafe impl Send for Header {}

impl Header {
    /// The first search notes the table's lowest address in the first word, in place of all ones.
    /// That is all that is assumed of the header, and [`is_old`] checks it.
    fn was_searched(&self) -> bool {
        // SAFETY: it is a live structure of pointers. libgcc writes to it only under its lock,
        // while the table is registered.
        unsafe { self.0.cast::<usize>().read() != usize::MAX }
    }
}

impl Drop for Header {
    fn drop(&mut self) {
        // SAFETY: it came from `malloc`, and no search is reading it, as the module's text shows.
        unsafe { libc::free(self.0) };
    }
}

/// Tries on a made-up function whether the unwinder behaves as this module needs.
fn is_old(libgcc: Libgcc) -> bool {
    static NOT_CODE: [u8; 8] = [0; 8];

    let frame = CodeFrame {
        range: 0..4,
        steps: Vec::new(),
    };
    let mut function = Description::new(&frame, NOT_CODE.as_ptr().addr());
    keeps_a_list(libgcc, &mut function) && marks_searched_tables(libgcc, &function)
}

/// A tree notes a function's size when it is registered, while the list reads it at each search. So
/// this lets the function grow after its registration, and looks for its new end.
fn keeps_a_list(libgcc: Libgcc, function: &mut Description) -> bool {
    /// The word of an FDE that holds the size, after its header and its address.
    const SIZE_WORD: usize = 2;

    let (address, entry) = (function.address, function.entry_mut());
    // SAFETY: the entry is well formed throughout and outlives its registration. Nothing runs at
    // its addresses, so another thread's search ends alike with either size.
    unsafe {
        __register_frame(entry.cast());
        let size = AtomicU64::from_ptr(entry.add(SIZE_WORD));
        size.store(8, Ordering::Relaxed);
        let found = libgcc.find(address + 6);
        size.store(4, Ordering::Relaxed);
        __deregister_frame(entry.cast());
        ptr::eq(found, entry.cast())
    }
}

fn marks_searched_tables(libgcc: Libgcc, function: &Description) -> bool {
    let table = Table::register(libgcc, &[Member::of(function)]);
    let is_found = libgcc.find(function.address) == function.entry();
    let header = table.withdraw(libgcc);
    is_found && header.was_searched()
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use std::collections::VecDeque;
    use std::sync::atomic::AtomicBool;
    use std::thread;

    use arm64_asm::UnwindStep;
    use arm64_asm::prelude::*;

    use super::*;
    use crate::unwind::{self, Registration};

    const SIZE: usize = 80;

    /// Registers a function at `place`, which is data: it is only looked up, so any host will do.
    fn register(place: &[u8]) -> Registration {
        let mut asm = Assembler::new(Target::linux());
        asm.unwind(UnwindStep::Begin);
        asm.data_zeros(SIZE);
        let tables = unwind::Tables::new(&asm.finish().unwrap()).unwrap();
        tables.register(place.as_ptr()).unwrap()
    }

    /// Whether the unwinder takes `place` for a function.
    fn is_known(place: &[u8]) -> bool {
        let (libgcc, start) = (Libgcc::linked().unwrap(), place.as_ptr().addr());
        let entry = libgcc.find(start + SIZE - 1);
        // SAFETY: the tests ask only about their own functions, and an FDE's second word is the
        // function's address.
        !entry.is_null() && unsafe { entry.cast::<usize>().add(1).read() } == start
    }

    /// What `read` says of the buckets, or `None` with an unwinder that needs none.
    fn inspect<T>(read: impl FnOnce(&BTreeMap<usize, Bucket>) -> T) -> Option<T> {
        let buckets = BUCKETS.lock();
        let buckets = buckets.as_ref().unwrap().as_ref();
        assert_eq!(buckets.is_some(), is_old(Libgcc::linked().unwrap()));
        buckets.map(|buckets| read(&buckets.by_number))
    }

    /// Memory that shares its bucket with no other test's.
    #[repr(align(8192))]
    struct OneBucket([u8; BUCKET_BYTES]);

    #[test]
    fn many_functions_make_no_long_list() {
        let memory = vec![0; 40_000 * SIZE];
        let mut functions: VecDeque<_> = memory.chunks(SIZE).map(register).collect();
        let registrations = inspect(|buckets| {
            let count =
                |bucket: &Bucket| bucket.table.as_ref().map_or(bucket.functions.len(), |_| 1);
            buckets.values().map(count).sum::<usize>()
        });
        assert!(
            registrations.is_none_or(|count| count < 1_000),
            "{registrations:?}"
        );

        for (index, place) in memory.chunks(SIZE).enumerate() {
            let is_sampled = index % 97 == 0;
            assert!(!is_sampled || is_known(place));
            functions.pop_front();
            assert!(!is_sampled || !is_known(place));
        }
    }

    #[test]
    fn searched_headers_last_as_long_as_their_functions_and_are_few() {
        let memory = Box::new(OneBucket([0; BUCKET_BYTES]));
        let places: Vec<_> = memory.0.chunks(SIZE).take(4).collect();
        let number = memory.0.as_ptr().addr() / BUCKET_BYTES;
        let kept = || inspect(|buckets| buckets.get(&number).map(|bucket| bucket.kept.len()));

        let lasting = [register(places[3]), register(places[1])];
        for round in 1..MOST_KEPT {
            let passing = register(places[round % 2 * 2]);
            assert!(is_known(places[round % 2 * 2]) && is_known(places[3]));
            drop(passing);
            assert!(!is_known(places[round % 2 * 2]) && is_known(places[1]));
            let allowed = round..=MOST_KEPT + 1;
            assert!(kept().is_none_or(|kept| allowed.contains(&kept.unwrap())));
        }
        drop(lasting);
        assert!(!places.iter().any(|place| is_known(place)));
        assert_eq!(kept().flatten(), None);
    }

    #[test]
    fn a_function_stays_known_while_its_neighbours_come_and_go() {
        let memory = Box::new(OneBucket([0; BUCKET_BYTES]));
        let place = |index: usize| &memory.0[index * SIZE..];
        // Each round starts with a table, and the searches may make the bucket give it up.
        for _ in 0..10 {
            let _lasting = [5, 1, 3].map(|index| register(place(index)));
            let is_done = AtomicBool::new(false);
            thread::scope(|scope| {
                scope.spawn(|| {
                    for _ in 0..300 {
                        drop([register(place(0)), register(place(4))]);
                    }
                    is_done.store(true, Ordering::Relaxed);
                });
                while !is_done.load(Ordering::Relaxed) {
                    assert!([1, 3, 5].map(place).into_iter().all(is_known));
                }
            });
        }
    }
}
