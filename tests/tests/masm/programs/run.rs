//! Assembling a program, running it, and comparing it with the model.

use std::collections::{BTreeSet, HashMap};

use arm64_masm::prelude::*;
use arm64_masm::{Coverage, Erratum};
use arm64_sim::GuardedMemory;
use arm64_tests::machine::{Program, State, host_function, install, machine, target};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::calls::{Digest, Function, Shuffle, digest, shuffle};
use super::context::{Context, Outcome, Outside};
use super::model::Model;
use super::operands::{GENERAL, LOG, MEMORY, MEMORY_BYTES, SPARE};
use crate::model::state;

/// More than any program has sites.
const COUNTERS: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Recorded {
    Nothing,
    Lines,
    Counts,
}

/// The assembler's settings, none of which may change what a program does.
#[derive(Clone, Debug)]
pub struct Options {
    coverage: Recorded,
    errata: Vec<Erratum>,
    missing: Vec<Feature>,
    scratch: RegList,
    has_debug_code: bool,
    has_abort_handler: bool,
    has_symbols: bool,
}

pub fn options() -> impl Strategy<Value = Options> {
    use Recorded::*;
    let errata = &[Erratum::A53MultiplyAccumulate, Erratum::A53PageAddress];
    let features = &[Feature::Lse, Feature::Mops, Feature::Jscvt, Feature::Cssc];
    let scratch = vec![
        RegList::from([X16, X17]).with(V31),
        RegList::from([X10, X17]).with(V29),
        RegList::from([X4, X16, X17]).with(V2).with(V31),
    ];
    let parts = (
        select(&[Nothing, Nothing, Lines, Counts, Counts]),
        prop_oneof![Just(vec![]), subsequence(errata, 1..=2)],
        subsequence(features, 0..=4),
        select(scratch),
        any::<[bool; 3]>(),
    );
    parts.prop_map(
        |(coverage, errata, missing, scratch, [has_debug_code, has_abort_handler, has_symbols])| {
            Options {
                coverage,
                errata,
                missing,
                scratch,
                has_debug_code,
                has_abort_handler,
                has_symbols,
            }
        },
    )
}

/// The registers at the start. They print briefly, since only the operands matter.
#[derive(Clone)]
pub struct Start(State);

impl std::fmt::Debug for Start {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{:x?}",
            Vec::from_iter(GENERAL.iter().map(|&x| (x, self.0.get(x))))
        )
    }
}

pub fn start() -> impl Strategy<Value = Start> {
    state(GENERAL).prop_map(Start)
}

/// What all the programs of a test share.
pub struct Runner {
    increment: arm64_sim::Function,
    digest: u64,
    shuffle: u64,
    guard: GuardedMemory,
}

/// What a program that passed has covered.
pub struct Covered {
    pub bytes: usize,
    pub kinds: BTreeSet<&'static str>,
}

fn address_of<T>(values: &mut [T]) -> u64 {
    values.as_mut_ptr().expose_provenance() as u64
}

impl Runner {
    pub fn new() -> Self {
        let mut asm = Assembler::new(target());
        asm.bti(Bti::C);
        asm.add(X0, X0, 1);
        asm.ret();
        Self {
            increment: install(&asm.finish().unwrap()),
            digest: host_function(digest as Digest),
            shuffle: host_function(shuffle as Shuffle),
            guard: machine().reserve(2 * GuardedMemory::PAGE_SIZE).unwrap(),
        }
    }

    /// Panics unless the first of `functions` does what the model says.
    pub fn check(
        &self,
        functions: &[Function],
        options: &Options,
        Start(mut before): Start,
    ) -> Covered {
        // Of `u128`, so that it is aligned for any atomic access.
        let pattern =
            |index| (index as u128 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        let mut memory = Vec::from_iter((0..MEMORY_BYTES / 16).map(pattern));
        let bytes_of =
            |memory: &[u128]| Vec::from_iter(memory.iter().flat_map(|it| it.to_le_bytes()));
        before.set(MEMORY, address_of(&mut memory));
        let mut model = Model {
            state: before.clone(),
            clobbered: options.scratch | RegList::from([SPARE, LOG, X16, X17, LR]),
            are_flags_lost: false,
            memory: bytes_of(&memory),
            log: Vec::new(),
            jumps: false,
            is_returning: false,
            callees: functions.to_vec(),
            runs: HashMap::new(),
            kinds_run: BTreeSet::new(),
        };
        model.call(0);

        // The rest is for a program that goes wrong, so that it gets as far as the comparison.
        let logged: usize = model.log.iter().map(|(_, entry)| entry.len()).sum();
        let (mut log, mut counts) = (vec![0_u64; 4 * logged + (1 << 16)], vec![0_u64; COUNTERS]);
        before.set(LOG, address_of(&mut log));
        let outside = Outside {
            memory: before.get(MEMORY),
            increment: self.increment.address(),
            digest: self.digest,
            shuffle: self.shuffle,
            guard: self.guard.address() + GuardedMemory::PAGE_SIZE as u64,
            are_named: options.has_symbols,
        };
        let coverage = match options.coverage {
            Recorded::Nothing => Coverage::Off,
            Recorded::Lines => Coverage::Lines,
            Recorded::Counts => Coverage::Counts {
                address: address_of(&mut counts),
                capacity: COUNTERS,
            },
        };
        let mut context = None;
        let emit = |masm: &mut MacroAssembler| {
            context = Some(options.emit(masm, functions, outside, coverage))
        };
        let program = Program::try_linked(options.assembler(), &outside.symbols(), emit)
            .unwrap_or_else(|error| panic!("the program is refused: {error}"));
        // SAFETY: the code touches only itself, the test's stack and the three vectors, unless a
        // macro is wrong.
        let after = unsafe { program.run(&before) };

        let mut rest = &log[..];
        for (number, (name, expected)) in model.log.iter().enumerate() {
            let actual;
            (actual, rest) = rest.split_at(expected.len());
            assert!(
                actual == expected,
                "log entry {number}, after {name}, is\n{actual:x?}, not\n{expected:x?}"
            );
        }
        assert_eq!(
            after.get(LOG) - before.get(LOG),
            8 * logged as u64,
            "the log's length"
        );
        after.assert_is(&model, model.clobbered, &"the program");
        let difference = bytes_of(&memory)
            .iter()
            .zip(&model.memory)
            .position(|(a, b)| a != b);
        assert_eq!(difference, None, "the first wrong byte of the memory");
        let outcome = Outcome {
            code: program.code(),
            counts: &counts,
            runs: &model.runs,
        };
        context
            .unwrap()
            .expectations
            .iter()
            .for_each(|expectation| expectation(&outcome));
        if options.errata.contains(&Erratum::A53MultiplyAccumulate) {
            assert_no_multiplication_follows_an_access(&outcome);
        }
        // In longer code an island may come due, and then at a slightly different place.
        if coverage == Coverage::Lines && program.code().bytes().len() < 20 << 10 {
            let [plain, with_lines] = [Coverage::Off, coverage].map(|coverage| {
                let mut masm = options.assembler();
                options.emit(&mut masm, functions, outside, coverage);
                masm.finish().unwrap()
            });
            assert!(
                plain.bytes() == with_lines.bytes(),
                "recording lines changes the code"
            );
        }
        Covered {
            bytes: program.code().bytes().len(),
            kinds: model.kinds_run,
        }
    }
}

impl Options {
    fn assembler(&self) -> MacroAssembler {
        MacroAssembler::new(
            self.missing
                .iter()
                .fold(target(), |target, &it| target.without(it)),
        )
    }

    /// Emits a call of the first of `functions`, and all of them.
    fn emit(
        &self,
        masm: &mut MacroAssembler,
        functions: &[Function],
        outside: Outside,
        coverage: Coverage,
    ) -> Context {
        masm.set_coverage(coverage);
        self.errata
            .iter()
            .for_each(|&erratum| _ = masm.set_workaround(erratum, true));
        masm.set_scratch_registers(self.scratch);
        masm.set_debug_code(self.has_debug_code);
        masm.set_abort_handler(self.has_abort_handler.then_some(outside.at("increment", 0)));
        let (labels, end) = (
            Vec::from_iter(functions.iter().map(|_| masm.label())),
            masm.label(),
        );
        let mut context = Context {
            outside,
            is_counting: matches!(coverage, Coverage::Counts { .. }),
            avoids_page_ends: self.errata.contains(&Erratum::A53PageAddress),
            are_flags_lost: false,
            target: end,
            frame: None,
            locals: 0,
            callees: Vec::new(),
            depth: 0,
            open_blocks: 0,
            step: std::ptr::null(),
            expectations: Vec::new(),
        };
        masm.bl(labels[0]);
        masm.b(end);
        let mut order = Vec::from_iter(0..functions.len());
        order.sort_by_key(|&index| functions[index].position);
        for index in order {
            masm.bind(labels[index]);
            context.callees = labels[index + 1..].to_vec();
            functions[index].emit(masm, &mut context);
        }
        masm.bind(end);
        masm.set_coverage(Coverage::Off);
        context
    }
}

/// The only wide multiply-accumulates here are `madd` and `msub`.
fn assert_no_multiplication_follows_an_access(outcome: &Outcome<'_>) {
    let (mut start, len) = (0_usize, outcome.code.bytes().len());
    for data in outcome.code.data_ranges().chain(std::iter::once(len..len)) {
        for at in (start.next_multiple_of(4) + 4..data.start).step_by(4) {
            let word = outcome.word_at(at);
            let accumulates = word >> 21 == 0x4d8 && word >> 10 & 31 != 31;
            let is_hazard = accumulates && outcome.word_at(at - 4) & 0x0a00_0000 == 0x0800_0000;
            assert!(!is_hazard, "a multiplication follows an access, at {at:#x}");
        }
        start = data.end;
    }
}
