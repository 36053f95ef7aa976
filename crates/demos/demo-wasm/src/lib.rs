//! An engine for WebAssembly 2.0, as an example of virtual registers, linking, traps and caching.
//!
//! [`compile`] turns a binary module into AArch64 code, and a [`Store`] runs it: natively on
//! AArch64, and elsewhere on the simulator.
//!
//! ```
//! use arm64_regalloc::prelude::Target;
//! use demo_wasm::{Store, Value, compile, to_binary};
//!
//! let text = r#"(func (export "twice") (param i32) (result i32)
//!                 (i32.shl (local.get 0) (i32.const 1)))"#;
//! let wasm = to_binary(text.as_bytes())?;
//! let mut store = Store::new()?;
//! let instance = store.instantiate(&compile(&wasm, Target::host())?)?;
//! assert_eq!(store.invoke(instance, "twice", &[Value::i32(21)])?, [Value::i32(42)]);
//! # Ok::<(), anyhow::Error>(())
//! ```

mod abi;
mod cache;
mod compiler;
mod module;
mod runtime;
mod script;
mod text;
mod value;

pub use abi::Trap;
pub use cache::compile_cached;
pub use compiler::compile;
pub use module::Module;
pub use runtime::{InstanceId, Store};
pub use script::{Report, run_script};
pub use text::to_binary;
pub use value::Value;
