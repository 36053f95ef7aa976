//! Keeping compiled modules in files.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::{env, fs, process};

use anyhow::{Context, Result};
use arm64_regalloc::prelude::{Code, Target};

use crate::{Module, compile};

/// What a file holds: the compiler and its target, the module, and the code of each function.
type Entry<'a> = (&'a str, &'a [u8], Vec<&'a [u8]>);

/// As [`compile`], but takes the code from `folder` if it is there, and otherwise puts it there.
/// A file that is damaged is replaced.
///
/// # Safety
///
/// The files are machine code, which a [`Store`](crate::Store) runs unchecked. Nothing but this
/// function may have written them; their checksums find accidents, not forgery.
pub unsafe fn compile_cached<'a>(
    wasm: &'a [u8],
    target: Target,
    folder: &Path,
) -> Result<Module<'a>> {
    // Another build of this program may disagree with the code about the layout of a context.
    let built = env::current_exe()?.metadata()?.modified()?;
    let compiler = format!("{built:?} {target:?}");
    let mut hasher = DefaultHasher::new();
    wasm.hash(&mut hasher);
    let path = folder.join(format!("{:016x}.code", hasher.finish()));

    if let Some(code) = read(&path, &compiler, wasm) {
        let (module, bodies) = Module::parse(wasm)?;
        if code.len() == bodies.len() {
            return Ok(Module { code, ..module });
        }
    }
    let module = compile(wasm, target)?;
    let code = Vec::from_iter(module.code.iter().map(Code::to_bytes));
    let entry: Entry = (&compiler, wasm, code.iter().map(Vec::as_slice).collect());
    let contents = postcard::to_extend(&entry, Vec::new())?;
    // Renaming keeps another process from reading half a file.
    let unfinished = path.with_extension(process::id().to_string());
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&unfinished, contents))
        .and_then(|()| fs::rename(&unfinished, &path))
        .with_context(|| format!("cannot write to the cache {}", folder.display()))?;
    Ok(module)
}

fn read(path: &Path, compiler: &str, wasm: &[u8]) -> Option<Vec<Code>> {
    let contents = fs::read(path).ok()?;
    let (its_compiler, its_wasm, code): Entry = postcard::from_bytes(&contents).ok()?;
    if (its_compiler, its_wasm) != (compiler, wasm) {
        return None;
    }
    code.iter().map(|it| Code::from_bytes(it).ok()).collect()
}
