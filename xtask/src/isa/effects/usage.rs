//! The effects of one encoding, from its operands and its notes.

use anyhow::{Context, Result, bail, ensure};

use super::notes::{Amount, EffectNotes, Transfer};
use super::registers::{Access, Bank, Field, FixedRegisters};
use crate::isa::{Addressing, Kind, Operand, Size};

/// As `arm64_asm`'s `Usage`: the effects in terms of the word's fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Usage {
    pub fields: Vec<(Field, Access)>,
    pub reads: FixedRegisters,
    pub writes: FixedRegisters,
    pub memory: Option<Memory>,
    /// Where it accesses memory, if that is a general register plus a constant.
    pub addressing: Option<Addressing>,
    /// A variant of `Flow`.
    pub flow: &'static str,
    pub reference: Option<String>,
    pub merges: bool,
    pub prefix: Prefix,
    pub roles: Option<Vec<OperandRole>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Memory {
    pub loads: bool,
    pub stores: bool,
    pub size: AccessSize,
}

/// As `arm64_asm`'s `AccessSize`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessSize {
    Fixed(i64),
    Scalable(i64),
    Variable,
}

/// As `arm64_asm`'s `Role`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandRole {
    Immediate,
    Read,
    Write,
    ReadWrite,
    Tied(usize),
    Address,
}

/// As `arm64_asm`'s `Prefix`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefix {
    No,
    Is(Option<Size>),
    Takes(Option<Size>),
}

/// An operand that is a register, with what happens to it.
struct Use<'a> {
    index: usize,
    operand: &'a Operand,
    access: Access,
    /// How many registers in a row each of its own stands for.
    count: u32,
}

pub fn resolve(
    operands: &[Operand],
    reference: Option<&String>,
    notes: &EffectNotes,
) -> Result<(Usage, Vec<OperandRole>)> {
    let uses = uses(operands, notes)?;
    let memory = memory(&uses, notes)?;
    let address = operands.iter().find_map(|one| one.addressing.clone());
    let roles = Vec::from_iter((0..operands.len()).map(|index| role(operands, index, &uses)));
    let is_tied = roles.contains(&OperandRole::Tied(0));
    // ZA is always written in part, so only a note tells whether that accumulates.
    let is_kept = |one: &Use<'_>| {
        one.access == Access::ReadWrite && (notes.merges || one.operand.registers.own.is_some())
    };
    let mut usage = Usage {
        fields: Vec::new(),
        reads: notes.reads,
        writes: notes.writes,
        memory,
        addressing: address.filter(|_| memory.is_some()),
        flow: flow(notes.transfer, reference.is_some()),
        reference: reference.cloned(),
        merges: notes.roles.is_none() && !is_tied && uses.first().is_some_and(is_kept),
        prefix: prefix(operands, is_tied, notes),
        roles: None,
    };
    for one in &uses {
        let registers = &one.operand.registers;
        if let Some(mut field) = registers.own.clone() {
            field.members *= (1 << one.count) - 1;
            usage.add(field, one.access);
        }
        if one.access.reads() {
            usage.reads.add(registers.own_fixed);
        }
        if one.access.writes() {
            usage.writes.add(registers.own_fixed);
        }
    }
    for operand in operands {
        usage.reads.add(operand.registers.fixed_reads);
        for (field, access) in &operand.registers.others {
            usage.add(field.clone(), *access);
        }
    }
    Ok((usage, roles))
}

impl Usage {
    /// A field that two operands share is listed once.
    fn add(&mut self, field: Field, access: Access) {
        match self.fields.iter_mut().find(|(known, _)| *known == field) {
            Some((_, known)) if *known != access => *known = Access::ReadWrite,
            Some(_) => {}
            None => self.fields.push((field, access)),
        }
    }
}

fn uses<'a>(operands: &'a [Operand], notes: &EffectNotes) -> Result<Vec<Use<'a>>> {
    let registers = (operands.iter().enumerate()).filter(|(_, one)| one.registers.has_own());
    let mut uses = Vec::from_iter(registers.map(|(index, operand)| Use {
        index,
        operand,
        access: Access::Read,
        count: 1,
    }));
    if let Some(roles) = &notes.roles {
        ensure!(
            roles.len() <= uses.len(),
            "there are more roles than operands that are registers"
        );
        for (one, &(access, count)) in uses.iter_mut().zip(roles) {
            (one.access, one.count) = (access, count);
        }
        return Ok(uses);
    }
    let has_result = notes.transfer == Transfer::None && (notes.loads || !notes.stores);
    if let Some(first) = uses.first_mut().filter(|one| has_result && one.index == 0) {
        let keeps_part = notes.merges || first.operand.registers.is_partial || is_merging(operands);
        first.access = match keeps_part {
            true => Access::ReadWrite,
            false => Access::Write,
        };
    }
    Ok(uses)
}

fn is_merging(operands: &[Operand]) -> bool {
    operands.iter().any(|operand| operand.is_merging)
}

fn role(operands: &[Operand], index: usize, uses: &[Use<'_>]) -> OperandRole {
    let operand = &operands[index];
    let Some(own) = uses.iter().find(|one| one.index == index) else {
        return match operand.kind.erased() {
            "Mem" | "VectorMem" => OperandRole::Address,
            "Updated" => OperandRole::ReadWrite,
            _ if operand.registers.others.is_empty() => OperandRole::Immediate,
            _ => OperandRole::Read,
        };
    };
    let field = &operand.registers.own;
    let shares_field = |earlier: &Operand| field.is_some() && earlier.registers.own == *field;
    match (own.access, operands[..index].iter().position(shares_field)) {
        (Access::Read, Some(earlier)) => OperandRole::Tied(earlier),
        (Access::Read, None) => OperandRole::Read,
        (Access::Write, _) => OperandRole::Write,
        (Access::ReadWrite, _) => OperandRole::ReadWrite,
    }
}

/// By default, an instruction takes a prefix if its result is one scalable vector that is tied to
/// a source or merged into.
fn prefix(operands: &[Operand], is_tied: bool, notes: &EffectNotes) -> Prefix {
    let is_vector = |operand: &Operand| operand.kind == Kind::named("Scalable<bank::Z>");
    let is_governing = |operand: &Operand| operand.kind == Kind::named("Governing<bank::P>");
    let sizes = (operands.iter().filter(|one| is_vector(one))).map(|one| one.size);
    let element = (notes.prefix_element)
        .or(sizes.max_by_key(|size| size.bytes()))
        .filter(|_| operands.iter().any(is_governing));
    let takes_prefix = (notes.takes_prefix).unwrap_or(is_tied || is_merging(operands));
    if notes.is_prefix {
        Prefix::Is(element)
    } else if takes_prefix && operands.first().is_some_and(is_vector) {
        Prefix::Takes(element)
    } else {
        Prefix::No
    }
}

fn flow(transfer: Transfer, has_destination: bool) -> &'static str {
    match transfer {
        Transfer::None => "Next",
        Transfer::Jump if has_destination => "Jump",
        Transfer::Jump => "IndirectJump",
        Transfer::Branch => "Branch",
        Transfer::Call if has_destination => "Call",
        Transfer::Call => "IndirectCall",
        Transfer::Return => "Return",
        Transfer::Trap => "Trap",
        Transfer::SystemCall => "SystemCall",
    }
}

fn memory(uses: &[Use<'_>], notes: &EffectNotes) -> Result<Option<Memory>> {
    let EffectNotes { loads, stores, .. } = *notes;
    if !loads && !stores {
        ensure!(notes.amount.is_none(), "it neither loads nor stores");
        return Ok(None);
    }
    // A predicate is the data only where it comes first.
    let is_data = |one: &&Use<'_>| {
        let field = one.operand.registers.own.as_ref();
        let is_predicate = field.is_some_and(|field| field.bank == Bank::P);
        one.access.writes() == loads && (one.index == 0 || !is_predicate)
    };
    let mut data = uses.iter().filter(is_data);
    let size = match notes.amount {
        Some(Amount::Any) => AccessSize::Variable,
        Some(Amount::Bytes(bytes)) => AccessSize::Fixed(bytes),
        Some(Amount::Each(bytes)) => {
            let list = data.next().context("no operand has the elements")?;
            let AccessSize::Scalable(whole) = size_of(list)? else {
                bail!("`each` is for scalable vectors");
            };
            AccessSize::Scalable(whole / list.operand.size.bytes() * bytes)
        }
        None => match data.map(size_of).collect::<Result<Vec<_>>>()?[..] {
            [size] => size,
            [AccessSize::Fixed(first), AccessSize::Fixed(second)] => {
                AccessSize::Fixed(first + second)
            }
            _ => bail!("say how much it `accesses`"),
        },
    };
    Ok(Some(Memory {
        loads,
        stores,
        size,
    }))
}

/// The size of all the operand's registers or lanes.
fn size_of(one: &Use<'_>) -> Result<AccessSize> {
    let Operand { size, kind, .. } = one.operand;
    let Some(field) = &one.operand.registers.own else {
        return match kind.erased() {
            "TileSlice" | "ZaVectors" => Ok(AccessSize::Scalable(16)),
            _ => bail!("say how much it `accesses`"),
        };
    };
    let count = i64::from(field.members.count_ones() * one.count);
    Ok(match field.bank {
        Bank::Z => AccessSize::Scalable(16 * count),
        Bank::P => AccessSize::Scalable(2 * count),
        _ => AccessSize::Fixed(size.bytes() * size.lanes() * count),
    })
}
