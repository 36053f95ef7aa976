//! What lets a method take a form's operands: an impl of its trait for the tuple of their types.

use super::methods::{Methods, tuple};
use super::shapes::{identity, shape_parameter};
use super::{Shapes, SizeBounds};
use crate::isa::{Form, Kind};

/// One operand of an impl: its type, and how it becomes what its shape takes.
#[derive(Clone)]
struct Parameter {
    kind: Kind,
    type_name: String,
    /// A type parameter, with its bound.
    generic: Option<String>,
    /// A further bound.
    clause: Option<String>,
    argument: String,
}

/// The impls for a form whose method has a trait of its own.
pub fn of_form(
    form: &Form,
    methods: &Methods<'_>,
    shapes: &Shapes,
    bounds: &mut SizeBounds,
) -> String {
    let name = methods.operands_trait(&form.method);
    let call = |operands: &str| shapes.emit(form, &identity(form), operands);
    implementations(form, methods, bounds, &name, "", call)
}

/// The form's impls of `operands_trait`, whose method has the `extra` parameters. `call` makes that
/// method's body from the operands.
pub fn implementations(
    form: &Form,
    methods: &Methods<'_>,
    bounds: &mut SizeBounds,
    operands_trait: &str,
    extra: &str,
    call: impl Fn(&str) -> String,
) -> String {
    let mut tuples: Vec<Vec<Parameter>> = vec![Vec::new()];
    for position in 0..form.kinds.len() {
        let choices = choices(form, position);
        tuples = tuples
            .iter()
            .flat_map(|before| {
                choices
                    .iter()
                    .map(move |choice| [&before[..], std::slice::from_ref(choice)].concat())
            })
            .collect();
    }
    // A form of its own comes before one that the same operands could stand in for.
    let words = |kinds: &mut dyn Iterator<Item = &Kind>| kinds.map(Kind::word).collect::<Vec<_>>();
    tuples.retain(|parameters| {
        let own = words(&mut parameters.iter().map(|parameter| &parameter.kind));
        let rival = methods
            .forms_of(&form.method)
            .iter()
            .find(|other| words(&mut other.kinds.iter()) == own);
        rival.is_none_or(|rival| rival.name == form.name)
    });
    let size_clauses = bounds.clauses(form);
    tuples
        .iter()
        .map(|parameters| implementation(operands_trait, extra, &call, parameters, &size_clauses))
        .collect()
}

/// The types that the form takes at `place`.
fn choices(form: &Form, position: usize) -> Vec<Parameter> {
    let kind = &form.kinds[position];
    if *kind == Kind::Float {
        return floats(form, position);
    }
    let mut choices = vec![parameter(kind, position)];
    let is_single = form
        .encodings
        .iter()
        .any(|encoding| encoding.operands[position].is_single);
    if let Some(stand_in) = kind
        .stand_in()
        .filter(|_| is_single || *kind == Kind::Shifted)
    {
        let argument = match kind {
            Kind::Shifted => format!("self.{position}.lsl(0)"),
            _ => format!("<{}>::from(self.{position})", kind.erased()),
        };
        choices.push(Parameter {
            argument,
            ..parameter(&stand_in, position)
        });
    }
    choices
}

/// Beside a scalar register, the constant has that register's type.
fn floats(form: &Form, position: usize) -> Vec<Parameter> {
    let float = |type_name: &str, clause| Parameter {
        type_name: type_name.to_owned(),
        clause,
        ..parameter(&Kind::Float, position)
    };
    match form.kinds[0] {
        Kind::FpReg => ["f32", "f64"]
            .map(|name| float(name, Some(format!("{name}: FloatFor<S0>"))))
            .into(),
        _ => vec![float("f64", None)],
    }
}

fn parameter(kind: &Kind, position: usize) -> Parameter {
    let (any, own) = (format!("T{position}"), format!("self.{position}"));
    let (type_name, generic, argument) = match kind {
        Kind::Reg | Kind::Shifted | Kind::FpReg => {
            let (type_name, generic) = shape_parameter(kind, position);
            (type_name, generic, own)
        }
        Kind::Integer => (
            any.clone(),
            Some(format!("{any}: Integer")),
            format!("imm({own})"),
        ),
        Kind::Constant => (
            any.clone(),
            Some(format!("{any}: Constant")),
            format!("{own}.constant()"),
        ),
        Kind::Destination => (
            any.clone(),
            Some(format!("{any}: IsDestination")),
            format!("Into::<Destination>::into({own})"),
        ),
        Kind::Float => ("f64".to_owned(), None, format!("f64::from({own})")),
        Kind::Keyword(name) => (format!("names::{name}"), None, format!("Name::from({own})")),
        Kind::Plain(name) => (name.clone(), None, own),
    };
    Parameter {
        kind: kind.clone(),
        type_name,
        generic,
        clause: None,
        argument,
    }
}

fn implementation(
    operands_trait: &str,
    extra: &str,
    call: &impl Fn(&str) -> String,
    parameters: &[Parameter],
    size_clauses: &[String],
) -> String {
    let column = |part: fn(&Parameter) -> Option<String>| {
        parameters.iter().filter_map(part).collect::<Vec<_>>()
    };
    let generics = column(|parameter| parameter.generic.clone()).join(", ");
    let types = tuple(&column(|parameter| Some(parameter.type_name.clone())));
    let arguments = column(|parameter| Some(format!(", {}", parameter.argument))).concat();
    let clauses = [size_clauses, &column(|parameter| parameter.clause.clone())].concat();
    let clauses = if clauses.is_empty() {
        String::new()
    } else {
        format!(" where {}", clauses.join(", "))
    };

    let call = call(&arguments);
    format!(
        "
impl<{generics}> {operands_trait} for {types}{clauses} {{
    #[inline(always)]
    fn emit(self, sink: &mut impl Sink{extra}) {{ {call} }}
}}
"
    )
}
