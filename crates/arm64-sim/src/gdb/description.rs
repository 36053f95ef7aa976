//! The target description, from which GDB learns the registers' names, sizes and types.

use arm64_asm::registers::SP;

use super::registers::{Entry, Source};
use crate::Register;

/// The names of lanes, with their bits and GDB's type for such a float.
const LANES: [(&str, usize, Option<&str>); 5] = [
    ("q", 128, None),
    ("d", 64, Some("ieee_double")),
    ("s", 32, Some("ieee_single")),
    ("h", 16, Some("ieee_half")),
    ("b", 8, None),
];

pub(super) fn describe(entries: &[Entry]) -> String {
    let mut xml = String::from(r#"<?xml version="1.0"?><target version="1.0">"#);
    xml += "<architecture>aarch64</architecture>";
    for group in entries.chunk_by(|a, b| a.feature == b.feature) {
        xml += &format!(
            r#"<feature name="org.gnu.gdb.aarch64.{}">"#,
            group[0].feature
        );
        match group[0].feature {
            "core" => xml += &flags_type(),
            "fpu" | "sve" => xml += &vector_types(group[0].bytes),
            _ => {}
        }
        for entry in group {
            let (name, bits, ty) = (&entry.name, 8 * entry.bytes, type_of(entry));
            xml += &format!(r#"<reg name="{name}" bitsize="{bits}" type="{ty}"/>"#);
        }
        xml += "</feature>";
    }
    xml + "</target>"
}

fn type_of(entry: &Entry) -> &'static str {
    match entry.source {
        Source::Pc => "code_ptr",
        Source::Plain(Register::General(SP)) => "data_ptr",
        Source::Plain(Register::Nzcv) => "flags",
        Source::Plain(Register::Vector(_) | Register::Scalable(_)) => "lanes",
        Source::Plain(Register::Predicate(_) | Register::Ffr) => "predicate",
        _ => "int",
    }
}

fn flags_type() -> String {
    let field = |(name, bit)| format!(r#"<field name="{name}" start="{bit}" end="{bit}"/>"#);
    let fields = [("V", 28), ("C", 29), ("Z", 30), ("N", 31)].map(field);
    format!(r#"<flags id="flags" size="4">{}</flags>"#, fields.concat())
}

/// Unions by which `$z0.s.f` is a register as floats, and `$v0.b.u` as unsigned bytes.
fn vector_types(bytes: usize) -> String {
    let vector = |id: &str, ty: &str, count: usize| {
        format!(r#"<vector id="{id}" type="{ty}" count="{count}"/>"#)
    };
    let field = |name: &str, ty: &str| format!(r#"<field name="{name}" type="{ty}"/>"#);
    let (mut xml, mut sizes) = (vector("predicate", "uint8", bytes / 8), String::new());
    for (size, bits, float) in LANES {
        let integers = [("u", format!("uint{bits}")), ("s", format!("int{bits}"))];
        let mut views = String::new();
        for (view, ty) in (float.map(|ty| ("f", ty.to_owned())).into_iter()).chain(integers) {
            let id = format!("lanes_{size}{view}");
            xml += &vector(&id, &ty, 8 * bytes / bits);
            views += &field(view, &id);
        }
        xml += &format!(r#"<union id="lanes_{size}">{views}</union>"#);
        sizes += &field(size, &format!("lanes_{size}"));
    }
    xml + &format!(r#"<union id="lanes">{sizes}</union>"#)
}
