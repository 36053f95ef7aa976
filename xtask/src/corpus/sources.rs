//! Real assembly files, made from published crates and kept in the cache.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::tools::{Cargo, Lockfile, cache, conda, llvm_tool, process};
use crate::workspace_root;

/// Change the name with anything in this file that changes a source.
const FOLDER: &str = "corpus-1";
const CLANG_ENVIRONMENT: (&str, [&str; 1]) = ("clang-1", ["clang=22"]);

/// A Lua with its libraries that runs its first argument. The crate has no `lua.c`.
const LUA_MAIN: &str = include_str!("lua_main.c");

const RAV1E_CONFIGURATION: &str = "\
#define PRIVATE_PREFIX rav1e_
#define ARCH_AARCH64 1
#define ARCH_ARM 0
#define CONFIG_LOG 1
#define HAVE_ASM 1
";

/// What makes a preprocessor for Linux choose the parts for Apple. `PREFIX` is rav1e's.
const AS_FOR_APPLE: &str = "-U__ELF__ -U__linux__ -D__APPLE__ -D__MACH__ -DPREFIX";

/// There are no headers of Apple's here, so glibc's stand in.
const CLANG_FOR_APPLE: &str = "--target=arm64-apple-macos13 -U__nonnull -D_FORTIFY_SOURCE=0";

/// A format of objects, which also means a dialect of assembly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Elf,
    MachO,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Project {
    Ring,
    Rav1e,
    Lua,
    Zlib,
    Extras,
}

/// What makes assembly of a project's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Maker {
    Preprocessor,
    Gcc,
    Clang,
}

const SETS: [(&str, Project, Maker, Format); 13] = {
    use {Format::*, Maker::*, Project::*};
    [
        ("ring-linux", Ring, Preprocessor, Elf),
        ("ring-apple", Ring, Preprocessor, MachO),
        ("rav1e-linux", Rav1e, Preprocessor, Elf),
        ("rav1e-apple", Rav1e, Preprocessor, MachO),
        ("lua-gcc", Lua, Gcc, Elf),
        ("lua-clang", Lua, Clang, Elf),
        ("lua-apple", Lua, Clang, MachO),
        ("zlib-gcc", Zlib, Gcc, Elf),
        ("zlib-clang", Zlib, Clang, Elf),
        ("zlib-apple", Zlib, Clang, MachO),
        ("extras-gcc", Extras, Gcc, Elf),
        ("extras-clang", Extras, Clang, Elf),
        ("extras-apple", Extras, Clang, MachO),
    ]
};

/// An assembly file of the corpus.
#[derive(Debug)]
pub struct Source {
    /// Such as `lua-gcc/lvm`.
    pub name: String,
    pub path: PathBuf,
    pub format: Format,
    pub is_from_gcc: bool,
}

/// The folder that has a folder for each set.
fn folder() -> Result<PathBuf> {
    cache::path(FOLDER)
}

/// The files whose names start with one of `prefixes`, or all if there is none. Those that are not
/// in the cache are made.
pub fn find(prefixes: &[impl AsRef<str>], gcc: &Path) -> Result<Vec<Source>> {
    let any = |test: &dyn Fn(&str) -> bool| {
        prefixes.is_empty() || prefixes.iter().any(|prefix| test(prefix.as_ref()))
    };
    let mut sources = Vec::new();
    for (set, project, maker, format) in SETS {
        if !any(&|prefix| set.starts_with(prefix) || prefix.starts_with(set)) {
            continue;
        }
        let root = project.fetch()?;
        for file in project.files(&root, format)? {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let name = format!("{set}/{stem}");
            if !any(&|prefix| name.starts_with(prefix)) {
                continue;
            }
            let path = folder()?.join(format!("{name}.s"));
            // Our own source may have changed.
            if !path.exists() || project == Project::Extras {
                eprintln!("Making {}", path.display());
                let mut command = maker.command(format, gcc)?;
                command.args(project.options(maker)).current_dir(&root);
                // Written whole or not at all.
                let text = process::read(command.arg(&file).args(["-o", "-"]))?;
                let draft = path.with_extension(std::process::id().to_string());
                fs::create_dir_all(folder()?.join(set))?;
                fs::write(&draft, text)?;
                fs::rename(&draft, &path)?;
            }
            let is_from_gcc = maker == Maker::Gcc;
            sources.push(Source {
                name,
                path,
                format,
                is_from_gcc,
            });
        }
    }
    for prefix in prefixes.iter().map(AsRef::as_ref) {
        ensure!(
            (sources.iter()).any(|source| source.name.starts_with(prefix)),
            "no file of the corpus starts with `{prefix}`; the sets are {}",
            SETS.map(|(set, ..)| set).join(", ")
        );
    }
    Ok(sources)
}

/// The folder of Lua's headers, and the C files of its library.
pub fn lua_library() -> Result<(PathBuf, Vec<PathBuf>)> {
    let root = Project::Lua.fetch()?;
    let files = Project::Lua.files(&root, Format::Elf)?.into_iter();
    let files = files.filter(|file| !file.ends_with("main.c"));
    let files = files.map(|file| root.join(file)).collect();
    Ok((root.join("lua-5.4.7"), files))
}

impl Project {
    /// A copy of its crate, with what its build would add.
    fn fetch(self) -> Result<PathBuf> {
        let (name, version) = match self {
            Self::Ring => ("ring", "0.17.14"),
            Self::Rav1e => ("rav1e", "0.7.1"),
            Self::Lua => ("lua-src", "547.0.0"),
            Self::Zlib => ("libz-sys", "1.1.22"),
            Self::Extras => return Ok(workspace_root().join("xtask/src/corpus")),
        };
        cache::entry(&format!("{FOLDER}/{name}-{version}"), |root, _| {
            let unpacked = download(name, version)?;
            process::run(Command::new("cp").arg("-R").arg(unpacked).arg(root))?;
            match self {
                Self::Rav1e => fs::write(root.join("config.h"), RAV1E_CONFIGURATION)?,
                Self::Lua => fs::write(root.join("lua-5.4.7/main.c"), LUA_MAIN)?,
                _ => {}
            }
            Ok(())
        })
        .with_context(|| format!("cannot fetch {name} {version}"))
    }

    /// In order, and relative to `root`.
    fn files(self, root: &Path, format: Format) -> Result<Vec<PathBuf>> {
        let (folders, ending): (&[&str], _) = match (self, format) {
            (Self::Ring, Format::Elf) => (&["pregenerated"], "-linux64.S"),
            (Self::Ring, Format::MachO) => (&["pregenerated"], "-ios64.S"),
            (Self::Rav1e, _) => (&["src/arm", "src/arm/64"], ".S"),
            (Self::Lua, _) => (&["lua-5.4.7"], ".c"),
            (Self::Zlib, _) => (&["src/zlib"], ".c"),
            (Self::Extras, _) => (&[""], "extras.c"),
        };
        // Other files include these.
        let is_header = |name: &str| matches!(name, "asm.S" | "util.S") || name.contains("_tmpl.");
        let mut files = Vec::new();
        for folder in folders {
            for entry in fs::read_dir(root.join(folder))? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                if name.ends_with(ending) && !is_header(&name) {
                    files.push(Path::new(folder).join(name));
                }
            }
        }
        files.sort();
        Ok(files)
    }

    fn options(self, maker: Maker) -> &'static [&'static str] {
        match self {
            Self::Ring => &["-Iinclude", "-Ipregenerated"],
            Self::Rav1e => &["-I."],
            Self::Lua => &["-DLUA_USE_POSIX"],
            Self::Zlib => &["-DHAVE_UNISTD_H"],
            Self::Extras if maker == Maker::Clang => &["-xc++", "-fPIC", "-w"],
            Self::Extras => &[
                "-fexceptions",
                "-fPIC",
                "-mbranch-protection=pac-ret+b-key+bti",
            ],
        }
    }
}

/// The folder in which cargo has unpacked the crate. Unlike a build, `cargo info` fetches none of
/// its dependencies.
fn download(name: &str, version: &str) -> Result<PathBuf> {
    let mut info = Cargo::host(Lockfile::MayUpdate).command_in(&env::temp_dir(), "info");
    process::run(info.arg(format!("{name}@{version}")).stdout(Stdio::null()))?;
    let home = (env::var_os("CARGO_HOME").map(PathBuf::from))
        .or_else(|| Some(env::home_dir()?.join(".cargo")))
        .context("cargo has no home folder")?;
    let registries = fs::read_dir(home.join("registry/src"))?.flatten();
    (registries.map(|registry| registry.path().join(format!("{name}-{version}"))))
        .find(|folder| folder.is_dir())
        .with_context(|| format!("cargo did not unpack it under {}", home.display()))
}

impl Maker {
    fn command(self, format: Format, gcc: &Path) -> Result<Command> {
        let mut command = match self {
            Self::Preprocessor | Self::Gcc => Command::new(gcc),
            Self::Clang => clang_with_headers_of(gcc)?,
        };
        command.args(match self {
            Self::Preprocessor => ["-E", "-fPIC"].as_slice(),
            Self::Gcc | Self::Clang => &["-S", "-O2", "-g"],
        });
        let for_target = match (self, format) {
            (Self::Preprocessor, Format::MachO) => AS_FOR_APPLE,
            (Self::Clang, Format::MachO) => CLANG_FOR_APPLE,
            (Self::Clang, Format::Elf) => "--target=aarch64-linux-gnu",
            _ => "",
        };
        command.args(for_target.split_whitespace());
        Ok(command)
    }
}

fn clang_with_headers_of(gcc: &Path) -> Result<Command> {
    let clang = match llvm_tool("clang") {
        Ok(clang) => clang,
        Err(_) => conda::find_or_make(CLANG_ENVIRONMENT.0, &CLANG_ENVIRONMENT.1)?
            .context("this needs clang 22: install micromamba, or Debian's clang-22")?
            .join("bin/clang"),
    };
    // The C library's headers are where gcc finds one of them.
    let mut dependencies = Command::new(gcc);
    dependencies.args(["-M", "-include", "setjmp.h", "-xc", "/dev/null"]);
    let dependencies = process::read(&mut dependencies)?;
    let headers = (dependencies.split_whitespace())
        .find_map(|path| path.strip_suffix("/setjmp.h"))
        .context("gcc found no setjmp.h")?;
    let mut command = Command::new(clang);
    command.args(["--no-default-config", "-nostdlibinc", "-isystem", headers]);
    Ok(command)
}
