//! Running scripts in the format of the specification's tests.

use std::collections::HashMap;
use std::iter::{repeat, zip};

use anyhow::{Context, Result, bail, ensure};
use arm64_regalloc::prelude::Target;
use wasmparser::{BinaryReaderError, ValType};
use wast::core::{AbstractHeapType, HeapType, NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::token::{F32, F64, Id};
use wast::{QuoteWat, Wast, WastArg, WastDirective, WastExecute, WastRet};

use crate::{InstanceId, Store, Trap, Value, compile, text, to_binary};

/// What scripts may import.
const SPECTEST: &str = r#"
    (func (export "print"))
    (func (export "print_i32") (param i32))
    (func (export "print_i64") (param i64))
    (func (export "print_f32") (param f32))
    (func (export "print_f64") (param f64))
    (func (export "print_i32_f32") (param i32 f32))
    (func (export "print_f64_f64") (param f64 f64))
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (memory (export "memory") 1 2)"#;

const NO_VALUE: &str = "WebAssembly 2.0 has no such value";

/// How a script has fared.
#[derive(Debug, Default)]
pub struct Report {
    /// How many assertions hold.
    pub passed: usize,
    /// A message for each assertion or other command that has failed.
    pub failures: Vec<String>,
}

/// Runs all the commands in the contents of a .wast file, in a new store. It must be well-formed.
pub fn run_script(contents: &[u8]) -> Result<Report> {
    let text = text::decode(contents)?;
    let located = |error| text::located(&error, text);
    let tokens = text::tokens(text).map_err(located)?;
    let script = wast::parser::parse::<Wast>(&tokens).map_err(located)?;

    let (mut runner, mut report) = (Runner::new()?, Report::default());
    let (mut line, mut counted) = (1, 0);
    for directive in script.directives {
        let offset = directive.span().offset();
        let is_assertion = !matches!(
            directive,
            WastDirective::Module(_) | WastDirective::Register { .. } | WastDirective::Invoke(_)
        );
        match runner.run(directive) {
            Ok(()) => report.passed += usize::from(is_assertion),
            Err(error) => {
                line += text[counted..offset].matches('\n').count();
                counted = offset;
                report.failures.push(format!("line {line}: {error:#}"));
            }
        }
    }
    Ok(report)
}

struct Runner<'a> {
    store: Store,
    /// The modules by their names, and the latest also under `None`.
    instances: HashMap<Option<&'a str>, InstanceId>,
}

impl<'a> Runner<'a> {
    fn new() -> Result<Self> {
        let mut store = Store::new()?;
        let spectest = to_binary(SPECTEST.as_bytes())?;
        let spectest = store.instantiate(&compile(&spectest, Target::host())?)?;
        store.register("spectest", spectest);
        let instances = HashMap::new();
        Ok(Self { store, instances })
    }

    fn run(&mut self, directive: WastDirective<'a>) -> Result<()> {
        match directive {
            WastDirective::Module(module) => {
                let names = [None, module.name().map(|id| id.name())];
                // If this one fails, later commands must not run on the one before.
                for name in &names {
                    self.instances.remove(name);
                }
                let instance = self.instantiate(module)?;
                self.instances.extend(names.map(|name| (name, instance)));
            }
            WastDirective::Register { name, module, .. } => {
                self.store.register(name, self.instance(module)?);
            }
            WastDirective::Invoke(call) => drop(self.execute(WastExecute::Invoke(call))?),
            WastDirective::AssertReturn { exec, results, .. } => {
                let values = self.execute(exec)?;
                let types = values
                    .iter()
                    .map(|it| it.ty)
                    .chain(repeat(ValType::FUNCREF));
                let expected = results.iter().zip(types).map(pattern);
                let expected = expected.collect::<Option<Vec<_>>>().context(NO_VALUE)?;
                let holds = values.len() == results.len() && zip(&values, &expected).all(is_match);
                let expected = expected.into_iter().map(|(value, _)| value);
                ensure!(holds, "expected {}, got {}", shown(expected), shown(values));
            }
            WastDirective::AssertTrap { exec, message, .. } => {
                expect_trap(self.execute(exec), message)?;
            }
            WastDirective::AssertExhaustion { call, message, .. } => {
                expect_trap(self.execute(WastExecute::Invoke(call)), message)?;
            }
            WastDirective::AssertUnlinkable {
                module, message, ..
            } => {
                let error = expect_error(self.instantiate(QuoteWat::Wat(module)), message)?;
                let holds = error.to_string().starts_with(message);
                ensure!(holds, "expected \"{message}\", got: {error:#}");
            }
            // Each engine has its own words for these, but it must be the reader that refuses.
            WastDirective::AssertInvalid {
                module, message, ..
            }
            | WastDirective::AssertMalformed {
                module, message, ..
            } => {
                let error = expect_error(self.instantiate(module), message)?;
                let holds = error.is::<BinaryReaderError>() || error.is::<BadText>();
                ensure!(holds, "expected \"{message}\", got: {error:#}");
            }
            _ => bail!("WebAssembly 2.0 has no such command"),
        }
        Ok(())
    }

    fn instantiate(&mut self, mut module: QuoteWat<'_>) -> Result<InstanceId> {
        let wasm = module.encode().map_err(|error| BadText(error.message()))?;
        self.store.instantiate(&compile(&wasm, Target::host())?)
    }

    fn instance(&self, id: Option<Id<'a>>) -> Result<InstanceId> {
        let instance = self.instances.get(&id.map(|id| id.name())).copied();
        instance.context("the module is missing, or has failed")
    }

    fn execute(&mut self, action: WastExecute<'a>) -> Result<Vec<Value>> {
        match action {
            WastExecute::Invoke(call) => {
                let arguments = call.args.iter().map(argument).collect::<Result<Vec<_>>>()?;
                (self.store).invoke(self.instance(call.module)?, call.name, &arguments)
            }
            WastExecute::Get { module, global, .. } => {
                Ok(vec![self.store.global(self.instance(module)?, global)?])
            }
            WastExecute::Wat(module) => self.instantiate(QuoteWat::Wat(module)).map(|_| vec![]),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadText(String);

fn expect_error<T>(outcome: Result<T>, message: &str) -> Result<anyhow::Error> {
    (outcome.err()).with_context(|| format!("expected \"{message}\", but nothing failed"))
}

fn expect_trap(outcome: Result<Vec<Value>>, message: &str) -> Result<()> {
    let trap = expect_error(outcome, message)?.downcast::<Trap>()?;
    // A script may give only the start of the message, or add an index to it.
    let ours = trap.to_string();
    let holds = ours.starts_with(message) || message.starts_with(&ours);
    ensure!(holds, "expected \"{message}\", got \"{ours}\"");
    Ok(())
}

fn null(ty: &HeapType<'_>) -> Option<Value> {
    let ty = match ty {
        HeapType::Abstract { ty, .. } if *ty == AbstractHeapType::Func => ValType::FUNCREF,
        HeapType::Abstract { ty, .. } if *ty == AbstractHeapType::Extern => ValType::EXTERNREF,
        _ => return None,
    };
    Some(Value::new(ty, 0_u8))
}

fn external(number: u32) -> Value {
    Value::new(ValType::EXTERNREF, u64::from(number) + 1)
}

fn argument(argument: &WastArg<'_>) -> Result<Value> {
    let value = match argument {
        WastArg::Core(WastArgCore::I32(it)) => Some(Value::i32(*it)),
        WastArg::Core(WastArgCore::I64(it)) => Some(Value::new(ValType::I64, *it as u64)),
        WastArg::Core(WastArgCore::F32(it)) => Some(Value::new(ValType::F32, it.bits)),
        WastArg::Core(WastArgCore::F64(it)) => Some(Value::new(ValType::F64, it.bits)),
        WastArg::Core(WastArgCore::V128(it)) => {
            let bits = u128::from_le_bytes(it.to_le_bytes());
            Some(Value::new(ValType::V128, bits))
        }
        WastArg::Core(WastArgCore::RefNull(ty)) => null(ty),
        WastArg::Core(WastArgCore::RefExtern(number)) => Some(external(*number)),
        _ => None,
    };
    value.context(NO_VALUE)
}

/// The bits that a lane must have, and which of its bits matter.
type Pattern = (u128, u128);

/// An expected value, and which of its bits matter. For any reference but null, none does. A null
/// of no type takes that of the `actual` result.
fn pattern((expected, actual): (&WastRet<'_>, ValType)) -> Option<(Value, u128)> {
    let WastRet::Core(expected) = expected else {
        return None;
    };
    let exactly = |bits: i64| (bits as u128, u128::MAX);
    let single = |it: &NanPattern<F32>| float_pattern(it, |it| it.bits.into(), 0x7fc0_0000);
    let double = |it: &NanPattern<F64>| float_pattern(it, |it| it.bits.into(), 0x7ff8 << 48);
    let scalar = |ty, (bits, mask): Pattern| (Value::new(ty, bits), mask);
    let vector = |lanes: &[Pattern]| {
        let width = 128 / lanes.len();
        let join = |all: u128, lane: u128| all >> width | lane << (128 - width);
        let join = |all: Pattern, lane: &Pattern| (join(all.0, lane.0), join(all.1, lane.1));
        scalar(ValType::V128, lanes.iter().fold((0, 0), join))
    };
    Some(match expected {
        WastRetCore::I32(it) => scalar(ValType::I32, exactly((*it).into())),
        WastRetCore::I64(it) => scalar(ValType::I64, exactly(*it)),
        WastRetCore::F32(it) => scalar(ValType::F32, single(it)),
        WastRetCore::F64(it) => scalar(ValType::F64, double(it)),
        WastRetCore::V128(V128Pattern::I8x16(it)) => vector(&it.map(i64::from).map(exactly)),
        WastRetCore::V128(V128Pattern::I16x8(it)) => vector(&it.map(i64::from).map(exactly)),
        WastRetCore::V128(V128Pattern::I32x4(it)) => vector(&it.map(i64::from).map(exactly)),
        WastRetCore::V128(V128Pattern::I64x2(it)) => vector(&it.map(exactly)),
        WastRetCore::V128(V128Pattern::F32x4(it)) => vector(&it.each_ref().map(single)),
        WastRetCore::V128(V128Pattern::F64x2(it)) => vector(&it.each_ref().map(double)),
        WastRetCore::RefNull(Some(it)) => (null(it)?, u128::MAX),
        WastRetCore::RefNull(None) if actual.is_reference_type() => scalar(actual, exactly(0)),
        WastRetCore::RefExtern(Some(number)) => (external(*number), u128::MAX),
        WastRetCore::RefExtern(None) => scalar(ValType::EXTERNREF, (1, 0)),
        WastRetCore::RefFunc(None) => scalar(ValType::FUNCREF, (1, 0)),
        _ => return None,
    })
}

fn is_match((value, &(expected, mask)): (&Value, &(Value, u128))) -> bool {
    let differences = (value.bits ^ expected.bits) & mask;
    value.ty == expected.ty && differences == 0 && (mask != 0 || value.bits != 0)
}

/// Values as `[i32 2, f32 0.5]`. A NaN and a vector show their bits.
fn shown(values: impl IntoIterator<Item = Value>) -> String {
    let one = |it: Value| match it.to_string() {
        text if text == "NaN" || it.ty == ValType::V128 => format!("{} {:#x}", it.ty, it.bits),
        _ if it.ty == ValType::EXTERNREF && it.bits != 0 => format!("externref {}", it.bits - 1),
        text => format!("{} {text}", it.ty),
    };
    format!(
        "[{}]",
        Vec::from_iter(values.into_iter().map(one)).join(", ")
    )
}

fn float_pattern<T>(expected: &NanPattern<T>, bits: fn(&T) -> u128, quiet_nan: u128) -> Pattern {
    match expected {
        NanPattern::Value(value) => (bits(value), u128::MAX),
        // Every bit but the sign.
        NanPattern::CanonicalNan => (quiet_nan, quiet_nan.next_power_of_two() - 1),
        NanPattern::ArithmeticNan => (quiet_nan, quiet_nan),
    }
}
