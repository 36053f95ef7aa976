//! Which symbols are defined, by which sets, and which sets need them.

use std::fmt;
use std::sync::Arc;

use arm64_asm::Code;
use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use crate::resolve::{self, Replacing};
use crate::{Batch, LinkError};

/// The symbols of a [`Linker`](crate::Linker), and the installed code, of type `F`, that defines
/// them. Alone, it links code that is never redefined or freed.
pub struct SymbolTable<F> {
    symbols: HashMap<Arc<str>, Symbol<F>>,
    sets: HashMap<SetId, Member<F>>,
}

/// The address of a [`Set`], which no other set can have while anything refers to that one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SetId(usize);

struct Symbol<F> {
    binding: Binding<F>,
    /// How often it is among the [needs](Set::needs) of linked sets.
    users: usize,
}

pub(crate) enum Binding<F> {
    /// Replaceable, but not defined yet.
    Declared,
    Host(u64),
    Fixed {
        address: u64,
        set: SetId,
    },
    Replaceable {
        stub: Stub<F>,
        set: SetId,
    },
}

/// The stubs that were made together are one piece of code, which outlives their first definitions.
pub(crate) struct Stub<F> {
    pub code: Arc<F>,
    pub offset: usize,
    pub address: u64,
}

struct Member<F> {
    set: Arc<Set<F>>,
    /// How many of its exports have not been replaced.
    current: usize,
}

/// Code that was installed together.
pub(crate) struct Set<F> {
    pub functions: Vec<F>,
    /// Those of the functions, and then of the linker's pieces.
    pub addresses: Vec<u64>,
    pub _veneers: Option<F>,
    pub exports: HashMap<Arc<str>, Export<F>>,
    /// The symbols that must stay defined while it is linked. Names may repeat.
    pub needs: Vec<Arc<str>>,
}

pub(crate) struct Export<F> {
    /// The index of its function.
    pub piece: usize,
    pub offset: usize,
    pub role: Role<F>,
}

pub(crate) enum Role<F> {
    Fixed,
    /// Replaceable, with the stub of this index among those that are being installed with the set.
    AwaitingStub(usize),
    Replaceable(Stub<F>),
}

impl<F> SymbolTable<F> {
    /// As [`Linker::define`](crate::Linker::define).
    ///
    /// # Errors
    ///
    /// The same.
    pub fn define(&mut self, name: &str, address: u64) -> Result<(), LinkError> {
        match self.find(name) {
            Some((_, Binding::Declared)) => Err(LinkError::NotOfHost(name.into())),
            Some(_) => Err(LinkError::Duplicate(name.into())),
            None => {
                self.bind(name.into(), Binding::Host(address));
                Ok(())
            }
        }
    }

    /// Resolves the names in `codes`, has `load` install them, and gives their addresses. `load`
    /// does what [`Loader::load`](crate::Loader::load) does.
    ///
    /// # Errors
    ///
    /// As for [`Linker::link`](crate::Linker::link).
    ///
    /// # Panics
    ///
    /// Unless `load` gives a result for each piece.
    pub fn link<'a, E: From<LinkError>>(
        &mut self,
        codes: impl IntoIterator<Item = &'a Code>,
        load: impl FnOnce(&Batch<'_>) -> Result<Vec<(u64, F)>, E>,
    ) -> Result<Vec<u64>, E> {
        let codes = Vec::from_iter(codes);
        let set = resolve::install(self, &codes, Replacing::Refused, load)?;
        let addresses = set.addresses[..codes.len()].to_vec();
        self.add(&Arc::new(set));
        Ok(addresses)
    }

    /// The address of the symbol, if it is defined.
    pub fn address_of(&self, name: &str) -> Option<u64> {
        self.symbols.get(name)?.binding.address()
    }

    pub(crate) fn find(&self, name: &str) -> Option<(&Arc<str>, &Binding<F>)> {
        let (name, symbol) = self.symbols.get_key_value(name)?;
        Some((name, &symbol.binding))
    }

    pub(crate) fn is_replaceable(&self, name: &str) -> bool {
        matches!(
            self.find(name),
            Some((_, Binding::Declared | Binding::Replaceable { .. }))
        )
    }

    pub(crate) fn declare_replaceable(&mut self, name: &str) -> Result<(), LinkError> {
        if !self.symbols.contains_key(name) {
            self.bind(name.into(), Binding::Declared);
        }
        match self.is_replaceable(name) {
            true => Ok(()),
            false => Err(LinkError::Duplicate(name.into())),
        }
    }

    pub(crate) fn undefine(&mut self, name: &str) -> Result<(), LinkError> {
        let error = match self.symbols.get(name).map(|it| (&it.binding, it.users)) {
            Some((Binding::Host(_) | Binding::Declared, 0)) => {
                self.symbols.remove(name);
                return Ok(());
            }
            Some((Binding::Host(_), _)) => LinkError::InUse,
            Some(_) => LinkError::NotOfHost,
            None => LinkError::Undefined,
        };
        Err(error(name.into()))
    }

    /// Makes the exports of `set` current. Gives the sets that thereby lose their last.
    pub(crate) fn add(&mut self, set: &Arc<Set<F>>) -> Vec<Arc<Set<F>>> {
        let (id, mut replaced) = (SetId::of(set), Vec::new());
        self.symbols.reserve(set.exports.len());
        for (name, export) in &set.exports {
            let binding = match &export.role {
                Role::Replaceable(stub) => Binding::Replaceable {
                    stub: stub.clone(),
                    set: id,
                },
                _ => Binding::Fixed {
                    address: set.address_of(export),
                    set: id,
                },
            };
            let earlier = self.bind(Arc::clone(name), binding).set();
            if let Some(member) = earlier.and_then(|id| self.sets.get_mut(&id)) {
                member.current -= 1;
                replaced.extend((member.current == 0).then(|| Arc::clone(&member.set)));
            }
        }
        self.add_users(set);
        let (current, set) = (set.exports.len(), Arc::clone(set));
        self.sets.insert(id, Member { set, current });
        replaced
    }

    pub(crate) fn add_users(&mut self, set: &Set<F>) {
        for name in &set.needs {
            if let Some(symbol) = self.symbols.get_mut(name) {
                symbol.users += 1;
            }
        }
    }

    /// Forgets `sets` and their symbols, unless another set needs one of those.
    pub(crate) fn remove(&mut self, sets: &[&Arc<Set<F>>]) -> Result<(), LinkError> {
        let (mut seen, mut leaving_users) = (HashSet::new(), HashMap::<&str, usize>::new());
        for set in sets {
            if !self.sets.contains_key(&SetId::of(set)) || !seen.insert(SetId::of(set)) {
                return Err(LinkError::UnknownSet);
            }
            for name in &set.needs {
                *leaving_users.entry(name).or_default() += 1;
            }
        }
        let is_current = |set: &Arc<Set<F>>, name: &str| {
            (self.find(name)).is_some_and(|(_, binding)| binding.set() == Some(SetId::of(set)))
        };
        let leaving: Vec<&str> = (sets.iter())
            .flat_map(|set| (set.exports.keys()).filter(move |name| is_current(set, name)))
            .map(|name| &**name)
            .collect();
        let is_needed = |name: &&&str| {
            self.symbols[**name].users > leaving_users.get(**name).copied().unwrap_or(0)
        };
        // The least, so that the message does not depend on the order of a hash table.
        if let Some(&name) = leaving.iter().filter(is_needed).min() {
            return Err(LinkError::InUse(name.into()));
        }

        for (name, count) in leaving_users {
            let symbol = self.symbols.get_mut(name);
            symbol.expect("a symbol with users stays").users -= count;
        }
        for name in leaving {
            self.symbols.remove(name);
        }
        for id in seen {
            self.sets.remove(&id);
        }
        Ok(())
    }

    /// Gives the symbol's earlier binding, or [`Binding::Declared`] if it is new.
    fn bind(&mut self, name: Arc<str>, binding: Binding<F>) -> Binding<F> {
        let symbol = self.symbols.entry(name).or_insert(Symbol {
            binding: Binding::Declared,
            users: 0,
        });
        std::mem::replace(&mut symbol.binding, binding)
    }
}

impl SetId {
    fn of<F>(set: &Arc<Set<F>>) -> Self {
        Self(Arc::as_ptr(set).addr())
    }
}

impl<F> Binding<F> {
    pub fn address(&self) -> Option<u64> {
        match self {
            Self::Declared => None,
            Self::Host(address) | Self::Fixed { address, .. } => Some(*address),
            Self::Replaceable { stub, .. } => Some(stub.address),
        }
    }

    fn set(&self) -> Option<SetId> {
        match self {
            Self::Declared | Self::Host(_) => None,
            Self::Fixed { set, .. } | Self::Replaceable { set, .. } => Some(*set),
        }
    }
}

impl<F> Set<F> {
    /// Where the definition itself is, even if the symbol has a stub.
    pub fn address_of(&self, export: &Export<F>) -> u64 {
        self.addresses[export.piece] + export.offset as u64
    }
}

// These are not derived, which would demand the same traits of `F`.

impl<F> Clone for Stub<F> {
    fn clone(&self) -> Self {
        let code = Arc::clone(&self.code);
        Self { code, ..*self }
    }
}

impl<F> Default for Set<F> {
    fn default() -> Self {
        Self {
            functions: Vec::new(),
            addresses: Vec::new(),
            _veneers: None,
            exports: HashMap::new(),
            needs: Vec::new(),
        }
    }
}

impl<F> Default for SymbolTable<F> {
    fn default() -> Self {
        Self {
            symbols: HashMap::new(),
            sets: HashMap::new(),
        }
    }
}

impl<F> fmt::Debug for SymbolTable<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SymbolTable")
            .field("symbols", &self.symbols.len())
            .field("sets", &self.sets.len())
            .finish()
    }
}
