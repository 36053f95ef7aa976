//! Which moves wait for which. The work for each does not grow with their number, but for sorting.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;

use super::emit::Extent;
use super::{Place, Step};

/// The move `writer` waits, because `reader` needs its destination.
/// Both are indices of steps.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Wait {
    writer: usize,
    reader: usize,
    /// Whether the reader needs it to find where to store, and not for its source.
    is_address: bool,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    waits_for: usize,
    /// No earlier one of this move's waits still holds.
    first_wait: usize,
    has_read: bool,
    is_done: bool,
    is_on_path: bool,
}

pub(super) struct Waits<'a> {
    steps: &'a [Step],
    /// The moves that change something, by their destinations.
    writers: Vec<usize>,
    /// By writer.
    waits: Vec<Wait>,
    progress: Vec<Progress>,
    ready: BinaryHeap<Reverse<usize>>,
    /// Every move before this one is done.
    first_pending: usize,
    /// Moves of which each waits for the next: the way to the last cycle.
    path: Vec<usize>,
}

/// Those of `writers` that change any of `extent`.
fn writers_of(steps: &[Step], writers: &[usize], extent: Extent) -> impl Iterator<Item = usize> {
    let first = writers.partition_point(|&writer| steps[writer].destination().end <= extent.start);
    let overlaps = move |&writer: &usize| steps[writer].destination().start < extent.end;
    writers[first..].iter().copied().take_while(overlaps)
}

impl<'a> Waits<'a> {
    /// Fails with two destinations that overlap.
    pub fn new(steps: &'a [Step]) -> Result<Self, [Place; 2]> {
        let mut writers = Vec::from_iter(0..steps.len());
        writers.sort_unstable_by_key(|&index| (steps[index].destination().start, index));
        for pair in writers.windows(2) {
            let (lower, upper) = (&steps[pair[0]], &steps[pair[1]]);
            if upper.destination().start < lower.destination().end {
                return Err([lower.to, upper.to]);
            }
        }
        writers.retain(|&index| !steps[index].is_idle());

        let mut waits = Vec::new();
        for &reader in &writers {
            let source = steps[reader].source_extents().map(|extent| (extent, false));
            let address = steps[reader].address_extent().map(|extent| (extent, true));
            for (extent, is_address) in source.chain(address) {
                let others = writers_of(steps, &writers, extent).filter(|&other| other != reader);
                waits.extend(others.map(|writer| Wait {
                    writer,
                    reader,
                    is_address,
                }));
            }
        }
        waits.sort_unstable();

        let start = |step: &Step| Progress {
            is_done: step.is_idle(),
            ..Progress::default()
        };
        let mut progress = Vec::from_iter(steps.iter().map(start));
        for (index, wait) in waits.iter().enumerate().rev() {
            progress[wait.writer].waits_for += 1;
            progress[wait.writer].first_wait = index;
        }
        let ready = writers
            .iter()
            .filter(|&&index| progress[index].waits_for == 0);
        let ready = ready.copied().map(Reverse).collect();
        Ok(Self {
            steps,
            writers,
            waits,
            progress,
            ready,
            first_pending: 0,
            path: Vec::new(),
        })
    }

    /// Whether every move is done.
    pub fn is_empty(&mut self) -> bool {
        let later = self.progress[self.first_pending..].iter();
        self.first_pending += later.take_while(|progress| progress.is_done).count();
        self.first_pending == self.steps.len()
    }

    /// The first move that waits for none. It counts as done.
    pub fn take_ready(&mut self) -> Option<usize> {
        let Reverse(index) = self.ready.pop()?;
        self.note_read(index);
        self.release(index, self.steps[index].address_extent());
        self.progress[index].is_done = true;
        Some(index)
    }

    /// A move whose source holds up a cycle, given that some are left and all of them wait. Its
    /// source counts as read.
    pub fn open_cycle(&mut self) -> usize {
        // A move is done only after the one that it waits for, so those are the path's last.
        while self
            .path
            .last()
            .is_some_and(|&last| self.progress[last].is_done)
        {
            self.step_back();
        }
        let mut next = self.step_back().unwrap_or(self.first_pending);
        while !self.progress[next].is_on_path {
            self.progress[next].is_on_path = true;
            self.path.push(next);
            next = self.wait_of(next).reader;
        }
        while self.step_back().is_some_and(|last| last != next) {}

        let mut wait = self.wait_of(next);
        if wait.is_address {
            // A store waits only for sources.
            wait = self.wait_of(wait.reader);
        }
        self.note_read(wait.reader);
        wait.reader
    }

    fn step_back(&mut self) -> Option<usize> {
        let last = self.path.pop()?;
        self.progress[last].is_on_path = false;
        Some(last)
    }

    /// The first reason why `writer`, which waits, does.
    fn wait_of(&mut self, writer: usize) -> Wait {
        loop {
            let wait = self.waits[self.progress[writer].first_wait];
            let reader = self.progress[wait.reader];
            if !reader.is_done && (wait.is_address || !reader.has_read) {
                return wait;
            }
            self.progress[writer].first_wait += 1;
        }
    }

    fn note_read(&mut self, reader: usize) {
        if !core::mem::replace(&mut self.progress[reader].has_read, true) {
            self.release(reader, self.steps[reader].source_extents());
        }
    }

    /// Notes that `reader` no longer needs `extents`.
    fn release(&mut self, reader: usize, extents: impl IntoIterator<Item = Extent>) {
        for extent in extents {
            for writer in
                writers_of(self.steps, &self.writers, extent).filter(|&other| other != reader)
            {
                self.progress[writer].waits_for -= 1;
                if self.progress[writer].waits_for == 0 {
                    self.ready.push(Reverse(writer));
                }
            }
        }
    }
}
