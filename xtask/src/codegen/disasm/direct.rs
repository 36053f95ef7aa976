//! Functions that decode the commonest instructions with their codecs inlined.
//!
//! There is one for each value of a word's top bits. It tries the same rows in the same order as
//! the trees do, and leaves the word to them as soon as a row of another group may take it.

use std::collections::{BTreeMap, HashMap};

use super::candidates::{self, Candidate};
use crate::codegen::asm::{Constants, OPERANDS};
use crate::isa::Table;

/// The files of the table that make up nearly all compiled code.
const GROUPS: [&str; 13] = [
    "base_arithmetic",
    "base_bitfields",
    "base_branches",
    "base_conditional",
    "base_hints",
    "base_logic",
    "base_memory",
    "base_moves",
    "base_ordered",
    "base_pairs",
    "base_system",
    "float_arithmetic",
    "float_conversions",
];

/// The lowest of the bits that choose the function.
const SHIFT: u32 = 21;

pub fn generate(table: &Table, candidates: &[Candidate<'_>]) -> String {
    let mut writer = Writer {
        table,
        constants: Constants::default(),
        rows: BTreeMap::new(),
    };
    let mut functions = String::new();
    let mut names = HashMap::from([(String::new(), "search".to_owned())]);
    let mut index = String::new();
    for page in 0..1 << (32 - super::PAGE_SHIFT) {
        let page = page << super::PAGE_SHIFT;
        let rows = candidates::within(candidates, !0 << super::PAGE_SHIFT, page);
        index += "   ";
        for bits in (page..)
            .step_by(1 << SHIFT)
            .take(1 << (super::PAGE_SHIFT - SHIFT))
        {
            let body = writer.body(&candidates::within(&rows, !0 << SHIFT, bits));
            let name = names.entry(body).or_insert_with_key(|body| {
                let name = format!("from_{:03x}", bits >> 20);
                functions +=
                    &format!("\nfn {name}(word: u32) -> Decoded {{\n{body}    search(word)\n}}\n");
                name
            });
            index += &format!(" {name},");
        }
        index += "\n";
    }
    let rows: String = (writer.rows.iter())
        .map(|(name, row)| format!("static {name}: Row = {row};\n"))
        .collect();
    format!(
        "use arm64_asm::Reference;
use arm64_asm::internal::Rule;
use arm64_asm::internal::codec::*;
use arm64_asm::internal::sizes::*;

use super::*;
use crate::decode::{{Decoded, search, try_row}};
use crate::table::Row;

pub static DECODERS: [fn(u32) -> Decoded; {}] = [\n{index}];\n{functions}\n{rows}\n{}",
        1 << (32 - SHIFT),
        writer.constants.to_rust()
    )
}

struct Writer<'a> {
    table: &'a Table,
    constants: Constants,
    /// The value of each row's static, by its name.
    rows: BTreeMap<String, String>,
}

impl Writer<'_> {
    fn is_direct(&self, candidate: &Candidate<'_>) -> bool {
        GROUPS.contains(&self.table.groups[candidate.form.group].module.as_str())
    }

    fn body(&mut self, candidates: &[Candidate<'_>]) -> String {
        let mut body = String::new();
        for (index, candidate) in candidates.iter().enumerate() {
            // The top bits are known by now.
            let [mask, bits] = [candidate.mask, candidate.bits].map(|bits| bits & !(!0 << SHIFT));
            let is_shadowed =
                |later: &Candidate<'_>| self.is_direct(later) && later.overlaps(mask, bits);
            let action = if self.is_direct(candidate) {
                self.attempt(candidate)
            } else if candidates[index..].iter().any(is_shadowed) {
                "return search(word);".to_owned()
            } else {
                continue;
            };
            let mut tests =
                Vec::from_iter((mask != 0).then(|| format!("word & {mask:#x} == {bits:#x}")));
            let rules = candidate.encoding().rules.iter();
            let vital = rules.filter(|rule| !rule.starts_with("Rule::Distinct"));
            tests.extend(vital.map(|rule| format!("{rule}.holds(word)")));
            body += &match tests.is_empty() {
                true => format!("    {action}\n"),
                false => format!("    if {} {{ {action} }}\n", tests.join(" && ")),
            };
        }
        body
    }

    fn attempt(&mut self, candidate: &Candidate<'_>) -> String {
        let name = format!(
            "ROW_{}_{}",
            candidate.form.name.to_uppercase(),
            candidate.index
        );
        (self.rows.entry(name.clone())).or_insert_with(|| super::row(candidate));
        let operands = candidate.encoding().operands.iter().zip(OPERANDS);
        let operands = operands.map(|(operand, variable)| {
            let (codec, size) = (self.constants.codec(operand), operand.size.constant());
            format!(", {variable} = {codec} {size}")
        });
        format!("try_row!({name}, word{});", operands.collect::<String>())
    }
}
