//! The functions behind a group's forms. Forms that differ only in their opcode have one *shape*
//! and share its functions, which spares users a quarter of the crate's build time.

use std::collections::HashMap;

use super::{Constants, OPERANDS, encoders};
use crate::isa::{Form, Kind, Sequel};

/// Where nothing is optimised, inlining would only slow the user's build.
const INLINE: &str = "    #[cfg_attr(not(debug_assertions), inline(always))]\n    \
                      #[cfg_attr(debug_assertions, inline)]\n";

/// The types that reach the slow path in machine registers, as they implement `Argument`.
const ARGUMENTS: [&str; 9] = [
    "Reg",
    "FpReg",
    "Vector",
    "Imm",
    "Cond",
    "Shifted",
    "Extended",
    "ShiftedImm",
    "Mem",
];

pub struct Shapes {
    /// The number of each form's shape, by the form's name.
    numbers: HashMap<String, usize>,
    text: String,
}

impl Shapes {
    pub fn new(forms: &[&Form], constants: &mut Constants) -> Self {
        let (mut known, mut numbers, mut text) = (HashMap::new(), HashMap::new(), String::new());
        for form in forms {
            let parts = (
                parameters(form),
                encoders::body(form, constants),
                form.sequel,
                &form.reference,
            );
            let next = known.len() + 1;
            let number = *known.entry(parts).or_insert_with_key(|(parameters, encoding, ..)| {
                text += &format!(
                    "\n{INLINE}    pub fn encode{next}(features: &Features, bits: u32{parameters}) -> Option<u32> {{\n{encoding}    }}\n\
                     \n{INLINE}    #[track_caller]\n    pub fn emit{next}{} {{\n{}    }}\n",
                    signature(form),
                    putting(form, next)
                );
                next
            });
            numbers.insert(form.name.clone(), number);
        }
        Self { numbers, text }
    }

    /// A call that gives the form's word, from `arguments` that each start with a comma.
    pub fn encode(&self, form: &Form, features: &str, arguments: &str) -> String {
        let (number, bits) = (self.numbers[&form.name], form.encodings[0].bits);
        format!("encode{number}({features}, {bits:#010x}{arguments})")
    }

    /// A call that appends the form's word to `sink`. `identity` has the value of [`identity`].
    pub fn emit(&self, form: &Form, identity: &str, arguments: &str) -> String {
        let number = self.numbers[&form.name];
        format!("shapes::emit{number}(sink, {identity}{arguments})")
    }

    /// The form's encoder under the form's own name.
    pub fn named_encoder(&self, form: &Form) -> String {
        format!(
            "\n{INLINE}    pub fn {}(features: &Features{}) -> Option<u32> {{\n        shapes::{}\n    }}\n",
            form.name,
            parameters(form),
            self.encode(form, "features", &arguments(form))
        )
    }

    pub fn to_rust(&self) -> &str {
        &self.text
    }
}

/// The arguments that tell a shape which of its forms is meant.
pub fn identity(form: &Form) -> String {
    let (name, bits) = (form.name.to_uppercase(), form.encodings[0].bits);
    format!("&forms::{name}, {bits:#010x}")
}

fn each_operand(form: &Form, text: impl Fn(&Kind, &str) -> String) -> String {
    let operands = form.kinds.iter().zip(OPERANDS);
    operands
        .map(|(kind, name)| format!(", {}", text(kind, name)))
        .collect()
}

fn parameters(form: &Form) -> String {
    each_operand(form, |kind, name| format!("{name}: {}", kind.erased()))
}

fn arguments(form: &Form) -> String {
    each_operand(form, |_, name| name.to_owned())
}

/// The type in which a shape takes an operand, and that type's parameter with its bound. A register
/// keeps its size as a type, so that the call of the slow path need not pass it.
pub fn shape_parameter(kind: &Kind, position: usize) -> (String, Option<String>) {
    let (name, bound) = match kind {
        Kind::Reg => ("Gpr", "GeneralSize"),
        Kind::Shifted => ("Shifted", "GeneralSize"),
        Kind::FpReg => ("Fpr", "FloatSize"),
        _ => return (kind.erased().to_owned(), None),
    };
    let generic = format!("S{position}: {bound}");
    (format!("{name}<S{position}>"), Some(generic))
}

/// The generics and parameters of the function that appends the word.
fn signature(form: &Form) -> String {
    let (mut generics, mut parameters) = (String::new(), String::new());
    for (position, (kind, name)) in form.kinds.iter().zip(OPERANDS).enumerate() {
        let (type_name, generic) = shape_parameter(kind, position);
        generics.extend(generic.map(|generic| format!(", {generic}")));
        parameters += &format!(", {name}: {type_name}");
    }
    format!("<K: Sink{generics}>(sink: &mut K, form: &'static Form, bits: u32{parameters})")
}

/// That function's statements.
fn putting(form: &Form, shape: usize) -> String {
    let count = form.kinds.len();
    let erased = each_operand(form, |kind, name| match kind {
        Kind::Reg | Kind::Shifted | Kind::FpReg => format!("{name}.untyped()"),
        _ => name.to_owned(),
    });
    let word = format!("encode{shape}(sink.buffer().features(), bits{erased})");
    let put = match &form.reference {
        Some(reference) => {
            let last = OPERANDS[count - 1];
            format!("put_reference(sink, {word}, Reference::{reference}, {last})")
        }
        None => format!("put(sink, {word})"),
    };
    let operands = each_operand(form, |kind, name| match kind.erased() {
        erased if ARGUMENTS.contains(&erased) => name.to_owned(),
        // The others travel in memory. A copy keeps the stores on the cold path.
        _ => format!("Operand::from({name})"),
    });
    let mut slow = format!("slow_path{count}(sink, form{operands})");
    if form.reference.is_some() {
        // A label fits in a register, which keeps the commonest calls small.
        let last = OPERANDS[count - 1];
        let to_label = slow.replace(&format!("Operand::from({last})"), "label");
        slow = format!("match {last} {{ Destination::Label(label) => {to_label}, _ => {slow} }}");
    }
    let (before, otherwise) = match form.sequel {
        Sequel::Any => (String::new(), ""),
        Sequel::Unreached => (String::new(), " else { sink.after_jump() }"),
        // Only the slow path notes it for `finish`.
        Sequel::Prefixed => return format!("        {slow}\n"),
        Sequel::Keep(bytes) => (format!("        sink.keep_together({bytes});\n"), ""),
    };
    format!("{before}        if !(sink.is_open() && {put}) {{ {slow} }}{otherwise}\n")
}
