//! Installed code.

use std::sync::Arc;

use arm64_asm::operand::Label;
use arm64_asm::{Code, Platform};
use arm64_asm::{LabelOffsets, PatchPoints, PatchStore};
use arm64_cpu::Host;
use arm64_link::Batch;

use crate::layout::trailer_start;
use crate::memory::{Allocation, Arena};
use crate::os::{self, Lock};
use crate::{Arguments, Entry, Error, Patch, lookup, tools, unwind};

/// Installed code. It never moves, and dropping this frees it.
///
/// By then no thread may be running it or have it on its stack, and no other code may lead to it.
#[derive(Debug)]
pub struct Function {
    // These come first, so that they are dropped before the addresses are used again.
    _announcement: tools::Announcement,
    _unwinding: unwind::Registration,
    _lookup: lookup::Registration,
    memory: Allocation,
    size: usize,
    labels: LabelOffsets,
    patch_points: PatchPoints,
}

static_assertions::assert_impl_all!(Function: Send, Sync);

impl Function {
    pub(crate) fn install(
        code: &Code,
        arena: &Arc<Lock<Arena>>,
        unwinds: bool,
    ) -> Result<Self, Error> {
        let tables = admit(code, unwinds)?;
        let size = trailer_start(code) + tables.trailer().len();
        let memory = Allocation::new(arena, size, code.alignment(), |memory, address| {
            code.relocate(memory, address)?;
            write_after(code, &tables, memory);
            Ok(())
        })?;
        os::publish();
        Self::register(code, memory, tables)
    }

    /// As [`install`](Self::install) for each piece, but with one allocation, one flush and one
    /// interruption of the other threads.
    pub(crate) fn install_all(
        batch: &Batch<'_>,
        arena: &Arc<Lock<Arena>>,
        unwinds: bool,
    ) -> Result<Vec<Self>, Error> {
        let codes = batch.codes();
        let tables = codes.iter().map(|code| admit(code, unwinds));
        let tables = tables.collect::<Result<Vec<_>, _>>()?;
        let layout = batch.layout(|index| {
            let code = codes[index];
            trailer_start(code) - code.bytes().len() + tables[index].trailer().len()
        })?;
        let offsets = layout.offsets();
        let memory = Allocation::new(arena, layout.size(), batch.alignment(), |memory, base| {
            let addresses = layout.addresses(base);
            for (index, &start) in offsets.iter().enumerate() {
                let end = offsets.get(index + 1).map_or(layout.size(), |&next| next);
                batch.write(index, &addresses, &mut memory[start..end])?;
                write_after(codes[index], &tables[index], &mut memory[start..end]);
            }
            Ok(())
        })?;
        os::publish();
        // Stubs outlive the functions that they come with.
        let (users, linkers) = offsets.split_at(batch.user_pieces());
        let mut parts = memory.split(&[&[0], linkers].concat());
        let parts = parts.remove(0).share(users).into_iter().chain(parts);
        let mut functions = Vec::with_capacity(codes.len());
        for ((code, memory), tables) in codes.iter().zip(parts).zip(tables) {
            functions.push(Self::register(code, memory, tables)?);
        }
        Ok(functions)
    }

    /// Tells the unwinder and the tools about `code`, which has been written to `memory`.
    fn register(code: &Code, memory: Allocation, tables: unwind::Tables) -> Result<Self, Error> {
        Ok(Self {
            _lookup: lookup::Registration::new(code, memory.start().addr() as u64)?,
            _unwinding: tables.register(memory.start())?,
            _announcement: tools::announce(code, memory.start().addr() as u64)?,
            memory,
            size: code.bytes().len(),
            labels: LabelOffsets::of(code),
            patch_points: PatchPoints::of(code),
        })
    }

    pub(crate) fn memory(&self) -> &Allocation {
        &self.memory
    }

    /// Calls the start of the code as an `extern "C-unwind" fn(arguments...) -> R`.
    ///
    /// Give integers their types, as in `(5_i64,)`: a bare literal is an `i32`, which leaves the
    /// upper half of its register undefined.
    ///
    /// # Safety
    ///
    /// The code must follow the C convention for exactly these types, and do nothing that a Rust
    /// function must not.
    #[inline]
    pub unsafe fn call<R>(&self, arguments: impl Arguments) -> R {
        // SAFETY: the caller's promises are the same.
        unsafe { self.start().call(arguments) }
    }

    /// The address of the first byte as a number, for other generated code to call or jump to.
    pub fn address(&self) -> u64 {
        self.start().address()
    }

    /// The address of the first byte. It is valid until this is dropped.
    pub fn as_ptr(&self) -> *const u8 {
        self.memory.start()
    }

    /// The code's size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The address of `label` as a number, for other generated code to call or jump to.
    ///
    /// # Errors
    ///
    /// As for [`at`](Self::at).
    pub fn address_of(&self, label: Label) -> Result<u64, Error> {
        self.at(label).map(Entry::address)
    }

    /// Where `label` is, to call it.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownLabel`] unless the label was bound in this code.
    pub fn at(&self, label: Label) -> Result<Entry<'_>, Error> {
        self.at_offset(self.labels.get(label).ok_or(Error::UnknownLabel)?)
    }

    /// The place so many bytes into the code, such as that of a mark or a symbol.
    ///
    /// # Errors
    ///
    /// [`Error::OutsideCode`] if that is past the end.
    pub fn at_offset(&self, offset: usize) -> Result<Entry<'_>, Error> {
        let size = self.size;
        if offset > size {
            return Err(Error::OutsideCode { offset, size });
        }
        Ok(Entry::new(self.as_ptr().wrapping_add(offset)))
    }

    /// Changes the patch points that were recorded under `tag`.
    ///
    /// Other threads may be running the code: at each point they see the old or the new, never a
    /// mixture. Once this has returned they see the new, with the proviso of
    /// [`synchronize`](crate::synchronize). Several points under one tag change one after another.
    ///
    /// # Errors
    ///
    /// [`Error::Patch`], after which nothing has changed; or [`Error::System`], after which each
    /// point is still whole.
    ///
    /// # Safety
    ///
    /// What the callers of this code promised about it must stay true, with any combination of old
    /// and new points. An old target must stay installed while a thread may be on its way there.
    pub unsafe fn patch(&self, tag: u64, patch: Patch) -> Result<(), Error> {
        let stores = self.patch_points.plan(self.address(), tag, patch)?;
        let mut editor = self.memory.edit()?;
        for store in stores {
            match store {
                PatchStore::Literal(offset, value) => editor.store(offset, value)?,
                PatchStore::Instruction(offset, word) => editor.store(offset, word)?,
            }
        }
        drop(editor);
        if !matches!(patch, Patch::Constant(_)) {
            crate::os::publish();
        }
        Ok(())
    }

    fn start(&self) -> Entry<'_> {
        Entry::new(self.as_ptr())
    }
}

/// Checks that `code` can run here, and makes its unwind tables.
fn admit(code: &Code, unwinds: bool) -> Result<unwind::Tables, Error> {
    let missing = code.features().difference(Host::get()?.features());
    if !missing.is_empty() {
        return Err(Error::MissingFeatures(missing));
    }
    // The bytes do not show whether they rely on a convention, so no other platform will do.
    if code.platform() != Platform::HOST {
        return Err(Error::Platform(code.platform()));
    }
    if code.bytes().is_empty() {
        return Err(Error::Empty);
    }
    match unwinds {
        true => unwind::Tables::new(code),
        false => Ok(unwind::Tables::default()),
    }
}

/// Writes what follows `code`, which is at the start of `memory`.
fn write_after(code: &Code, tables: &unwind::Tables, memory: &mut [u8]) {
    let (size, trailer) = (code.bytes().len(), tables.trailer());
    // Reused memory still holds old code.
    memory[size..].fill(0);
    memory[trailer_start(code)..][..trailer.len()].copy_from_slice(trailer);
}
