//! Patching installed code, and saying where a fault is.

use std::sync::Arc;

use arm64_asm::{Code, Patch, PatchStore};

use super::Simulator;
use crate::fault::CodeLocation;
use crate::image::Image;
use crate::memory::process;
use crate::{Error, Fault, FaultKind};

impl Simulator {
    /// Changes and flushes the patch points under `tag`, in the code that starts at `address`.
    ///
    /// # Errors
    ///
    /// [`Error::NoCode`] or [`Error::Patch`]. Nothing has changed then.
    pub fn patch(&mut self, address: u64, tag: u64, patch: Patch) -> Result<(), Error> {
        let image = match self.images.get(&address) {
            Some(image) => image,
            None if self.sharing.is_some() => return process::patch(address, tag, patch),
            None => return Err(Error::NoCode(address)),
        };
        let stores: Vec<_> = image.patch_points.plan(address, tag, patch)?.collect();
        for store in stores {
            let (offset, bytes): (_, &[u8]) = match store {
                PatchStore::Literal(offset, value) => (offset, &value.to_le_bytes()),
                PatchStore::Instruction(offset, word) => (offset, &word.to_le_bytes()),
            };
            let start = address + offset as u64;
            self.write(start, bytes)?;
            self.flush(start..start + bytes.len() as u64);
        }
        Ok(())
    }

    /// Notes that `code` is in a region of this simulator.
    pub(super) fn remember(&mut self, code: &Code, address: u64) {
        self.images.insert(address, Arc::new(Image::of(code)));
    }

    /// The code that holds `pc`, and the offset in it.
    pub(super) fn image_at(&self, pc: u64) -> Option<(Arc<Image>, usize)> {
        let of_process = || self.sharing.as_ref().and_then(|_| process::image_at(pc));
        Image::find(&self.images, pc).or_else(of_process)
    }

    pub(super) fn reserves_x18_at(&self, pc: u64) -> bool {
        self.target().platform().reserves_x18()
            || (self.image_at(pc)).is_some_and(|(image, _)| image.platform.reserves_x18())
    }

    pub(super) fn location(&self, pc: u64) -> CodeLocation {
        let found = self.locate(pc);
        let symbol =
            (found.as_ref()).and_then(|it| it.symbol().map(|(name, at)| (name.into(), at)));
        #[cfg(feature = "linux")]
        let symbol = symbol.or_else(|| self.program.functions.find(pc));
        let source =
            found.and_then(|it| it.source_position().map(|(file, line)| (file.into(), line)));
        CodeLocation {
            pc,
            word: self.cpu.memory.fetch(pc).ok(),
            symbol,
            source,
        }
    }

    /// A fault of the instruction at pc, or if there is none, of the one that led there.
    #[cold]
    pub(super) fn fault(&self, kind: FaultKind) -> Fault {
        let pc = self.cpu.registers.pc;
        let has_code = self.cpu.memory.fetch(pc).is_ok();
        let location = self.location(if has_code {
            pc
        } else {
            self.position.previous_pc
        });
        let origin = (self.cpu.refused_copy.take()).filter(|origin| origin.kind == kind);
        Fault::new(kind, location, &self.cpu.registers)
            .with_copy_at(origin.map(|origin| self.location(origin.pc)))
    }
}
