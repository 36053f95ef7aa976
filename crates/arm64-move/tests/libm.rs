//! Moves the start of every function of the C maths library, overwrites the original with a jump to
//! the copy, and compares the results. `--nocapture` shows the counts.
//!
//! It changes the library for the whole process, so it is the only test in this program.

#![cfg(all(target_arch = "aarch64", target_os = "linux", target_env = "gnu"))]

use std::arch::aarch64::uint64x2_t;
use std::arch::asm;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::{fs, mem, ptr, slice};

use arm64_move::asm::prelude::*;
use arm64_move::{ErrorKind, Run};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};

const GIB: usize = 1 << 30;
/// The room for each moved run, and for all of them.
const SLOT: usize = 512;
const AREA: usize = 4 << 20;
const ANY_ACCESS: i32 = libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC;

struct Function {
    name: String,
    words: Vec<u32>,
}

/// Every exported function, by its address in this process.
fn functions() -> BTreeMap<usize, Function> {
    // SAFETY: the names are C strings, and `dladdr` fills `info`, whose name the loader keeps.
    let (base, path) = unsafe {
        let library = libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null());
        let mut info: libc::Dl_info = mem::zeroed();
        assert_ne!(
            libc::dladdr(libc::dlsym(library, c"cos".as_ptr()), &mut info),
            0
        );
        (
            info.dli_fbase.expose_provenance(),
            CStr::from_ptr(info.dli_fname),
        )
    };
    let bytes = fs::read(path.to_str().unwrap()).unwrap();
    let file = ElfFile64::<Endianness>::parse(&*bytes).unwrap();
    let symbols = file.dynamic_symbols();
    let symbols = symbols.filter(|one| one.is_definition() && one.kind() == SymbolKind::Text);
    let function = |symbol: object::read::elf::ElfSymbol64<'_, '_>| {
        let (address, name) = (
            base + symbol.address() as usize,
            symbol.name().unwrap().into(),
        );
        let start = ptr::with_exposed_provenance(address);
        // SAFETY: the symbol's bytes are mapped, and nothing writes to them yet.
        let words = unsafe { slice::from_raw_parts(start, symbol.size() as usize / 4) }.to_vec();
        (address, Function { name, words })
    };
    symbols.map(function).collect()
}

fn map(size: usize, protection: i32) -> usize {
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    // SAFETY: a new mapping, at an address of the system's choice.
    let start = unsafe { libc::mmap(ptr::null_mut(), size, protection, flags, -1, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    start.expose_provenance()
}

fn allow_any_access(start: usize, end: usize) {
    // SAFETY: this only reads a setting.
    let start = start - start % unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let first = ptr::with_exposed_provenance_mut(start);
    // SAFETY: this only adds rights.
    assert_eq!(unsafe { libc::mprotect(first, end - start, ANY_ACCESS) }, 0);
}

/// # Safety
///
/// The bytes at `address` must be writable, and no code may be running there.
unsafe fn install(code: &Code, address: usize) {
    let (start, len) = (
        ptr::with_exposed_provenance_mut(address),
        code.bytes().len(),
    );
    // SAFETY: the caller's promise.
    unsafe {
        code.relocate(slice::from_raw_parts_mut(start, len), address as u64)
            .unwrap();
        arm64_cpu::flush_instruction_cache(start, start, len).unwrap();
    }
}

/// A register that is close to `value`, whether it is read as a float, a double or a long double.
fn argument(value: f64) -> uint64x2_t {
    let (bits, single) = (value.to_bits(), u64::from((value as f32).to_bits()));
    let exponent = (bits >> 52 & 0x7ff) + (16383 - 1023);
    let quad = bits & 1 << 63 | exponent << 48 | bits << 12 >> 16;
    // SAFETY: any bits are a vector.
    unsafe { mem::transmute([bits >> 32 << 32 | single, quad]) }
}

/// All that a function of the library can give.
#[derive(Debug, PartialEq)]
struct Results {
    x0: usize,
    vectors: [u128; 2],
    fpsr: u64,
    fpcr: u64,
    errno: i32,
    memory: [u64; 24],
}

/// Calls a function of any of the library's signatures. `memory` is a multiple of 4 GiB, so each of
/// x0 to x2 is both a valid pointer and, in its low half, a small `int`.
///
/// # Safety
///
/// `address` must be such a function, and `memory` writable.
unsafe fn call(address: usize, memory: usize, [first, second]: [f64; 2]) -> Results {
    let buffer = ptr::with_exposed_provenance_mut::<[u64; 24]>(memory);
    let (mut x0, mut v0, mut v1) = (memory, argument(first), argument(second));
    let (fpsr, fpcr);
    // SAFETY: the caller's promise. The floating-point state is put back to its default.
    unsafe {
        *buffer = [0; 24];
        *libc::__errno_location() = 0;
        asm!(
            "msr fpsr, xzr", "blr x9", "mrs x9, fpsr", "mrs x10, fpcr", "msr fpcr, xzr",
            inout("x9") address => fpsr, inout("x10") 0_u64 => fpcr,
            inout("x0") x0, in("x1") memory + 64, in("x2") memory + 128,
            inout("v0") v0, inout("v1") v1, in("v2") argument(0.75), in("v3") argument(1.25),
            clobber_abi("C"),
        );
        Results {
            x0,
            vectors: mem::transmute::<[uint64x2_t; 2], [u128; 2]>([v0, v1]),
            fpsr,
            fpcr,
            errno: *libc::__errno_location(),
            memory: *buffer,
        }
    }
}

/// `count` words: four that jump to `address`, and the rest undefined.
fn patch(count: usize, address: usize) -> Code {
    let mut asm = Assembler::new(Target::linux());
    asm.ldr(X16, Relative(8));
    asm.br(X16);
    asm.data_u64(address as u64);
    asm.data_zeros(4 * count - asm.offset());
    asm.finish().unwrap()
}

#[test]
fn every_function_of_libm_gives_the_same_results_with_its_start_moved() {
    let functions = functions();
    assert!(functions.len() > 300, "{} functions", functions.len());
    let (first, last) = (functions.first_key_value(), functions.last_key_value());
    allow_any_access(*first.unwrap().0, last.unwrap().0 + 64);
    // The first mapping usually lies beside the library. The second has 1 GiB free on each side.
    let usual = map(AREA, ANY_ACCESS);
    let memory = (map(7 * GIB, libc::PROT_NONE) + GIB).next_multiple_of(4 * GIB);
    let far = memory + 4096;
    allow_any_access(memory, far + AREA);

    let inputs = [[0.3, 2.5], [-7.5, 0.6], [123.0, -3.0], [1e-30, 1e30]];
    // SAFETY: each address that this gets is a function of the library, or its moved start.
    let results = |address| inputs.map(|input| unsafe { call(address, memory, input) });
    // The first calls may go through the dynamic linker.
    functions.keys().for_each(|&address| _ = results(address));
    let expected = Vec::from_iter(functions.keys().map(|&address| results(address)));

    for (most, area) in [(4, far), (4, usual), (12, far)] {
        let (mut entries, mut refused) = (Vec::new(), Vec::new());
        for (index, (&address, function)) in functions.iter().enumerate() {
            let (count, moved) = (function.words.len().min(most), area + SLOT * index);
            let run = Run::start_of(&function.words, address as u64, count).scratch([X16, X17]);
            let code = match run.assemble(Target::linux()) {
                Ok(code) => code,
                Err(error) => {
                    println!("{}: {error}", function.name);
                    refused.push(error.kind());
                    entries.push(address);
                    continue;
                }
            };
            assert!(code.bytes().len() <= SLOT && moved + SLOT <= area + AREA);
            // SAFETY: both are writable, and this is the only thread that uses the library.
            unsafe {
                install(&code, moved);
                // A function with no room for the jump stays as it is, and its copy is called.
                if count >= 4 {
                    install(&patch(count, moved), address);
                }
            }
            entries.push(if count >= 4 { address } else { moved });
        }
        for ((function, entry), expected) in functions.values().zip(entries).zip(&expected) {
            assert_eq!(results(entry), *expected, "{}", function.name);
        }

        let (all, distance) = (functions.len(), area.abs_diff(*first.unwrap().0) >> 20);
        let moved = all - refused.len();
        println!("up to {most} words, {distance} MiB away: {moved} of {all} moved");
        assert!(
            refused
                .iter()
                .all(|&kind| kind == ErrorKind::ReferenceFromOutside)
        );
        assert!(refused.len() * 100 <= all * most);

        for (&address, function) in &functions {
            let mut asm = Assembler::new(Target::linux());
            function
                .words
                .iter()
                .take(most)
                .for_each(|&word| asm.inst(word));
            // SAFETY: as above.
            unsafe { install(&asm.finish().unwrap(), address) };
        }
    }
}
