//! Finding the code, and the names in it, in each kind of file.

mod elf;
mod mach_o;
mod object_file;
mod pe;

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile32, MachOFatFile64};
use object::{Architecture, File, FileKind, Object};

use super::{Listing, Member, Program};
use crate::text::Harmless;

const DAMAGED: &str = "the file is damaged";

impl<'a> Listing<'a> {
    pub fn of_file(bytes: &'a [u8]) -> Result<Self> {
        let bytes = aarch64_part(bytes)?;
        if bytes.starts_with(b"!<arch>\n") || bytes.starts_with(b"!<thin>\n") {
            return Self::of_archive(bytes);
        }
        match program(bytes)? {
            Ok(program) => Ok(Self::of(program)),
            Err(reason) => bail!("{reason}; --raw lists all its bytes, and --hex reads words"),
        }
    }

    fn of_archive(bytes: &'a [u8]) -> Result<Self> {
        let archive = ArchiveFile::parse(bytes).context(DAMAGED)?;
        ensure!(
            !archive.is_thin(),
            "it is a thin archive, which only names other files: list those"
        );
        let mut members = Vec::new();
        for member in archive.members() {
            let member = member.context(DAMAGED)?;
            let name = member.name();
            let program = (member.data(bytes).context(DAMAGED).and_then(program))
                .with_context(|| format!("its member {}", Harmless(name)))?;
            let name = Some(name);
            members.push(Member { name, program });
        }
        match members.first() {
            _ if members.iter().any(|member| member.program.is_ok()) => Ok(Self { members }),
            Some(Member {
                name: Some(name),
                program: Err(reason),
            }) => bail!(
                "no member of the archive has AArch64 code; as for the first, {}, {reason}",
                Harmless(name)
            ),
            _ => {
                // One that is cut off in its index seems to have no members.
                archive.symbols().context(DAMAGED)?;
                bail!("the archive is empty")
            }
        }
    }
}

/// The code of a file, or why there is none. Only a damaged file is an error.
fn program(bytes: &[u8]) -> Result<Result<Program<'_>, String>> {
    use FileKind::*;

    match FileKind::parse(bytes) {
        Ok(Elf32 | Elf64 | MachO32 | MachO64 | Coff | CoffBig | Pe32 | Pe64) => {}
        Ok(CoffImport) => return Ok(Err("it only names an import".into())),
        _ => return Ok(Err("it is not ELF, Mach-O, PE or COFF".into())),
    }
    let file = File::parse(bytes).context(DAMAGED)?;
    if let File::MachO64(file) = &file {
        // Parsing takes commands that are cut off for none.
        file.macho_load_commands().context(DAMAGED)?;
    }
    let architecture = file.architecture();
    if !is_aarch64(architecture) {
        return Ok(Err(format!(
            "its architecture is {architecture:?}, not AArch64"
        )));
    }
    let program = object_file::read(&file)?;
    Ok(match program.sections.is_empty() {
        true => Err("it has no section of code".into()),
        false => Ok(program),
    })
}

fn is_aarch64(architecture: Architecture) -> bool {
    matches!(
        architecture,
        Architecture::Aarch64 | Architecture::Aarch64_Ilp32
    )
}

/// The file itself, or the first AArch64 part of a universal binary.
fn aarch64_part(bytes: &[u8]) -> Result<&[u8]> {
    fn part<'a>(parts: &[impl FatArch], bytes: &'a [u8]) -> Result<&'a [u8]> {
        let part = parts.iter().find(|part| is_aarch64(part.architecture()));
        let part = part.context("the universal binary has no AArch64 part")?;
        part.data(bytes).context(DAMAGED)
    }
    match FileKind::parse(bytes) {
        Ok(FileKind::MachOFat32) => part(
            MachOFatFile32::parse(bytes).context(DAMAGED)?.arches(),
            bytes,
        ),
        Ok(FileKind::MachOFat64) => part(
            MachOFatFile64::parse(bytes).context(DAMAGED)?.arches(),
            bytes,
        ),
        _ => Ok(bytes),
    }
}
