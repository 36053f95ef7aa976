//! Reading and validating a module, apart from the bodies of its functions.

use std::collections::HashMap;

use anyhow::{Result, bail};
use arm64_regalloc::prelude::Code;
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, FuncToValidate, FuncType,
    FunctionBody, GlobalType, MemoryType, Operator, Parser, Payload, TableType, TypeRef,
    ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

use crate::abi::Layout;

/// A function that is yet to be validated.
pub(crate) type Body<'a> = (FuncToValidate<ValidatorResources>, FunctionBody<'a>);

/// A valid module with its code.
#[derive(Debug, Default)]
pub struct Module {
    pub(crate) types: Vec<FuncType>,
    /// The module's name, the item's name and its type.
    pub(crate) imports: Vec<(String, String, TypeRef)>,
    /// The index of each function's type. In this list and the next three, imports come first.
    pub(crate) functions: Vec<u32>,
    pub(crate) tables: Vec<TableType>,
    pub(crate) memory: Option<MemoryType>,
    /// Those that are not imported have an initial value.
    pub(crate) globals: Vec<(GlobalType, Option<Constant>)>,
    pub(crate) imported_functions: usize,
    pub(crate) exports: HashMap<String, (ExternalKind, u32)>,
    pub(crate) start: Option<u32>,
    pub(crate) elements: Vec<Segment<Constant>>,
    pub(crate) data: Vec<Segment<u8>>,
    pub(crate) code: Vec<Code>,
}

/// A constant expression.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Constant {
    Bits(u128),
    Global(u32),
    Function(u32),
}

#[derive(Debug)]
pub(crate) struct Segment<T> {
    /// For an active one, the table or memory and the offset that it is copied to.
    pub destination: Option<(u32, Constant)>,
    pub items: Vec<T>,
}

impl Module {
    /// The code of each function that the module defines.
    pub fn code(&self) -> &[Code] {
        &self.code
    }

    /// The size of all that code, in bytes.
    pub fn code_size(&self) -> usize {
        self.code.iter().map(|code| code.bytes().len()).sum()
    }

    /// The module without code, and the bodies to make that from.
    pub(crate) fn parse(wasm: &[u8]) -> Result<(Self, Vec<Body<'_>>)> {
        let (mut module, mut bodies) = (Self::default(), Vec::new());
        let mut validator = Validator::new_with_features(WasmFeatures::WASM2);
        let mut parser = Parser::new(0);
        parser.set_features(WasmFeatures::WASM2);
        for payload in parser.parse_all(wasm) {
            let payload = payload?;
            match validator.payload(&payload)? {
                ValidPayload::Func(function, body) => bodies.push((function, body)),
                _ => module.add_section(payload)?,
            }
        }
        Ok((module, bodies))
    }

    pub(crate) fn layout(&self) -> Layout {
        let globals = Layout::MEMORY + 1;
        let tables = globals + self.globals.len();
        let types = tables + self.tables.len();
        let functions = types + self.types.len();
        Layout {
            globals,
            tables,
            types,
            functions,
            slots: functions + self.functions.len(),
        }
    }

    fn add_section(&mut self, payload: Payload<'_>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                self.types = types
                    .into_iter_err_on_gc_types()
                    .collect::<Result<_, _>>()?;
            }
            Payload::ImportSection(imports) => {
                for import in imports {
                    let import = import?;
                    match import.ty {
                        TypeRef::Func(ty) => self.functions.push(ty),
                        TypeRef::Table(ty) => self.tables.push(ty),
                        TypeRef::Memory(ty) => self.memory = Some(ty),
                        TypeRef::Global(ty) => self.globals.push((ty, None)),
                        TypeRef::Tag(_) => bail!("WebAssembly 2.0 has no tags"),
                    }
                    (self.imports).push((import.module.into(), import.name.into(), import.ty));
                }
                self.imported_functions = self.functions.len();
            }
            Payload::FunctionSection(functions) => {
                for ty in functions {
                    self.functions.push(ty?);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    self.tables.push(table?.ty);
                }
            }
            Payload::MemorySection(memories) => {
                for ty in memories {
                    self.memory = Some(ty?);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    let value = constant(&global.init_expr)?;
                    self.globals.push((global.ty, Some(value)));
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    (self.exports).insert(export.name.into(), (export.kind, export.index));
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(segments) => {
                for segment in segments {
                    self.elements.push(element_segment(segment?)?);
                }
            }
            Payload::DataSection(segments) => {
                for segment in segments {
                    let segment = segment?;
                    let destination = match segment.kind {
                        DataKind::Active { offset_expr, .. } => Some((0, constant(&offset_expr)?)),
                        DataKind::Passive => None,
                    };
                    let items = segment.data.to_vec();
                    self.data.push(Segment { destination, items });
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn element_segment(segment: wasmparser::Element<'_>) -> Result<Segment<Constant>> {
    let mut items = match segment.items {
        ElementItems::Functions(indices) => (indices.into_iter())
            .map(|index| Ok(Constant::Function(index?)))
            .collect::<Result<Vec<_>>>()?,
        ElementItems::Expressions(_, expressions) => (expressions.into_iter())
            .map(|expression| constant(&expression?))
            .collect::<Result<_>>()?,
    };
    let destination = match segment.kind {
        ElementKind::Active {
            table_index,
            offset_expr,
        } => Some((table_index.unwrap_or(0), constant(&offset_expr)?)),
        ElementKind::Passive => None,
        // It only lets code name these functions, and counts as dropped.
        ElementKind::Declared => {
            items.clear();
            None
        }
    };
    Ok(Segment { destination, items })
}

fn constant(expression: &ConstExpr<'_>) -> Result<Constant> {
    Ok(match expression.get_operators_reader().read()? {
        Operator::I32Const { value } => Constant::Bits((value as u32).into()),
        Operator::I64Const { value } => Constant::Bits((value as u64).into()),
        Operator::F32Const { value } => Constant::Bits(value.bits().into()),
        Operator::F64Const { value } => Constant::Bits(value.bits().into()),
        Operator::V128Const { value } => Constant::Bits(value.i128() as u128),
        Operator::RefNull { .. } => Constant::Bits(0),
        Operator::RefFunc { function_index } => Constant::Function(function_index),
        Operator::GlobalGet { global_index } => Constant::Global(global_index),
        other => bail!("{other:?} is no constant of WebAssembly 2.0"),
    })
}
