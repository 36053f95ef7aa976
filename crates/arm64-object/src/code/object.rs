//! A `Code` as an object file.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use arm64_asm::{Code, Platform, RelocationTarget};

use super::{Function, frames, functions, plain, relocations};
use crate::dwarf::write_unit;
use crate::{
    Binding, BuildVersion, Error, Format, LineRow, Lines, Object, Relocation, RelocationKind,
    Section, SectionId, SectionKind, SourceFile, Symbol, SymbolId, SymbolKind,
};

/// The section of the code, which is the object's first.
const TEXT: SectionId = SectionId(0);
/// `SHF_ALLOC` and `SHF_EXECINSTR`.
const ELF_TEXT_FLAGS: u64 = 6;
/// `S_ATTR_PURE_INSTRUCTIONS` and `S_ATTR_SOME_INSTRUCTIONS`.
const MACH_O_TEXT_FLAGS: u32 = 0x8000_0400;

/// An object file for a [`Code`]: its bytes, with symbols, unwind data and source lines. Code for
/// Linux or Android becomes ELF, and code for Apple Mach-O, where each name gets C's underscore.
///
/// The code's [exports](Code::exports) become global symbols, and its [imports](Code::imports)
/// undefined ones. The object does not record the [features](Code::features) that the code needs.
///
/// Code that holds the eight-byte address of a label or a symbol needs an ELF program that is
/// linked with `-no-pie`, and the macro assembler's `adr` and `ldr` of a symbol use such an
/// address. Calls, jumps, the assembler's `adrp` and tables of
/// [distances](arm64_asm::Emitter::data_distance) do not.
#[derive(Clone, Debug)]
pub struct CodeObject<'a> {
    code: &'a Code,
    exports: BTreeSet<String>,
    imports: BTreeMap<u64, String>,
}

impl<'a> CodeObject<'a> {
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
        self.to_object()?.into_bytes()
    }

    /// What the file would hold, to be added to or changed first: for iOS, say, set its
    /// [`build_version`](Object::build_version), which is that of macOS 11.
    ///
    /// # Errors
    ///
    /// See [`Error`].
    pub fn to_object(&self) -> Result<Object, Error> {
        let code = self.code;
        let format = match code.platform() {
            Platform::Linux | Platform::Android => Format::Elf,
            Platform::Apple => Format::MachO,
            other => return Err(Error::Platform(other)),
        };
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

        let (mut object, functions) = (with_text(code, format), functions(code, 0));
        let exports = self.exported_offsets()?;
        for function in &functions {
            if exports.get(&*function.name) != Some(&function.range.start) {
                define(&mut object, &function.name, &function.range, Binding::Local);
            }
        }
        let mut globals = BTreeMap::new();
        for (name, start) in exports {
            // It lasts to the end of the function that it starts or is in.
            let around = functions.get(functions.partition_point(|f| f.range.end <= start));
            let range = start..around.map_or(start, |f| f.range.end);
            globals.insert(name, define(&mut object, name, &range, Binding::Global));
        }
        for relocation in relocations::needed(code) {
            self.relocate(&mut object, &mut globals, relocation)?;
        }
        describe(&mut object, code, &functions);
        Ok(object)
    }

    fn exported_offsets(&self) -> Result<BTreeMap<&str, usize>, Error> {
        let mut offsets = BTreeMap::<_, Vec<_>>::new();
        let code = self.code;
        let unexported = (code.symbols()).filter(|it| code.export(it.name()) != Some(it.offset()));
        for label in unexported.chain(code.exports()) {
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

    fn relocate<'s>(
        &'s self,
        object: &mut Object,
        globals: &mut BTreeMap<&'s str, SymbolId>,
        relocation: arm64_asm::Relocation,
    ) -> Result<(), Error> {
        let offset = relocation.offset();
        let unsupported = Error::UnsupportedReference { offset };
        let (kind, field) = relocations::kind(self.code, relocation).ok_or(unsupported.clone())?;
        let is_address = matches!(kind, RelocationKind::Address(_));
        if object.format == Format::MachO && (is_address || !kind.is_in(Format::MachO)) {
            return Err(Error::NotInMachO { offset });
        }
        let mut global = |name| {
            let undefined = || add_symbol(object, name, Symbol::default());
            *globals.entry(name).or_insert_with(undefined)
        };
        let (symbol, addend) = match relocation.target() {
            RelocationTarget::Offset(target) => {
                let label = Symbol::at(TEXT, target as u64, Binding::Temporary);
                (object.symbols.add("", label), 0)
            }
            RelocationTarget::Absolute(address) => {
                let name = self.imports.get(&address);
                (
                    global(name.ok_or(Error::MissingImport { offset, address })?),
                    0,
                )
            }
            RelocationTarget::Symbol { import, addend } => {
                (global(self.code.import(import).ok_or(unsupported)?), addend)
            }
            _ => return Err(unsupported),
        };
        // A Mach-O linker would add to the distance to a trampoline.
        let text = &mut object[TEXT];
        for (byte, bits) in text.bytes[offset..].iter_mut().zip(field.to_le_bytes()) {
            *byte &= !bits;
        }
        text.relocations.push(Relocation {
            offset: offset as u32,
            kind,
            symbol,
            addend,
        });
        Ok(())
    }
}

/// An ELF object that describes `code` at `address`, without its bytes: what GDB's interface for
/// JITs takes.
pub fn for_debugger(code: &Code, address: u64) -> Vec<u8> {
    const SHT_NOBITS: u32 = 8;
    let kind = SectionKind::Elf {
        section_type: SHT_NOBITS,
        flags: ELF_TEXT_FLAGS,
        entry_size: 0,
    };
    let mut text = Section::new(".text", kind);
    (text.zeros, text.alignment, text.address) = (code.bytes().len() as u64, 4, Some(address));
    text.data = data_ranges(code);
    let (mut object, functions) = (Object::new(Format::Elf), functions(code, address));
    object.add_section(text);
    for function in &functions {
        define(
            &mut object,
            &function.name,
            &function.range,
            Binding::Global,
        );
    }
    describe(&mut object, code, &functions);
    (object.into_bytes()).expect("the names are plain, and the offsets inside the code")
}

/// Whether linkers would take `name` to say where instructions or data start.
fn is_mapping_symbol(name: &str) -> bool {
    matches!(name.split('.').next(), Some("$x" | "$d"))
}

fn data_ranges(code: &Code) -> Vec<Range<u32>> {
    Vec::from_iter(code.data_ranges().map(|it| it.start as u32..it.end as u32))
}

fn with_text(code: &Code, format: Format) -> Object {
    let flags = MACH_O_TEXT_FLAGS;
    let mut text = match format {
        Format::Elf => Section::new(".text", SectionKind::elf_bytes(ELF_TEXT_FLAGS)),
        Format::MachO => Section::new("__TEXT,__text", SectionKind::MachO { flags }),
    };
    (text.bytes, text.data) = (code.bytes().into(), data_ranges(code));
    text.alignment = code.alignment() as u64;
    let mut object = Object::new(format);
    object.add_section(text);
    match format {
        // Without this section, linkers make the stack executable.
        Format::Elf => {
            _ = object.add_section(Section::new(".note.GNU-stack", SectionKind::elf_bytes(0)))
        }
        Format::MachO => object.build_version = Some(BuildVersion::FIRST_MACOS),
    }
    object
}

fn add_symbol(object: &mut Object, name: &str, symbol: Symbol) -> SymbolId {
    let prefix = match object.format {
        Format::MachO => "_",
        Format::Elf if is_mapping_symbol(name) => "\\",
        Format::Elf => "",
    };
    object.symbols.add(&format!("{prefix}{name}"), symbol)
}

fn define(object: &mut Object, name: &str, range: &Range<usize>, binding: Binding) -> SymbolId {
    let (data, start) = (&object[TEXT].data, range.start as u32);
    let mut symbol = Symbol::at(TEXT, start.into(), binding);
    symbol.size = range.len() as u64;
    symbol.kind = match data.get(data.partition_point(|data| data.end <= start)) {
        Some(data) if data.contains(&start) => SymbolKind::Data,
        _ => SymbolKind::Function,
    };
    add_symbol(object, name, symbol)
}

/// Adds the frames and the source lines.
fn describe(object: &mut Object, code: &Code, functions: &[Function<'_>]) {
    object.frames = Vec::from_iter(frames(code).iter().map(|frame| frame.in_section(TEXT)));
    object.lines = lines(code);
    if let Some(first) = code.source_positions().next() {
        write_unit(object, TEXT, &plain(first.file()), functions);
    }
}

fn lines(code: &Code) -> Lines {
    let (mut lines, mut numbers) = (Lines::default(), BTreeMap::new());
    let mut positions = code.source_positions().peekable();
    while let Some(position) = positions.next() {
        let file = *numbers.entry(position.file()).or_insert_with(|| {
            let (number, name) = (lines.files.len() as u32 + 1, plain(position.file()).into());
            lines.files.insert(
                number,
                SourceFile {
                    name,
                    ..SourceFile::default()
                },
            );
            number
        });
        let row = |offset: usize| LineRow::new(TEXT, offset as u32, file, position.line());
        let range = position.range();
        lines.rows.push(row(range.start));
        // So that the gaps belong to no line.
        if (positions.peek()).is_none_or(|next| next.range().start != range.end) {
            lines.rows.push(LineRow {
                ends_sequence: true,
                ..row(range.end)
            });
        }
    }
    lines
}
