//! The linker as its user sees it, and what it needs of a place for code.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arm64_asm::Code;

use crate::glue::{STUB_BRANCH, stub_branch};
use crate::resolve::{self, Replacing};
use crate::table::{Binding, Role, Set};
use crate::{Batch, LinkError, SymbolTable};

/// Puts code where it runs, for a [`Linker`].
pub trait Loader {
    /// One installed piece of code. Dropping it frees it, and no other.
    type Function;
    /// A place in a function, to call it.
    type Entry<'a>
    where
        Self: 'a;
    /// Why code could not be installed or changed.
    type Error: From<LinkError>;

    /// Installs all the pieces for every thread, and gives them in order, each with its address.
    ///
    /// # Errors
    ///
    /// Any, after which none of them is installed.
    fn load(&self, batch: &Batch<'_>) -> Result<Vec<(u64, Self::Function)>, Self::Error>;

    /// Writes each branch in one store, and makes it visible to every thread.
    ///
    /// # Errors
    ///
    /// Any, after which each branch is the old or the new.
    ///
    /// # Safety
    ///
    /// Each must replace another `b`, and lead to code that every thread which gets there may run.
    unsafe fn redirect(&self, branches: &[Branch<'_, Self::Function>]) -> Result<(), Self::Error>;

    /// The place so many bytes into `function`.
    ///
    /// # Errors
    ///
    /// If that is past its end.
    fn entry(function: &Self::Function, offset: usize) -> Result<Self::Entry<'_>, Self::Error>;
}

/// A `b` for [`Loader::redirect`] to write.
#[derive(Debug)]
#[non_exhaustive]
pub struct Branch<'a, F> {
    /// The code that it is in.
    pub function: &'a F,
    /// Where in that code.
    pub offset: usize,
    /// The instruction.
    pub word: u32,
}

impl<F> Branch<'_, F> {
    /// The same branch, for a loader that passes it on to one whose `function` it wraps.
    pub fn within<'a, G>(&self, function: &'a G) -> Branch<'a, G> {
        Branch {
            function,
            offset: self.offset,
            word: self.word,
        }
    }
}

/// Installs sets of [`Code`]s that refer to each other, to earlier sets and to the host by name.
///
/// Clones are handles to the same linker, and any thread may use one; their requests take turns.
/// It keeps all that it has linked until [`free`](Self::free), or until its last handle and the
/// last of its [`Linked`] sets are dropped. So only an `unsafe` call takes code away from under
/// other code that leads to it.
pub struct Linker<L: Loader>(Arc<Shared<L>>);

struct Shared<L: Loader> {
    table: Mutex<SymbolTable<L::Function>>,
    loader: L,
}

/// A handle to a set of functions that were linked together. It keeps the linker alive, and so all
/// the code that they call. Dropping it does not free them: [`Linker::free`] does.
pub struct Linked<L: Loader> {
    set: Arc<Set<L::Function>>,
    linker: Linker<L>,
}

/// What [`Linker::redefine`] has done.
#[non_exhaustive]
pub struct Redefinition<L: Loader> {
    /// The new set.
    pub linked: Linked<L>,
    /// The sets whose last export has just been replaced. No symbol leads to them any more, so they
    /// can be [freed](Linker::free) once the threads that are inside have left.
    pub replaced: Vec<Linked<L>>,
}

impl<L: Loader> Linker<L> {
    /// A linker without symbols.
    pub fn new(loader: L) -> Self {
        let table = Mutex::default();
        Self(Arc::new(Shared { table, loader }))
    }

    /// Gives a name to a function or to data of the host, at any distance.
    ///
    /// # Errors
    ///
    /// [`LinkError::Duplicate`], or [`LinkError::NotOfHost`] if the name was declared replaceable.
    pub fn define(&self, name: &str, address: u64) -> Result<(), L::Error> {
        Ok(self.table().define(name, address)?)
    }

    /// Undoes [`define`](Self::define), or a [`declare_replaceable`](Self::declare_replaceable)
    /// that no definition has followed.
    ///
    /// # Errors
    ///
    /// [`LinkError::InUse`], [`LinkError::NotOfHost`] or [`LinkError::Undefined`].
    pub fn undefine(&self, name: &str) -> Result<(), L::Error> {
        Ok(self.table().undefine(name)?)
    }

    /// Lets the function `name` be [redefined](Self::redefine). This comes before its first
    /// definition, and holds until its last is freed.
    ///
    /// The symbol's address is then that of a *stub*, which never moves: a landing pad, and a `b`
    /// to the current definition. So a call costs those two instructions more, and changes no other
    /// register.
    ///
    /// # Errors
    ///
    /// [`LinkError::Duplicate`] if the symbol has a definition that cannot be replaced.
    pub fn declare_replaceable(&self, name: &str) -> Result<(), L::Error> {
        Ok(self.table().declare_replaceable(name)?)
    }

    /// Installs `codes` as one set, in any order, and defines their exports.
    ///
    /// A call is one direct `bl` if its target is in reach, as those in the set always are.
    /// Otherwise the macro assembler's takes its own trampoline, and a plain `b` or `bl` gets a
    /// veneer, which changes x16. Any other reference that does not reach is an error.
    ///
    /// # Errors
    ///
    /// [`LinkError::Undefined`], [`LinkError::Duplicate`], [`LinkError::InsideReplaceable`],
    /// [`LinkError::TooLarge`], or what installing one of the codes could give. Nothing is
    /// installed or defined then.
    pub fn link<'a>(
        &self,
        codes: impl IntoIterator<Item = &'a Code>,
    ) -> Result<Linked<L>, L::Error> {
        let codes = Vec::from_iter(codes);
        let mut table = self.table();
        let set = self.install(&table, &codes, Replacing::Refused)?;
        table.add(&set);
        Ok(self.handle(set))
    }

    /// As [`link`](Self::link), but an export may be a replaceable symbol that has a definition.
    /// All its callers are then redirected, by one store however many they are.
    ///
    /// Other threads may be running them. A call goes to the old definition or to the new, and one
    /// that has begun finishes in the old. Several symbols change one after another.
    ///
    /// # Errors
    ///
    /// As for [`link`](Self::link), or [`LinkError::OutOfReach`]. If the system fails while the
    /// stubs are being written, some may lead to the new code, which then stays installed for ever.
    ///
    /// # Safety
    ///
    /// What has been promised about the callers must stay true, with any combination of old and
    /// new definitions.
    pub unsafe fn redefine<'a>(
        &self,
        codes: impl IntoIterator<Item = &'a Code>,
    ) -> Result<Redefinition<L>, L::Error> {
        let codes = Vec::from_iter(codes);
        let mut table = self.table();
        let set = self.install(&table, &codes, Replacing::Allowed)?;
        let mut branches = Vec::new();
        for (name, export) in &set.exports {
            if let Some((_, Binding::Replaceable { stub, .. })) = table.find(name) {
                branches.push(Branch {
                    function: &*stub.code,
                    offset: stub.offset + STUB_BRANCH,
                    word: stub_branch(stub.address, set.address_of(export))
                        .ok_or_else(|| LinkError::OutOfReach(name.to_string()))?,
                });
            }
        }
        // SAFETY: each is the `b` of a stub, and the caller vouches for the new definitions.
        if let Err(error) = unsafe { self.0.loader.redirect(&branches) } {
            table.add_users(&set);
            std::mem::forget(set);
            return Err(error);
        }
        let replaced = table.add(&set).into_iter();
        Ok(Redefinition {
            replaced: replaced.map(|set| self.handle(set)).collect(),
            linked: self.handle(set),
        })
    }

    /// Frees `sets`, and forgets the symbols that they currently define. Sets that refer to each
    /// other are freed in one call. A set's memory is used again once its handles are dropped too.
    ///
    /// # Errors
    ///
    /// [`LinkError::InUse`] if a set that stays refers to one of those symbols, or
    /// [`LinkError::UnknownSet`]. Nothing is freed then.
    ///
    /// # Safety
    ///
    /// No thread may be running the sets or have them on its stack, and none may enter them again:
    /// through a handle, a patch point, or an address that was kept, also that of a forgotten
    /// symbol.
    ///
    /// For a [replaced](Redefinition::replaced) set, the first holds once each thread has been
    /// outside all generated code at some time after the redefinition returned.
    pub unsafe fn free<'a>(
        &self,
        sets: impl IntoIterator<Item = &'a Linked<L>>,
    ) -> Result<(), L::Error>
    where
        L: 'a,
    {
        let sets = Vec::from_iter(sets.into_iter().map(|linked| &linked.set));
        Ok(self.table().remove(&sets)?)
    }

    /// The address of a symbol. That of a replaceable one stays the same when it is redefined.
    ///
    /// # Errors
    ///
    /// [`LinkError::Undefined`].
    pub fn address_of(&self, name: &str) -> Result<u64, L::Error> {
        let address = self.table().address_of(name);
        Ok(address.ok_or_else(|| LinkError::Undefined(name.into()))?)
    }

    fn install(
        &self,
        table: &SymbolTable<L::Function>,
        codes: &[&Code],
        replacing: Replacing,
    ) -> Result<Arc<Set<L::Function>>, L::Error> {
        resolve::install(table, codes, replacing, |batch| self.0.loader.load(batch)).map(Arc::new)
    }

    fn handle(&self, set: Arc<Set<L::Function>>) -> Linked<L> {
        let linker = self.clone();
        Linked { set, linker }
    }

    fn table(&self) -> MutexGuard<'_, SymbolTable<L::Function>> {
        // Only a loader can panic, and that comes before the table is changed.
        self.0.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<L: Loader> Linked<L> {
    /// One function for each code, in their order: for its labels, marks and patch points.
    pub fn functions(&self) -> &[L::Function] {
        &self.set.functions
    }

    /// Where a symbol that this set exports is, to call it. If the symbol is replaceable, that is
    /// its stub, which leads to whichever definition is current.
    ///
    /// # Errors
    ///
    /// [`LinkError::Undefined`] if this set has no such export.
    pub fn entry(&self, name: &str) -> Result<L::Entry<'_>, L::Error> {
        let export = self.set.exports.get(name);
        let export = export.ok_or_else(|| LinkError::Undefined(name.into()))?;
        match &export.role {
            Role::Replaceable(stub) => L::entry(&stub.code, stub.offset),
            _ => L::entry(&self.set.functions[export.piece], export.offset),
        }
    }
}

impl<L: Loader> Clone for Linker<L> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<L: Loader> Clone for Linked<L> {
    fn clone(&self) -> Self {
        self.linker.handle(Arc::clone(&self.set))
    }
}

impl<L: Loader> fmt::Debug for Linker<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Linker").finish_non_exhaustive()
    }
}

impl<L: Loader> fmt::Debug for Linked<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Linked")
            .field("functions", &self.set.functions.len())
            .field("exports", &self.set.exports.len())
            .finish()
    }
}

impl<L: Loader> fmt::Debug for Redefinition<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redefinition")
            .field("linked", &self.linked)
            .field("replaced", &self.replaced)
            .finish()
    }
}
