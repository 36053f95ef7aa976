//! Instantiating modules, and calling their functions.

mod glue;
mod instance;
mod storage;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use arm64_sim::{Linker, Machine};
use wasmparser::{ExternalKind, FuncType, TypeRef, ValType};

use self::instance::{Global, Instance, address};
use self::storage::{Memory, Table};
use crate::abi::{self, BUILTIN, Builtin, FunctionRef, Layout, UNWIND};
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
    /// The types of functions by their ids, and the reverse.
    types: Vec<FuncType>,
    type_ids: HashMap<FuncType, u64>,
    /// The address of the adapter for each type that Rust has called.
    adapters: HashMap<u64, u64>,
}

impl Store {
    /// A store without instances.
    ///
    /// # Errors
    ///
    /// If the system refuses memory for code.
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
            adapters: HashMap::new(),
        })
    }

    /// Lets later modules import the exports of `instance`, from a module called `name`.
    pub fn register(&mut self, name: &str, instance: InstanceId) {
        self.registered.insert(name.into(), instance);
    }

    /// Links the module, copies its active segments and runs its start function.
    ///
    /// # Errors
    ///
    /// A [`Trap`], an import that is missing or of another type, or a lack of memory.
    pub fn instantiate(&mut self, module: Module) -> Result<InstanceId> {
        // Each module has a linker of its own, as all give their functions the same names.
        let linker = self.machine.linker();
        for name in [UNWIND, BUILTIN] {
            linker.define(name, self.glue.address_of(name)?)?;
        }
        linker.link(&module.code)?;

        let type_ids = Vec::from_iter(module.types.iter().map(|ty| self.type_id(ty)));
        let mut instance = Instance::default();
        for (from, name, ty) in &module.imports {
            self.import(&mut instance, from, name, *ty, &type_ids)?;
        }
        self.define(&mut instance, &module, &linker, &type_ids)?;
        let instance = Rc::new(instance);
        fill_context(&instance, &module, &type_ids);
        self.instances.push((Rc::clone(&instance), linker));

        let elements = (module.elements.iter()).map(|it| (it.destination, it.items.len()));
        let data = (module.data.iter()).map(|it| (it.destination, it.items.len()));
        for (segments, copy, drop) in [
            (
                Vec::from_iter(elements),
                Builtin::TableInit,
                Builtin::ElemDrop,
            ),
            (Vec::from_iter(data), Builtin::MemoryInit, Builtin::DataDrop),
        ] {
            for (segment, (destination, count)) in (0..).zip(segments) {
                if let Some((index, offset)) = destination {
                    let operands = [instance.evaluate(offset) as u64, 0, count as u64];
                    instance.execute(copy, [index, segment], operands)?;
                    instance.execute(drop, [index, segment], operands)?;
                }
            }
        }
        if let Some(start) = module.start {
            self.call(&instance.functions[start as usize], &[])?;
        }
        Ok(InstanceId(self.instances.len() - 1))
    }

    /// The type of an exported function.
    ///
    /// # Errors
    ///
    /// If there is none of that name.
    pub fn type_of(&self, instance: InstanceId, name: &str) -> Result<&FuncType> {
        Ok(&self.types[self.function(instance, name)?.type_id as usize])
    }

    /// Calls an exported function.
    ///
    /// # Errors
    ///
    /// A [`Trap`], or there is no such function for these arguments. A `funcref` must be null.
    pub fn invoke(
        &mut self,
        id: InstanceId,
        name: &str,
        arguments: &[Value],
    ) -> Result<Vec<Value>> {
        let function = self.function(id, name)?;
        self.call(&function, arguments)
    }

    /// The value of an exported global.
    ///
    /// # Errors
    ///
    /// If there is none of that name.
    pub fn global(&self, instance: InstanceId, name: &str) -> Result<Value> {
        let Some((instance, ExternalKind::Global, index)) = self.export(instance, name) else {
            bail!("the module exports no global `{name}`");
        };
        let global = &instance.globals[index];
        Ok(Value::new(global.ty.content_type, global.value().get()))
    }

    fn export(&self, id: InstanceId, name: &str) -> Option<(&Instance, ExternalKind, usize)> {
        let (instance, _) = self.instances.get(id.0)?;
        let &(kind, index) = instance.exports.get(name)?;
        Some((instance, kind, index as usize))
    }

    fn function(&self, instance: InstanceId, name: &str) -> Result<Rc<FunctionRef>> {
        let Some((instance, ExternalKind::Func, index)) = self.export(instance, name) else {
            bail!("the module exports no function `{name}`");
        };
        Ok(Rc::clone(&instance.functions[index]))
    }

    fn type_id(&mut self, ty: &FuncType) -> u64 {
        *self.type_ids.entry(ty.clone()).or_insert_with(|| {
            self.types.push(ty.clone());
            self.types.len() as u64 - 1
        })
    }

    /// Adds an import to `instance`.
    fn import(
        &self,
        instance: &mut Instance,
        module: &str,
        name: &str,
        ty: TypeRef,
        type_ids: &[u64],
    ) -> Result<()> {
        let export = (self.registered.get(module)).and_then(|&id| self.export(id, name));
        let (owner, kind, index) =
            export.with_context(|| format!("unknown import {module:?} {name:?}"))?;
        let is_within = |size: u32, maximum: Option<u64>, least: u64, most: Option<u64>| {
            u64::from(size) >= least && maximum.unwrap_or(u64::MAX) <= most.unwrap_or(u64::MAX)
        };
        let is_compatible = match (ty, kind, &owner.memory) {
            (TypeRef::Func(ty), ExternalKind::Func, _) => {
                instance.functions.push(Rc::clone(&owner.functions[index]));
                owner.functions[index].type_id == type_ids[ty as usize]
            }
            (TypeRef::Table(ty), ExternalKind::Table, _) => {
                let table = &owner.tables[index];
                instance.tables.push(Rc::clone(table));
                table.ty.element_type == ty.element_type
                    && is_within(table.size(), table.ty.maximum, ty.initial, ty.maximum)
            }
            (TypeRef::Memory(ty), ExternalKind::Memory, Some(memory)) => {
                instance.memory = Some(Rc::clone(memory));
                is_within(memory.pages(), memory.ty.maximum, ty.initial, ty.maximum)
            }
            (TypeRef::Global(ty), ExternalKind::Global, _) => {
                instance.globals.push(owner.globals[index].clone());
                owner.globals[index].ty == ty
            }
            _ => false,
        };
        ensure!(
            is_compatible,
            "incompatible import type of {module:?} {name:?}"
        );
        Ok(())
    }

    /// Adds all that is not imported to `instance`.
    fn define(
        &self,
        instance: &mut Instance,
        module: &Module,
        linker: &Linker,
        type_ids: &[u64],
    ) -> Result<()> {
        let layout = module.layout();
        instance.context = vec![Cell::new(0); layout.slots].into();
        if let (Some(ty), None) = (module.memory, &instance.memory) {
            instance.memory = Some(Rc::new(Memory::new(&self.machine, ty)?));
        }
        for &ty in &module.tables[instance.tables.len()..] {
            instance.tables.push(Rc::new(Table::new(ty)?));
        }
        let memory = instance.memory.as_deref().map_or(0, Memory::address);
        instance.context[Layout::MEMORY].set(memory.into());
        for index in module.imported_functions..module.functions.len() {
            instance.functions.push(Rc::new(FunctionRef {
                registers: [address(&*instance.context), memory],
                type_id: type_ids[module.functions[index] as usize],
                code: linker.address_of(&abi::function_name(index))?,
            }));
        }
        for (slot, &(ty, value)) in (layout.globals..).zip(&module.globals) {
            if let Some(value) = value {
                let context = Rc::clone(&instance.context);
                context[slot].set(instance.evaluate(value));
                instance.globals.push(Global { ty, context, slot });
            }
        }
        for segment in &module.elements {
            let items = segment.items.iter().map(|&it| instance.evaluate(it) as u64);
            instance.elements.push(RefCell::new(items.collect()));
        }
        instance.data = Vec::from_iter(module.data.iter().map(|it| it.items.clone().into()));
        instance.exports = module.exports.clone();
        Ok(())
    }

    fn call(&mut self, function: &FunctionRef, arguments: &[Value]) -> Result<Vec<Value>> {
        let ty = &self.types[function.type_id as usize];
        let types = arguments.iter().map(|it| &it.ty);
        ensure!(
            types.eq(ty.params()),
            "the arguments must be {:?}",
            ty.params()
        );
        // It may be from another store, which has freed its function.
        let is_function = |it: &Value| it.ty == ValType::FUNCREF && it.bits != 0;
        ensure!(!arguments.iter().any(is_function), "a funcref must be null");

        let adapter = match self.adapters.entry(function.type_id) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(new) => {
                let set = self
                    .glue
                    .link([&glue::adapter(self.machine.target(), ty)?])?;
                *new.insert(set.functions()[0].address())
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

/// Writes the addresses and the type ids that the code reads.
fn fill_context(instance: &Instance, module: &Module, type_ids: &[u64]) {
    let layout = module.layout();
    let fill = |first: usize, values: &mut dyn Iterator<Item = u64>| {
        (instance.context[first..].iter().zip(values)).for_each(|(slot, it)| slot.set(it.into()));
    };
    let imported = module.globals.partition_point(|(_, value)| value.is_none());
    let globals = instance.globals[..imported].iter();
    let (tables, functions) = (instance.tables.iter(), instance.functions.iter());
    fill(Layout::INSTANCE, &mut [address(instance)].into_iter());
    fill(layout.globals, &mut globals.map(|it| address(it.value())));
    fill(layout.tables, &mut tables.map(|it| address(&it.bounds)));
    fill(layout.types, &mut type_ids.iter().copied());
    fill(layout.functions, &mut functions.map(|it| address(&**it)));
}
