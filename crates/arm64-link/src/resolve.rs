//! From codes to an installed set. Nothing here changes the table, so an error leaves no trace.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use arm64_asm::{Code, Reference, RelocationKind, RelocationTarget};
use foldhash::{HashMap, HashMapExt};

use crate::batch::{Target, takes_veneer};
use crate::glue::{self, STUB_SIZE};
use crate::table::{Binding, Export, Role, Set, Stub, SymbolTable};
use crate::{Batch, LinkError};

/// Whether a set may define a replaceable symbol that has a definition.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Replacing {
    Allowed,
    Refused,
}

/// What is known of a set before it has addresses.
struct Resolution<'a, F> {
    table: &'a SymbolTable<F>,
    exports: HashMap<Arc<str>, Export<F>>,
    /// The symbols that get a stub, and their definitions.
    stubs: (Vec<&'a str>, Vec<Target>),
    /// The symbols that must stay defined for as long as the set is linked.
    needs: Vec<Arc<str>>,
    /// What the veneers lead to.
    far_targets: Vec<(&'a str, u64)>,
    batch: Batch<'a>,
}

/// Resolves the names in `codes`, and has `load` install them.
pub(crate) fn install<F, E: From<LinkError>>(
    table: &SymbolTable<F>,
    codes: &[&Code],
    replacing: Replacing,
    load: impl FnOnce(&Batch<'_>) -> Result<Vec<(u64, F)>, E>,
) -> Result<Set<F>, E> {
    let Some(platform) = codes.first().map(|code| code.platform()) else {
        return Ok(Set::default());
    };
    let mut resolution = Resolution::new(table, codes);
    for (piece, code) in codes.iter().enumerate() {
        resolution.add_exports(piece, code, replacing)?;
    }
    for code in codes {
        resolution.add_imports(code)?;
    }
    let Resolution {
        exports,
        stubs: (stub_names, definitions),
        needs,
        far_targets,
        batch,
        ..
    } = resolution;

    let stubs = (!stub_names.is_empty()).then(|| glue::stubs(platform, &stub_names));
    let veneers = (!far_targets.is_empty()).then(|| glue::veneers(platform, &far_targets));
    let (stubs, veneers) = (stubs.transpose()?, veneers.transpose()?);
    let mut batch = batch;
    for piece in stubs.iter().chain(&veneers) {
        batch.codes.push(piece);
        batch.first_targets.push(batch.targets.len());
    }
    // Of those two, only the stubs have imports.
    batch.targets.extend(definitions);

    let (addresses, mut functions): (Vec<_>, Vec<_>) = load(&batch)?.into_iter().unzip();
    assert_eq!(functions.len(), batch.codes.len(), "each piece is loaded");
    let _veneers = veneers.and_then(|_| functions.pop());
    let stubs = stubs.and_then(|_| functions.pop()).map(Arc::new);
    let mut set = Set {
        functions,
        addresses,
        _veneers,
        exports,
        needs,
    };
    if let Some(code) = stubs {
        for (index, name) in stub_names.into_iter().enumerate() {
            let (code, offset) = (Arc::clone(&code), index * STUB_SIZE);
            let address = set.addresses[codes.len()] + offset as u64;
            let export = set.exports.get_mut(name).expect("each stub is an export's");
            export.role = Role::Replaceable(Stub {
                code,
                offset,
                address,
            });
        }
    }
    Ok(set)
}

impl<'a, F> Resolution<'a, F> {
    fn new(table: &'a SymbolTable<F>, codes: &[&'a Code]) -> Self {
        Self {
            table,
            exports: HashMap::with_capacity(codes.iter().map(|code| code.exports().len()).sum()),
            stubs: Default::default(),
            needs: Vec::new(),
            far_targets: Vec::new(),
            batch: Batch {
                codes: codes.to_vec(),
                user_pieces: codes.len(),
                targets: Vec::new(),
                first_targets: Vec::with_capacity(codes.len()),
                veneers: HashMap::new(),
                near: None,
            },
        }
    }

    fn add_exports(
        &mut self,
        piece: usize,
        code: &'a Code,
        replacing: Replacing,
    ) -> Result<(), LinkError> {
        for symbol in code.exports() {
            let (name, offset) = (symbol.name(), symbol.offset());
            let duplicate = || LinkError::Duplicate(name.into());
            let Entry::Vacant(vacant) = self.exports.entry(name.into()) else {
                return Err(duplicate());
            };
            let role = match self.table.find(name).map(|(_, binding)| binding) {
                None => Role::Fixed,
                Some(Binding::Declared) => {
                    let (names, definitions) = &mut self.stubs;
                    names.push(name);
                    definitions.push(Target::Inside(piece, offset));
                    Role::AwaitingStub(names.len() - 1)
                }
                Some(Binding::Replaceable { stub, .. }) if replacing == Replacing::Allowed => {
                    self.batch.near = Some(stub.address);
                    Role::Replaceable(stub.clone())
                }
                Some(_) => return Err(duplicate()),
            };
            vacant.insert(Export {
                piece,
                offset,
                role,
            });
        }
        Ok(())
    }

    fn add_imports(&mut self, code: &'a Code) -> Result<(), LinkError> {
        let first = self.batch.targets.len();
        self.batch.first_targets.push(first);
        for name in code.imports() {
            let target = self.resolve(name)?;
            self.batch.targets.push(target);
        }
        for &relocation in code.relocations() {
            let RelocationTarget::Symbol { import, addend } = relocation.target() else {
                continue;
            };
            let name = code.import(import).expect("a code has its own imports");
            // It would find the stub's instructions, and not the definition's bytes.
            let is_access = matches!(
                relocation.kind(),
                RelocationKind::Field(Reference::Literal19) | RelocationKind::ScaledPageOffset12(_)
            );
            if (addend != 0 || is_access) && self.table.is_replaceable(name) {
                return Err(LinkError::InsideReplaceable(name.into()));
            }
            let Target::Outside(symbol) = self.batch.targets[first + import as usize] else {
                continue;
            };
            // Whether it is far will be known only when the set has its address.
            let address = symbol.wrapping_add_signed(addend);
            if takes_veneer(relocation) && address % 4 == 0 {
                self.batch.veneers.entry(address).or_insert_with(|| {
                    self.far_targets.push((name, address));
                    self.far_targets.len() - 1
                });
            }
        }
        Ok(())
    }

    fn resolve(&mut self, name: &str) -> Result<Target, LinkError> {
        let (name, target) = match self.exports.get_key_value(name) {
            Some((name, export)) => match &export.role {
                Role::Fixed => return Ok(Target::Inside(export.piece, export.offset)),
                Role::AwaitingStub(index) => (
                    name,
                    Target::Inside(self.batch.user_pieces, index * STUB_SIZE),
                ),
                Role::Replaceable(stub) => (name, Target::Outside(stub.address)),
            },
            None => (self.table.find(name))
                .and_then(|(name, binding)| Some((name, Target::Outside(binding.address()?))))
                .ok_or_else(|| LinkError::Undefined(name.into()))?,
        };
        // Even the set's own replaceable symbols, as another set may come to define them.
        self.needs.push(Arc::clone(name));
        Ok(target)
    }
}
