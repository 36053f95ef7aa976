//! The decoder for each value of a word's top bits: a recipe for its commonest row, and a function
//! with the codecs of the other common rows inlined.
//!
//! A function tries the same rows in the same order as the trees do, and leaves the word to them as
//! soon as a row of another group may take it.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Result, ensure};

use super::candidates::{self, Candidate};
use super::choice::Choice;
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

pub fn generate(table: &Table, candidates: &[Candidate<'_>]) -> Result<String> {
    let mut writer = Writer {
        table,
        constants: Constants::default(),
        rows: BTreeMap::new(),
        functions: String::new(),
        names: HashMap::from([(String::new(), "search".to_owned())]),
        recipes: Vec::new(),
        recipe_of: Default::default(),
    };
    let mut index = String::new();
    for page in 0..1 << (32 - super::PAGE_SHIFT) {
        let page = page << super::PAGE_SHIFT;
        let rows = candidates::within(candidates, !0 << super::PAGE_SHIFT, page);
        index += "   ";
        for bits in (page..)
            .step_by(1 << SHIFT)
            .take(1 << (super::PAGE_SHIFT - SHIFT))
        {
            let rows = candidates::within(&rows, !0 << SHIFT, bits);
            index += &format!(" {},", writer.decoder(rows, bits));
        }
        index += "\n";
    }
    let rows: String = (writer.rows.iter())
        .map(|(name, row)| format!("static {name}: Row = {row};\n"))
        .collect();
    ensure!(writer.recipes.len() <= 256, "a recipe's index is a byte");
    // The compiler reads a byte string far sooner than an array.
    let [preferred, plain] = (writer.recipe_of)
        .map(|all| String::from_iter(all.iter().map(|index| format!("\\x{index:02x}"))));
    Ok(format!(
        "use arm64_asm::Reference;
use arm64_asm::internal::Rule;
use arm64_asm::internal::codec::*;
use arm64_asm::internal::sizes::*;

use super::*;
use crate::decode::{{Decoded, Decoder, Spelling, search, try_row}};
use crate::recipe::{{Bank, Last, Linear, Pick, Recipe, Words, follow}};
use crate::table::Row;

pub static DECODERS: [Decoder; {tops}] = [\n{index}];

pub static RECIPE_OF: [[u8; {tops}]; 2] = [\n    *b\"{preferred}\",\n    *b\"{plain}\",\n];

pub static RECIPES: [Recipe; {}] = [\n    {},\n];\n{}\n{rows}\n{}",
        writer.recipes.len(),
        writer.recipes.join(",\n    "),
        writer.functions,
        writer.constants.to_rust(),
        tops = 1 << (32 - SHIFT),
    ))
}

struct Writer<'a> {
    table: &'a Table,
    constants: Constants,
    /// The value of each row's static, by its name.
    rows: BTreeMap<String, String>,
    functions: String,
    /// Each function's name, by its body.
    names: HashMap<String, String>,
    recipes: Vec<String>,
    /// The recipe for each value of the top bits that has one, with aliases and without.
    recipe_of: [Vec<usize>; 2],
}

impl Writer<'_> {
    fn is_direct(&self, candidate: &Candidate<'_>) -> bool {
        GROUPS.contains(&self.table.groups[candidate.form.group].module.as_str())
    }

    /// The name of the decoder for the next value of the top bits.
    fn decoder(&mut self, mut rows: Vec<Candidate<'_>>, bits: u32) -> String {
        let top = (!0 << SHIFT, bits);
        let choose = |has_aliases: bool| {
            let rows = rows.iter().filter(|row| has_aliases || !row.is_alias());
            Choice::among(&Vec::from_iter(rows), top, |row| self.is_direct(row))
        };
        let (Some(preferred), Some(plain)) = (choose(true), choose(false)) else {
            self.recipe_of.iter_mut().for_each(|all| all.push(0));
            return self.function(&rows, bits);
        };
        rows.retain(|row| {
            !(preferred.covers(row, top) && (row.is_alias() || plain.covers(row, top)))
        });
        let otherwise = self.function(&rows, bits);
        for (all, choice) in self.recipe_of.iter_mut().zip([preferred, plain]) {
            let recipe = choice.to_rust(top, &otherwise);
            let known = self.recipes.iter().position(|one| *one == recipe);
            all.push(known.unwrap_or(self.recipes.len()));
            self.recipes.extend(known.is_none().then_some(recipe));
        }
        "follow".to_owned()
    }

    fn function(&mut self, rows: &[Candidate<'_>], bits: u32) -> String {
        let body = self.body(rows);
        let name = self.names.entry(body).or_insert_with_key(|body| {
            let name = format!("from_{:03x}", bits >> 20);
            self.functions += &format!(
                "\nfn {name}(word: u32, spelling: Spelling) -> Decoded {{\n{body}    search(word, spelling)\n}}\n"
            );
            name
        });
        name.clone()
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
                "return search(word, spelling);".to_owned()
            } else {
                continue;
            };
            let mut tests =
                Vec::from_iter((mask != 0).then(|| format!("word & {mask:#x} == {bits:#x}")));
            if candidate.is_alias() {
                tests.push("matches!(spelling, Spelling::Preferred)".to_owned());
            }
            let vital = candidate.vital_rules();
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
