//! Crates that need the whole instruction table must not turn on the methods of SVE and SME.

mod common;

use common::{diagnostics, line_of};

const SOURCE: &str = "use arm64_masm::prelude::*;
pub fn emit(masm: &mut MacroAssembler) {
    masm.nop();
    masm.setffr();
    masm.rdsvl(X0, 1);
}
";

#[test]
fn decoding_parsing_and_simulating_add_no_methods() {
    let crates = ["arm64-masm", "arm64-disasm", "arm64-parse", "arm64-sim"];
    let messages = diagnostics("features", SOURCE, &crates);
    let found = Vec::from_iter(
        (messages.iter()).map(|message| (line_of(message), message["code"]["code"].as_str())),
    );
    let no_such_method = Some("E0599");
    assert_eq!(
        found,
        [(Some(4), no_such_method), (Some(5), no_such_method)]
    );
}
