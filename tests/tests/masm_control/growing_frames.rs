//! Frames that get their locals and their saved registers while the body is emitted.

use arm64_masm::asm::operand::MemMode;
use arm64_masm::prelude::*;
use arm64_masm::{Coverage, Erratum};
use arm64_sim::{Protection, Simulator};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::stepping::*;

/// The ninth argument, which is on the stack.
const INCOMING: u64 = 1_000_000;

#[derive(Clone, Copy, Debug)]
enum Exit {
    Return,
    ToLabel,
    ToRegister,
    ToAddress,
}

#[derive(Clone, Debug)]
enum Step {
    /// Adds a local, and writes its first and its last byte.
    Local(usize),
    /// Adds the registers, and overwrites them.
    Registers(RegList),
    /// Leaves if x0 is the number of this step.
    Leave(Exit),
    Push,
    CallC,
    Incoming,
    /// A literal, and a branch over more code than it reaches.
    Island,
    /// Cold code, which is always run.
    Cold(Box<Step>),
}

#[derive(Clone, Debug)]
struct Function {
    target: Target,
    layout: FrameLayout,
    initial: usize,
    steps: Vec<Step>,
    /// Without one, it ends with `leave_frame`.
    last: Option<Exit>,
}

fn functions() -> impl Strategy<Value = Function> {
    use Exit::*;
    let exit = || select(&[Return, Return, ToLabel, ToRegister, ToAddress]);
    let some =
        any::<(u32, u32, u32)>().prop_map(|(x, v, few)| RegList::from_masks(x & few, v & few));
    let plain = prop_oneof![
        8 => select(&[1, 2, 3, 4, 8, 8, 16, 24, 100]).prop_map(Step::Local),
        2 => select(&[1000, 4096, 9000, 20_000, 70_000]).prop_map(Step::Local),
        6 => some.prop_map(|some| Step::Registers(some & KEPT)),
        1 => Just(Step::Registers(KEPT)),
        6 => exit().prop_map(Step::Leave),
        2 => Just(Step::CallC),
        1 => Just(Step::Incoming),
    ];
    let step = prop_oneof![
        24 => plain.clone(),
        4 => plain.prop_map(|step| Step::Cold(Box::new(step))),
        2 => Just(Step::Push),
        1 => Just(Step::Island),
    ];
    let new = FrameLayout::new();
    let layouts = vec![new.with_bti(), new.with_signed_return().uses([X20])];
    let targets = vec![
        Target::linux(),
        Target::android(),
        Target::apple(),
        Target::windows(),
    ];
    let parts = (select(targets), select(layouts), select(&[0, 0, 8, 32]));
    (parts, vec(step, 0..10), prop::option::of(exit())).prop_map(
        |((target, layout, initial), steps, last)| Function {
            target: target.with(Feature::Bti).with(Feature::PAuth),
            layout,
            initial,
            steps,
            last,
        },
    )
}

/// What a growing frame has come to.
#[derive(Clone, Debug, Default)]
struct Size {
    /// Each local's offset from x29.
    offsets: Vec<i64>,
    used: RegList,
}

struct Compiler<'a> {
    masm: MacroAssembler,
    cold: ColdQueue<'a, Self>,
    frame: Option<Frame>,
    /// For the frame that is sized beforehand.
    known: Option<&'a Size>,
    size: Size,
    /// The first and the last byte of each local of the hot path, with their value.
    bytes: Vec<(Mem, usize)>,
    /// Two functions that add 1.
    callees: (Label, u64),
}

impl<'a> WritesColdCode<'a> for Compiler<'a> {
    fn cold_parts(&mut self) -> (&mut MacroAssembler, &mut ColdQueue<'a, Self>) {
        (&mut self.masm, &mut self.cold)
    }
}

impl<'a> Compiler<'a> {
    /// The function sums in x9: its stack argument, 1 for each call, and at its exit the locals.
    fn compile(
        function: &'a Function,
        mut masm: MacroAssembler,
        known: Option<&'a Size>,
        host: u64,
    ) -> (Code, Size) {
        let frame = masm.enter_frame(match known {
            None => function.layout.locals(function.initial).growing(),
            Some(size) => {
                let lowest = size
                    .offsets
                    .iter()
                    .min()
                    .map_or(0, |offset| -offset as usize);
                let layout = function.layout.uses(size.used);
                layout.locals(lowest.max(function.initial))
            }
        });
        let mut this = Self {
            callees: (masm.label(), host),
            masm,
            cold: ColdQueue::new(),
            frame: Some(frame),
            known,
            size: Size::default(),
            bytes: Vec::new(),
        };
        this.masm.mov(X9, 0);
        for (number, step) in function.steps.iter().enumerate() {
            this.step(number, step, this.bytes.clone());
        }
        match function.last {
            Some(exit) => {
                this.leave(exit, &this.bytes.clone());
                this.place_cold_code();
                this.masm.end_frame(this.frame.take().unwrap());
            }
            None => {
                this.place_cold_code();
                this.sum(&this.bytes.clone());
                this.masm.leave_frame(this.frame.take().unwrap());
                this.masm.ret();
            }
        }
        this.masm.bind(this.callees.0);
        this.masm.bti(Bti::C);
        this.masm.add(X0, X0, 1);
        this.masm.ret();
        (this.masm.finish().unwrap(), this.size)
    }

    fn step(&mut self, number: usize, step: &'a Step, live: Vec<(Mem, usize)>) {
        let (masm, frame) = (&mut self.masm, self.frame.as_ref().unwrap());
        match *step {
            Step::Local(bytes) => {
                let local = match self.known {
                    None => masm.add_local(frame, bytes),
                    Some(size) => FP.at(size.offsets[self.size.offsets.len()]),
                };
                let MemMode::Offset(offset) = local.mode() else {
                    panic!("{local}");
                };
                assert_eq!(offset % bytes.next_power_of_two().min(16) as i64, 0);
                self.size.offsets.push(offset);
                masm.mov(X10, imm(number + 1));
                for byte in [local, frame.part(local, bytes - 1)] {
                    masm.strb(W10, byte);
                    self.bytes.push((byte, number + 1));
                }
            }
            Step::Registers(registers) => {
                if self.known.is_none() {
                    masm.add_saved_registers(frame, registers);
                }
                self.size.used = self.size.used | registers;
                registers.general().for_each(|it| masm.mov(it, 5));
                registers.vector().for_each(|it| masm.fmov(it.d(), 5.0));
            }
            Step::Leave(exit) => {
                let over = masm.label();
                masm.compare_and_branch(X0, imm(number), Cond::Ne, over);
                self.leave(exit, &live);
                self.masm.bind(over);
            }
            Step::Push => masm.push((X0, X9, X0)),
            Step::CallC => {
                let call = CCall::new(Absolute(self.callees.1)).arg(X9).result(X9);
                masm.push(X0);
                masm.call_c(&(0..9).fold(call, |call, _| call.arg(X0)));
                masm.pop(X0);
            }
            Step::Incoming => {
                masm.ldr(X10, frame.incoming(0));
                masm.add(X9, X9, X10);
            }
            Step::Island => {
                let over = masm.label();
                masm.fmov(D0, 0.123);
                masm.tbz(X0, 63, over);
                (0..8300).for_each(|_| masm.udf(0));
                masm.bind(over);
            }
            Step::Cold(ref step) => {
                let back = masm.label();
                let slow = self.cold(move |this| {
                    let hot = this.bytes.clone();
                    this.step(number, step, live);
                    this.bytes = hot;
                    this.masm.b(back);
                });
                self.masm.tbz(X0, 63, slow);
                self.masm.bind(back);
            }
        }
    }

    fn sum(&mut self, live: &[(Mem, usize)]) {
        for &(byte, _) in live {
            self.masm.ldrb(W10, byte);
            self.masm.add(X9, X9, X10);
        }
        self.masm.mov(X0, X9);
    }

    fn leave(&mut self, exit: Exit, live: &[(Mem, usize)]) {
        self.sum(live);
        let (masm, frame) = (&mut self.masm, self.frame.as_ref().unwrap());
        match exit {
            Exit::Return => masm.return_from(frame),
            Exit::ToLabel => masm.tail_call_from(frame, self.callees.0),
            Exit::ToAddress => masm.tail_call_from(frame, Absolute(self.callees.1)),
            Exit::ToRegister => {
                masm.adr(LR, self.callees.0);
                masm.tail_call_from(frame, LR);
            }
        }
    }
}

/// The function's result for `argument`.
fn model(function: &Function, argument: usize) -> u64 {
    let at_exit = |exit| u64::from(!matches!(exit, Exit::Return));
    let mut sum = 0;
    for (number, step) in function.steps.iter().enumerate() {
        let (step, is_cold) = match step {
            Step::Cold(step) => (&**step, true),
            _ => (step, false),
        };
        match *step {
            Step::Local(_) if !is_cold => sum += 2 * (number as u64 + 1),
            Step::Leave(exit) if number == argument => return sum + at_exit(exit),
            Step::CallC => sum += 1,
            Step::Incoming => sum += INCOMING,
            _ => {}
        }
    }
    sum + function.last.map_or(0, at_exit)
}

fn start(sim: &mut Simulator, address: u64, argument: usize) {
    let arguments = (
        argument as u64,
        0_u64,
        0_u64,
        0_u64,
        0_u64,
        0_u64,
        0_u64,
        0_u64,
        INCOMING,
    );
    sim.start(address, arguments).unwrap();
}

/// An argument for each exit.
fn arguments(function: &Function) -> impl Iterator<Item = usize> {
    let leaves = |&number: &usize| {
        matches!(
            function.steps.get(number),
            None | Some(Step::Leave(_) | Step::Cold(_))
        )
    };
    (0..=function.steps.len()).filter(leaves)
}

#[test]
fn it_does_what_a_fixed_frame_does_in_at_most_two_more_instructions() {
    let seen = std::cell::RefCell::new(std::collections::BTreeSet::new());
    check(96, functions(), |function| {
        let mut sim = Simulator::new(function.target);
        let host = sim.host_function(|_: &mut Simulator, value: u64| value + 1);
        let compile =
            |known| Compiler::compile(&function, MacroAssembler::new(function.target), known, host);
        let (growing, size) = compile(None);
        let codes = [compile(Some(&size)).0, growing];
        let addresses = codes.each_ref().map(|code| sim.install(code).unwrap());
        // An island goes where the code's size puts it, and may need a jump.
        let has_island = function.steps.iter().any(|it| matches!(it, Step::Island));
        for argument in arguments(&function) {
            let [fixed, growing] = [0, 1].map(|index| {
                start(&mut sim, addresses[index], argument);
                let (result, executed) = run_unwinding(&mut sim, &codes[index], addresses[index]);
                assert_eq!(result, model(&function, argument), "{index}, {argument}");
                executed
            });
            if !has_island {
                seen.borrow_mut().insert(growing - fixed);
                assert!(growing <= fixed + 2, "{growing} against {fixed}");
            }
        }
    });
    assert_eq!(Vec::from_iter(seen.into_inner()), [1, 2]);
}

#[test]
fn it_works_with_counters_and_workarounds() {
    check(48, functions(), |function| {
        let mut sim = Simulator::new(function.target);
        let host = sim.host_function(|_: &mut Simulator, value: u64| value + 1);
        let capacity = 2000;
        let address = sim
            .allocate(&vec![0; 8 * capacity], Protection::ReadWrite)
            .unwrap();
        let mut masm = MacroAssembler::new(function.target);
        masm.set_coverage(Coverage::Counts { address, capacity });
        masm.set_workaround(Erratum::A53MultiplyAccumulate, true);
        let (code, _) = Compiler::compile(&function, masm, None, host);
        assert!(code.source_positions().all(|it| it.file() == file!()));
        let entry = sim.install(&code).unwrap();
        for argument in arguments(&function) {
            start(&mut sim, entry, argument);
            sim.resume().unwrap();
            assert_eq!(sim.registers().get(X0), model(&function, argument));
        }
        let mut count = [0; 8];
        sim.read(address, &mut count).unwrap();
        assert_eq!(
            u64::from_le_bytes(count),
            arguments(&function).count() as u64
        );
    });
}

#[test]
fn the_prologue_is_that_of_the_fixed_frame_up_to_the_largest() {
    let odd = KEPT.without(X19).without(V8);
    for bytes in [
        0,
        16,
        20_464,
        20_480,
        (1 << 28) + 4112,
        FrameLayout::MAX_LOCALS,
    ] {
        for used in [RegList::EMPTY, odd, KEPT] {
            let fixed = assemble(|masm| {
                let frame = masm.enter_frame(FrameLayout::new().uses(used).locals(bytes));
                masm.end_frame(frame);
            });
            let growing = assemble(|masm| {
                let frame = masm.enter_frame(FrameLayout::new().growing());
                if bytes > 0 {
                    _ = masm.add_local(&frame, bytes);
                }
                masm.add_saved_registers(&frame, used);
                masm.unreachable();
                masm.end_frame(frame);
            });
            assert!(growing.bytes().starts_with(fixed.bytes()), "{bytes}");
            assert_eq!(growing.bytes().len(), 88 + 4);
        }
    }
}

#[test]
fn returns_share_an_epilogue_and_a_mark_stays_with_its_jump() {
    let code = assemble(|masm| {
        let frame = masm.enter_frame(FrameLayout::new().growing());
        (0..3).for_each(|_| masm.return_from(&frame));
        masm.mark(7);
        masm.tail_call_from(&frame, X3);
        masm.end_frame(frame);
    });
    let word_at =
        |offset: usize| u32::from_le_bytes(code.bytes()[offset..][..4].try_into().unwrap());
    let words = (0..code.bytes().len()).step_by(4).map(word_at);
    let (ret, br_x16) = (0xd65f_03c0, 0xd61f_0200);
    assert_eq!(words.filter(|&word| word == ret).count(), 1);
    let marked = code.marks().iter().map(|mark| word_at(mark.offset()));
    assert_eq!(Vec::from_iter(marked), [br_x16]);
}

#[test]
fn cold_code_may_add_locals_after_the_frame_is_closed_and_finds_the_arguments() {
    for has_hot_use in [false, true] {
        let code = assemble(|masm| {
            let frame = masm.enter_frame(FrameLayout::new().growing().uses([X19]));
            let slow = masm.cold_in(&frame, |masm, frame| {
                let local = masm.add_local(frame, 5000);
                masm.add_saved_registers(frame, [X19]);
                masm.ldr(X19, frame.incoming(0));
                masm.str(X19, local);
                masm.push((XZR, XZR));
                masm.ldr(X0, local);
                masm.return_from(frame);
            });
            masm.cbz(X0, slow);
            if has_hot_use {
                masm.ldr(X0, frame.incoming(0));
            }
            masm.leave_frame(frame);
            masm.ret();
        });
        let mut sim = Simulator::new(Target::linux());
        let entry = sim.install(&code).unwrap();
        start(&mut sim, entry, 0);
        assert_eq!(run_unwinding(&mut sim, &code, entry).0, INCOMING);
    }
}

#[test]
fn a_function_inside_another_has_a_frame_of_its_own_also_after_a_reset() {
    let mut masm = MacroAssembler::new(Target::linux());
    let dropped = masm.enter_frame(FrameLayout::new().growing());
    masm.return_from(&dropped);
    masm.reset();
    for _ in 0..2 {
        let (inner, rest) = (masm.label(), masm.label());
        let outer = masm.enter_frame(FrameLayout::new().growing());
        masm.cbnz(X0, rest);
        masm.return_from(&outer);
        masm.bind(inner);
        let frame = masm.enter_frame(FrameLayout::new().growing());
        masm.add_saved_registers(&frame, [X21]);
        masm.mov(X21, 1);
        masm.return_from(&frame);
        masm.end_frame(frame);
        masm.bind(rest);
        masm.add_saved_registers(&outer, [X19, X20, X22]);
        masm.mov(X22, 7);
        masm.mov(X0, X22);
        masm.return_from(&outer);
        masm.end_frame(outer);
        let code = masm.finish().unwrap();
        assert_eq!([0, 1].map(|argument| result_of(&code, argument)), [0, 7]);
    }
}

#[test]
fn an_added_register_may_be_a_scratch_register_or_the_stack_pointer() {
    let code = assemble(|masm| {
        let frame = masm.enter_frame(FrameLayout::new().growing());
        masm.add_saved_registers(&frame, [X19, X28]);
        masm.set_scratch_registers([X19]);
        masm.switch_stack_pointer(X28);
        masm.add(X0, X0, 0x1234_5678);
        masm.push(X0);
        masm.return_from(&frame);
        masm.end_frame(frame);
    });
    assert_eq!(result_of(&code, 1), 0x1234_5679);
}

#[test]
fn mistakes_are_refused_at_their_lines() {
    let growing = FrameLayout::new().growing();
    let in_frame = |cause, layout, emit: fn(&mut MacroAssembler, &Frame) -> u32| {
        assert_refused_at(cause, |masm| {
            let frame = masm.enter_frame(layout);
            let line = emit(masm, &frame);
            masm.return_from(&frame);
            masm.end_frame(frame);
            line
        });
    };
    in_frame("fixed size", FrameLayout::new(), |masm, frame| {
        line_of!(masm.add_local(frame, 8))
    });
    in_frame("1 GiB", growing, |masm, frame| {
        line_of!(masm.add_local(frame, usize::MAX))
    });
    in_frame("1 GiB", growing.locals(1), |masm, frame| {
        line_of!(masm.add_local(frame, 1 << 30))
    });
    in_frame("x29", growing, |masm, frame| {
        line_of!(masm.add_saved_registers(frame, [FP]))
    });
    in_frame("does not save", growing, |masm, _| {
        line_of!(masm.set_scratch_registers([X19]))
    });
    in_frame("`size`", growing, |_, frame| line_of!(frame.size()));
    in_frame("outside", growing, |masm, frame| {
        line_of!(frame.part(masm.add_local(frame, 8), 8))
    });
    in_frame("outside that local", growing, |masm, frame| {
        _ = masm.add_local(frame, 8);
        line_of!(frame.part(masm.add_local(frame, 8), 8))
    });
    assert_refused_at("runs on into `end_frame`", |masm| {
        let frame = masm.enter_frame(growing);
        line_of!(masm.end_frame(frame))
    });
    for layout in [growing, FrameLayout::new()] {
        assert_refused_at("still open at this `ret`", |masm| {
            let (frame, line, resume) = (masm.enter_frame(layout), line!(), masm.label());
            masm.trap_site(resume);
            masm.ldr(X0, X1.at(0));
            masm.return_from(&frame);
            masm.end_frame(frame);
            masm.bind(resume);
            masm.ret();
            line
        });
    }
    assert_refused_at("comes from another frame", |masm| {
        let entry = masm.label();
        masm.export("f", entry);
        masm.bind(entry);
        let (cold, line) = (masm.cold(|masm| masm.unreachable()), line!());
        let frame = masm.enter_frame(growing);
        masm.cbz(X0, cold);
        masm.return_from(&frame);
        masm.end_frame(frame);
        line
    });
    in_frame("into the saved x29", growing, |masm, frame| {
        let (local, line) = (masm.add_local(frame, 8), line!());
        masm.str(Q0, local);
        line
    });
    assert_refused_at("never ended", |masm| line_of!(masm.enter_frame(growing)));
    assert_refused_at("before a finish or reset", |masm| {
        let frame = masm.enter_frame(growing);
        masm.reset();
        let line = line_of!(masm.add_local(&frame, 8));
        masm.return_from(&frame);
        masm.end_frame(frame);
        line
    });
    assert_refused_at("the frame is closed", |masm| {
        let frame = masm.enter_frame(growing);
        let line = line!() + 1;
        _ = masm.cold_in(&frame, |masm, it| masm.add_saved_registers(it, [X19]));
        masm.leave_frame(frame);
        line
    });
    assert_refused_at("scratch register", |masm| {
        masm.set_scratch_registers(RegList::EMPTY);
        let (frame, line) = (masm.enter_frame(growing), line!());
        _ = masm.add_local(&frame, 100_000);
        masm.return_from(&frame);
        masm.end_frame(frame);
        line
    });
    assert_refused_at("never bound", |masm| {
        let (frame, nowhere) = (masm.enter_frame(growing), masm.label());
        let line = line_of!(masm.tail_call_from(&frame, nowhere));
        masm.end_frame(frame);
        line
    });
}
