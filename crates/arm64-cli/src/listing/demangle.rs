//! Rust's and C++'s names as their sources have them.

use std::fmt::{self, Write};

/// A short name can stand for a vast one, so neither may be longer than this.
const LONGEST: usize = 4096;

struct Limited(String);

impl Write for Limited {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > LONGEST {
            return Err(fmt::Error);
        }
        self.0.write_str(text)
    }
}

/// It is `None` for any other name.
pub fn demangle(name: &[u8]) -> Option<String> {
    // Mach-O adds an underscore. Without this test, `i` would be taken for the type `int`.
    let (b"_Z" | b"_R") = name
        .strip_prefix(b"_")
        .filter(|it| it.starts_with(b"_"))
        .unwrap_or(name)
        .first_chunk()?
    else {
        return None;
    };
    let name = std::str::from_utf8(name)
        .ok()
        .filter(|name| name.len() <= LONGEST)?;
    // ELF's version.
    let (name, version) = name.split_at(name.find('@').unwrap_or(name.len()));
    let mut text = Limited(String::new());
    match rustc_demangle::try_demangle(name) {
        // This form leaves out the hash.
        Ok(rust) => write!(text, "{rust:#}").ok()?,
        Err(_) => (cpp_demangle::Symbol::new(name).ok()?)
            .structured_demangle(&mut text, &Default::default())
            .ok()?,
    }
    Some(text.0 + version)
}
