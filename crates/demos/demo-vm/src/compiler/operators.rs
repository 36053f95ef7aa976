//! Operators, in three tiers: small integers in line, doubles in a stub, and the rest in Rust.
//!
//! The left operand is in x1, the right or only one in x0, and the result goes to x0.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::Compiler;
use super::stubs::StubWriter;
use crate::error::Position;
use crate::layout::*;
use crate::syntax::{Binary, Unary};

/// The conditions of a comparison after `cmp`, and after `fcmp`, where NaN must come out false.
fn conditions(operator: Binary) -> Option<(Cond, Cond)> {
    Some(match operator {
        Binary::Less => (Cond::Lt, Cond::Mi),
        Binary::LessOrEqual => (Cond::Le, Cond::Ls),
        Binary::Greater => (Cond::Gt, Cond::Gt),
        Binary::GreaterOrEqual => (Cond::Ge, Cond::Ge),
        Binary::Equal => (Cond::Eq, Cond::Eq),
        Binary::NotEqual => (Cond::Ne, Cond::Ne),
        _ => return None,
    })
}

fn boolean_from(masm: &mut MacroAssembler, cond: Cond) {
    masm.load_root_pair(ROOTS, X0, X1, Root::True as u16);
    masm.csel(X0, X0, X1, cond);
}

impl Compiler<'_> {
    pub fn binary(&mut self, operator: Binary, position: Position) {
        use Binary::*;
        let (masm, stub) = (&mut self.masm, self.stubs.binary[operator as usize]);
        let (slow, done) = (masm.label(), masm.label());
        if let Some((cond, _)) = conditions(operator) {
            masm.jump_if_either_not_smi(X1, X0, slow);
            masm.cmp(X1, X0);
            boolean_from(masm, cond);
            masm.b(done);
        } else if matches!(
            operator,
            Add | Increment | Subtract | Decrement | And | Or | Xor
        ) {
            // These work on the tagged words as they are.
            masm.jump_if_either_not_smi(X1, X0, slow);
            match operator {
                Add | Increment => masm.checked_add(Signedness::Signed, X2, X1, X0, slow),
                Subtract | Decrement => masm.checked_sub(Signedness::Signed, X2, X1, X0, slow),
                And => masm.and(X2, X1, X0),
                Or => masm.orr(X2, X1, X0),
                _ => masm.eor(X2, X1, X0),
            }
            masm.mov(X0, X2);
            masm.b(done);
        }
        masm.bind(slow);
        self.call_stub(stub, position);
        self.masm.bind(done);
    }
}

impl StubWriter<'_> {
    /// Returns d0 as a value. A number that can be a small integer always is one.
    pub fn box_number(&mut self) {
        let masm = &mut *self.masm;
        let (not_smi, is_full) = (masm.label(), masm.label());
        masm.try_float_to_smi(SMI, X0, D0, not_smi);
        masm.ret();
        masm.bind(not_smi);
        masm.allocate_heap_number(NURSERY, NUMBERS, X0, D0, is_full);
        masm.ret();
        masm.bind(is_full);
        masm.fmov(X0, D0);
        masm.store_word(X0, Root::Unboxed.address());
        self.hand_over(self.services.box_number, &[]);
    }

    pub fn unary(&mut self, operator: Unary, box_number: Label) {
        let masm = &mut *self.masm;
        let slow = masm.label();
        masm.load_number(NUMBERS, D0, X0, slow);
        match operator {
            Unary::Plus => {}
            Unary::Negate => masm.fneg(D0, D0),
            Unary::Sqrt => masm.fsqrt(D0, D0),
            Unary::Floor => masm.frintm(D0, D0),
            Unary::Abs => masm.fabs(D0, D0),
            Unary::Complement => {
                masm.truncate_to_int32(W0, D0);
                masm.mvn(W0, W0);
                masm.scvtf(D0, W0);
            }
        }
        masm.b(box_number);
        masm.bind(slow);
        masm.mov_smi(SMI, X1, operator as i64);
        self.hand_over(self.services.unary, &[X0, X1]);
    }

    pub fn binary(&mut self, operator: Binary, box_number: Label) {
        let masm = &mut *self.masm;
        let (not_numbers, slow) = (masm.label(), masm.label());
        if operator == Binary::Remainder {
            remainder(masm, slow);
        } else {
            masm.load_number(NUMBERS, D1, X1, not_numbers);
            masm.load_number(NUMBERS, D0, X0, not_numbers);
            on_doubles(masm, operator, box_number);
        }
        masm.bind(not_numbers);
        if let Some((cond @ (Cond::Eq | Cond::Ne), _)) = conditions(operator) {
            // Only two strings can be equal without being the same.
            let by_identity = masm.label();
            masm.jump_if_not_map(
                OBJECTS,
                X1,
                Root::StringMap.word(),
                SmiCheck::Needed,
                by_identity,
            );
            masm.jump_if_map(OBJECTS, X0, Root::StringMap.word(), SmiCheck::Needed, slow);
            masm.bind(by_identity);
            masm.cmp(X1, X0);
            boolean_from(masm, cond);
            masm.ret();
        }
        masm.bind(slow);
        masm.mov_smi(SMI, X2, operator as i64);
        self.hand_over(self.services.binary, &[X1, X0, X2]);
    }

    /// Makes x1 zero exactly if x0, which is kept, is falsy.
    pub fn truth(&mut self) {
        let masm = &mut *self.masm;
        let [not_number, is_string] = [(); 2].map(|()| masm.label());
        masm.load_number(NUMBERS, D0, X0, not_number);
        masm.fabs(D0, D0);
        masm.fcmp(D0, 0.0);
        masm.cset(X1, Cond::Gt);
        masm.ret();
        masm.bind(not_number);
        masm.jump_if_object_type(TYPES, X0, Type::String as u32, is_string);
        masm.compare_object_type(TYPES, X0, Type::Falsy as u32);
        masm.cset(X1, Cond::Ne);
        masm.ret();
        masm.bind(is_string);
        masm.ldr(X1, field(X0, string::LENGTH));
        masm.ret();
    }
}

/// Only for positive small integers, where the result cannot be -0 or NaN.
fn remainder(masm: &mut MacroAssembler, slow: Label) {
    masm.jump_if_either_not_smi(X1, X0, slow);
    masm.compare_and_branch(X1, 0, Cond::Lt, slow);
    masm.compare_and_branch(X0, 0, Cond::Le, slow);
    masm.udiv(X2, X1, X0);
    masm.msub(X0, X2, X0, X1);
    masm.ret();
}

/// Returns the result for d1 and d0. Overflow, -0 and NaN need no care here.
fn on_doubles(masm: &mut MacroAssembler, operator: Binary, box_number: Label) {
    if let Some((_, cond)) = conditions(operator) {
        masm.fcmp(D1, D0);
        boolean_from(masm, cond);
        return masm.ret();
    }
    match operator {
        Binary::Add | Binary::Increment => masm.fadd(D0, D1, D0),
        Binary::Subtract | Binary::Decrement => masm.fsub(D0, D1, D0),
        Binary::Multiply => masm.fmul(D0, D1, D0),
        Binary::Divide => masm.fdiv(D0, D1, D0),
        Binary::Min => masm.fmin(D0, D1, D0),
        Binary::Max => masm.fmax(D0, D1, D0),
        _ => on_bits(masm, operator),
    }
    masm.b(box_number);
}

fn on_bits(masm: &mut MacroAssembler, operator: Binary) {
    masm.truncate_to_int32(W1, D1);
    masm.truncate_to_int32(W0, D0);
    match operator {
        Binary::And => masm.and(W0, W1, W0),
        Binary::Or => masm.orr(W0, W1, W0),
        Binary::Xor => masm.eor(W0, W1, W0),
        Binary::ShiftLeft => masm.lsl(W0, W1, W0),
        Binary::ShiftRight => masm.asr(W0, W1, W0),
        _ => masm.lsr(W0, W1, W0),
    }
    match operator {
        Binary::ShiftRightUnsigned => masm.ucvtf(D0, W0),
        _ => masm.scvtf(D0, W0),
    }
}
