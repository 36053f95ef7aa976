//! Linking into executable memory. What does not depend on the host is in arm64-link.

use arm64_link::{Batch, Branch};

use crate::memory::in_shared_memory;
use crate::{CodeMemory, Entry, Error, Function, os};

/// Installs sets of code that refer to each other by name. [`linker`] and [`CodeMemory::linker`]
/// make one, and [`arm64_link::Linker`] has its methods.
pub type Linker = arm64_link::Linker<Loader>;

/// A set of [`Function`]s that were linked together; see [`arm64_link::Linked`].
pub type Linked = arm64_link::Linked<Loader>;

/// Where a [`Linker`] puts code. The default is the memory that the whole process shares.
#[derive(Clone, Debug, Default)]
pub struct Loader(Option<CodeMemory>);

/// A new linker, without symbols, for the memory that [`install`](crate::install) uses.
///
/// ```
/// use arm64_jit::asm::prelude::*;
///
/// let mut asm = Assembler::new(Target::host());
/// let (start, increment) = (asm.label(), asm.symbol("increment"));
/// asm.export("double_and_increment", start);
/// asm.bind(start);
/// asm.add(X0, X0, X0);
/// asm.b(increment);
/// let code = asm.finish()?;
///
/// extern "C" fn add_one(x: u64) -> u64 {
///     x + 1
/// }
/// let linker = arm64_jit::linker();
/// linker.define("increment", add_one as *const () as u64)?;
/// # if cfg!(target_arch = "aarch64") {
/// let set = linker.link([&code])?;
/// // SAFETY: the code follows the C convention, takes an integer and returns one.
/// let result: u64 = unsafe { set.entry("double_and_increment")?.call((20_u64,)) };
/// assert_eq!(result, 41);
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn linker() -> Linker {
    Linker::new(Loader::default())
}

impl CodeMemory {
    /// A new linker, without symbols, whose code all goes here and so is all in reach of `bl`.
    pub fn linker(&self) -> Linker {
        Linker::new(Loader(Some(self.clone())))
    }
}

impl arm64_link::Loader for Loader {
    type Function = Function;
    type Entry<'a> = Entry<'a>;
    type Error = Error;

    fn load(&self, batch: &Batch<'_>) -> Result<Vec<(u64, Function)>, Error> {
        let functions = match &self.0 {
            Some(memory) => memory.install_all(batch),
            None => in_shared_memory(batch.alignment(), batch.near(), |memory| {
                memory.install_all(batch)
            }),
        }?;
        Ok(functions.into_iter().map(|it| (it.address(), it)).collect())
    }

    unsafe fn redirect(&self, branches: &[Branch<'_, Function>]) -> Result<(), Error> {
        let stored = (branches.iter())
            .try_for_each(|it| it.function.memory().edit()?.store(it.offset, it.word));
        if !branches.is_empty() {
            os::publish();
        }
        stored
    }

    fn entry(function: &Function, offset: usize) -> Result<Entry<'_>, Error> {
        function.at_offset(offset)
    }
}
