//! Writing code as a relocatable ELF object, to compile ahead of time. This works on any host.
//!
//! ```
//! use arm64_jit::asm::prelude::*;
//! use arm64_jit::elf::Object;
//!
//! let mut asm = Assembler::new(Target::linux());
//! let say = asm.label();
//! asm.export("say", say);
//! asm.bind(say);
//! asm.b(SymbolRef::new("puts"));
//! let code = asm.finish()?;
//!
//! let bytes = Object::new(&code).to_bytes()?;
//! assert!(bytes.starts_with(b"\x7fELF"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dwarf;
mod file;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use arm64_asm::{Code, Platform, Reference, Relocation, RelocationKind, RelocationTarget, Symbol};
use object::elf;

use crate::describe::symbols::{plain, symbols};
#[cfg(feature = "gdb")]
pub(crate) use file::for_debugger;
use file::{ElfFile, is_mapping_symbol};

/// An object file for a [`Code`]: its bytes in `.text`, with symbols, unwind data and source lines.
///
/// The code's [exports](Code::exports) become global symbols, and its [imports](Code::imports)
/// undefined ones. The object does not record the [features](Code::features) that the code needs.
///
/// Code that holds the eight-byte address of a label or a symbol needs a program that is linked
/// with `-no-pie`, and the macro assembler's `adr` and `ldr` of a symbol use such an address. Calls,
/// jumps, the assembler's `adrp` and tables of [distances](arm64_asm::Emitter::data_distance) do
/// not.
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
    /// The code has [trap sites](Code::trap_sites), which no handler would know of.
    #[error("the code has trap sites, which nothing would catch in an object file")]
    TrapSites,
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
    /// An instruction other than `b` or `bl` refers to an address, or one that ELF cannot relocate,
    /// such as `cbeq`, to a symbol.
    #[error(
        "the instruction at offset {offset:#x} leaves the code in a way that an object cannot \
         express: only `b` and `bl` may go to an address, and `cbeq` and its kin to no symbol"
    )]
    #[non_exhaustive]
    UnsupportedReference {
        /// Where in the code.
        offset: usize,
    },
}

impl<'a> Object<'a> {
    /// An object whose only global symbols are those of the code itself.
    pub fn new(code: &'a Code) -> Self {
        Self {
            code,
            exports: BTreeSet::new(),
            imports: BTreeMap::new(),
        }
    }

    /// Makes the [named label](arm64_asm::Emitter::named_label) a global symbol too.
    pub fn export(&mut self, name: impl Into<String>) -> &mut Self {
        self.exports.insert(name.into());
        self
    }

    /// Makes each `b` and `bl` to `Absolute(address)` go to the symbol `name`: for code that was
    /// made with real addresses rather than [symbols](arm64_asm::operand::SymbolRef).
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
        if !code.trap_sites().is_empty() {
            return Err(Error::TrapSites);
        }
        let mut names = (self.exports.iter().chain(self.imports.values()))
            .map(String::as_str)
            .chain(code.imports())
            .chain(code.exports().map(|export| export.name()));
        let is_invalid =
            |name: &str| name.is_empty() || plain(name) != name || is_mapping_symbol(name);
        if let Some(name) = names.find(|name| is_invalid(name)) {
            return Err(Error::InvalidName(name.into()));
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
        // The linker adds a trampoline of its own if one is needed. Ours are left without their
        // addresses, which a position-independent program could not have in `.text`.
        let unused: HashSet<usize> = trampoline_literals(code).collect();
        for &relocation in code.relocations() {
            if !unused.contains(&relocation.offset()) {
                self.relocate(&mut file, relocation)?;
            }
        }
        Ok(file.finish(&functions))
    }

    fn exported_offsets(&self) -> Result<BTreeMap<&str, usize>, Error> {
        let mut offsets = HashMap::<_, Vec<_>>::new();
        let code = self.code;
        let is_exported = |label: &Symbol<'_>| code.export(label.name()) == Some(label.offset());
        for label in (code.symbols().filter(|it| !is_exported(it))).chain(code.exports()) {
            (offsets.entry(label.name()).or_default()).push(label.offset());
        }
        let own = code.exports().map(|it| Ok((it.name(), it.offset())));
        (self.exports.iter())
            .map(|name| match offsets.get(&**name).map(Vec::as_slice) {
                Some(&[offset]) => Ok((&**name, offset)),
                Some(_) => Err(Error::AmbiguousExport(name.clone())),
                None => Err(Error::UnknownExport(name.clone())),
            })
            .chain(own)
            .collect()
    }

    fn relocate(&self, file: &mut ElfFile<'_>, relocation: Relocation) -> Result<(), Error> {
        let offset = relocation.offset();
        let unsupported = Error::UnsupportedReference { offset };
        let kind = elf_kind(self.code, relocation).ok_or(unsupported.clone())?;
        match relocation.target() {
            RelocationTarget::Offset(target) => file.refer_to_text(offset, kind, target),
            RelocationTarget::Absolute(address) => {
                let name = self.imports.get(&address);
                let name = name.ok_or(Error::MissingImport { offset, address })?;
                file.refer_to_name(offset, kind, name, 0);
            }
            RelocationTarget::Symbol { import, addend } => {
                let name = self.code.import(import).ok_or(unsupported)?;
                file.refer_to_name(offset, kind, name, addend);
            }
            _ => return Err(unsupported),
        }
        Ok(())
    }
}

/// The type of ELF relocation that does what `relocation` does, if there is one.
fn elf_kind(code: &Code, relocation: Relocation) -> Option<u32> {
    use RelocationKind::{Address64, Field, PageOffset12, Shortcut26};

    let is_symbol = matches!(relocation.target(), RelocationTarget::Symbol { .. });
    Some(match relocation.kind() {
        Address64 => elf::R_AARCH64_ABS64,
        Shortcut26 | Field(Reference::Branch26) => match word_at(code, relocation.offset()) >> 31 {
            1 => elf::R_AARCH64_CALL26,
            _ => elf::R_AARCH64_JUMP26,
        },
        // Part of an address may be a plain number in another instruction.
        _ if !is_symbol => return None,
        Field(Reference::Branch19) => elf::R_AARCH64_CONDBR19,
        Field(Reference::Branch14) => elf::R_AARCH64_TSTBR14,
        Field(Reference::Literal19) => elf::R_AARCH64_LD_PREL_LO19,
        Field(Reference::Address21) => elf::R_AARCH64_ADR_PREL_LO21,
        Field(Reference::Page21) => elf::R_AARCH64_ADR_PREL_PG_HI21,
        PageOffset12 => elf::R_AARCH64_ADD_ABS_LO12_NC,
        _ => return None,
    })
}

/// The offset of the address in each trampoline: it follows a load and a jump.
fn trampoline_literals(code: &Code) -> impl Iterator<Item = usize> {
    let relocations = code.relocations().iter();
    let jumps = relocations.filter(|it| it.kind() == RelocationKind::Shortcut26);
    jumps.map(|jump| {
        let distance = Reference::Branch26.decode(word_at(code, jump.offset()));
        jump.offset().wrapping_add_signed(distance as isize + 8)
    })
}

fn word_at(code: &Code, offset: usize) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| code.bytes()[offset + byte]))
}
