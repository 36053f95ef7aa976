//! The functions behind a group's forms. Forms that differ only in their opcode have one *shape*
//! and share its functions, which spares users a quarter of the crate's build time.

use std::collections::HashMap;

use super::{Constants, OPERANDS, encoders};
use crate::isa::{Form, Kind, Sequel};

/// Where nothing is optimised, inlining would only slow the user's build.
const INLINE: &str = "    #[cfg_attr(not(debug_assertions), inline(always))]\n    \
                      #[cfg_attr(debug_assertions, inline)]\n";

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
                putting(form),
            );
            let next = known.len() + 1;
            let number = *known.entry(parts).or_insert_with_key(|(parameters, encoding, (before, after))| {
                let arguments = arguments(form);
                text += &format!(
                    "\n{INLINE}    pub fn encode{next}(features: &Features, bits: u32{parameters}) -> Option<u32> {{\n{encoding}    }}\n\
                     \n{INLINE}    #[track_caller]\n    \
                     pub fn emit{next}(sink: &mut impl Sink, form: &'static Form, bits: u32{parameters}) {{\n\
                     {before}        let word = encode{next}(sink.buffer().features(), bits{arguments});\n{after}    }}\n"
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

    /// A call that appends the form's word to `sink`.
    pub fn emit(&self, form: &Form, arguments: &str) -> String {
        let (number, bits) = (self.numbers[&form.name], form.encodings[0].bits);
        let form = form.name.to_uppercase();
        format!("shapes::emit{number}(sink, &forms::{form}, {bits:#010x}{arguments})")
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

/// The statements before and after the one that makes `word`.
fn putting(form: &Form) -> (String, String) {
    let count = form.kinds.len();
    let put = match &form.reference {
        Some(reference) => {
            let last = OPERANDS[count - 1];
            format!("put_reference(sink, word, Reference::{reference}, {last})")
        }
        None => "put(sink, word)".to_owned(),
    };
    let operands = each_operand(form, |kind, name| match kind {
        // These may travel in memory. A copy keeps the stores on the cold path.
        Kind::Plain(_) | Kind::Destination => format!("Operand::from({name})"),
        _ => name.to_owned(),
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
        Sequel::Prefixed => return (String::new(), format!("        {slow}\n")),
        Sequel::Keep(bytes) => (format!("        sink.keep_together({bytes});\n"), ""),
    };
    let after = format!("        if !{put} {{ {slow} }}{otherwise}\n");
    (before, after)
}
