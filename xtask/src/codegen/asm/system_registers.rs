//! The constants of `SysReg`, and the lists in which their names are found.

use anyhow::{Result, bail};

use crate::isa::{SystemRegister, Table};

pub fn constants(table: &Table) -> Result<String> {
    let mut registers = Vec::from_iter(&table.system_registers);
    registers.sort_by_key(|register| register.bits);
    let mut by_name = Vec::from_iter(registers.iter().map(|one| one.name.to_uppercase()).zip(0..));
    by_name.sort();
    if let Some([(name, _), _]) = by_name.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        bail!("two system registers are called `{name}`");
    }
    let by_name: Vec<u16> = by_name.into_iter().map(|(_, place)| place).collect();

    let starts = Vec::from_iter(
        (0..=1 << 9).map(|high| registers.partition_point(|one| one.bits >> 7 < high)),
    );
    let constants: String = registers.iter().copied().map(constant).collect();
    let named: String = (registers.iter())
        .map(|one| {
            format!(
                "    ({:?}, SysReg::{}),\n",
                one.name,
                one.name.to_uppercase()
            )
        })
        .collect();
    Ok(format!(
        "use crate::operand::SysReg;
use crate::operand::system::Access::*;

impl SysReg {{
{constants}}}

/// Every name, in the order of the registers' bits. Of several, the first is printed.
pub static NAMED: &[(&str, SysReg)] = &[
{named}];

/// For each value of `op0:op1:CRn`, the first place in `NAMED` that has it or a higher one.
pub static STARTS: [u16; 513] = {starts:?};

/// The places in `NAMED`, in the order of the names in upper case.
pub static BY_NAME: &[u16] = &{by_name:?};
"
    ))
}

fn constant(register: &SystemRegister) -> String {
    let SystemRegister {
        bits,
        access,
        doc,
        group,
        ..
    } = register;
    let [op0, op1, crn, crm, op2] =
        [(14, 3), (11, 7), (7, 15), (3, 15), (0, 7)].map(|(lsb, mask)| bits >> lsb & mask);
    let limit = match *access {
        "Read" => ", read-only",
        "Write" => ", write-only",
        _ => "",
    };
    let needs = match group.needs.join(str::to_owned, " & ", " or ") {
        none if none.is_empty() => none,
        features => format!("; needs {features}"),
    };
    let doc = format!("{doc} `S{op0}_{op1}_C{crn}_C{crm}_{op2}`{limit}{needs}.");
    format!(
        "    /// {}\n    pub const {}: Self = Self {{ bits: {bits:#06x}, access: {access}, group: {} }};\n",
        doc.trim_start(),
        register.name.to_uppercase(),
        group.number
    )
}
