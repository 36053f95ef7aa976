//! Most methods have one form, and differ from others, such as `ldadd` from `ldset`, only in its
//! bits. Such a *family* shares one trait for its operands, which halves the traits and impls that
//! users compile.

use std::collections::BTreeMap;

use super::methods::{Methods, operands_trait};
use super::{Shapes, SizeBounds, advice, overloads};
use crate::isa::{Form, camel_case};

/// The parameters by which a family's trait learns which member is meant.
const PARAMETERS: &str = ", form: &'static Form, bits: u32";

/// The families of one group.
#[derive(Default)]
pub struct Families {
    /// The name of each member's trait, by its method.
    traits: BTreeMap<String, String>,
    text: String,
}

impl Families {
    pub fn new(
        forms: &[&Form],
        methods: &Methods<'_>,
        shapes: &Shapes,
        bounds: &mut SizeBounds,
    ) -> Self {
        let mut implementations = |form: &Form, name: &str| {
            let call = |operands: &str| shapes.emit(form, "form, bits", operands);
            overloads::implementations(form, methods, bounds, name, PARAMETERS, call)
        };
        let mut alike: BTreeMap<_, Vec<&Form>> = BTreeMap::new();
        for &form in forms {
            if methods.forms_of(&form.method).len() == 1 {
                let notes = Vec::from_iter(advice::notes(&[form]));
                let key = (implementations(form, ""), notes);
                alike.entry(key).or_default().push(form);
            }
        }

        let mut families = Self::default();
        for members in alike.values().filter(|members| members.len() > 1) {
            let name = format!("OperandsLike{}", camel_case(&members[0].method));
            families.text += &operands_trait(&members[..1], &name, "this instruction", PARAMETERS);
            families.text += &implementations(members[0], &name);
            let methods = members.iter().map(|form| form.method.clone());
            (families.traits).extend(methods.map(|method| (method, name.clone())));
        }
        families
    }

    /// The trait of the method's family, if it has one.
    pub fn trait_of(&self, method: &str) -> Option<&str> {
        self.traits.get(method).map(String::as_str)
    }

    pub fn to_rust(&self) -> &str {
        &self.text
    }
}
