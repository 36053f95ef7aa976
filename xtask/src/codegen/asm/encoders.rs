//! The body of a form's inlined encoder: its rows in order, each a `match` on the operands' sizes.

use super::{Constants, OPERANDS};
use crate::isa::{Encoding, Form, Size};

/// The statements. They take the first encoding's fixed bits from a parameter, `bits`, so that
/// forms that differ only in their opcode have the same text.
pub fn body(form: &Form, constants: &mut Constants) -> String {
    let blocks: Vec<String> = layers(form)
        .iter()
        .map(|layer| block(form, layer, constants))
        .collect();
    // Each later row is rarer than the one before it.
    blocks.join("        no_fit();\n") + "        no_fit()\n"
}

fn fixed_bits(form: &Form, encoding: &Encoding) -> String {
    match encoding.bits ^ form.encodings[0].bits {
        0 => "bits".to_owned(),
        difference => format!("bits ^ {difference:#010x}"),
    }
}

fn sizes(encoding: &Encoding) -> Vec<Size> {
    encoding
        .operands
        .iter()
        .map(|operand| operand.size)
        .collect()
}

/// The encodings in runs that one `match` on sizes or on a system register's group can tell apart,
/// and that otherwise differ only in data.
fn layers(form: &Form) -> Vec<Vec<&Encoding>> {
    if form.encodings[0].system_register().is_some() {
        let rows = (form.encodings).chunk_by(|a, b| (a.row, sizes(a)) == (b.row, sizes(b)));
        return rows.map(Vec::from_iter).collect();
    }
    let mut layers: Vec<Vec<&Encoding>> = Vec::new();
    for encoding in &form.encodings {
        let is_taken =
            |layer: &Vec<&Encoding>| layer.iter().any(|other| sizes(other) == sizes(encoding));
        let is_alike = |other: &Encoding| {
            (other.row, &other.needs, &other.rules)
                == (encoding.row, &encoding.needs, &encoding.rules)
                && other
                    .operands
                    .iter()
                    .zip(&encoding.operands)
                    .all(|(a, b)| a.codec_type == b.codec_type)
        };
        // Encodings of the same sizes must stay in the table's order.
        let first = layers
            .iter()
            .rposition(is_taken)
            .map_or(0, |place| place + 1);
        match layers[first..].iter_mut().find(|layer| is_alike(layer[0])) {
            Some(layer) => layer.push(encoding),
            None => layers.push(vec![encoding]),
        }
    }
    layers
}

/// The operand after which `rule` is applied. Two registers are compared as soon as the word has
/// both, while the compiler still sees which bits are theirs.
fn last_needed(encoding: &Encoding, rule: &str) -> usize {
    let lsb = |place: usize| {
        let field = encoding.operands.get(place)?.registers.own.as_ref()?;
        Some(field.number.mask().trailing_zeros())
    };
    match (lsb(0), lsb(1)) {
        (Some(a), Some(b)) if rule == format!("Rule::Distinct({a}, {b})") => 1,
        _ => encoding.operands.len() - 1,
    }
}

/// The test of the features that the encoding needs, if it needs any.
fn has_features(encoding: &Encoding) -> Option<String> {
    let has = |name: &str| format!("features.has(Feature::{name})");
    Some(encoding.needs.join(has, " && ", " || ")).filter(|test| !test.is_empty())
}

fn block(form: &Form, layer: &[&Encoding], constants: &mut Constants) -> String {
    let first = layer[0];
    let places = 0..form.kinds.len();
    let sized: Vec<usize> = places
        .clone()
        .filter(|&place| form.kinds[place].may_have_size())
        .collect();
    let differs = |&place: &usize| {
        layer
            .iter()
            .any(|other| other.operands[place].codec != first.operands[place].codec)
    };
    let varying: Vec<usize> = places.clone().filter(differs).collect();
    let list = |places: &[usize], item: &mut dyn FnMut(usize) -> String| -> String {
        places
            .iter()
            .map(|&place| item(place) + ",")
            .collect::<Vec<_>>()
            .join(" ")
    };

    let mut lines = Vec::new();
    let mut condition = has_features(first);
    if let Some(place) = first.system_register() {
        // The encodings have the same sizes, and each is for one group of registers.
        let name = OPERANDS[place];
        let key = list(&sized, &mut |place| format!("{}.size()", OPERANDS[place]));
        let sizes = list(&sized, &mut |place| first.operands[place].size.constant());
        lines.push(format!("let ({sizes}) = ({key}) else {{ break 'row }};"));
        lines.push(format!("let word = {};", fixed_bits(form, first)));
        lines.push(format!(
            "let ({name}_codec, is_allowed) = match {name}.group() {{"
        ));
        for encoding in layer {
            let codec = constants.codec(&encoding.operands[place]);
            let is_allowed = has_features(encoding).unwrap_or("true".to_owned());
            let group = encoding.register_group;
            lines.push(format!("    {group} => ({codec}, {is_allowed}),"));
        }
        lines.extend(["    _ => break 'row,", "};"].map(str::to_owned));
        condition = Some("is_allowed".to_owned());
    } else if sized.is_empty() {
        lines.push(format!("let word = {};", fixed_bits(form, first)));
    } else {
        let codecs = list(&varying, &mut |place| format!("{}_codec", OPERANDS[place]));
        let key = list(&sized, &mut |place| format!("{}.size()", OPERANDS[place]));
        lines.push(format!("let (word, {codecs}) = match ({key}) {{"));
        for encoding in layer {
            let (bits, operands) = (fixed_bits(form, encoding), &encoding.operands);
            let key = list(&sized, &mut |place| operands[place].size.constant());
            let codecs = list(&varying, &mut |place| constants.codec(&operands[place]));
            lines.push(format!("    ({key}) => ({bits}, {codecs}),"));
        }
        lines.extend(["    _ => break 'row,", "};"].map(str::to_owned));
    }
    for (place, name) in places.zip(OPERANDS) {
        let codec = match varying.contains(&place) {
            true => format!("{name}_codec"),
            false => constants.codec(&first.operands[place]),
        };
        lines.push(format!(
            "let Some(word) = {codec}.encode({name}, word) else {{ break 'row }};"
        ));
        for rule in first
            .rules
            .iter()
            .filter(|rule| last_needed(first, rule) == place)
        {
            lines.push(format!(
                "let Some(word) = {rule}.apply(word) else {{ break 'row }};"
            ));
        }
    }
    lines.push(match condition {
        None => "return Some(word);".to_owned(),
        Some(condition) => format!("return if {condition} {{ Some(word) }} else {{ no_fit() }};"),
    });
    let body: String = lines
        .iter()
        .map(|line| format!("            {}\n", line.replace(", )", ",)")))
        .collect();
    format!("        'row: {{\n{body}        }}\n")
}
