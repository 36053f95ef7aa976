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

use arm64_asm::{Code, Platform};
pub use arm64_object::Error;
use arm64_object::code::CodeObject;

/// A [`CodeObject`] that is always ELF. That type, in the crate `arm64-object`, also writes Mach-O.
#[derive(Clone, Debug)]
pub struct Object<'a> {
    object: CodeObject<'a>,
    platform: Platform,
}

impl<'a> Object<'a> {
    /// An object whose only global symbols are those of the code itself.
    pub fn new(code: &'a Code) -> Self {
        let (object, platform) = (CodeObject::new(code), code.platform());
        Self { object, platform }
    }

    /// As [`CodeObject::export`].
    pub fn export(&mut self, name: impl Into<String>) -> &mut Self {
        self.object.export(name);
        self
    }

    /// As [`CodeObject::import`].
    pub fn import(&mut self, address: u64, name: impl Into<String>) -> &mut Self {
        self.object.import(address, name);
        self
    }

    /// The file's contents.
    ///
    /// # Errors
    ///
    /// See [`Error`].
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        match self.platform {
            Platform::Apple => Err(Error::Platform(self.platform)),
            _ => self.object.to_bytes(),
        }
    }
}
