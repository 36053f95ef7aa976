//! Reading and validating a module, apart from the bodies of its functions.

use anyhow::{Result, bail};
use arm64_regalloc::prelude::Code;
use wasmparser::{
    ConstExpr, DataSectionReader, ElementSectionReader, Export, FromReader, FuncToValidate,
    FuncType, FunctionBody, GlobalType, Import, MemoryType, Parser, Payload, SectionLimited,
    TableType, TypeRef, ValidPayload, Validator, ValidatorResources, WasmFeatures,
};

use crate::abi::Layout;

/// A function that is yet to be validated.
pub(crate) type Body<'a> = (FuncToValidate<ValidatorResources>, FunctionBody<'a>);

/// A valid module with its code. It borrows its names and segments from the binary.
#[derive(Debug, Default)]
pub struct Module<'a> {
    pub(crate) types: Vec<FuncType>,
    pub(crate) imports: Vec<Import<'a>>,
    /// The index of each function's type. In this list and the next three, imports come first.
    pub(crate) functions: Vec<u32>,
    pub(crate) tables: Vec<TableType>,
    pub(crate) memories: Vec<MemoryType>,
    /// Those that are not imported have an initial value.
    pub(crate) globals: Vec<(GlobalType, Option<ConstExpr<'a>>)>,
    pub(crate) imported_functions: usize,
    pub(crate) exports: Vec<Export<'a>>,
    pub(crate) start: Option<u32>,
    pub(crate) elements: Option<ElementSectionReader<'a>>,
    pub(crate) data: Option<DataSectionReader<'a>>,
    pub(crate) code: Vec<Code>,
}

impl<'a> Module<'a> {
    /// The code of each function that the module defines.
    pub fn code(&self) -> &[Code] {
        &self.code
    }

    /// The module without code, and the bodies to make that from.
    pub(crate) fn parse(wasm: &'a [u8]) -> Result<(Self, Vec<Body<'a>>)> {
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
        let tables = Layout::GLOBALS + self.globals.len();
        let types = tables + self.tables.len();
        let functions = types + self.types.len();
        Layout {
            tables,
            types,
            functions,
        }
    }

    fn add_section(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                let types = types.into_iter_err_on_gc_types();
                self.types = types.collect::<Result<_, _>>()?;
            }
            Payload::ImportSection(imports) => {
                self.imports = read(imports)?.collect();
                for import in &self.imports {
                    match import.ty {
                        TypeRef::Func(ty) => self.functions.push(ty),
                        TypeRef::Table(ty) => self.tables.push(ty),
                        TypeRef::Memory(ty) => self.memories.push(ty),
                        TypeRef::Global(ty) => self.globals.push((ty, None)),
                        TypeRef::Tag(_) => bail!("WebAssembly 2.0 has no tags"),
                    }
                }
                self.imported_functions = self.functions.len();
            }
            Payload::FunctionSection(functions) => self.functions.extend(read(functions)?),
            Payload::TableSection(tables) => self.tables.extend(read(tables)?.map(|it| it.ty)),
            Payload::MemorySection(memories) => self.memories.extend(read(memories)?),
            Payload::GlobalSection(globals) => {
                let globals = read(globals)?.map(|it| (it.ty, Some(it.init_expr)));
                self.globals.extend(globals);
            }
            Payload::ExportSection(exports) => self.exports = read(exports)?.collect(),
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elements) => self.elements = Some(elements),
            Payload::DataSection(data) => self.data = Some(data),
            _ => {}
        }
        Ok(())
    }
}

/// The items of a section.
fn read<'a, T: FromReader<'a>>(section: SectionLimited<'a, T>) -> Result<std::vec::IntoIter<T>> {
    let items: Vec<T> = section.into_iter().collect::<Result<_, _>>()?;
    Ok(items.into_iter())
}
