//! What compiled code and the runtime agree on.
//!
//! Code names all that is outside it, and reaches its instance through a register. So it holds no
//! address, and can be cached.

use arm64_regalloc::prelude::*;
use wasmparser::{FuncType, ValType};

/// The running instance's context; see [`Layout`].
pub const CONTEXT: XReg = X28;
/// The address of its memory.
pub const MEMORY: XReg = X27;

/// Ends the host's call with the [`Trap`] whose code is in x0.
pub const UNWIND: &str = "$unwind";
/// Runs a [`Builtin`].
pub const BUILTIN: &str = "$builtin";

/// The symbol of a function that the module defines.
pub fn function_name(index: usize) -> String {
    format!("function{index}")
}

/// A value of type `ty` is held and passed as this.
pub fn c_type(ty: &ValType) -> CType {
    match ty {
        ValType::I32 => CType::I32,
        ValType::I64 | ValType::Ref(_) => CType::I64,
        ValType::F32 => CType::F32,
        ValType::F64 => CType::F64,
        ValType::V128 => CType::V128,
    }
}

/// How WebAssembly functions call each other: as in C, but with any number of results.
pub fn prototype(ty: &FuncType) -> FunctionType {
    let (parameters, results) = (ty.params().iter(), ty.results().iter());
    Convention::new().function(parameters.map(c_type), results.map(c_type))
}

/// A builder for code that runs with the two registers set, and traps if the stack overflows.
pub fn builder(target: Target) -> FunctionBuilder {
    let mut f = FunctionBuilder::new(target, Signature::new([], CType::Void));
    f.reserve([CONTEXT, MEMORY]);
    f.set_stack_overflow_stub(Some(Trap::StackOverflow.stub()));
    f
}

/// Where things are in a *context*, which is an array of slots of 16 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The first slot with the address of a [`TableBounds`].
    pub tables: usize,
    /// The first slot with a [`FunctionRef::type_id`].
    pub types: usize,
    /// The first slot with the address of a [`FunctionRef`].
    pub functions: usize,
}

impl Layout {
    /// The slot with the address of the runtime's instance.
    pub const INSTANCE: usize = 0;
    /// The slot with the value for [`MEMORY`].
    pub const MEMORY: usize = 1;
    /// The first slot of the globals. One that is imported holds the address of the value.
    pub const GLOBALS: usize = 2;

    pub fn address(slot: usize) -> Mem {
        CONTEXT.at(slot * 16)
    }
}

/// What a `funcref` points to. Null is 0, also for an `externref`.
#[derive(Debug)]
#[repr(C)]
pub struct FunctionRef {
    /// The value for [`CONTEXT`]. One `ldp` loads it with the address of the code.
    pub context: u64,
    pub code: u64,
    /// Equal types have the same number throughout a store.
    pub type_id: u64,
}

/// The address and the number of a table's elements, which have 8 bytes each.
pub type TableBounds = [u64; 2];

/// An instruction that the runtime executes. It gets its two indices and up to three operands.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Builtin {
    MemorySize,
    MemoryGrow,
    MemoryFill,
    MemoryCopy,
    MemoryInit,
    DataDrop,
    TableGrow,
    TableFill,
    TableCopy,
    TableInit,
    ElemDrop,
}

impl Builtin {
    /// That of [`BUILTIN`]: the instruction, its indices and its operands.
    pub fn signature() -> Signature {
        use CType::{I32, I64};
        Signature::new([I32, I32, I32, I64, I64, I64], I32)
    }
}

macro_rules! traps {
    ($($name:ident $message:literal,)*) => {
        /// Why WebAssembly code has stopped. It prints as in the specification's tests.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
        pub enum Trap {
            $(#[doc = $message] #[error($message)] $name,)*
        }

        impl Trap {
            pub(crate) const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

traps! {
    Unreachable "unreachable",
    MemoryOutOfBounds "out of bounds memory access",
    TableOutOfBounds "out of bounds table access",
    UndefinedElement "undefined element",
    NullElement "uninitialized element",
    TypeMismatch "indirect call type mismatch",
    DivideByZero "integer divide by zero",
    IntegerOverflow "integer overflow",
    InvalidConversion "invalid conversion to integer",
    StackOverflow "call stack exhausted",
}

impl Trap {
    /// Code that unwinds with this trap.
    pub(crate) fn stub(self) -> TrapStub {
        TrapStub::exit(X0, self as u64, SymbolRef::new(UNWIND))
    }
}
