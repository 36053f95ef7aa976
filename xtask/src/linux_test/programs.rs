//! Compiling the programs, with loops of SVE.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::corpus::sources;
use crate::tools::{cache, process};
use crate::workspace_root;

/// Change the name with `lua.c`, Lua's version or the options.
const LUA_FOLDER: &str = "static-lua-1";

/// `source` is a file beside this one.
pub fn compile(
    gcc: &Path,
    source: &str,
    options: impl IntoIterator<Item: AsRef<OsStr>>,
    program: &Path,
) -> Result<PathBuf> {
    fs::create_dir_all(program.parent().context("the program has no folder")?)?;
    let mut command = Command::new(gcc);
    command.arg(workspace_root().join("xtask/src/linux_test").join(source));
    command.args(["-O3", "-march=armv9-a"]).args(options);
    process::run(command.args(["-lm", "-o"]).arg(program))?;
    Ok(program.to_owned())
}

/// `system.c` as a static PIE that signs its return addresses.
pub fn position_independent(gcc: &Path, folder: &Path) -> Result<PathBuf> {
    // conda-forge's gcc adds a run path, with which glibc does not start such a program. So it gets
    // its built-in rules back.
    let specs = process::read(Command::new(gcc).arg("-dumpspecs"))?;
    fs::create_dir_all(folder)?;
    fs::write(folder.join("specs"), specs)?;
    let options = "-g -static-pie -fPIE -pthread -mbranch-protection=pac-ret -B".split(' ');
    let options = options.map(OsStr::new).chain([folder.as_os_str()]);
    compile(gcc, "system.c", options, &folder.join("static-pie"))
}

/// A static Lua that runs the script on its standard input. It is built on first use.
pub fn lua(gcc: &Path) -> Result<PathBuf> {
    let folder = cache::entry(LUA_FOLDER, |folder, _| {
        eprintln!("Building Lua in {} (once)", folder.display());
        let (include, mut options) = sources::lua_library()?;
        options.extend(["-static", "-DLUA_USE_POSIX", "-I"].map(PathBuf::from));
        options.push(include);
        compile(gcc, "lua.c", options, &folder.join("lua")).map(drop)
    })?;
    Ok(folder.join("lua"))
}
