//! The named system registers, which the `.regs` files list.

use anyhow::{Context, Result, bail, ensure};

use super::pattern::Pattern;
use super::{Encoding, Needs, Value, first_word};

#[derive(Debug)]
pub struct SystemRegister {
    /// As it is printed.
    pub name: String,
    /// `op0:op1:CRn:CRm:op2`
    pub bits: u32,
    /// A variant of `Access`.
    pub access: &'static str,
    pub group: RegisterGroup,
    pub doc: String,
}

/// The registers that need the same features. Those of number 0 need none.
#[derive(Clone, Debug)]
pub struct RegisterGroup {
    pub number: u8,
    pub needs: Needs,
}

/// Where `mrs` and its like have a register's bits.
const FIELD_LSB: u32 = 5;
const FIELD: u32 = 0xffff << FIELD_LSB;

impl RegisterGroup {
    fn of(needs: &Needs, earlier: &[SystemRegister]) -> Self {
        let groups = earlier.iter().map(|register| &register.group);
        let number = match groups.clone().find(|group| group.needs == *needs) {
            _ if needs.0.is_empty() => 0,
            Some(group) => group.number,
            None => groups.map(|group| group.number).max().unwrap_or(0) + 1,
        };
        let needs = needs.clone();
        Self { number, needs }
    }
}

/// Adds the register of one line, or those of its family.
pub fn add(line: &str, needs: &Needs, registers: &mut Vec<SystemRegister>) -> Result<()> {
    let group = RegisterGroup::of(needs, registers);
    let (line, doc) = line.split_once('|').unwrap_or((line, ""));
    let (name, rest) = first_word(line);
    let (access, bits) = first_word(rest);
    let access = match access {
        "r" => "Read",
        "w" => "Write",
        "rw" => "Both",
        _ => bail!("the access is `r`, `w` or `rw`, not `{access}`"),
    };
    let pattern = Pattern::parse(&format!("{:016} {bits}", 0))?;
    let places = [pattern.places('i'), pattern.places('h')].concat();
    for (name, index) in family(name)? {
        ensure!(index >> places.len() == 0, "`{name}` has too few bits");
        let index_bits = (places.iter().zip(0..)).map(|(place, bit)| (index >> bit & 1) << place);
        registers.push(SystemRegister {
            name,
            bits: pattern.mask_of("1") | index_bits.sum::<u32>(),
            access,
            group: group.clone(),
            doc: doc.trim().to_owned(),
        });
    }
    Ok(())
}

/// Each name that `DBGBVR{0..15}_EL1` stands for, with its index.
fn family(name: &str) -> Result<Vec<(String, u32)>> {
    let Some((stem, rest)) = name.split_once('{') else {
        return Ok(vec![(name.to_owned(), 0)]);
    };
    let (range, suffix) = rest.split_once('}').context("a brace is not closed")?;
    let (first, last) = range.split_once("..").context("expected `{first..last}`")?;
    let member = |index| (format!("{stem}{index}{suffix}"), index);
    Ok((first.parse()?..=last.parse()?).map(member).collect())
}

/// `encoding` itself or, if it takes a system register, one copy for each group of registers.
pub fn by_group(encoding: Encoding, registers: &[SystemRegister]) -> Vec<Encoding> {
    let Some(place) = encoding.system_register() else {
        return vec![encoding];
    };
    let is_write = encoding.operands[place].codec_type == "WritableCodec";
    let unreachable = if is_write { "Read" } else { "Write" };
    let mut reachable = Vec::from_iter(registers.iter().filter(|one| one.access != unreachable));
    reachable.sort_by_key(|one| one.group.number);

    let copy = |members: &[&SystemRegister]| {
        let RegisterGroup { number, needs } = &members[0].group;
        let mut copy = encoding.clone();
        copy.register_group = *number;
        if *number > 0 {
            let own = encoding.needs.0.iter().flatten();
            copy.needs = own.fold(needs.clone(), |needs, feature| needs.and(feature));
            copy.when = vec![shared_bits(members.iter().map(|one| one.bits << FIELD_LSB))];
        }
        if let Value::Call(_, arguments) = &mut copy.operands[place].codec {
            arguments.push(Value::Text(number.to_string()));
        }
        copy
    };
    let groups = reachable.chunk_by(|a, b| a.group.number == b.group.number);
    groups.map(copy).collect()
}

/// The mask of the bits in which all the fields agree, and their values.
fn shared_bits(fields: impl Iterator<Item = u32>) -> (u32, u32) {
    let (ones, zeros) = fields.fold((FIELD, FIELD), |(ones, zeros), field| {
        (ones & field, zeros & !field)
    });
    (ones | zeros, ones)
}
