//! The vectors of the machine that runs the tests.

use arm64_masm::ErrorKind;
use arm64_masm::prelude::*;
use arm64_tests::machine::{Program, State, for_each_vector_length, target};
use proptest::collection::vec;
use proptest::prelude::{Strategy, any};

/// The bytes of the longest vector that the architecture allows.
pub const LONGEST: usize = 256;

/// Runs `test` with several lengths of vector, in bytes. Without SVE, checks that it is refused.
pub fn for_each_length(mut test: impl FnMut(i64)) {
    if for_each_vector_length(|bytes| test(bytes as i64)) {
        return;
    }
    let assembled = Program::try_new(MacroAssembler::new(target()), |masm| masm.rdvl(X0, 1));
    // In streaming mode, which these tests do not enter, SME has the instruction too.
    let expected =
        (!target().features().contains(Feature::Sme)).then_some(ErrorKind::MissingFeature);
    assert_eq!(assembled.err().map(|error| error.kind()), expected);
}

/// The registers and the memory that a test starts from.
#[derive(Clone)]
pub struct Start {
    pub state: State,
    pub bytes: Vec<u8>,
}

impl Start {
    /// With so many bytes. They do not shrink, like the registers.
    pub fn any(count: usize) -> impl Strategy<Value = Self> {
        let bytes = vec(any::<u8>(), count).no_shrink();
        (State::any(), bytes).prop_map(|(state, bytes)| Self { state, bytes })
    }
}

/// The seed gives the contents again, and they would bury the rest of a failure.
impl std::fmt::Debug for Start {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Start").finish_non_exhaustive()
    }
}

pub fn address_of(bytes: &mut [u8]) -> u64 {
    bytes.as_mut_ptr().expose_provenance() as u64
}
