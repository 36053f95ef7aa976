//! Recording the commonest instructions as words.
//!
//! Where the macro assembler would emit one instruction whatever the registers are, that is encoded
//! at once, with zeros for the virtual registers. Allocation then only fills in their fields.

use arm64_asm::effects::{Flow, Role};
use arm64_asm::internal::{
    Demands, Encoding, Features, Form, Mention as Named, RegisterBank as Bank, Sequel, Sink, Slot,
    encode, is_virtual, vector_of,
};
use arm64_asm::operand::{Imm, Index, MemMode, Operand};
use arm64_asm::prelude::*;
use arm64_masm::Source;

use super::FunctionBuilder;
use super::run::Fields;
use crate::physical::{Physical, Set};
use crate::program::*;

/// The indices of a word's fields.
const RD: usize = 0;
const RN: usize = 1;
const RM: usize = 2;
const RA: usize = 3;

/// The registers of a word that is being encoded. Nothing is recorded before the word is complete.
pub(super) struct Template<'a> {
    program: &'a Program,
    features: &'a Features,
    results: usize,
    fields: Fields,
}

type ThreeOperands = fn(&Features, Reg, Reg, Source) -> Option<u32>;
type ThreeRegisters = fn(&Features, Reg, Reg, Reg) -> Option<u32>;
type FourRegisters = fn(&Features, Reg, Reg, Reg, Reg) -> Option<u32>;
type Access<R> = fn(&Features, R, Mem) -> Option<u32>;

/// Each of the public methods gives `None` for operands that must take the general path.
impl Template<'_> {
    /// The code to encode for a register in `field`.
    #[inline(always)]
    fn fill(&mut self, field: usize, named: Named) -> Option<u32> {
        self.fields[field] = Some(named);
        match is_virtual(named.code) {
            true => Some(0),
            false => self.is_harmless(named, field).then_some(named.code),
        }
    }

    /// Whether a physical register needs no record: the zero register, or a source that the function
    /// has named before. The macro assembler must see the uses of sp, x29 and x30.
    #[inline(always)]
    fn is_harmless(&self, named: Named, field: usize) -> bool {
        let is_known = || {
            let register = Physical::new(Bank::General, named.code);
            named.code < Physical::FP.number() && self.program.named.contains(register)
        };
        let is_zero = named.code == u32::from(XZR.number());
        named.bank == Bank::General && (is_zero || (field >= self.results && is_known()))
    }

    #[inline(always)]
    fn register(&mut self, field: usize, operand: Operand) -> Option<Reg> {
        let Operand::Reg(register) = operand else {
            return None;
        };
        let renamed = Operand::Reg(register).rename(
            #[inline(always)]
            |named| self.fill(field, named),
        );
        match renamed? {
            Operand::Reg(register) => Some(register),
            _ => None,
        }
    }

    #[inline(always)]
    fn source(&mut self, operand: Operand) -> Option<Source> {
        Some(match operand {
            Operand::Reg(_) => self.register(RM, operand)?.into(),
            Operand::Imm(constant) => constant.into(),
            Operand::Shifted(it) => {
                let register = self.register(RM, it.register().into())?;
                register.shifted(it.shift(), it.amount()).into()
            }
            Operand::Extended(it) => {
                (it.with_register(self.register(RM, it.register().into())?)).into()
            }
            _ => return None,
        })
    }

    #[inline(always)]
    fn address(&mut self, operand: Operand) -> Option<Mem> {
        let Operand::Mem(address) = operand else {
            return None;
        };
        let base = self.register(RN, address.base().into())?.x();
        match address.mode() {
            MemMode::Offset(offset) => Some(base.at(offset)),
            MemMode::Indexed(index) => Some(
                match self.source(match index {
                    Index::Plain(register) => register.into(),
                    Index::Shifted(shifted) => shifted.into(),
                    Index::Extended(extended) => extended.into(),
                })? {
                    Source::Register(register) => base.at(register),
                    Source::Shifted(shifted) => base.at(shifted),
                    Source::Extended(extended) => base.at(extended),
                    _ => return None,
                },
            ),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn binary(&mut self, at: &[Operand], encode: ThreeOperands) -> Option<u32> {
        let (rd, rn) = (self.register(RD, at[0])?, self.register(RN, at[1])?);
        encode(self.features, rd, rn, self.source(at[2])?)
    }

    /// An operation whose destination is the zero register.
    #[inline(always)]
    pub fn comparison(&mut self, at: &[Operand], encode: ThreeOperands) -> Option<u32> {
        let (rn, source) = (self.register(RN, at[0])?, self.source(at[1])?);
        encode(self.features, XZR.with_width(rn.width()), rn, source)
    }

    /// An operation whose first source is the zero register.
    #[inline(always)]
    pub fn unary(&mut self, at: &[Operand], encode: ThreeOperands) -> Option<u32> {
        let (rd, source) = (self.register(RD, at[0])?, self.source(at[1])?);
        encode(self.features, rd, XZR.with_width(rd.width()), source)
    }

    #[inline(always)]
    fn three_registers(&mut self, at: &[Operand]) -> Option<(Reg, Reg, Reg)> {
        let (rd, rn) = (self.register(RD, at[0])?, self.register(RN, at[1])?);
        Some((rd, rn, self.register(RM, at[2])?))
    }

    #[inline(always)]
    pub fn product(&mut self, at: &[Operand], encode: ThreeRegisters) -> Option<u32> {
        let (rd, rn, rm) = self.three_registers(at)?;
        encode(self.features, rd, rn, rm)
    }

    #[inline(always)]
    pub fn accumulation(&mut self, at: &[Operand], encode: FourRegisters) -> Option<u32> {
        let (rd, rn, rm) = self.three_registers(at)?;
        encode(self.features, rd, rn, rm, self.register(RA, at[3])?)
    }

    #[inline(always)]
    pub fn selection(&mut self, at: &[Operand], cond: Cond) -> Option<u32> {
        let (rd, rn, rm) = self.three_registers(at)?;
        encode::csel_reg_reg_reg_cond(self.features, rd, rn, rm, cond)
    }

    #[inline(always)]
    pub fn constant(&mut self, rd: Operand, value: Imm) -> Option<u32> {
        // The macro assembler emits nothing for the zero register.
        let rd = self.register(RD, rd).filter(|rd| !rd.is_zero())?;
        (encode::movz_reg_imm(self.features, rd, value))
            .or_else(|| negative_constant(self.features, rd, value))
    }

    #[inline(always)]
    pub fn access(&mut self, at: &[Operand], encode: Access<Reg>) -> Option<u32> {
        let (rt, address) = (self.register(RD, at[0])?, self.address(at[1])?);
        encode(self.features, rt, address)
    }

    #[inline(always)]
    pub fn access_any(
        &mut self,
        at: &[Operand],
        general: Access<Reg>,
        float: Access<FpReg>,
    ) -> Option<u32> {
        let address = self.address(at[1])?;
        match at[0] {
            Operand::FpReg(rt) => {
                let rt = vector_of(self.fill(RD, rt.into())?).scalar(rt.element());
                float(self.features, rt, address)
            }
            rt => general(self.features, self.register(RD, rt)?, address),
        }
    }
}

/// What is encoded for a register's code.
fn stand_in(code: u32) -> u32 {
    if is_virtual(code) { 0 } else { code }
}

/// The macro assembler loads a small negative constant by `movn`.
#[inline(never)]
fn negative_constant(features: &Features, rd: Reg, value: Imm) -> Option<u32> {
    let is_small = (-0x1_0000..0).contains(&value.value());
    encode::movn_reg_imm(features, rd, imm(!value.value())).filter(|_| is_small)
}

impl FunctionBuilder {
    /// Records `method` as the word that `encode` gives, or else by `general`. `RESULTS` is the
    /// method's, as a constant.
    #[inline(always)]
    pub(super) fn record_word_or<const RESULTS: usize>(
        &mut self,
        method: &'static Widened,
        operands: &[Operand],
        encode: impl FnOnce(&mut Template<'_>) -> Option<u32>,
        general: fn(&mut Self, &'static Widened, &[Operand]),
    ) {
        // This may call, so it comes first: the compiler then sees that a word has all its fields.
        let start = self.program.operands.len();
        self.program.operands.extend_from_slice(operands);
        let mut template = Template {
            program: &self.program,
            features: self.masm.buffer().features(),
            results: RESULTS,
            fields: [None; 4],
        };
        let (bits, fields) = (encode(&mut template), template.fields);
        let has_result = RESULTS == 1;
        let Some(bits) = bits else {
            return self.record_again(method, start, general);
        };
        // With no call between the check and the mentions, each variable is looked up only once.
        #[allow(clippy::if_same_then_else)]
        let mentions = if self.is_run_ready() && self.are_ordinary(fields, has_result) {
            self.mention_in_run(fields, has_result)
        } else if self.are_ordinary(fields, has_result) && self.prepare_run(bits) {
            self.mention_in_run(fields, has_result)
        } else {
            return self.record_again(method, start, general);
        };
        let word = Word {
            name: &method.name,
            results: RESULTS as u8,
            bits,
            mentions,
        };
        self.add_to_run(word, start);
    }

    /// Records an instruction of the table as a word, and says if it could. Its operands may be only
    /// whole registers and constants, and it may have no effect beyond them and the flags.
    pub(super) fn record_form_as_word(
        &mut self,
        form: &'static Form,
        demands: &Demands,
        operands: &[Operand],
    ) -> bool {
        let (reads, writes) = demands.unnamed();
        let results = usize::from(demands.roles.first() == Some(&Role::Write));
        let is_plain = demands.slots.is_none()
            && demands.flow() == Flow::Next
            && demands.memory().is_none()
            && form.sequel == Sequel::Any
            && form.reference.is_none()
            && (Set::from(reads) | Set::from(writes)).is_empty();
        if !is_plain {
            return false;
        }
        let Some((encoding, bits, fields)) = self.encode_form(form, demands, operands, results)
        else {
            return false;
        };
        if !self.are_ordinary(fields, results == 1)
            || !self.masm.buffer_mut().require(encoding.needs)
            || !self.prepare_run(bits)
        {
            return false;
        }
        let start = self.program.operands.len();
        self.program.operands.extend_from_slice(operands);
        let word = Word {
            name: &form.mnemonic,
            results: results as u8,
            bits,
            mentions: self.mention_in_run(fields, results == 1),
        };
        self.add_to_run(word, start);
        true
    }

    /// The encoding, its word with zeros for the virtual registers, and their variables.
    fn encode_form(
        &self,
        form: &Form,
        demands: &Demands,
        operands: &[Operand],
        results: usize,
    ) -> Option<(&'static Encoding, u32, Fields)> {
        let (mut copy, mut named) = ([Cond::Al.into(); 4], [None; 4]);
        let copy = copy.get_mut(..operands.len())?;
        for ((copy, named), operand) in copy.iter_mut().zip(&mut named).zip(operands) {
            *copy = match operand {
                Operand::Mem(_) => return None,
                _ => operand.rename(|it| Some(stand_in(named.insert(it).code)))?,
            };
        }
        let (encoding, bits) = form.encode(copy).filter(|it| it.0.rules.is_empty())?;
        let mut template = Template {
            program: &self.program,
            features: self.masm.buffer().features(),
            results,
            fields: [None; 4],
        };
        for (index, Slot(_, codec)) in encoding.slots.iter().enumerate() {
            let Some(named) = named[index] else { continue };
            let number = codec.register_fields_any()[0].filter(|it| it.bits[0].1 == 5)?;
            let field = Word::SHIFTS
                .iter()
                .position(|&shift| shift == number.bits[0].0)?;
            let role = if field < results {
                Role::Write
            } else {
                Role::Read
            };
            if demands.roles[index] != role {
                return None;
            }
            template.fill(field, named)?;
        }
        Some((encoding, bits, template.fields))
    }

    /// Takes the operands from `start` on back, for `general`. Giving it the caller's would make
    /// the fast path keep them in memory.
    #[inline(never)]
    fn record_again(
        &mut self,
        method: &'static Widened,
        start: usize,
        general: fn(&mut Self, &'static Widened, &[Operand]),
    ) {
        let (recorded, mut copy) = (&self.program.operands[start..], [Cond::Al.into(); 4]);
        let operands = &mut copy[..recorded.len()];
        operands.copy_from_slice(recorded);
        self.program.operands.truncate(start);
        general(self, method, operands);
    }
}
