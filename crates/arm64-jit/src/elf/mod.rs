//! Writing code as a relocatable ELF object, to compile ahead of time. This works on any host.
//!
//! ```
//! use arm64_jit::asm::prelude::*;
//! use arm64_jit::elf::Object;
//!
//! // Any address will do, as long as it stands for nothing else.
//! const PUTS: u64 = 0x1000;
//!
//! let mut asm = Assembler::new(Target::linux());
//! let say = asm.named_label("say");
//! asm.bind(say);
//! asm.b(Absolute(PUTS));
//! let code = asm.finish()?;
//!
//! let bytes = Object::new(&code).export("say").import(PUTS, "puts").to_bytes()?;
//! assert!(bytes.starts_with(b"\x7fELF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dwarf;
mod file;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arm64_asm::{Code, Platform, Reference, Relocation, RelocationKind, RelocationTarget};
use object::elf::{R_AARCH64_ABS64, R_AARCH64_CALL26, R_AARCH64_JUMP26};

use crate::describe::symbols::{plain, symbols};
#[cfg(feature = "gdb")]
pub(crate) use file::for_debugger;
use file::{ElfFile, is_mapping_symbol};

/// An object file for a [`Code`]: its bytes in `.text`, with symbols, unwind data and source lines.
///
/// The object does not record the [features](Code::features) that the code needs. Code that holds
/// the address of one of its own labels needs a program that is linked with `-no-pie`; tables of
/// [distances](arm64_asm::Emitter::data_distance) do not.
#[derive(Clone, Debug)]
pub struct Object<'a> {
    code: &'a Code,
    exports: BTreeSet<String>,
    imports: BTreeMap<u64, String>,
}

/// Why code cannot be written as an object.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The code follows the conventions of a system that does not use ELF.
    #[error("the code is for {0:?}, which does not use ELF")]
    Platform(Platform),
    /// A name to export or import is empty, has a control character, or is one that Arm reserves,
    /// such as `$x` and `$d`.
    #[error("{0:?} cannot be the name of a symbol")]
    InvalidName(String),
    /// No bound label has a name that was to be exported.
    #[error("there is no label named {0:?} to export")]
    UnknownExport(String),
    /// Several labels have a name that was to be exported.
    #[error("several labels are named {0:?}, so it cannot be exported")]
    AmbiguousExport(String),
    /// The code refers to an address outside itself, which would mean nothing in another process.
    #[error("the code refers to {address:#x} at offset {offset:#x}: give it a name with `import`")]
    #[non_exhaustive]
    MissingImport {
        /// Where in the code.
        offset: usize,
        /// What it refers to.
        address: u64,
    },
    /// Something other than `b`, `bl` or an eight-byte address needs relocating.
    #[error(
        "the instruction at offset {offset:#x} leaves the code, which here only `b` and `bl` may"
    )]
    #[non_exhaustive]
    UnsupportedReference {
        /// Where in the code.
        offset: usize,
    },
}

impl<'a> Object<'a> {
    /// An object whose symbols are all local.
    pub fn new(code: &'a Code) -> Self {
        Self {
            code,
            exports: BTreeSet::new(),
            imports: BTreeMap::new(),
        }
    }

    /// Makes the [named label](arm64_asm::Emitter::named_label) a global symbol.
    pub fn export(&mut self, name: impl Into<String>) -> &mut Self {
        self.exports.insert(name.into());
        self
    }

    /// Makes each `b` and `bl` to `Absolute(address)` go to the symbol `name`.
    ///
    /// An address that the code loads as a constant is only a number, and stays what it is.
    pub fn import(&mut self, address: u64, name: impl Into<String>) -> &mut Self {
        self.imports.insert(address, name.into());
        self
    }

    /// The file's contents.
    ///
    /// # Errors
    ///
    /// See [`Error`].
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let code = self.code;
        if !matches!(code.platform(), Platform::Linux | Platform::Android) {
            return Err(Error::Platform(code.platform()));
        }
        let mut names = self.exports.iter().chain(self.imports.values());
        let is_invalid =
            |name: &str| name.is_empty() || plain(name) != name || is_mapping_symbol(name);
        if let Some(name) = names.find(|name| is_invalid(name)) {
            return Err(Error::InvalidName(name.clone()));
        }

        let mut file = ElfFile::with_text(code);
        let functions = symbols(code, 0);
        let exports = self.exported_offsets()?;
        for function in &functions {
            if exports.get(&*function.name) != Some(&function.range.start) {
                file.define(&function.name, function.range.clone(), false);
            }
        }
        for (name, start) in exports {
            // It lasts to the end of the function that it starts or is in.
            let around = functions.get(functions.partition_point(|f| f.range.end <= start));
            file.define(name, start..around.map_or(start, |f| f.range.end), true);
        }
        for &relocation in code.relocations() {
            self.relocate(&mut file, relocation)?;
        }
        Ok(file.finish(&functions))
    }

    fn exported_offsets(&self) -> Result<BTreeMap<&str, usize>, Error> {
        let mut offsets = HashMap::<_, Vec<_>>::new();
        for label in self.code.symbols() {
            (offsets.entry(label.name()).or_default()).push(label.offset());
        }
        (self.exports.iter())
            .map(|name| match offsets.get(&**name).map(Vec::as_slice) {
                Some(&[offset]) => Ok((&**name, offset)),
                Some(_) => Err(Error::AmbiguousExport(name.clone())),
                None => Err(Error::UnknownExport(name.clone())),
            })
            .collect()
    }

    fn relocate(&self, file: &mut ElfFile<'_>, relocation: Relocation) -> Result<(), Error> {
        let offset = relocation.offset();
        let kind = match relocation.kind() {
            RelocationKind::Address64 => R_AARCH64_ABS64,
            // The linker adds a trampoline of its own if one is needed.
            RelocationKind::Shortcut26 | RelocationKind::Field(Reference::Branch26) => {
                let links = self.code.bytes()[offset + 3] & 0x80 != 0;
                if links {
                    R_AARCH64_CALL26
                } else {
                    R_AARCH64_JUMP26
                }
            }
            _ => return Err(Error::UnsupportedReference { offset }),
        };
        match relocation.target() {
            RelocationTarget::Offset(target) => file.refer_to_text(offset, kind, target),
            RelocationTarget::Absolute(address) => {
                let name = self.imports.get(&address);
                let name = name.ok_or(Error::MissingImport { offset, address })?;
                file.refer_to_name(offset, kind, name);
            }
            _ => return Err(Error::UnsupportedReference { offset }),
        }
        Ok(())
    }
}
