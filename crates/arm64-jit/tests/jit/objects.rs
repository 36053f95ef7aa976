//! What cannot be written as an ELF object.

use arm64_asm::Platform;
use arm64_asm::prelude::*;
use arm64_jit::elf::{Error, Object};

#[test]
fn each_refusal_names_its_cause() {
    let mut asm = Assembler::new(Target::linux());
    for name in ["once", "twice", "twice"] {
        let label = asm.named_label(name);
        asm.bind(label);
        asm.nop();
    }
    asm.bl(Absolute(0x1000));
    asm.adrp(X0, Absolute(0x1000));
    let code = asm.finish().unwrap();

    let exporting = |name: &str| Object::new(&code).export(name).to_bytes().unwrap_err();
    assert_eq!(exporting("never"), Error::UnknownExport("never".into()));
    assert_eq!(exporting("twice"), Error::AmbiguousExport("twice".into()));
    assert_eq!(exporting("a\0b"), Error::InvalidName("a\0b".into()));
    assert!(matches!(
        exporting("once"),
        Error::MissingImport {
            offset: 12,
            address: 0x1000,
            ..
        }
    ));

    let importing = |name: &str| Object::new(&code).import(0x1000, name).to_bytes();
    assert_eq!(importing(""), Err(Error::InvalidName(String::new())));
    assert!(matches!(
        importing("puts"),
        Err(Error::UnsupportedReference { offset: 16, .. })
    ));

    let code = Assembler::new(Target::apple()).finish().unwrap();
    let refusal = Err(Error::Platform(Platform::Apple));
    assert_eq!(Object::new(&code).to_bytes(), refusal);
}

/// `$d` and `$x` would tell the linker that instructions are data, or the reverse.
#[test]
fn a_label_is_never_taken_for_a_mapping_symbol() {
    for name in ["$d", "$x.1"] {
        let mut asm = Assembler::new(Target::linux());
        let label = asm.named_label(name);
        asm.bind(label);
        asm.ret();
        let code = asm.finish().unwrap();
        let bytes = Object::new(&code).to_bytes().unwrap();
        let mut strings = bytes.split(|&byte| byte == 0);
        assert!(strings.any(|string| string == format!("\\{name}").as_bytes()));
        let exported = Object::new(&code).export(name).to_bytes();
        assert_eq!(exported, Err(Error::InvalidName(name.into())));
    }
}

#[test]
fn the_codes_own_symbols_are_checked_too() {
    let object_of = |emit: &dyn Fn(&mut Assembler, Label), export: Option<&str>| {
        let mut asm = Assembler::new(Target::linux().with(Feature::Cmpbr));
        let start = asm.named_label("start");
        asm.bind(start);
        emit(&mut asm, start);
        let code = asm.finish().unwrap();
        let mut object = Object::new(&code);
        export.inspect(|&name| _ = object.export(name));
        object.to_bytes().map(drop)
    };
    for name in ["", "a\0b", "a\nb", "$x"] {
        let refusal = Err(Error::InvalidName(name.into()));
        assert_eq!(
            object_of(&|asm, _| asm.bl(SymbolRef::new(name)), None),
            refusal
        );
        assert_eq!(
            object_of(&|asm, start| asm.export(name, start), None),
            refusal
        );
    }
    let compared = object_of(&|asm, _| asm.cbeq(X0, X1, SymbolRef::new("f")), None);
    assert!(matches!(
        compared,
        Err(Error::UnsupportedReference { offset: 0, .. })
    ));

    let trapping = |asm: &mut Assembler, start| {
        asm.trap_site(start);
        asm.udf(0);
    };
    assert_eq!(object_of(&trapping, None), Err(Error::TrapSites));

    let same_label = |asm: &mut Assembler, start| asm.export("start", start);
    assert_eq!(object_of(&same_label, Some("start")), Ok(()));
    let other_label = |asm: &mut Assembler, _| {
        let other = asm.label();
        asm.nop();
        asm.bind(other);
        asm.export("start", other);
    };
    let ambiguous = Err(Error::AmbiguousExport("start".into()));
    assert_eq!(object_of(&other_label, Some("start")), ambiguous);
}
