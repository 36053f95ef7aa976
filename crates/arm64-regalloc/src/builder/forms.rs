//! Recording any instruction of the table, by its effects.

use arm64_asm::effects::{Flow, Role};
use arm64_asm::internal::{
    Demands, Form, Mention as Named, RegisterBank as Bank, Sequel, Slot, general_of, is_virtual,
    predicate_of, vector_of,
};
use arm64_asm::operand::{Destination, Operand};
use arm64_asm::prelude::*;

use super::FunctionBuilder;
use super::registers::first_named;
use super::widened::common_branch;
use crate::physical::Set;
use crate::program::*;

/// More than any instruction has.
const MOST_OPERANDS: usize = 6;
/// What an exclusive load keeps together. A memory copy or fill keeps only its three instructions.
const EXCLUSIVE_BYTES: u32 = 128;

/// How many bytes `operands` copy, if they are two virtual registers of one bank and size.
pub(super) fn copy_of(operands: &[Operand]) -> UnitKind {
    use Operand::{FpReg, P, Reg, Vector, Z};
    let is_copy = match *operands {
        [Reg(to), Reg(from)] => {
            let is_copy = to.width() == from.width() && to.is_virtual() && from.is_virtual();
            let bytes = to.width().bits() as u16 / 8;
            return if is_copy {
                UnitKind::Copy(bytes)
            } else {
                UnitKind::Plain
            };
        }
        [FpReg(to), FpReg(from)] => to.element() == from.element(),
        [Vector(to), Vector(from)] => to.arrangement() == from.arrangement(),
        [Z(to), Z(from)] => to.element() == Some(Element::D) && from.element() == to.element(),
        [P(to), P(from)] => to.element() == Some(Element::B) && from.element() == to.element(),
        _ => false,
    };
    match is_copy && operands.iter().all(Operand::has_virtual) {
        true => UnitKind::Copy(first_named(operands[0]).map_or(0, |named| named.bytes as u16)),
        false => UnitKind::Plain,
    }
}

impl FunctionBuilder {
    pub(super) fn record_form(&mut self, form: &'static Form, operands: &[Operand]) {
        if let Some(method) = form.reference.and_then(|_| common_branch(form, operands)) {
            return self.record_common_branch(method, operands);
        }
        if let [others @ .., Operand::Mem(address)] = operands {
            self.check_access(form, others, *address);
        }
        let demands = form.demands(operands);
        if demands.flow() == Flow::Return {
            return self.record_ret(form, operands);
        }
        let kind = match form.mnemonic {
            "mov" | "fmov" => copy_of(operands),
            _ => UnitKind::Plain,
        };
        if kind == UnitKind::Plain && self.record_form_as_word(form, &demands, operands) {
            return;
        }
        let mut copy = [Operand::Cond(Cond::Al); MOST_OPERANDS];
        let mut accesses = [0; MOST_OPERANDS];
        for (access, role) in accesses.iter_mut().zip(demands.roles) {
            *access = match role {
                Role::Write => Mention::WRITE,
                Role::ReadWrite => Mention::READ | Mention::WRITE,
                _ => Mention::READ,
            };
        }
        if demands.merges() {
            accesses[0] |= Mention::PARTIAL;
        }
        if form.sequel == Sequel::Keep(EXCLUSIVE_BYTES) {
            self.split();
        }
        let mut operands = operands;
        if let Some(slots) = demands.slots {
            let copy = &mut copy[..operands.len()];
            copy.copy_from_slice(operands);
            self.untie(form, &demands, copy, &mut accesses);
            self.add_groups(slots, &demands, copy, &accesses);
            operands = copy;
        }

        let start = self.program.operands.len();
        for (index, (&operand, access)) in operands.iter().zip(accesses).enumerate() {
            match run_in(&demands, operands, index) {
                Some(named) => {
                    self.mention(named, access);
                    self.program.operands.push(operand);
                }
                None => self.add_operand(operand, access),
            }
        }
        self.note_effects(form, &demands, operands);
        self.add_instruction(Op::Form(form), start, kind);
    }

    /// Notes what the instruction does beside reading and writing its operands.
    fn note_effects(&mut self, form: &Form, demands: &Demands, operands: &[Operand]) {
        let destination = match operands.last() {
            Some(&Operand::Destination(destination)) => Some(destination),
            _ => None,
        };
        match (demands.flow(), destination) {
            (Flow::Next, _) => {}
            (Flow::Jump, Some(destination)) => {
                self.open.flags |= Unit::ENDS | Unit::JUMP;
                self.add_edge(destination, Timing::AfterWrites);
            }
            (Flow::Branch, Some(destination)) => self.add_edge(destination, Timing::AfterWrites),
            (Flow::Trap, _) if form.mnemonic == "udf" => self.open.flags |= Unit::ENDS,
            (Flow::Trap, _) => {}
            (Flow::Call | Flow::IndirectCall, _) => {
                if let Some(Destination::Label(label)) = destination {
                    self.check_callee(label.into());
                }
                return self.note_c_call(Unit::CALL);
            }
            // A kernel may change any register that a C function may.
            (Flow::SystemCall, _) => return self.note_c_call(0),
            _ => self.reject(format_args!(
                "`{}` may go anywhere; use `jump_table` or `tail_call`",
                form.mnemonic
            )),
        }
        let (reads, writes) = demands.unnamed();
        self.note_unnamed(reads.into(), writes.into());
        if demands.has_distinct {
            self.open.flags |= Unit::EARLY;
        }
        match form.sequel {
            Sequel::Any | Sequel::Unreached => {}
            Sequel::Keep(EXCLUSIVE_BYTES) => {
                self.open.flags |= Unit::EXCLUSIVE_LOAD;
                self.program.has_exclusive = true;
            }
            Sequel::Keep(bytes) => self.begin_bundle(bytes / 4),
            Sequel::Prefixed => self.begin_bundle(2),
        }
        // Only a store that may fail has a result, which is its status.
        let only_stores = (demands.memory()).is_some_and(|memory| !memory.loads());
        if only_stores && demands.roles.first() == Some(&Role::Write) {
            self.open.flags |= Unit::EXCLUSIVE_STORE;
            self.open.is_unusual = true;
        }
    }

    /// Notes the registers that an instruction uses though no operand names them.
    #[inline]
    pub(super) fn note_unnamed(&mut self, reads: Set, writes: Set) {
        if (reads | writes).is_empty() {
            return;
        }
        // A change of the streaming mode zeroes every vector and predicate.
        let zeroed = writes & (Set::VECTORS | Set::PREDICATES);
        if !zeroed.is_empty() {
            self.lose(zeroed);
            self.program.needs_following = true;
        }
        self.name_physical(reads - zeroed, false);
        self.name_physical(writes - zeroed, true);
    }

    fn begin_bundle(&mut self, instructions: u32) {
        (self.open.followers, self.open.is_unusual) = (instructions as u8, true);
        self.end_run();
        self.open.followers_mentions = self.program.mentions.len();
    }

    /// Deals with an operand that must be an earlier one, but is not. For a scalable vector the macro
    /// assembler adds a `movprfx`, so that the destination is only written.
    fn untie(&mut self, form: &Form, demands: &Demands, operands: &[Operand], accesses: &mut [u8]) {
        for (index, role) in demands.roles.iter().enumerate() {
            let &Role::Tied(earlier) = role else {
                continue;
            };
            let (to, from) = (operands[usize::from(earlier)], operands[index]);
            let members = |operand| first_named(operand).map(|named| self.members_of(named));
            if members(to) == members(from) || is_pair(demands, index) {
                continue;
            }
            if matches!((to, from), (Operand::Z(_), Operand::Z(_))) {
                accesses[usize::from(earlier)] = Mention::WRITE;
            } else if to.has_virtual() || from.has_virtual() {
                return self.reject(format_args!(
                    "`{}`: operands {} and {} must be the same register",
                    form.mnemonic,
                    earlier + 1,
                    index + 1
                ));
            }
        }
    }

    /// The codes of a list's members, or that of a register.
    fn members_of(&self, named: Named) -> ([u32; Group::LONGEST], u8) {
        let (mut codes, first_code) = ([0; Group::LONGEST], self.program.first_code);
        let variable = (self.program.variables).get(named.code.wrapping_sub(first_code) as usize);
        let Some(VariableKind::List { start, count }) = variable.map(|one| one.kind) else {
            codes[0] = named.code;
            return (codes, 1);
        };
        let members = &self.program.members[start as usize..][..count as usize];
        for (code, member) in codes.iter_mut().zip(members) {
            *code = first_code + member;
        }
        (codes, count as u8)
    }

    /// Adds a group for each list, each pair, and each register that its field limits.
    ///
    /// A variable has one register in a unit, so one that is in several groups is copied. The
    /// operands that are written come first, and keep theirs.
    fn add_groups(
        &mut self,
        slots: &[Slot],
        demands: &Demands,
        operands: &mut [Operand],
        accesses: &[u8],
    ) {
        let mut groups = alloc::vec::Vec::<Group>::new();
        for (index, Slot(_, codec)) in slots.iter().enumerate() {
            let (operand, access) = (operands[index], accesses[index]);
            let is_second = is_pair(demands, index);
            if matches!(demands.roles[index], Role::Tied(_)) && !is_second {
                continue;
            }
            if is_second && operand.has_virtual() != operands[index - 1].has_virtual() {
                return self.reject(format_args!(
                    "the registers of a pair must both be virtual, or both physical"
                ));
            }
            let run = run_in(demands, operands, index);
            let mut fields = codec.register_fields_any().into_iter();
            let renamed = operand.rename(|named| {
                let named = run.unwrap_or(named);
                let starts = (fields.next().flatten()).map_or(!0, |field| field.small_values());
                let possible = Set::ALL.mask(named.bank);
                let is_free = named.count == 1 && starts & possible == possible;
                if !is_virtual(named.code) || (is_free && !is_second) {
                    return Some(named.code);
                }
                if !is_second {
                    groups.push(Group {
                        members: [0; Group::LONGEST],
                        count: 0,
                        stride: named.stride as u8,
                        bank: named.bank,
                        starts,
                    });
                }
                self.add_members(named, access, &mut groups)
            });
            operands[index] = renamed.unwrap_or(operand);
        }
        // The groups with the least choice choose first.
        groups.sort_by_key(|group| (group.starts.count_ones(), u8::MAX - group.count));
        self.open.is_unusual |= !groups.is_empty();
        self.program.groups.extend(groups);
    }

    /// Adds the members of `named` to the last of `groups`, and gives the code to use in its place.
    fn add_members(&mut self, named: Named, access: u8, groups: &mut [Group]) -> Option<u32> {
        self.index_of(named)?;
        let (mut codes, count) = self.members_of(named);
        let (codes, mut is_changed) = (&mut codes[..count.into()], false);
        for code in &mut *codes {
            let index = *code - self.program.first_code;
            if groups.iter().any(|group| group.members().contains(&index)) {
                if access & Mention::WRITE != 0 || self.open.is_in_bundle() {
                    self.reject(format_args!(
                        "one register is written twice in a list or a pair"
                    ));
                    return None;
                }
                (*code, is_changed) = (
                    self.copy_of_variable(Named {
                        code: *code,
                        ..named
                    }),
                    true,
                );
            }
            let group = groups.last_mut()?;
            *group.members.get_mut(usize::from(group.count))? = *code - self.program.first_code;
            group.count += 1;
        }
        Some(match *codes {
            _ if !is_changed => named.code,
            [only] => only,
            _ => {
                let (start, first_code) = (self.program.members.len(), self.program.first_code);
                (self.program.members).extend(codes.iter().map(|code| code - first_code));
                self.new_list(named.bank, start)
            }
        })
    }

    /// Copies a variable to a new one, and gives that one's code.
    pub(super) fn copy_of_variable(&mut self, named: Named) -> u32 {
        let code = self.new_variable(named.bank, VariableKind::Plain);
        let [to, from]: [Operand; 2] = [code, named.code].map(|code| match named.bank {
            Bank::General => general_of(code).into(),
            Bank::Vector if named.bytes == Named::SCALABLE => vector_of(code).z().d().into(),
            Bank::Vector => vector_of(code).q().into(),
            Bank::Predicate => predicate_of(code).b().into(),
        });
        self.aside(|f| f.record_move(&[to, from]));
        code
    }
}

/// Whether the operand of this index is the second of a pair, which takes the register after the
/// first one's.
fn is_pair(demands: &Demands, index: usize) -> bool {
    let field = |index: usize| demands.slots?.get(index)?.1.register_fields_any()[0];
    match (index.checked_sub(1).and_then(field), field(index)) {
        (Some(first), Some(second)) => second.tied && second.offset == first.offset + 1,
        _ => false,
    }
}

/// The run of general registers that the operand of this index names by its first, as that of
/// `ld64b` does. It stands just before the address.
#[inline]
fn run_in(demands: &Demands, operands: &[Operand], index: usize) -> Option<Named> {
    demands.slots?;
    let [register @ Operand::Reg(_), Operand::Mem(_)] = operands[index..] else {
        return None;
    };
    let count = demands.longest_list() as i32;
    first_named(register)
        .filter(|_| count > 1)
        .map(|named| Named { count, ..named })
}
