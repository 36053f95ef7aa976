//! What the macros emit and refuse, on any host.

use arm64_masm::ErrorKind;
use arm64_masm::prelude::*;

fn target() -> Target {
    Target::linux().with(Feature::Sve2).with(Feature::SveAes)
}

fn assemble(emit: impl FnOnce(&mut MacroAssembler)) -> Result<Code, arm64_masm::Error> {
    let mut masm = MacroAssembler::new(target());
    emit(&mut masm);
    masm.finish()
}

/// Asserts that the macro on the left emits the instructions on the right.
macro_rules! expands {
    ($($method:ident $operands:tt => $($plain:ident $parts:tt),+;)*) => {$({
        let mut asm = Assembler::new(target());
        $(asm.$plain $parts;)+
        let code = assemble(|masm| masm.$method $operands).unwrap();
        assert_eq!(code.bytes(), asm.finish().unwrap().bytes(), stringify!($method $operands));
    })*};
}

#[test]
fn a_prefix_is_added_only_where_it_is_needed() {
    let (a, b, c, p, scratch) = (Z0.s(), Z1.s(), Z2.s(), P0.merging(), Z31.s());
    expands! {
        add(a, b, c) => add(a, b, c);
        add_sve(a, p, a, b) => add_sve(a, p, a, b);
        add_sve(a, p, b, c) => movprfx(Z0, Z1), add_sve(a, p, a, c);
        aese_sve(Z0.b(), Z1.b(), Z2.b()) => mov(Z0.d(), Z1.d()), aese_sve(Z0.b(), Z0.b(), Z2.b());
        add(a, b, 7) => movprfx(Z0, Z1), add(a, a, 7);
        sub_sve(a, p, b, a) => movprfx(Z31, Z1), sub_sve(scratch, p, scratch, a), mov(Z0.d(), Z31.d());
        sub_sve(scratch, p, b, c) => movprfx(Z31, Z1), sub_sve(scratch, p, scratch, c);
    }
}

#[test]
fn addresses_take_the_short_ways() {
    let (z, p) = (Z0.s(), P0.zeroing());
    expands! {
        ld1w(z, p, X0.at(mul_vl(7))) => ld1w(z, p, X0.at(mul_vl(7)));
        ld1w(z, p, X0.at(mul_vl(20))) => addvl(X16, X0, 20), ld1w(z, p, X16.at(0));
        ld1b(z, p, X16.at(mul_vl(9))) => addpl(X17, X16, 18), ld1b(z, p, X17.at(0));
        ldnt1w(z, p, Z1.s().at(8)) => mov(X16, 8), ldnt1w(z, p, Z1.s().at(X16));
        ld1w(z, p, SP.at(48)) => add(X16, SP, 48), ld1w(z, p, X16.at(0));
        ld1w(z, p, Z1.s().at(-4)) => mov(X16, -4), ld1w(z, p, X16.at_each(Z1.s().uxtw()));
    }
}

#[test]
fn what_has_no_sequence_is_refused_with_its_cause() {
    type Case = (fn(&mut MacroAssembler), ErrorKind, &'static str);
    let cases: [Case; 7] = [
        (
            |masm| masm.raw().add(Z0.s(), Z1.s(), 7),
            ErrorKind::InvalidOperand,
            "the same as",
        ),
        (
            |masm| masm.add(Z0.s(), Z1.s(), 257),
            ErrorKind::InvalidOperand,
            "#257, must be",
        ),
        (
            |masm| masm.add(Z0.s(), Z1.d(), 7),
            ErrorKind::InvalidOperand,
            ".d, must be",
        ),
        (
            |masm| masm.sub_sve(Z0.s(), P0.merging(), Z31.s(), Z0.s()),
            ErrorKind::NoScratchRegister,
            "`sub z0.s, p0/m, z31.s, z0.s` needs",
        ),
        (
            |masm| masm.ld1rw(Z0.s(), P0.zeroing(), X0.at(mul_vl(1))),
            ErrorKind::InvalidOperand,
            "mul vl], must be",
        ),
        (
            |masm| masm.ld1w(Z0.s(), P8.zeroing(), X0.at(4)),
            ErrorKind::InvalidOperand,
            "p8/z, must be",
        ),
        (
            |masm| masm.ld1d(Z0.d(), P0.zeroing(), Z1.d().at(1_i64 << 40)),
            ErrorKind::InvalidOperand,
            "operand 3",
        ),
    ];
    for (emit, kind, text) in cases {
        let error = assemble(emit).unwrap_err();
        assert!(
            error.kind() == kind && error.to_string().contains(text),
            "{error}"
        );
        assert!(error.to_string().contains(file!()), "{error}");
    }
}

#[test]
fn a_mark_goes_to_the_access() {
    let code = assemble(|masm| {
        masm.mark(1);
        masm.str(Z0, X0.at(mul_vl(1000)));
    });
    let code = code.unwrap();
    assert!(code.bytes().len() > 4);
    assert_eq!(code.marks()[0].offset(), code.bytes().len() - 4);
}

#[test]
fn no_island_follows_a_prefix() {
    let pair = assemble(|masm| masm.add(Z0.s(), Z1.s(), 7)).unwrap();
    // The veneer falls due at each of the two instructions in turn.
    for padding in 0..2 {
        let code = assemble(|masm| {
            let far = masm.label();
            masm.tbz(X0, 0, far);
            (0..padding).for_each(|_| masm.nop());
            (0..5000).for_each(|_| masm.add(Z0.s(), Z1.s(), 7));
            masm.bind(far);
        });
        let code = code.unwrap();
        assert!(
            code.bytes().len() > 4 * (10_001 + padding),
            "there is an island"
        );
        let pairs = code
            .bytes()
            .windows(8)
            .step_by(4)
            .filter(|&bytes| bytes == pair.bytes());
        assert_eq!(pairs.count(), 5000);
    }
}

#[test]
fn a_prefix_that_the_next_instruction_does_not_take_is_refused() {
    type Emit = fn(&mut Assembler);
    let cases: [(Emit, Option<&str>); 6] = [
        (|a| a.abs_sve(Z0.s(), P0.merging(), Z2.s()), None),
        (|a| a.nop(), Some("takes a prefix")),
        (
            |a| a.abs_sve(Z3.s(), P0.merging(), Z2.s()),
            Some("same destination"),
        ),
        (
            |a| a.abs_sve(Z0.s(), P1.merging(), Z2.s()),
            Some("same governing predicate"),
        ),
        (
            |a| a.abs_sve(Z0.d(), P0.merging(), Z2.d()),
            Some("same element size"),
        ),
        (
            |a| a.abs_sve(Z0.s(), P0.merging(), Z0.s()),
            Some("as another source"),
        ),
    ];
    for (sequel, rule) in cases {
        let mut asm = Assembler::new(target());
        let line = line!() + 1;
        asm.movprfx_sve(Z0.s(), P0.merging(), Z1.s());
        sequel(&mut asm);
        let error = asm.finish().err();
        assert_eq!(error.is_some(), rule.is_some(), "{error:?}");
        if let Some((error, rule)) = error.zip(rule) {
            assert_eq!(
                (error.kind(), error.location().line()),
                (ErrorKind::Unpredictable, line)
            );
            assert!(error.to_string().contains(rule), "{error}");
        }
    }

    let error = assemble(|masm| {
        masm.movprfx(Z0, Z1);
        masm.ret();
    });
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Unpredictable);
}
