//! Listings of finished code.

use arm64_asm::prelude::*;
use arm64_disasm::Listing;

#[track_caller]
fn assert_listed(emit: impl FnOnce(&mut Assembler), lines: &[&str]) {
    let mut asm = Assembler::new(Target::linux());
    emit(&mut asm);
    let listing = Listing::new(&asm.finish().unwrap()).to_string();
    assert_eq!(Vec::from_iter(listing.lines()), lines);
}

#[test]
fn destinations_are_names_offsets_or_addresses() {
    let emit = |asm: &mut Assembler| {
        let (again, done) = (asm.named_label("again"), asm.label());
        asm.bind(again);
        asm.cbz(X1, done);
        asm.b_cond(Cond::Ne, again);
        asm.bl(Absolute(0x7000_1000));
        asm.bind(done);
        asm.b(Relative(-16));
    };
    let lines = [
        "again:",
        "     0  b4000061  cbz x1, start+0xc",
        "     4  54ffffe1  b.ne again",
        "     8  94000000  bl 0x70001000",
        "     c  17fffffc  b start-0x4",
    ];
    assert_listed(emit, &lines);
}

#[test]
fn data_is_never_shown_as_instructions() {
    let emit = |asm: &mut Assembler| {
        let (entry, end) = (asm.named_label("entry"), asm.named_label("end"));
        asm.bind(entry);
        asm.nop();
        asm.data_u32(0xd503_201f);
        asm.data_address(entry);
        asm.data_zeros(64);
        asm.nop();
        asm.data(&[7]);
        asm.bind(end);
    };
    let lines = [
        "entry:",
        "     0  d503201f  nop",
        "     4            .word 0xd503201f",
        "     8            .quad entry",
        "    10            .zero 64",
        "    50  d503201f  nop",
        "    54            .byte 0x07",
        "end:",
    ];
    assert_listed(emit, &lines);
}

#[test]
fn bad_words_are_marked() {
    let emit = |asm: &mut Assembler| {
        asm.inst(0xffff_ffff);
        asm.inst(0xa940_0822);
    };
    let lines = [
        "     0  ffffffff  .inst 0xffffffff",
        "     4  a9400822  ldp x2, x2, [x1]  // unpredictable",
    ];
    assert_listed(emit, &lines);
}

#[test]
fn names_and_comments_cannot_pose_as_code() {
    let emit = |asm: &mut Assembler| {
        let label = asm.named_label("größe\nret");
        asm.bind(label);
        asm.comment("one\r\n     0  d65f03c0  ret\x1b[2J");
        asm.b(label);
    };
    let lines = [
        "größe\\nret:",
        "                  // one",
        "                  //      0  d65f03c0  ret\\u{1b}[2J",
        "     0  14000000  b größe\\nret",
    ];
    assert_listed(emit, &lines);
}

#[test]
fn symbols_are_shown_by_name_and_odd_names_stay_text() {
    let emit = |asm: &mut Assembler| {
        let (main, resume) = (asm.named_label("main"), asm.label());
        let table = SymbolRef::new("table");
        asm.export("main", main);
        asm.export("on\nfault", resume);
        asm.bind(main);
        asm.adrp(X0, table.plus(24));
        asm.add_page_offset(X1, X0, table.plus(24));
        asm.trap_site(resume);
        asm.ldr(X0, X1.at(0));
        asm.bind(resume);
        for name in ["", "0x10", "a+4", "\"\0"] {
            asm.bl(SymbolRef::new(name));
        }
        asm.data_symbol(table.plus(-8));
    };
    let lines = [
        "main:  // exported",
        "     0  90000000  adrp x0, table+24",
        "     4  91000001  add x1, x0, :lo12:table+24",
        r#"     8  f9400020  ldr x0, [x1]  // a fault goes to "on\nfault""#,
        r#""on\nfault":  // exported"#,
        r#"     c  94000000  bl """#,
        r#"    10  94000000  bl "0x10""#,
        r#"    14  94000000  bl "a+4""#,
        r#"    18  94000000  bl "\"\0""#,
        "    1c            .quad table-8",
    ];
    assert_listed(emit, &lines);
}

#[test]
fn a_call_shows_its_stack_map_and_its_lazy_exit() {
    use arm64_asm::{LazyExit, RefSize, StackMap, StackSlot};

    let slots = [(-8, RefSize::Full), (20, RefSize::Compressed)];
    let slots = slots.map(|(offset, size)| StackSlot { offset, size });
    let mut parts = Code::default().into_parts();
    parts.bytes = [0xd63f_0040_u32; 3].map(u32::to_le_bytes).concat();
    (parts.stack_maps).push(StackMap::new(0, [X19].into(), [X20].into(), &slots));
    parts.lazy_exits.push(LazyExit::new(0, 8));
    let listing = Listing::new(&Code::from_parts(parts).unwrap()).to_string();
    let notes = "blr x2  // references: x19 w20 [x29-8] w[x29+20]  // lazy exit at start+0x8\n";
    assert!(listing.contains(notes), "{listing}");
}
