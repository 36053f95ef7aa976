//! Memories and tables, which instances may share.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result, ensure};
use arm64_sim::{GuardedMemory, Machine};
use wasmparser::{MemoryType, TableType};

use crate::abi::{TableBounds, Trap};

/// WebAssembly's page, which is that of guarded memory too.
const PAGE: usize = GuardedMemory::PAGE_SIZE;
const MOST_PAGES: u64 = 1 << 16;
/// The limit that browsers have.
const MOST_ELEMENTS: u64 = 10_000_000;

#[derive(Debug)]
pub struct Memory {
    pub ty: MemoryType,
    bytes: RefCell<GuardedMemory>,
}

impl Memory {
    pub fn new(machine: &Machine, ty: MemoryType) -> Result<Self> {
        let reserve = || {
            // No access leaves this, with an index and an offset of 32 bits each. So the code
            // compares nothing, and the processor finds what is out of bounds.
            let bytes = machine.reserve((8 << 30) + PAGE)?;
            (bytes.make_accessible(0..ty.initial as usize * PAGE)).map(|()| RefCell::new(bytes))
        };
        let pages = ty.initial;
        let bytes = reserve().with_context(|| format!("cannot make a memory of {pages} pages"))?;
        Ok(Self { ty, bytes })
    }

    pub fn address(&self) -> u64 {
        self.bytes.borrow().address()
    }

    pub fn pages(&self) -> u32 {
        (self.bytes.borrow().accessible().end / PAGE) as u32
    }

    /// Gives the number of pages before, unless it cannot grow so far.
    pub fn grow(&self, pages: u32) -> Option<u32> {
        let old = self.pages();
        let new = u64::from(old) + u64::from(pages);
        if new > self.ty.maximum.unwrap_or(MOST_PAGES) {
            return None;
        }
        let outcome = self.bytes.borrow().make_accessible(0..new as usize * PAGE);
        outcome.ok().map(|()| old)
    }

    /// `action` gives `None` if it is out of bounds.
    pub fn edit(&self, action: impl FnOnce(&mut [u8]) -> Option<()>) -> Result<(), Trap> {
        action(self.bytes.borrow_mut().as_mut_slice()).ok_or(Trap::MemoryOutOfBounds)
    }
}

#[derive(Debug)]
pub struct Table {
    pub ty: TableType,
    /// What the code reads. Only `grow` moves the elements.
    pub bounds: Cell<TableBounds>,
    pub elements: RefCell<Vec<u64>>,
}

impl Table {
    pub fn new(ty: TableType) -> Result<Self> {
        let count = ty.initial;
        ensure!(
            count <= MOST_ELEMENTS,
            "a table of {count} elements is too large: the limit is {MOST_ELEMENTS}"
        );
        let elements = RefCell::new(vec![0; count as usize]);
        let bounds = Cell::new([elements.borrow_mut().as_mut_ptr() as u64, count]);
        Ok(Self {
            ty,
            bounds,
            elements,
        })
    }

    pub fn size(&self) -> u32 {
        self.elements.borrow().len() as u32
    }

    /// Gives the size before, unless it cannot grow so far.
    pub fn grow(&self, count: u32, value: u64) -> Option<u32> {
        let old = self.size();
        let new = u64::from(old) + u64::from(count);
        if new > self.ty.maximum.unwrap_or(u64::MAX).min(MOST_ELEMENTS) {
            return None;
        }
        let mut elements = self.elements.borrow_mut();
        elements.try_reserve(count as usize).ok()?;
        elements.resize(new as usize, value);
        self.bounds.set([elements.as_mut_ptr() as u64, new]);
        Some(old)
    }

    /// `action` gives `None` if it is out of bounds.
    pub fn edit(&self, action: impl FnOnce(&mut [u64]) -> Option<()>) -> Result<(), Trap> {
        action(&mut self.elements.borrow_mut()).ok_or(Trap::TableOutOfBounds)
    }
}
