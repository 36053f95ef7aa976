//! Whether our object of a file links to the same program as llvm-mc's, or else GNU as's.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::sources::{Format, Source};
use crate::tools::{gnu_as, llvm_tool, process, rust_lld};

pub const OUR_OBJECT: &str = "ours.o";

/// The unwind tables come last, so that their size moves nothing.
const LINKER_SCRIPT: &str = "SECTIONS {
    . = 0x400000;
    .text : { *(.text .text.*) }
    .rodata : { *(.rodata .rodata.*) }
    .gcc_except_table : { *(.gcc_except_table*) }
    .data.rel.ro : { *(.data.rel.ro .data.rel.ro.*) }
    .got : { *(.got) }
    .data : { *(.data .data.*) }
    .bss : { *(.bss .bss.* COMMON) }
    .eh_frame 0x800000 : { *(.eh_frame) }
}";

/// Sections that may say the same in other bytes. They are compared by what they say.
const ENCODED_FREELY: [&str; 9] = [
    ".eh_frame",
    ".debug_frame",
    ".debug_line",
    ".debug_line_str",
    ".symtab",
    ".strtab",
    ".shstrtab",
    "__TEXT,__eh_frame",
    "__TEXT,__unwind_info",
];

pub struct Tools {
    ours: PathBuf,
    llvm_mc: PathBuf,
    gnu_as: PathBuf,
    lld: PathBuf,
    nm: PathBuf,
    objdump: PathBuf,
    dwarfdump: PathBuf,
}

impl Tools {
    pub fn find(ours: PathBuf, gcc: &Path) -> Result<Self> {
        Ok(Self {
            ours,
            llvm_mc: llvm_tool("llvm-mc")?,
            gnu_as: gnu_as(gcc)?,
            lld: rust_lld()?,
            nm: llvm_tool("llvm-nm")?,
            objdump: llvm_tool("llvm-objdump")?,
            dwarfdump: llvm_tool("llvm-dwarfdump")?,
        })
    }

    /// Gives the name of the assembler that agrees with us. Its files are left in `folder`.
    pub fn compare(&self, source: &Source, folder: &Path) -> Result<&'static str> {
        let (ours, theirs) = (folder.join(OUR_OBJECT), folder.join("theirs.o"));
        let format = match source.format {
            Format::Elf => "--format=elf",
            Format::MachO => "--format=macho",
        };
        let mut command = Command::new(&self.ours);
        command.args(["asm", format]).arg(&source.path);
        quietly(command.arg("-o").arg(&ours))?;
        let peer = self.assemble_with_peer(source, &theirs)?;
        let imports = self.define_imports(&theirs, source.format)?;

        let [ours, theirs] = [ours, theirs].map(|it| self.describe(&it, &imports, source));
        let (ours, theirs) = (ours?, theirs?);
        ensure!(
            theirs.contains("Contents of section"),
            "{peer}'s object links to nothing"
        );
        let (mut our_lines, mut their_lines, mut heading) = (ours.lines(), theirs.lines(), "");
        loop {
            match (our_lines.next(), their_lines.next()) {
                (None, None) => return Ok(peer),
                (Some(line), other) if Some(line) == other => {
                    heading = if line.ends_with(':') { line } else { heading };
                }
                (our, their) => bail!(
                    "after `{heading}`\n  ours: {}\n  {peer}: {}",
                    our.unwrap_or("nothing"),
                    their.unwrap_or("nothing")
                ),
            }
        }
    }

    fn assemble_with_peer(&self, source: &Source, to: &Path) -> Result<&'static str> {
        // llvm-mc takes only those files of gcc's that have no code, and garbles their line tables.
        if !source.is_from_gcc {
            match self.assemble_with_llvm(&source.path, source.format, to) {
                Err(_) if source.format == Format::Elf => {}
                result => return result.map(|()| "llvm-mc"),
            }
        }
        let copy = to.with_extension("s");
        fs::write(&copy, with_llvms_uxtw(&fs::read(&source.path)?))?;
        quietly(Command::new(&self.gnu_as).arg(copy).arg("-o").arg(to)).map(|()| "GNU as")
    }

    fn assemble_with_llvm(&self, source: &Path, format: Format, to: &Path) -> Result<()> {
        let mut llvm = Command::new(&self.llvm_mc);
        llvm.arg("--filetype=obj").args(match format {
            Format::Elf => ["--triple=aarch64-linux-gnu", "--mcpu=generic"],
            // For macOS it would write frames in the compact form, and none as DWARF to compare.
            Format::MachO => ["--triple=arm64-apple-none-macho", "--mcpu=apple-m1"],
        });
        quietly(llvm.arg(source).arg("-o").arg(to))
    }

    /// The names of the symbols that `filter` selects, a line for each, in alphabetical order.
    fn names(&self, object: &Path, filter: &str) -> Result<String> {
        let options = [filter, "--format=just-symbols", "--quiet"];
        process::read(Command::new(&self.nm).args(options).arg(object))
    }

    /// An object that gives each undefined symbol of `object` an address of its own.
    fn define_imports(&self, object: &Path, format: Format) -> Result<PathBuf> {
        let names = self.names(object, "--undefined-only")?;
        let definition = |name| format!(".globl {name}\n.p2align 4\n{name}: .zero 16\n");
        let (source, imports) = (
            object.with_file_name("imports.s"),
            object.with_file_name("imports.o"),
        );
        fs::write(&source, String::from_iter(names.lines().map(definition)))?;
        self.assemble_with_llvm(&source, format, &imports)?;
        Ok(imports)
    }

    fn link(&self, object: &Path, imports: &Path, source: &Source) -> Result<PathBuf> {
        let (program, mut lld) = (object.with_extension("linked"), Command::new(&self.lld));
        match source.format {
            Format::Elf => {
                let script = object.with_file_name("layout.ld");
                fs::write(&script, LINKER_SCRIPT)?;
                // lld would shorten an `adrp` pair only where it names a symbol, not a section.
                lld.args(["-flavor", "gnu", "--entry=0", "--no-relax"]);
                // The offset table has its entries in the order in which lld learns the names.
                let names = self.names(object, "--extern-only")?;
                lld.args(names.lines().flat_map(|name| ["--undefined", name]));
                // GNU as adds to gcc's strings for debuggers, and merging would shuffle them.
                lld.args(source.is_from_gcc.then_some("-O0"))
                    .arg("--script");
                lld.arg(script)
            }
            Format::MachO => lld
                .args(["-flavor", "darwin", "-arch", "arm64", "-dylib"])
                .args(["-platform_version", "macos", "13", "13"])
                // We drop the hints, which only permit the linker to shorten sequences.
                .args(["-install_name", "corpus", "-ignore_optimization_hints"]),
        };
        quietly(lld.arg(object).arg(imports).arg("-o").arg(&program))?;
        Ok(program)
    }

    /// All that must be the same for both objects, as lines of text.
    fn describe(&self, object: &Path, imports: &Path, source: &Source) -> Result<String> {
        let program = self.link(object, imports, source)?;
        let read = |tool, option, file| process::read(Command::new(tool).arg(option).arg(file));
        // A Mach-O linker leaves the debugging sections in the objects.
        let with_lines = match source.format {
            Format::Elf => &program,
            Format::MachO => object,
        };
        let text = [
            contents(&read(&self.objdump, "--full-contents", &*program)?),
            symbols(&read(&self.objdump, "--syms", &program)?),
            frames(&read(&self.objdump, "--dwarf=frames", &program)?),
            lines(&read(&self.dwarfdump, "--debug-line", with_lines)?),
        ];
        let text = text.join("\n");
        fs::write(object.with_extension("txt"), &text)?;
        Ok(text)
    }
}

/// For `uxtw x0, w1`, GNU as writes `mov w0, w1`, and LLVM and we the `ubfx` that does the same. This
/// is the only line that is changed for a peer.
fn with_llvms_uxtw(source: &[u8]) -> Vec<u8> {
    let lines = source.split_inclusive(|&byte| byte == b'\n');
    let lines = lines.map(|line| match line.strip_prefix(b"\tuxtw\tx") {
        None => line.to_vec(),
        Some(rest) => {
            let registers = String::from_utf8_lossy(rest).replace('w', "x");
            format!("\tubfx\tx{}, 0, 32\n", registers.trim_end()).into()
        }
    });
    lines.flatten().collect()
}

/// The bytes of each section, in the order of their names.
fn contents(dump: &str) -> String {
    const HEADING: &str = "Contents of section ";
    let mut sections = Vec::from_iter(dump.split(HEADING).skip(1).filter(|section| {
        let name = section.split_once(":\n").map_or("", |(name, _)| name);
        !ENCODED_FREELY.contains(&name)
    }));
    sections.sort();
    String::from_iter(sections.into_iter().flat_map(|it| [HEADING, it]))
}

/// Each symbol's address, binding, type, size and visibility.
fn symbols(dump: &str) -> String {
    // Mapping symbols, and the labels that an assembler keeps for its own relocations.
    let is_private = |name: &str| {
        [".L", "$", "L", "l_", "ltmp"]
            .iter()
            .any(|it| name.starts_with(it))
    };
    let mut symbols = Vec::from_iter(dump.lines().filter(|line| {
        // The `d` marks what is only for debuggers, such as an object's path.
        let is_symbol = line.starts_with('0') && line.as_bytes().get(22) != Some(&b'd');
        is_symbol && !line.rsplit([' ', '\t']).next().is_some_and(is_private)
    }));
    symbols.sort();
    format!("Symbols:\n{}", symbols.join("\n"))
}

/// Each function's range, its handler of exceptions, and the rules from each of its addresses.
fn frames(dump: &str) -> String {
    const WANTED: [&str; 5] = [
        "0x",
        "Augmentation:",
        "Return address",
        "Personality",
        "LSDA",
    ];
    // Each entry's first line starts with its offset.
    let lines = Vec::from_iter(dump.lines());
    let (mut common, mut functions) = (BTreeMap::new(), Vec::new());
    for entry in lines.chunk_by(|_, next| !next.starts_with('0')) {
        let is_wanted = |line: &&str| WANTED.iter().any(|it| line.trim_start().starts_with(it));
        let text = Vec::from_iter(entry.iter().copied().filter(is_wanted)).join("\n");
        match entry[0]
            .split_once(" cie=")
            .and_then(|(_, rest)| rest.split_once(' '))
        {
            None => _ = common.insert(entry[0].get(..8), text),
            Some((offset, range)) => {
                let common = common.get(&Some(offset)).map_or("", String::as_str);
                functions.push(format!("{range}:\n{common}\n{text}"));
            }
        }
    }
    functions.sort();
    format!("Frames:\n{}", functions.join("\n"))
}

/// The paths of the files, however they are split into directories and names, and the rows.
fn lines(dump: &str) -> String {
    let (mut directories, mut name) = (BTreeMap::<&str, &Path>::new(), "");
    let mut text = String::from("Lines:\n");
    for line in dump.lines().map(str::trim_start) {
        let quoted = line.split('"').nth(1).unwrap_or_default();
        if let Some((index, _)) =
            (line.strip_prefix("include_directories[")).and_then(|it| it.split_once(']'))
        {
            directories.insert(index.trim(), Path::new(quoted));
        } else if line.starts_with("name:") {
            name = quoted;
        } else if let Some(index) = line.strip_prefix("dir_index: ") {
            let mut path =
                PathBuf::from_iter(["0", index].iter().filter_map(|it| directories.get(it)));
            path.push(name);
            text += &format!("{}\n", path.display());
        } else if line.starts_with("0x") || line.starts_with("md5") {
            text += &format!("{line}\n");
        }
    }
    text
}

/// Runs `command`, and shows the start of its messages only if it fails.
fn quietly(command: &mut Command) -> Result<()> {
    let name = process::describe(command);
    let output = (command.output()).with_context(|| format!("cannot start `{name}`"))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    let start = Vec::from_iter(messages.lines().take(6)).join("\n");
    ensure!(output.status.success(), "`{name}` failed:\n{start}");
    Ok(())
}
