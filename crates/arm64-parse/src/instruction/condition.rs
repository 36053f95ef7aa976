//! The names of conditions.

use arm64_asm::operand::Cond;

pub fn condition(name: &[u8]) -> Option<Cond> {
    use Cond::*;
    const NAMES: [(&str, Cond); 28] = [
        ("eq", Eq),
        ("ne", Ne),
        ("hs", Hs),
        ("lo", Lo),
        ("hi", Hi),
        ("ls", Ls),
        ("ge", Ge),
        ("lt", Lt),
        ("gt", Gt),
        ("le", Le),
        ("mi", Mi),
        ("pl", Pl),
        ("vs", Vs),
        ("vc", Vc),
        ("al", Al),
        ("nv", Nv),
        ("cs", Hs),
        ("cc", Lo),
        // SVE's names, for the flags that a test of a predicate sets.
        ("none", Eq),
        ("any", Ne),
        ("nlast", Hs),
        ("last", Lo),
        ("first", Mi),
        ("nfrst", Pl),
        ("pmore", Hi),
        ("plast", Ls),
        ("tcont", Ge),
        ("tstop", Lt),
    ];
    let mut names = NAMES.iter();
    let found = names.find(|(text, _)| name.eq_ignore_ascii_case(text.as_bytes()));
    found.map(|&(_, condition)| condition)
}
