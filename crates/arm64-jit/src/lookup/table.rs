//! A map of address ranges that a signal handler can read while other threads change it.
//!
//! There are two copies. Readers count themselves into the *current* one. A writer changes the
//! other, once its last reader has left, and makes it the current one. The copy that was current
//! gets that change at the next write, when its readers have long gone. So readers never wait, and
//! writers hardly ever. This is Ramalhete and Correia's "left-right" technique.

use std::cell::UnsafeCell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use crate::os::Lock;

/// Values by the first address of their ranges.
pub(crate) struct Table<T> {
    copies: [UnsafeCell<BTreeMap<u64, T>>; 2],
    readers: [AtomicUsize; 2],
    current: AtomicUsize,
    /// The change that only the current copy has: an address, and its value unless it was removed.
    writer: Lock<Option<(u64, Option<T>)>>,
}

// SAFETY: a copy is either read by many threads or changed by one, as `read` and `set` argue.
unsafe impl<T: Send + Sync> Sync for Table<T> {}

/// Counts as a reader while it exists.
struct Reader<'a>(&'a AtomicUsize);

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl<T: Clone> Table<T> {
    pub const fn new() -> Self {
        Self {
            copies: [const { UnsafeCell::new(BTreeMap::new()) }; 2],
            readers: [const { AtomicUsize::new(0) }; 2],
            current: AtomicUsize::new(0),
            writer: Lock::new(None),
        }
    }

    /// Takes no lock and allocates nothing. It sees each change that was complete when it began.
    pub fn read<R>(&self, read: impl FnOnce(&BTreeMap<u64, T>) -> R) -> R {
        loop {
            let copy = self.current.load(SeqCst);
            self.readers[copy].fetch_add(1, SeqCst);
            let _reader = Reader(&self.readers[copy]);
            if self.current.load(SeqCst) == copy {
                // SAFETY: the copy was current after we were counted. A writer must first make the
                // other one current, and then sees our count.
                return read(unsafe { &*self.copies[copy].get() });
            }
        }
    }

    /// Gives `start` a value, or removes it.
    pub fn set(&self, start: u64, value: Option<T>) {
        let mut pending = self.writer.lock();
        let spare = 1 - self.current.load(SeqCst);
        while self.readers[spare].load(SeqCst) != 0 {
            thread::yield_now();
        }
        // SAFETY: we are the only writer, and a reader that is counted from here on finds that the
        // copy is not current, and does not look at it.
        let copy = unsafe { &mut *self.copies[spare].get() };
        let earlier = pending.replace((start, value.clone()));
        for (start, value) in earlier.into_iter().chain([(start, value)]) {
            match value {
                Some(value) => copy.insert(start, value),
                None => copy.remove(&start),
            };
        }
        self.current.store(spare, SeqCst);
    }

    /// # Safety
    ///
    /// Nobody may be reading.
    #[cfg(unix)]
    pub unsafe fn forget_readers(&self) {
        self.readers.iter().for_each(|count| count.store(0, SeqCst));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;

    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: RngSeed::Fixed(64),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn it_holds_what_one_map_would(changes in vec((0..8_u64, any::<Option<u8>>()), 0..40)) {
            let (table, mut model) = (Table::new(), BTreeMap::new());
            for (start, value) in changes {
                table.set(start, value);
                model.remove(&start);
                model.extend(value.map(|value| (start, value)));
                prop_assert_eq!(&table.read(BTreeMap::clone), &model);
            }
        }
    }

    #[test]
    fn a_reader_always_finds_what_stays() {
        let (table, is_done) = (Table::new(), AtomicBool::new(false));
        table.set(501, Some(Arc::new(501)));
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(SeqCst) {
                    table.read(|map| {
                        assert!(map.contains_key(&501));
                        assert!(map.range(480..520).all(|(start, value)| *start == **value));
                    });
                    thread::yield_now();
                }
            });
            for round in 0..5000 {
                let start = round % 500 * 2;
                table.set(start, (round / 500 % 2 == 0).then(|| Arc::new(start)));
            }
            is_done.store(true, SeqCst);
        });
    }
}
