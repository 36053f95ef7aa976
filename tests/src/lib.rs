//! Tests that span the workspace's crates. They are in `tests/`; what they share goes here.
//!
//! A test target belongs to the crate that it is named after: `cargo xtask cross-test -p
//! arm64-masm` also runs `masm` and `masm_*`. Tests execute generated code through [`machine`]:
//! natively on AArch64, and elsewhere on the simulator.

pub mod low_memory;
pub mod machine;
pub mod process;
pub mod property;
pub mod unwinding;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/coming-from.md")]
struct ComingFrom;

#[cfg(doctest)]
#[doc = include_str!("../../docs/testing.md")]
struct TestingGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/text-assembler.md")]
struct TextAssemblerGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/hooks.md")]
struct HooksGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/effects.md")]
struct EffectsGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/simulator.md")]
struct SimulatorGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/simulating-sve.md")]
struct SimulatingSve;

#[cfg(doctest)]
#[doc = include_str!("../../docs/linux-programs.md")]
struct LinuxPrograms;

#[cfg(doctest)]
#[doc = include_str!("../../docs/macro-assembler.md")]
struct MacroAssemblerGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/frames.md")]
struct FramesGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/calls.md")]
struct CallsGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/macro-reference.md")]
struct MacroReference;

#[cfg(doctest)]
#[doc = include_str!("../../docs/virtual-registers.md")]
struct VirtualRegistersGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/debugging-macros.md")]
struct DebuggingMacros;

#[cfg(doctest)]
#[doc = include_str!("../../docs/vm-heap.md")]
struct VmHeapGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/vm-values.md")]
struct VmValuesGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/barriers.md")]
struct BarriersGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/bring-your-own-vm.md")]
struct VmGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/safepoints.md")]
struct SafepointsGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/deoptimisation.md")]
struct DeoptimisationGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/traps.md")]
struct TrapsGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/code-cache.md")]
struct CodeCacheGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/engine.md")]
struct EngineGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/object-files.md")]
struct ObjectFilesGuide;

#[cfg(all(doctest, feature = "elf"))]
#[doc = include_str!("../../docs/production.md")]
struct ProductionGuide;
