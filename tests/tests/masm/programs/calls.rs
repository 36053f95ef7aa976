//! Functions, and the steps that call and leave them.

use arm64_masm::ArgumentLayout;
use arm64_masm::asm::operand::Destination;
use arm64_masm::prelude::*;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::context::{Context, as_callee};
use super::model::Model;
use super::operands::*;
use super::step::{Kind, Step, kinds};
use crate::model::cond;
use crate::operations::comparison;

/// It may call those that come after it in the program's list, so that none is recursive.
#[derive(Clone, Debug)]
pub struct Function {
    /// Where it lies among the others.
    pub position: u8,
    saved: Vec<XReg>,
    saves_d8: bool,
    locals: usize,
    has_bti: bool,
    is_signed: bool,
    body: Vec<Step>,
    leaves_frame: bool,
    /// Whether the frame learns what it saves only after the body.
    grows: bool,
    /// What lies behind it.
    gap: Vec<Step>,
}

pub fn function(
    body: BoxedStrategy<Vec<Step>>,
    gap: BoxedStrategy<Vec<Step>>,
) -> impl Strategy<Value = Function> {
    let (saved, locals) = (
        subsequence(&[X19, X20], 0..=2),
        select(&[80, 1040, 5000, 70_000]),
    );
    (body, gap, any::<u8>(), saved, locals, any::<[bool; 5]>()).prop_map(
        |(
            body,
            gap,
            position,
            saved,
            locals,
            [saves_d8, has_bti, is_signed, leaves_frame, grows],
        )| {
            Function {
                position,
                saved,
                saves_d8,
                locals,
                has_bti,
                is_signed,
                body,
                leaves_frame,
                grows,
                gap,
            }
        },
    )
}

impl Function {
    pub fn emit(&self, masm: &mut MacroAssembler, context: &mut Context) {
        let mut saved =
            RegList::from_iter(self.saved.iter().copied().chain(COUNTERS)).with(SECOND_SP);
        if self.saves_d8 {
            saved = saved.with(D8);
        }
        let mut layout = FrameLayout::new().locals(self.locals);
        layout = match self.grows {
            true => layout.uses([SECOND_SP]).growing(),
            false => layout.uses(saved),
        };
        if self.has_bti {
            layout = layout.with_bti();
        }
        if self.is_signed {
            layout = layout.with_signed_return();
        }
        (context.frame, context.locals) = (Some(masm.enter_frame(layout)), self.locals);
        context.path(masm, &self.body);
        let frame = context.frame.take().unwrap();
        if self.grows {
            masm.add_saved_registers(&frame, saved);
            _ = masm.add_local(&frame, self.locals);
        }
        if self.leaves_frame {
            masm.leave_frame(frame);
            masm.ret();
        } else {
            masm.return_from(&frame);
            masm.end_frame(frame);
        }
        let end = masm.label();
        context.gap(masm, &self.gap, end);
        masm.bind(end);
        masm.unreachable();
    }
}

impl Model {
    /// Calls the callee of this index, if there is any.
    pub fn call(&mut self, index: usize) {
        let Some(index) = index.checked_rem(self.callees.len()) else {
            return;
        };
        let (function, before) = (self.callees[index].clone(), self.state.clone());
        let later = self.callees[index + 1..].to_vec();
        let callees = std::mem::replace(&mut self.callees, later);
        self.path(&function.body);
        (self.callees, self.is_returning) = (callees, false);
        function
            .saved
            .iter()
            .for_each(|&x| self.set(x, before.get(x)));
        if function.saves_d8 {
            self.write(D8, before.v[8]);
        }
    }

    fn increment(&mut self) {
        self.assign(X0, |it| it.get(X0).wrapping_add(1));
    }
}

/// A C function with arguments in both banks and on the stack, whose result depends on each.
pub extern "C-unwind" fn digest(
    a: u64,
    b: u64,
    c: u64,
    d: u64,
    float: f64,
    e: u64,
    f: u64,
    g: u64,
    h: u64,
    i: u64,
    j: u64,
) -> u64 {
    let all = [a, b, c, d, float.to_bits(), e, f, g, h, i, j];
    all.into_iter().fold(1, |sum, it| {
        (sum ^ it)
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(23)
    })
}

pub type Digest =
    extern "C-unwind" fn(u64, u64, u64, u64, f64, u64, u64, u64, u64, u64, u64) -> u64;

arm64_sim::c_struct! {
    pub struct Pair { first: u64, second: u64 }
}

arm64_sim::c_struct! {
    pub struct Triple { first: u64, second: u64, third: u64 }
}

const PAIR: CType = CType::structure(&[CType::I64; 2]);
const TRIPLE: CType = CType::structure(&[CType::I64; 3]);

/// A C function that takes a structure by reference and one in registers, and returns one in memory.
pub extern "C-unwind" fn shuffle(large: Triple, small: Pair) -> Triple {
    Triple {
        first: large.third ^ small.first,
        second: large.first ^ small.second,
        third: !large.second,
    }
}

pub type Shuffle = extern "C-unwind" fn(Triple, Pair) -> Triple;

/// How a callee is named.
#[derive(Clone, Copy, Debug)]
enum Via {
    Itself,
    Register,
    PatchPoint,
}

impl Via {
    fn call(self, masm: &mut MacroAssembler, context: &mut Context, callee: Destination) {
        masm.adr(SPARE, callee);
        context.mark_call(masm);
        match self {
            Self::Itself => masm.call(as_callee(callee)),
            Self::Register => masm.call(SPARE),
            Self::PatchPoint => masm.patchable_call(callee, context.patch_point()),
        }
    }
}

pub fn calls() -> Vec<Kind> {
    let via = || select(&[Via::Itself, Via::Register, Via::PatchPoint]);
    kinds! { |masm, context, model|
        "call" Used (index in 0..3_usize, via in via()) {
            let Some(index) = index.checked_rem(context.callees.len()) else { return };
            let callee = context.callees[index];
            via.call(masm, context, callee.into());
        } => { model.call(index) }
        "call of an address" Kept (via in via()) {
            let callee = context.outside.at("increment", 0);
            via.call(masm, context, callee);
        } => { model.increment() }
        "tail_call" Kept (is_in_register in any::<bool>()) {
            let (thunk, after, callee) = (masm.label(), masm.label(), context.outside.at("increment", 0));
            masm.adr(SPARE, callee);
            masm.call(thunk);
            masm.b(after);
            masm.bind(thunk);
            match is_in_register {
                true => masm.tail_call(SPARE),
                false => masm.tail_call(as_callee(callee)),
            }
            masm.bind(after);
        } => { model.increment() }
        "call_c" Lost (integers in [(); 10].map(|()| integer_value()), float in double_value(), result in x()) {
            let arguments = [&integers[..4], &[float], &integers[4..]].concat();
            let call = arguments.into_iter().fold(CCall::new(context.outside.callee("digest")), CCall::arg);
            context.mark_call(masm);
            masm.call_c(&call.result(result).preserve(live()));
        } => {
            let [a, b, c, d, e, f, g, h, i, j] = integers.map(|it| model.value(it, 8) as u64);
            let float = f64::from_bits(model.value(float, 8) as u64);
            model.set(result, digest(a, b, c, d, float, e, f, g, h, i, j));
            model.clobbered = model.clobbered | (unpreserved() - live());
        }
        "call_c with structures" Lost (from in index(), parts in [integer_value(), integer_value()], to in index()) {
            let call = CCall::new(context.outside.callee("shuffle")).arg_as(TRIPLE, MEMORY.at(from)).arg_parts(PAIR, parts);
            masm.call_c(&call.result_as(TRIPLE, MEMORY.at(to)).preserve(live()));
        } => {
            let [first, second, third] = [0, 8, 16].map(|offset| model.load(from + offset, 8) as u64);
            let large = Triple { first, second, third };
            let [first, second] = parts.map(|it| model.value(it, 8) as u64);
            let result = shuffle(large, Pair { first, second });
            for (offset, word) in [(0, result.first), (8, result.second), (16, result.third)] {
                model.store(to + offset, 8, word.into());
            }
            model.clobbered = model.clobbered | (unpreserved() - live());
        }
        "store_c_parameter" Kept (to in index()) {
            let parameter = ArgumentLayout::new(masm.target().platform()).locate(PAIR);
            masm.store_c_parameter(MEMORY.at(to), parameter, context.frame.as_ref().unwrap().incoming(0));
        } => { model.store(to, 16, model.read(X0) | model.read(X1) << 64) }
        "move_c_parameters" Kept (to in index(), rd in x()) {
            let signature = arm64_masm::asm::abi::Signature::new([CType::I64; 2], CType::I64);
            let incoming = context.frame.as_ref().unwrap().incoming(0);
            masm.move_c_parameters(&[MEMORY.at(to).into(), rd.into()], &signature, incoming);
        } => {
            model.store(to, 8, model.read(X0));
            model.copy(rd, X1);
        }
        "load_c_result" Kept (from in index()) { masm.load_c_result(PAIR, MEMORY.at(from)) } => {
            model.write(X0, model.load(from, 8));
            model.write(X1, model.load(from + 8, 8));
        }
        "a branch to an address" Lost ((rn, _, source) in rrs(), cond in cond()) {
            let after = masm.label();
            masm.adr(LR, after);
            masm.compare_and_branch(rn, source, cond, context.outside.at("increment", 0));
            masm.bind(after);
        } => {
            if cond.holds(comparison(model, rn, source, false)) {
                model.increment();
            }
        }
        "printf" Kept (integer in x(), float in double_value())
            { masm.printf(context.outside.callee("increment"), "%lld %g", &[integer.into(), float]) } => {}
        "printf_clobbering" Lost (integer in x()) {
            masm.push_list(live(), Element::Q);
            masm.printf_clobbering(context.outside.callee("increment"), "%lld", &[integer.into()]);
            masm.pop_list(live(), Element::Q);
        } => { model.clobbered = model.clobbered | (unpreserved() - live()) }
    }
}

/// What a C function may change: x0 to x18, x30, and at least a half of every vector register.
fn unpreserved() -> RegList {
    RegList::from_masks(0x4007_ffff, !0)
}

pub fn exits() -> Vec<Kind> {
    kinds! { |masm, context, model|
        "return_from" Used (() in Just(()))
            { context.counted(masm, |masm, context| masm.return_from(context.frame.as_ref().unwrap())) }
            => { model.is_returning = true }
        "tail_call_from" Used (is_in_register in any::<bool>()) {
            let callee = context.outside.at("increment", 0);
            // The epilogue restores this register.
            masm.adr(COUNTERS[0], callee);
            context.counted(masm, |masm, context| match (context.frame.as_ref().unwrap(), is_in_register) {
                (frame, true) => masm.tail_call_from(frame, COUNTERS[0]),
                (frame, false) => masm.tail_call_from(frame, as_callee(callee)),
            });
        } => {
            model.increment();
            model.is_returning = true;
        }
    }
}
