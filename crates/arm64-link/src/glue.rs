//! The code that the linker adds to a set. It is installed like any other, so tools can name it.
//!
//! A *veneer* takes a `b` or `bl` to an address that is out of its reach. It changes x16, as the
//! procedure call standard allows, and through that register it may arrive at a `bti c`.
//!
//! A *stub* is the address of a replaceable symbol: a landing pad, and a `b` to the definition.
//! Redefining rewrites only that `b`. Two rules in the Arm Architecture Reference Manual (DDI 0487)
//! make this safe while other threads run it:
//!
//! - "Concurrent modification and execution of instructions": where one `b` replaces another, a
//!   thread executes either of them.
//! - "Ordering of instruction fetches": a thread that fetches the new `b` also fetches the code
//!   that was flushed before it was written. So no `isb` is needed, even on a system that cannot
//!   interrupt the other threads. A jump through a pointer would have no such guarantee.
//!
//! The stub changes no register, and a definition needs no landing pad.

use arm64_asm::prelude::*;
use arm64_asm::{FeatureSet, Platform, Reference};

use crate::LinkError;

pub(crate) const VENEER_SIZE: usize = 16;
pub(crate) const STUB_SIZE: usize = 8;
/// Where in a stub its `b` is.
pub(crate) const STUB_BRANCH: usize = 4;

/// One veneer for each address, which belongs to the symbol of that name.
pub(crate) fn veneers(platform: Platform, targets: &[(&str, u64)]) -> Result<Code, LinkError> {
    assemble(platform, |asm| {
        asm.align(8);
        for &(name, address) in targets {
            let (start, literal) = (asm.named_label(format!("{name}@veneer")), asm.label());
            asm.bind(start);
            asm.ldr(X16, literal);
            asm.br(X16);
            asm.bind(literal);
            asm.data_u64(address);
        }
    })
}

/// One stub for each name. Its imports are those names, in order.
pub(crate) fn stubs(platform: Platform, names: &[&str]) -> Result<Code, LinkError> {
    assemble(platform, |asm| {
        for name in names {
            let (start, definition) = (asm.named_label(format!("{name}@stub")), asm.symbol(name));
            asm.bind(start);
            asm.bti(Bti::C);
            asm.b(definition);
        }
    })
}

/// The `b` that takes the stub at `stub` to `definition`, if there is one.
pub(crate) fn stub_branch(stub: u64, definition: u64) -> Option<u32> {
    let distance = Reference::Branch26.distance(stub + STUB_BRANCH as u64, definition);
    let code = assemble(Platform::HOST, |asm| asm.b(Relative(distance))).ok()?;
    code.bytes().first_chunk().copied().map(u32::from_le_bytes)
}

/// The field of a `b` or `bl` at `from` that goes to `to`, if that is in reach.
pub(crate) fn branch_field(from: u64, to: u64) -> Option<u32> {
    Reference::Branch26.encode(Reference::Branch26.distance(from, to))
}

fn assemble(platform: Platform, write: impl FnOnce(&mut Assembler)) -> Result<Code, LinkError> {
    let mut asm = Assembler::new(Target::new(platform, FeatureSet::EMPTY));
    write(&mut asm);
    // The operands are fixed, and the names come from finished code. That leaves the size.
    asm.finish().map_err(|_| LinkError::TooLarge)
}
