//! What stands for the modules `lookup` and `traps` without the cargo feature `traps`.

use arm64_asm::Code;

use crate::Error;

#[derive(Debug)]
pub(crate) struct Registration;

impl Registration {
    pub fn new(code: &Code, _start: u64) -> Result<Self, Error> {
        match code.trap_sites() {
            [] => Ok(Self),
            _ => Err(Error::TrapsDisabled),
        }
    }
}

#[cfg(not(feature = "traps"))]
#[inline]
pub(crate) fn before_call() {}

#[test]
fn only_code_with_trap_sites_is_refused() {
    use arm64_asm::prelude::*;

    let [without, with] = [false, true].map(|has_site| {
        let mut asm = Assembler::new(Target::host());
        let resume = asm.label();
        if has_site {
            asm.trap_site(resume);
        }
        asm.udf(0);
        asm.bind(resume);
        asm.ret();
        Registration::new(&asm.finish().unwrap(), 0)
    });
    without.unwrap();
    let error = with.unwrap_err().to_string();
    assert!(error.contains("cargo feature `traps`"), "{error}");
}
