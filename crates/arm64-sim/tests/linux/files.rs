//! ELF files, whole and damaged.

use arm64_sim::Event;
use arm64_sim::asm::prelude::*;
use arm64_sim::linux::Process;
use proptest::prelude::*;

use crate::{code, config, exit, simulator};

// The offsets of fields in `program`.
const TYPE: usize = 16;
const MACHINE: usize = 18;
const ENTRY: usize = 24;
const HEADER_COUNT: usize = 56;
const TEXT: usize = 64;
const DATA: usize = TEXT + 56;
const CODE: usize = DATA + 56;
// Those within a program header.
const OFFSET: usize = 8;
const ADDRESS: usize = 16;
const STORED: usize = 32;
const SIZE: usize = 40;

/// It exits with the sum of the last byte of its data, which is 42, and the first of its zeros.
fn program() -> Vec<u8> {
    let code = code(|asm| {
        asm.adr(X1, Relative(0));
        asm.add(X1, X1, 4096);
        asm.ldrb(W0, X1.at(32));
        asm.ldrb(W2, X1.at(33));
        asm.strb(W0, X1.at(33));
        asm.add(X0, X0, X2);
        exit(asm);
    });
    let end = (CODE + code.bytes().len()) as u64;
    let fields: [(usize, &[u64]); 7] = [
        (2, &[2, 183, 1, 0]),
        (8, &[0x40_0000 + CODE as u64, TEXT as u64, 0]),
        (2, &[0, 0, 64, 56, 2, 0, 0, 0]),
        (4, &[1, 5]),
        (8, &[0, 0x40_0000, 0, end, end, 4096]),
        (4, &[1, 6]),
        (8, &[end, 0x40_1000 + end, 0, 1, 2, 4096]),
    ];
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    for (size, values) in fields {
        file.extend(
            values
                .iter()
                .flat_map(|it| it.to_le_bytes().into_iter().take(size)),
        );
    }
    [&file, code.bytes(), &[42, 99]].concat()
}

fn changed(offset: usize, bytes: &[u8]) -> Vec<u8> {
    let mut file = program();
    file[offset..][..bytes.len()].copy_from_slice(bytes);
    file
}

fn run(file: &[u8]) -> Result<Event, String> {
    let mut sim = simulator();
    (Process::new().start_elf(&mut sim, file)).map_err(|error| error.to_string())?;
    sim.set_fuel(Some(100));
    sim.resume().map_err(|fault| fault.to_string())
}

#[test]
fn a_program_runs_at_its_own_address_or_at_any() {
    assert_eq!(run(&program()), Ok(Event::Exited(42)));
    assert_eq!(run(&changed(TYPE, &[3])), Ok(Event::Exited(42)));
}

#[test]
fn each_refusal_names_its_cause() {
    let cases: [(usize, &[u8], &str); 17] = [
        (0, b"MZ", "not an ELF file"),
        (4, &[1], "not for little-endian AArch64"),
        (5, &[2], "not for little-endian AArch64"),
        (MACHINE, &[62], "not for little-endian AArch64"),
        (TYPE, &[1], "an object file"),
        (DATA, &[3], "dynamically linked"),
        (HEADER_COUNT, &[200], "program headers are cut off"),
        (ENTRY + 2, &[0x50], "entry point"),
        (ENTRY, &[CODE as u8 + 2], "entry point"),
        (TEXT + 4, &[4], "entry point"),
        (DATA + STORED, &[3], "larger than its memory"),
        (DATA + OFFSET, &[0], "misaligned"),
        (DATA + OFFSET + 2, &[1], "ends inside a segment"),
        (DATA + ADDRESS + 2, &[0], "out of order"),
        (DATA + SIZE + 5, &[1], "no room for its segment at 0x401"),
        (DATA + SIZE, &[0xff; 8], "no room for its segment at 0x401"),
        (DATA + 4, &[4], "protection forbids it"),
    ];
    for (offset, bytes, cause) in cases {
        let error = run(&changed(offset, bytes)).unwrap_err();
        assert!(error.contains(cause), "{offset}: {error}");
    }
    let mut library = changed(ENTRY, &[0; 8]);
    library[TYPE] = 3;
    assert!(run(&library).unwrap_err().contains("a shared library"));
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let (file, mut sim) = (program(), simulator());
    for length in 0..file.len() - 1 {
        assert!(Process::new().start_elf(&mut sim, &file[..length]).is_err());
    }
}

#[test]
fn a_refused_program_leaves_no_page_behind() {
    let mut sim = simulator();
    let too_large = changed(DATA + SIZE + 5, &[1]);
    assert!(Process::new().start_elf(&mut sim, &too_large).is_err());
    Process::new().start_elf(&mut sim, &program()).unwrap();
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn damaged_headers_never_panic(
        damage in prop::collection::vec(
            (0..CODE - 8, prop_oneof![Just(0), Just(0xff), any::<u8>()], 1..=8_usize),
            1..4,
        ),
    ) {
        let mut file = program();
        for (offset, byte, count) in damage {
            file[offset..][..count].fill(byte);
        }
        let _ = run(&file);
    }
}
