//! Linking for a machine. What does not depend on the host is in arm64-link.

use arm64_link::{Batch, Branch};

use super::function::Home;
use super::{Engine, Entry, Function, Machine};
use crate::Error;
use crate::memory::process;

/// Installs sets of code that refer to each other by name. [`Machine::linker`] makes one, and
/// [`arm64_link::Linker`] has its methods.
pub type Linker = arm64_link::Linker<Loader>;

/// A set of [`Function`]s that were linked together; see [`arm64_link::Linked`].
pub type Linked = arm64_link::Linked<Loader>;

/// Puts a [`Linker`]'s code where [`Machine::install`] would.
#[derive(Clone, Debug)]
pub struct Loader(Machine);

impl Machine {
    /// A new linker, without symbols. Any thread may use it, and any machine of the same kind,
    /// native or simulated, may run its code.
    pub fn linker(&self) -> Linker {
        Linker::new(Loader(self.clone()))
    }
}

impl arm64_link::Loader for Loader {
    type Function = Function;
    type Entry<'a> = Entry<'a>;
    type Error = Error;

    fn load(&self, batch: &Batch<'_>) -> Result<Vec<(u64, Function)>, Error> {
        let homes: Vec<_> = match &self.0.0 {
            Engine::Native(native) => {
                let functions = native.install_all(batch)?;
                functions.into_iter().map(Home::Native).collect()
            }
            Engine::Simulated(simulated) => {
                (batch.codes().iter()).try_for_each(|code| simulated.options().admit(code))?;
                let home = |code| Home::Simulated(code, simulated.clone());
                process::install_all(batch)?.into_iter().map(home).collect()
            }
        };
        let functions = (batch.codes().iter().zip(homes)).map(|(it, home)| Function::new(it, home));
        Ok(functions.map(|it| (it.address(), it)).collect())
    }

    unsafe fn redirect(&self, branches: &[Branch<'_, Function>]) -> Result<(), Error> {
        let mut native_branches = Vec::new();
        for branch in branches {
            match &branch.function.home {
                Home::Native(function) => native_branches.push(branch.within(function)),
                Home::Simulated(code, _) => code.store(branch.offset, branch.word),
            }
        }
        match &self.0.0 {
            // SAFETY: the caller's promise.
            Engine::Native(native) => unsafe { native.redirect(&native_branches) },
            Engine::Simulated(_) => Ok(()),
        }
    }

    fn entry(function: &Function, offset: usize) -> Result<Entry<'_>, Error> {
        function.at_offset(offset)
    }
}
