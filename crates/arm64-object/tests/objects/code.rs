use arm64_object::Error;
use arm64_object::asm::UnwindStep;
use arm64_object::asm::prelude::*;
use arm64_object::code::CodeObject;
use object::macho::{
    ARM64_RELOC_BRANCH26, ARM64_RELOC_PAGE21, ARM64_RELOC_SUBTRACTOR, ARM64_RELOC_UNSIGNED,
};

use crate::{contents, relocations_of};

fn object_for(target: Target, emit: impl FnOnce(&mut Assembler)) -> Result<Vec<u8>, Error> {
    let mut asm = Assembler::new(target);
    let start = asm.label();
    asm.export("start", start);
    asm.bind(start);
    emit(&mut asm);
    CodeObject::new(&asm.finish().unwrap()).to_bytes()
}

#[test]
fn code_for_apple_is_mach_o_with_underscores_and_frames() {
    let bytes = object_for(Target::apple(), |asm| {
        asm.unwind(UnwindStep::Begin);
        asm.source_position("a.lang", 3);
        asm.adrp(X0, SymbolRef::new("text"));
        asm.b(SymbolRef::new("puts"));
    });
    let bytes = bytes.unwrap();
    let expected = [
        (4, ARM64_RELOC_BRANCH26.into(), "_puts".into(), 0),
        (0, ARM64_RELOC_PAGE21.into(), "_text".into(), 0),
    ];
    assert_eq!(relocations_of(&bytes, "__text"), expected);
    assert_eq!(contents(&bytes, "__text"), [0, 0, 0, 0x90, 0, 0, 0, 0x14]);
    let frame = relocations_of(&bytes, "__eh_frame");
    let frame = Vec::from_iter(
        frame
            .iter()
            .map(|(_, kind, name, _)| (*kind as u8, &**name)),
    );
    assert_eq!(
        frame,
        [
            (ARM64_RELOC_SUBTRACTOR, "ltmp0"),
            (ARM64_RELOC_UNSIGNED, "_start")
        ]
    );
    assert!(
        contents(&bytes, "__debug_line")
            .windows(7)
            .any(|it| it == b"a.lang\0")
    );
}

#[test]
fn what_a_format_cannot_hold_is_refused() {
    let far = |asm: &mut Assembler| asm.cbz(X0, SymbolRef::new("far"));
    assert!(object_for(Target::linux(), far).is_ok());
    let refusal = object_for(Target::apple(), far);
    assert!(matches!(refusal, Err(Error::NotInMachO { offset: 0, .. })));
    let refusal = object_for(Target::windows(), far);
    assert_eq!(refusal, Err(Error::Platform(Target::windows().platform())));
}

#[test]
fn mach_o_marks_data_in_code() {
    use object::macho::{LC_DATA_IN_CODE, LinkeditDataCommand};

    let bytes = object_for(Target::apple(), |asm| {
        asm.b(SymbolRef::new("puts"));
        asm.data(&[7; 0x1_0004]);
        asm.ret();
    });
    let bytes = bytes.unwrap();
    let file = object::read::macho::MachOFile64::<object::LittleEndian>::parse(&*bytes).unwrap();
    let mut commands = file.macho_load_commands().unwrap().map(Result::unwrap);
    let command = commands.find(|it| it.cmd() == LC_DATA_IN_CODE).unwrap();
    let command: &LinkeditDataCommand<_> = command.data().unwrap();
    let [start, size] = [command.dataoff, command.datasize].map(|it| it.get(file.endian()));
    assert_eq!(
        bytes[start as usize..][..size as usize],
        [4, 0, 0, 0, 0xfc, 0xff, 1, 0, 0, 0, 1, 0, 8, 0, 1, 0]
    );
    // All else is still found.
    let expected = [(0, ARM64_RELOC_BRANCH26.into(), "_puts".into(), 0)];
    assert_eq!(relocations_of(&bytes, "__text"), expected);
    assert!(contents(&bytes, "__text").ends_with(&[7, 0xc0, 0x03, 0x5f, 0xd6]));
}
