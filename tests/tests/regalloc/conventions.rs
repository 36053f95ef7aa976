//! Prototypes of several conventions, with callers and callees that are written by hand.

use std::ptr;

use arm64_masm::asm::abi::CALLEE_SAVED;
use arm64_regalloc::prelude::*;
use arm64_tests::machine::{Program, State, host_function, install, target};

use CType::{F32, F64, I8, I32, I64, U16, V128};

/// The numbers of the general registers for some values, and those of the vector registers.
type Numbers = (&'static [u8], &'static [u8]);

pub struct Rules {
    is_c: bool,
    arguments: Numbers,
    results: Numbers,
    pub preserved: RegList,
}

const FIRST_EIGHT: Numbers = (&[0, 1, 2, 3, 4, 5, 6, 7], &[0, 1, 2, 3, 4, 5, 6, 7]);
const C: Rules = Rules {
    is_c: true,
    arguments: FIRST_EIGHT,
    results: FIRST_EIGHT,
    preserved: RegList::from_masks(0x3ff << 19, 0xff << 8),
};
const LIKE_C: Rules = Rules { is_c: false, ..C };
const PRESERVES_NONE: Rules = Rules {
    is_c: false,
    arguments: (&[20, 19, 3, 10], &[9, 8]),
    results: (&[19, 0], &[15]),
    preserved: RegList::EMPTY,
};
const PRESERVES_MOST: Rules = Rules {
    is_c: false,
    arguments: (&[1, 0], &[1]),
    results: (&[0], &[0, 1]),
    preserved: RegList::from_masks(0x1ff8_fffc, 0x7fff_fffc),
};

pub struct Shape {
    pub rules: Rules,
    pub parameters: &'static [CType],
    pub results: &'static [CType],
}

const fn shape(rules: Rules, parameters: &'static [CType], results: &'static [CType]) -> Shape {
    Shape {
        rules,
        parameters,
        results,
    }
}

/// Apple packs narrow values on the stack, so C's have only wide ones there.
const MANY: &[CType] = &[
    I8, F32, U16, I32, V128, F64, I64, I64, I64, I64, I64, I64, V128, V128, F64, F64, F64, V128,
    F64, I64, I64,
];
const MIXED: &[CType] = &[I64, F64, I32, V128, I64, U16, F32, I64, V128, I8, I64];

pub static SHAPES: [Shape; 14] = [
    shape(C, &[], &[]),
    shape(C, &[I64, I64, I64], &[I64]),
    shape(C, &[I32, F64], &[I64]),
    shape(C, &[V128, I8, F32], &[F64]),
    shape(C, MANY, &[I64]),
    shape(C, &[I64], &[I8]),
    shape(LIKE_C, &[I64, I64], &[I64, I32, V128, F32]),
    shape(LIKE_C, MIXED, MANY),
    shape(PRESERVES_NONE, &[I64, I32], &[I64, F64]),
    shape(PRESERVES_NONE, MIXED, &[I64, F64]),
    shape(PRESERVES_NONE, &[V128], MIXED),
    shape(PRESERVES_MOST, &[I64, F64], &[I64]),
    shape(PRESERVES_MOST, MIXED, &[I64]),
    shape(PRESERVES_MOST, MIXED, MIXED),
];

pub enum Prototype {
    C(Signature),
    Own(FunctionType),
}

/// Evaluates `$body` with the prototype of `$shape`, of either type.
macro_rules! with_prototype {
    ($shape:expr, |$prototype:ident| $body:expr) => {
        match $shape.prototype() {
            $crate::conventions::Prototype::C($prototype) => $body,
            $crate::conventions::Prototype::Own($prototype) => $body,
        }
    };
}
pub(crate) use with_prototype;

/// Where the guide says that a value is.
#[derive(Clone, Copy)]
enum Location {
    General(XReg),
    Vector(VReg),
    Stack(usize),
}

fn general(numbers: Numbers) -> impl Iterator<Item = XReg> {
    numbers.0.iter().map(|&number| XReg::new(number).unwrap())
}

fn vectors(numbers: Numbers) -> impl Iterator<Item = VReg> {
    numbers.1.iter().map(|&number| VReg::new(number).unwrap())
}

/// The location of each value, and the bytes that they take of the stack.
fn locate(types: &[CType], numbers: Numbers) -> (Vec<Location>, usize) {
    let (mut general, mut vectors, mut end) = (general(numbers), vectors(numbers), 0_usize);
    let locations = Vec::from_iter(types.iter().map(|ty| {
        let register = match ty.vector_element() {
            Some(_) => vectors.next().map(Location::Vector),
            None => general.next().map(Location::General),
        };
        register.unwrap_or_else(|| {
            let bytes = ty.size().max(8);
            end = end.next_multiple_of(bytes) + bytes;
            Location::Stack(end - bytes)
        })
    }));
    (locations, end.next_multiple_of(16))
}

pub fn truncated(ty: CType, value: u128) -> u128 {
    value & u128::MAX >> (128 - 8 * ty.size())
}

/// What a virtual register holds that has received `value`.
pub fn received(ty: CType, value: u128) -> u128 {
    match ty {
        I8 => (value as i8 as u32).into(),
        _ => truncated(ty, value),
    }
}

const JUNK: u64 = 0x5a5a_5a5a_5a5a_5a5a;

impl Shape {
    pub fn prototype(&self) -> Prototype {
        let (rules, parameters) = (&self.rules, self.parameters.iter().copied());
        if rules.is_c {
            let result = self.results.first().copied().unwrap_or(CType::Void);
            return Prototype::C(Signature::new(parameters, result));
        }
        let convention = Convention::new()
            .general_arguments(general(rules.arguments))
            .vector_arguments(vectors(rules.arguments))
            .general_results(general(rules.results))
            .vector_results(vectors(rules.results))
            .preserves(rules.preserved);
        Prototype::Own(convention.function(parameters, self.results.iter().copied()))
    }

    fn stack_bytes(&self) -> usize {
        let arguments = locate(self.parameters, self.rules.arguments).1;
        arguments.max(locate(self.results, self.rules.results).1)
    }

    /// Whether a function of this shape may end in a tail call of `callee`.
    pub fn may_tail_call(&self, callee: &Self) -> bool {
        let results = |one: &Self| (one.results, one.rules.results);
        results(self) == results(callee)
            && (self.rules.preserved - callee.rules.preserved).is_empty()
            && (callee.stack_bytes() == 0 || ptr::eq(self, callee) || !self.rules.is_c)
            && callee.stack_bytes() <= self.stack_bytes()
    }

    /// What the [`callee`](Self::callee) returns for these arguments.
    pub fn results_for(&self, arguments: &[u128]) -> Vec<u128> {
        let mut hash = JUNK;
        for (&ty, &argument) in self.parameters.iter().zip(arguments) {
            let argument = truncated(ty, argument);
            for half in 0..ty.size().div_ceil(8) {
                hash = (argument >> (64 * half)) as u64 ^ hash.rotate_right(7);
            }
        }
        let result = |&ty| {
            hash = hash.rotate_right(9).wrapping_add(1);
            truncated(ty, u128::from(!hash) << 64 | u128::from(hash))
        };
        self.results.iter().map(result).collect()
    }

    /// A function that hashes its arguments, and overwrites all that it may.
    fn callee(&self) -> Code {
        let mut asm = Assembler::new(target());
        asm.bti(Bti::C);
        asm.movz(X16, 0x5a5a);
        asm.orr(X16, X16, X16.lsl(16));
        asm.orr(X16, X16, X16.lsl(32));
        let arguments = locate(self.parameters, self.rules.arguments).0;
        for (ty, location) in self.parameters.iter().zip(arguments) {
            for half in 0..ty.size().div_ceil(8) {
                match location {
                    Location::General(register) => asm.mov(X17, register),
                    Location::Vector(register) => asm.umov(X17, register.d().lane(half)),
                    Location::Stack(offset) => asm.ldr(X17, SP.at(offset + 8 * half)),
                }
                asm.ubfx(X17, X17, 0, 8 * ty.size().min(8) as i64);
                asm.eor(X16, X17, X16.ror(7));
            }
        }
        overwrite(&mut asm, self.rules.preserved);
        for offset in (0..self.stack_bytes()).step_by(8) {
            asm.str(LR, SP.at(offset));
        }
        let results = locate(self.results, self.rules.results).0;
        for (&ty, location) in self.results.iter().zip(results) {
            asm.ror(X16, X16, 9);
            asm.add(X16, X16, 1);
            asm.mvn(X17, X16);
            match location {
                Location::General(register) => {
                    asm.mov(register, X16);
                    if ty == I8 && target().platform() == Target::apple().platform() {
                        asm.sxtb(register.w(), register.w());
                    }
                }
                Location::Vector(register) => {
                    asm.fmov(register.d(), X16);
                    asm.fmov(register.d().lane(1), X17);
                }
                Location::Stack(offset) if ty == V128 => asm.stp(X16, X17, SP.at(offset)),
                Location::Stack(offset) => asm.str(X16, SP.at(offset)),
            }
        }
        asm.ret();
        asm.finish().unwrap()
    }

    /// Calls x17 just after a host function, so that the simulator's checks take every register
    /// for clobbered that is neither an argument nor callee-saved.
    fn caller_after_host_function(&self) -> Program {
        extern "C-unwind" fn nothing() {}
        let host = host_function(nothing as extern "C-unwind" fn());
        let locations = locate(self.parameters, self.rules.arguments).0;
        let live = [&locations[..], &[Location::General(X17)]].concat();
        Program::new(|masm| {
            masm.set_has_frame(true);
            for &location in &live {
                match location {
                    Location::General(register) => masm.raw().str(register, SP.pre_index(-16)),
                    Location::Vector(register) => masm.raw().str(register.q(), SP.pre_index(-16)),
                    Location::Stack(_) => {}
                }
            }
            masm.mov(X0, imm(host));
            masm.raw().blr(X0);
            for &location in live.iter().rev() {
                match location {
                    Location::General(register) => masm.raw().ldr(register, SP.post_index(16)),
                    Location::Vector(register) => masm.raw().ldr(register.q(), SP.post_index(16)),
                    Location::Stack(_) => {}
                }
            }
            masm.raw().blr(X17);
        })
    }

    /// Calls `function` from `before`, checks that it keeps what it must, and gives its results.
    ///
    /// # Safety
    ///
    /// The function must have this shape, and touch only memory that the test may touch.
    pub unsafe fn call(
        &self,
        function: u64,
        before: &State,
        arguments: &[u128],
        follows_host_function: bool,
    ) -> Vec<u128> {
        thread_local! {
            static AFTER_HOST: Vec<Program> =
                SHAPES.iter().map(Shape::caller_after_host_function).collect();
            static CALLER: Program = Program::new(|masm| {
                masm.set_has_frame(true);
                masm.raw().blr(X17);
            });
        }
        let mut before = before.clone();
        before.x[17] = function;
        let sp = before.sp as usize;
        let stack = |offset| ptr::with_exposed_provenance_mut::<u128>(sp + offset);
        let locations = locate(self.parameters, self.rules.arguments).0;
        for ((&ty, location), &value) in self.parameters.iter().zip(locations).zip(arguments) {
            // Only Apple's callers must extend a narrow integer.
            let value = match target().platform() == Target::apple().platform() {
                true => received(ty, value),
                false => value,
            };
            match location {
                Location::General(register) => before.set(register, value as u64),
                Location::Vector(register) => before.v[usize::from(register.number())] = value,
                // SAFETY: sp is in the middle of this thread's test stack.
                Location::Stack(offset) => unsafe { stack(offset).write_unaligned(value) },
            }
        }
        let index = SHAPES.iter().position(|it| ptr::eq(it, self)).unwrap();
        let canary = stack(self.stack_bytes());
        // SAFETY: as above, and the caller's promise.
        let after = unsafe {
            canary.write(JUNK.into());
            let after = match follows_host_function {
                true => AFTER_HOST.with(|callers| callers[index].run(&before)),
                false => CALLER.with(|caller| caller.run(&before)),
            };
            assert_eq!(canary.read(), JUNK.into(), "the caller's frame");
            after
        };
        let known = match follows_host_function {
            true => self.rules.preserved & CALLEE_SAVED,
            false => self.rules.preserved,
        };
        for register in known.general().chain([FP, SP]) {
            assert_eq!(after.get(register), before.get(register), "{register}");
        }
        for number in known.vector().map(VReg::number) {
            let low = |state: &State| state.v[usize::from(number)] as u64;
            assert_eq!(low(&after), low(&before), "d{number}");
        }
        let result = |(&ty, location)| {
            let value = match location {
                Location::General(register) => after.get(register).into(),
                Location::Vector(register) => after.v[usize::from(register.number())],
                // SAFETY: as above.
                Location::Stack(offset) => unsafe { stack(offset).read_unaligned() },
            };
            truncated(ty, value)
        };
        let locations = locate(self.results, self.rules.results).0;
        self.results.iter().zip(locations).map(result).collect()
    }
}

/// Overwrites the flags, the stack below sp, and the registers but `preserved`. It leaves x16, x17,
/// and x28, which tests reserve.
pub fn overwrite(asm: &mut impl Emitter, preserved: RegList) {
    let all = RegList::from_masks(0x0ffc_ffff, !0);
    let lost = match asm.target().platform().reserves_x18() {
        true => all.without(X18) - preserved,
        false => all - preserved,
    };
    lost.general().for_each(|register| asm.mvn(register, LR));
    lost.vector().for_each(|lost| asm.dup(lost.d2(), LR));
    (preserved.vector()).for_each(|kept| asm.fmov(kept.d().lane(1), LR));
    (0..8).for_each(|_| asm.stp(LR, LR, SP.pre_index(-16)));
    asm.add(SP, SP, 128);
    asm.cmp(LR, 1);
}

/// The address of a callee of `SHAPES[index]` on this thread's machine.
pub fn callee(index: usize) -> u64 {
    thread_local! {
        static CALLEES: Vec<arm64_sim::Function> =
            SHAPES.iter().map(|shape| install(&shape.callee())).collect();
    }
    CALLEES.with(|callees| callees[index].address())
}
