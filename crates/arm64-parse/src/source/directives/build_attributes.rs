//! `.aeabi_subsection` and `.aeabi_attribute`, which say that an object protects its branches,
//! among other things. The format is that of Arm's "Build Attributes for the Arm 64-bit
//! Architecture".

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::source::assembly::{Assembly, Outcome};
use crate::source::fixup::leb128;
use crate::source::report::Site;
use crate::source::sections::Identity;
use crate::syntax::{Cursor, Diagnostic};

const SECTION_TYPE: u32 = 0x7000_0003;
const FORMAT_VERSION: u8 = b'A';

const TAGS: [(&str, u32); 5] = [
    ("tag_feature_bti", 0),
    ("tag_feature_pac", 1),
    ("tag_feature_gcs", 2),
    ("tag_pauth_platform", 1),
    ("tag_pauth_schema", 2),
];

struct Subsection {
    name: Vec<u8>,
    is_optional: bool,
    has_strings: bool,
    /// Each tag's value, encoded.
    values: BTreeMap<u32, Vec<u8>>,
}

#[derive(Default)]
pub struct BuildAttributes {
    subsections: Vec<Subsection>,
    by_name: HashMap<Vec<u8>, usize>,
    current: usize,
    site: Site,
}

fn unsigned_leb(number: i64) -> Vec<u8> {
    let (bytes, length) = leb128(number, false, 1);
    bytes[..length].into()
}

/// Whether a comma and `yes` come next, and not a comma and `no`.
fn choice(cursor: &mut Cursor<'_>, yes: &str, no: &str) -> Result<bool, Diagnostic> {
    cursor.expect(b',')?;
    let found = cursor.word_as(|word| (word.is(yes) || word.is(no)).then_some(word.is(yes)));
    found.ok_or_else(|| cursor.expected(&format!("`{yes}` or `{no}`")))
}

impl Assembly<'_> {
    /// `.aeabi_subsection name, optional, uleb128`
    pub(super) fn attribute_subsection(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let name = cursor.name()?;
        let is_optional = choice(cursor, "optional", "required")?;
        let has_strings = choice(cursor, "ntbs", "uleb128")?;
        self.build_attributes.site = self.site(self.head.clone());
        let all = &mut self.build_attributes;
        all.current = *all.by_name.entry(name.to_vec()).or_insert_with(|| {
            all.subsections.push(Subsection {
                name: name.to_vec(),
                is_optional,
                has_strings,
                values: BTreeMap::new(),
            });
            all.subsections.len() - 1
        });
        let chosen = &all.subsections[all.current];
        match (chosen.is_optional, chosen.has_strings) == (is_optional, has_strings) {
            true => Ok(()),
            false => Err(Diagnostic::about(name.span(), "had other options before")),
        }
    }

    /// `.aeabi_attribute tag, value`
    pub(super) fn attribute(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let current = self.build_attributes.current;
        let Some(subsection) = self.build_attributes.subsections.get(current) else {
            return self.refuse("has no `.aeabi_subsection` before it");
        };
        let named = cursor.word_as(|word| TAGS.iter().find(|(name, _)| word.is(name)));
        let tag = named.map_or_else(|| self.unsigned(cursor), |&(_, tag)| Ok(tag))?;
        cursor.expect(b',')?;
        let value = match subsection.has_strings {
            true => (cursor.text_string()? + "\0").into(),
            false => unsigned_leb(self.constant(cursor)?),
        };
        let values = &mut self.build_attributes.subsections[current].values;
        values.insert(tag, value);
        Ok(())
    }

    pub fn end_build_attributes(&mut self) {
        let all = std::mem::take(&mut self.build_attributes);
        if all.subsections.is_empty() {
            return;
        }
        let mut bytes = vec![FORMAT_VERSION];
        for subsection in all.subsections {
            let mut body = subsection.name;
            body.extend([
                0,
                subsection.is_optional.into(),
                subsection.has_strings.into(),
            ]);
            for (tag, value) in subsection.values {
                body.extend(unsigned_leb(tag.into()).into_iter().chain(value));
            }
            // The length counts itself.
            bytes.extend(
                (body.len() as u32 + 4)
                    .to_le_bytes()
                    .into_iter()
                    .chain(body),
            );
        }
        let piece = self.elf_section_with(Identity::named(".ARM.attributes"), SECTION_TYPE, 0, 0);
        self.add_at_end(piece, all.site, |asm| asm.put_data(&bytes));
    }
}
