//! Instantiating modules, and calling their functions.

mod glue;
mod instance;
mod storage;

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use arm64_sim::{Linker, Machine};
use wasmparser::{ExternalKind, FuncType, Import, ValType};

use self::instance::{Instance, address};
use crate::abi::{BUILTIN, FunctionRef, UNWIND};
use crate::{Module, Trap, Value};

/// An instance in the [`Store`] that has made it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstanceId(usize);

/// Instances that may import from each other. It frees nothing until it is dropped, because any
/// table may refer to any function, even of a module that has trapped while it was instantiated.
#[derive(Debug)]
pub struct Store {
    machine: Machine,
    glue: Linker,
    /// Only the glue uses it.
    _saved_sp: Rc<Cell<u64>>,
    /// Each with the linker that keeps its code.
    instances: Vec<(Rc<Instance>, Linker)>,
    registered: HashMap<String, InstanceId>,
    /// The types of functions by their ids, and the reverse. Once Rust has called a type, it has
    /// the address of an adapter.
    types: Vec<(FuncType, Option<u64>)>,
    type_ids: HashMap<FuncType, u64>,
}

impl Store {
    /// A store without instances. It is an error if the system refuses memory for code.
    pub fn new() -> Result<Self> {
        let (machine, saved_sp) = (Machine::new(), Rc::new(Cell::new(0)));
        Ok(Self {
            glue: glue::link(&machine, address(&*saved_sp))?,
            machine,
            _saved_sp: saved_sp,
            instances: Vec::new(),
            registered: HashMap::new(),
            types: Vec::new(),
            type_ids: HashMap::new(),
        })
    }

    /// Lets later modules import the exports of `instance`, from a module called `name`.
    pub fn register(&mut self, name: &str, instance: InstanceId) {
        self.registered.insert(name.into(), instance);
    }

    /// Links the module, copies its active segments and runs its start function. An error is a
    /// [`Trap`], an import that is missing or of another type, or a lack of memory.
    pub fn instantiate(&mut self, module: &Module) -> Result<InstanceId> {
        // Each module has a linker of its own, as all give their functions the same names.
        let linker = self.machine.linker();
        for name in [UNWIND, BUILTIN] {
            linker.define(name, self.glue.address_of(name)?)?;
        }
        linker.link(&module.code)?;

        let mut instance = Instance::default();
        instance.type_ids = module.types.iter().map(|ty| self.type_id(ty)).collect();
        for &Import { module, name, ty } in &module.imports {
            let export = (self.registered.get(module)).and_then(|&id| self.export(id, name));
            let (owner, export) =
                export.with_context(|| format!("unknown import {module:?} {name:?}"))?;
            if !instance.import(ty, owner, export) {
                bail!("incompatible import type of {module:?} {name:?}");
            }
        }
        let instance = instance.define(module, &self.machine, &linker)?;
        self.instances.push((Rc::clone(&instance), linker));
        instance.initialize(module)?;
        if let Some(start) = module.start {
            self.call(&instance.functions[start as usize], &[])?;
        }
        Ok(InstanceId(self.instances.len() - 1))
    }

    /// The type of an exported function.
    pub fn type_of(&self, id: InstanceId, name: &str) -> Result<&FuncType> {
        Ok(&self.types[self.function(id, name)?.type_id as usize].0)
    }

    /// Calls an exported function. The error may be a [`Trap`]. A `funcref` must be null.
    pub fn invoke(&mut self, id: InstanceId, name: &str, values: &[Value]) -> Result<Vec<Value>> {
        let function = self.function(id, name)?;
        self.call(&function, values)
    }

    /// The value of an exported global.
    pub fn global(&self, id: InstanceId, name: &str) -> Result<Value> {
        let Some((instance, (ExternalKind::Global, index))) = self.export(id, name) else {
            bail!("the module exports no global `{name}`");
        };
        let global = &instance.globals[index];
        Ok(Value::new(global.ty.content_type, global.value().get()))
    }

    fn export(&self, id: InstanceId, name: &str) -> Option<(&Instance, (ExternalKind, usize))> {
        let (instance, _) = self.instances.get(id.0)?;
        Some((instance, *instance.exports.get(name)?))
    }

    fn function(&self, id: InstanceId, name: &str) -> Result<Rc<FunctionRef>> {
        let Some((instance, (ExternalKind::Func, index))) = self.export(id, name) else {
            bail!("the module exports no function `{name}`");
        };
        Ok(Rc::clone(&instance.functions[index]))
    }

    fn type_id(&mut self, ty: &FuncType) -> u64 {
        *self.type_ids.entry(ty.clone()).or_insert_with(|| {
            self.types.push((ty.clone(), None));
            self.types.len() as u64 - 1
        })
    }

    fn call(&mut self, function: &FunctionRef, arguments: &[Value]) -> Result<Vec<Value>> {
        let (ty, adapter) = &mut self.types[function.type_id as usize];
        let (given, needed) = (arguments.iter().map(|it| &it.ty), ty.params());
        ensure!(given.eq(needed), "the arguments must be {needed:?}");
        // It may be from another store, which has freed its function.
        let is_function = |it: &Value| it.ty == ValType::FUNCREF && it.bits != 0;
        ensure!(!arguments.iter().any(is_function), "a funcref must be null");

        let adapter = match *adapter {
            Some(address) => address,
            None => {
                let code = glue::adapter(self.machine.target(), ty)?;
                *adapter.insert(self.glue.link([&code])?.functions()[0].address())
            }
        };
        let mut values = Vec::from_iter(arguments.iter().map(|it| it.bits));
        values.resize(values.len().max(ty.results().len()), 0);
        let enter = self.glue.address_of(glue::ENTER)?;
        let arguments = (address(function), values.as_mut_ptr(), adapter);
        // SAFETY: these are the types of `ENTER`, and the values are those of the function. It was
        // compiled from a valid module, so it reaches only what this store keeps alive.
        let outcome: i64 = unsafe { self.machine.call(enter, arguments) }?;
        if let Ok(code) = usize::try_from(outcome) {
            bail!(Trap::ALL[code]);
        }
        let results = ty.results().iter().zip(values);
        Ok(results.map(|(&ty, bits)| Value::new(ty, bits)).collect())
    }
}
