//! Where code is placed, and what happens when it cannot be.

use arm64_asm::prelude::*;
use arm64_asm::{FeatureSet, Platform, RelocationError};
use arm64_jit::{CodeMemory, Error, Options, install};

use super::process::{assert_traps, page_size};
use super::{assemble, new_memory, returning, run};

#[test]
fn pages_have_the_size_that_was_asked_of_the_emulator() {
    let asked = std::env::var("QEMU_PAGESIZE").map_or(page_size(), |size| size.parse().unwrap());
    assert_eq!(page_size(), asked);

    // The block that the second function shares with the first must outlive its release.
    let memory = new_memory(4 << 20);
    let first = memory.install(&returning(1, 0x5000)).unwrap();
    let large = assemble(|asm| asm.data_zeros(2 << 20));
    let large = memory.install(&large).unwrap();
    let last = memory.install(&returning(2, 100)).unwrap();
    drop(large);
    assert_eq!((run(&first), run(&last)), (1, 2));
    assert_eq!(first.address() % asked as u64, 0);
    assert_eq!(memory.usage().committed % asked, 0);
    assert!(memory.usage().committed < 2 << 20);
}

#[test]
fn small_functions_share_pages_and_give_them_back() {
    let (memory, code) = (new_memory(CodeMemory::MAX_CAPACITY), returning(7, 76));
    let functions: Vec<_> = (0..100_000)
        .map(|_| memory.install(&code).unwrap())
        .collect();
    assert_eq!(memory.usage().used, 8_000_000);
    assert!(memory.usage().committed < 16 << 20);
    assert!(functions.iter().step_by(997).all(|f| run(f) == 7));

    #[cfg(target_os = "linux")]
    {
        let resident = super::mappings::resident_bytes(functions[0].as_ptr(), 32 << 20);
        assert!((8_000_000..16 << 20).contains(&resident), "{resident}");
    }
    drop(functions);
    assert_eq!(memory.usage().used, 0);
    assert!(memory.usage().committed <= 1 << 20);
}

#[test]
fn a_full_memory_is_an_error_and_nothing_moves() {
    let memory = new_memory(1);
    let size = memory.usage().capacity / 8;
    let install = |value| memory.install(&returning(value, size - 4));
    let mut functions: Vec<_> = (0..8).map(|value| install(value).unwrap()).collect();
    let error = install(8).unwrap_err();
    assert!(matches!(error, Error::Full { free: 0, needed, .. } if needed == size));

    let freed = functions.remove(3).address();
    functions.insert(3, install(3).unwrap());
    assert_eq!(functions[3].address(), freed);
    drop(memory);
    assert!(functions.iter().map(run).eq(0..8));
}

#[test]
fn adrp_counts_pages_from_where_the_code_runs() {
    let memory = new_memory(1);
    let filler = memory.install(&returning(0, 0xfec)).unwrap();
    let target = filler.address() + 0x1000;
    let code = assemble(|asm| {
        (0..3).for_each(|_| asm.nop());
        asm.adrp(X0, Absolute(target));
        asm.ret();
    });
    let function = memory.install(&code).unwrap();
    assert_eq!(function.address() + 12, target - 4);
    // SAFETY: the code is readable.
    let word = unsafe { function.as_ptr().cast::<u32>().add(3).read() };
    assert_eq!((word, run(&function)), (0xb000_0000, target));
}

#[test]
fn functions_reach_each_other_and_keep_their_alignment() {
    let memory = new_memory(1 << 20);
    let callee = memory.install(&returning(5, 8)).unwrap();
    let mut asm = Assembler::new(Target::host());
    let (entry, foreign) = (asm.label(), asm.label());
    asm.align(65_536);
    asm.udf(0);
    asm.bind(entry);
    asm.b(Absolute(callee.address()));
    let caller = memory.install(&asm.finish().unwrap()).unwrap();
    assert_eq!((caller.address() % 65_536, caller.size()), (0, 8));
    // SAFETY: it returns a number.
    assert_eq!(unsafe { caller.at(entry).unwrap().call::<u64>(()) }, 5);
    assert_eq!(caller.address_of(entry).unwrap(), caller.address() + 4);
    assert!(matches!(caller.at(foreign), Err(Error::UnknownLabel)));
    let outside = caller.at_offset(9);
    assert!(matches!(outside, Err(Error::OutsideCode { .. })));
}

#[test]
fn refused_code_takes_no_room() {
    let memory = new_memory(1);
    let first = memory.install(&returning(1, 12)).unwrap();
    let branching = |distance: u64| assemble(|asm| asm.bl(Absolute(first.address() + distance)));
    assert!(memory.install(&branching(16 + 134_217_724)).is_ok());
    assert!(matches!(
        memory.install(&branching(16 + 134_217_728)),
        Err(Error::Relocation(RelocationError::OutOfReach { .. }))
    ));
    assert!(matches!(
        memory.install(&Code::default()),
        Err(Error::Empty)
    ));
    assert_eq!((memory.usage().used, run(&first)), (16, 1));

    for capacity in [0, CodeMemory::MAX_CAPACITY + 1, usize::MAX] {
        let memory = CodeMemory::new(Options::new().capacity(capacity));
        assert!(matches!(memory, Err(Error::Capacity(asked)) if asked == capacity));
    }
}

#[test]
fn code_that_runs_off_its_end_traps_also_in_reused_memory() {
    let memory = new_memory(1);
    for words in 1..=8 {
        drop(memory.install(&returning(1, 64)).unwrap());
        let without_ret = assemble(|asm| (0..words).for_each(|_| asm.nop()));
        let function = memory.install(&without_ret).unwrap();
        let _next = memory.install(&returning(2, 8)).unwrap();
        // SAFETY: the word after the code belongs to the function, and is readable.
        let after = unsafe { function.as_ptr().cast::<u32>().add(words).read() };
        assert_eq!(after, 0);
        if words == 4 {
            let name = "code_that_runs_off_its_end_traps_also_in_reused_memory";
            assert_traps(name, || _ = run(&function));
        }
    }
}

#[test]
fn a_missing_feature_is_named() {
    let host = FeatureSet::host().unwrap();
    let mut parts = returning(1, 8).into_parts();
    let missing = FeatureSet::ALL.difference(host).iter().next().unwrap();
    parts.features = host.with(missing);
    let error = install(&Code::from_parts(parts).unwrap()).unwrap_err();
    assert!(error.to_string().contains(missing.name()), "{error}");

    let mut asm = Assembler::new(Target::host().with(Feature::Lse));
    asm.ldadd(X0, X0, X1.at(0));
    let installed = install(&asm.finish().unwrap());
    assert_eq!(installed.is_ok(), host.contains(Feature::Lse));
}

#[test]
fn code_for_another_platform_is_refused_until_it_is_relabelled() {
    let memory = new_memory(1);
    let all = [
        Target::linux(),
        Target::android(),
        Target::apple(),
        Target::windows(),
    ];
    for target in all
        .into_iter()
        .filter(|target| target.platform() != Platform::HOST)
    {
        let mut asm = Assembler::new(target);
        asm.movz(X0, 1);
        asm.ret();
        let (code, platform) = (asm.finish().unwrap(), target.platform());
        for error in [install(&code), memory.install(&code)].map(Result::unwrap_err) {
            assert!(matches!(error, Error::Platform(named) if named == platform));
            for part in [
                &format!("{platform:?}"),
                &format!("{:?}", Platform::HOST),
                "Target::host()",
            ] {
                assert!(error.to_string().contains(part), "{error}");
            }
        }
        let mut parts = code.into_parts();
        parts.platform = Platform::HOST;
        assert_eq!(run(&install(&Code::from_parts(parts).unwrap()).unwrap()), 1);
    }
}

#[cfg(not(target_os = "linux"))]
#[test]
fn only_linux_guards_pages() {
    let memory = CodeMemory::new(Options::new().guarded(true)).unwrap();
    assert!(!memory.is_guarded());
    assert_eq!(run(&memory.install(&returning(1, 8)).unwrap()), 1);
}

/// On Linux its mappings are counted too, which takes a process of its own.
#[cfg(not(target_os = "linux"))]
#[test]
fn the_largest_code_runs() {
    let function = install(&largest()).unwrap();
    assert_eq!((function.size(), run(&function)), (Code::MAX_SIZE, 7));
}

/// It returns 7.
pub fn largest() -> Code {
    assemble(|asm| {
        asm.b(Relative(Code::MAX_SIZE as i64 - 8));
        asm.data_zeros(Code::MAX_SIZE - 12);
        asm.movz(X0, 7);
        asm.ret();
    })
}
