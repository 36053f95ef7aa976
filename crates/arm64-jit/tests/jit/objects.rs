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
