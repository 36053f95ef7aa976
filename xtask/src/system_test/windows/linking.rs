//! Linking Windows programs without Visual Studio or the Windows SDK.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::tools::{cache, llvm_tool, process};

/// The object among the [`libraries`] that has the entry point.
pub const START: &str = "start.obj";

/// Change the name with [`IMPORTS`] and `start.s`: the folder is never updated once it is made.
const FOLDER: &str = "windows-libraries-1";

/// Each library that Rust links with, and the DLL whose exports it has.
const IMPORTS: [(&str, &str); 7] = [
    ("advapi32.lib", "advapi32.dll"),
    ("dbghelp.lib", "dbghelp.dll"),
    ("kernel32.lib", "kernel32.dll"),
    ("msvcrt.lib", "ucrtbase.dll"),
    ("ntdll.lib", "ntdll.dll"),
    ("userenv.lib", "userenv.dll"),
    ("ws2_32.lib", "ws2_32.dll"),
];

/// The folder with [`START`] and the import libraries of the DLLs in `dlls`, made on first use.
pub fn libraries(dlls: &Path) -> Result<PathBuf> {
    cache::entry(FOLDER, |folder, _| {
        fs::create_dir(folder)?;
        let readobj = llvm_tool("llvm-readobj")?;
        // It does not tell its version, so it is taken from beside a tool that does.
        let dlltool = readobj.canonicalize()?.with_file_name("llvm-dlltool");
        for (library, dll) in IMPORTS {
            let mut exports = Command::new(&readobj);
            let exports = process::read(exports.arg("--coff-exports").arg(dlls.join(dll)))?;
            fs::write(folder.join("exports.def"), definition(dll, &exports))?;
            let arguments = ["-m", "arm64", "-d", "exports.def", "-l", library];
            process::run(Command::new(&dlltool).args(arguments).current_dir(folder))?;
        }

        fs::write(folder.join("start.s"), include_str!("start.s"))?;
        process::run(
            Command::new(llvm_tool("llvm-mc")?)
                .arg(format!("--triple={}", super::TARGET))
                .args(["--filetype=obj", "start.s", "-o", START])
                .current_dir(folder),
        )
    })
}

/// The module definition of `dll`, from llvm-readobj's list of its `exports`.
fn definition(dll: &str, exports: &str) -> String {
    let names = (exports.lines()).filter_map(|line| line.trim().strip_prefix("Name: "));
    let names = Vec::from_iter(names).join("\n");
    format!("LIBRARY {dll}\nEXPORTS\n{names}\n")
}
