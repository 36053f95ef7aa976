//! AsmJit as a release build. Debian's library has assertions, which slow its register allocator.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools::{cache, debian};

/// A folder with AsmJit's `src` and `libasmjit.a`, built from Debian 12's source on first use.
pub fn release_build() -> Result<PathBuf> {
    cache::entry("asmjit-release-1", |folder, _| {
        eprintln!("Building AsmJit in {} (once)", folder.display());
        let sh = Shell::new()?;
        sh.change_dir(sh.create_dir(folder)?);
        debian::unpack_source("bookworm", "asmjit", folder)?;
        let files_in = |part: &str, extension: &str| -> Result<Vec<PathBuf>> {
            let mut paths = sh.read_dir(part)?;
            paths.retain(|path| path.extension().is_some_and(|it| it == extension));
            Ok(paths)
        };
        let core = files_in("src/asmjit/core", "cpp")?;
        let arm = files_in("src/asmjit/arm", "cpp")?;
        // The options that bear on speed are those of its CMakeLists.txt.
        let compile = cmd!(
            sh,
            "g++ -c -std=c++17 -O2 -DNDEBUG -DASMJIT_STATIC -DASMJIT_NO_X86 -fno-math-errno
             -fno-threadsafe-statics -fno-semantic-interposition -fmerge-all-constants
             -fno-enforce-eh-specs {core...} {arm...}"
        );
        compile.quiet().run()?;
        let objects = files_in(".", "o")?;
        Ok(cmd!(sh, "ar rcs libasmjit.a {objects...}").quiet().run()?)
    })
}
