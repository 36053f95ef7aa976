//! SME and SME2.
//!
//! In streaming mode SVE's operations simply find another vector length. [`modes`] says which
//! instructions may run in which mode, and the run loop enforces that, so an operation here can rely
//! on ZA being on.

mod arrays;
mod lists;
mod lookup;
mod modes;
mod moves;
mod products;
mod state;
mod tiles;
mod za;

use arm64_asm::{Feature, FeatureSet};
use arm64_disasm::Instruction;

pub(crate) use modes::{forbidding_modes, require_allowed_mode};

use super::sve::{self, Context};
use super::{Operation, Site};

/// The features whose instructions all have semantics here.
pub(crate) const FEATURES: FeatureSet = FeatureSet::of(&[
    Feature::Sme,
    Feature::Sme2,
    Feature::Sme2p1,
    Feature::SmeF64F64,
    Feature::SmeI16I64,
    Feature::SmeF16F16,
    Feature::SmeB16B16,
]);

/// For an instruction that SVE does not have too.
pub(super) fn compile(instruction: &Instruction, site: Site) -> Option<Operation> {
    const GROUPS: [fn(&Context) -> Option<Operation>; 7] = [
        state::compile,
        lookup::compile,
        moves::compile,
        tiles::compile,
        arrays::compile,
        sve::memory::compile,
        lists::compile,
    ];
    let context = Context::new(instruction, site);
    GROUPS.iter().find_map(|compile| compile(&context))
}
