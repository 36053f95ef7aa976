//! Random series of requests, against a model that works out everything from a list of sets.

use arm64_masm::prelude::*;
use arm64_sim::{Linked, Machine};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{function, machines};

/// The upper half are replaceable.
const NAMES: usize = 6;

/// A function's name, and the name of the one that it jumps to.
type Definition = (usize, usize);

#[derive(Clone, Debug)]
enum Request {
    Link(Vec<Definition>),
    Redefine(Vec<Definition>),
    /// The live sets whose bits are set.
    Free(u8),
}

fn requests() -> impl Strategy<Value = Vec<Request>> {
    let set = || vec((0..NAMES, 0..NAMES), 1..4);
    let request = prop_oneof![
        2 => set().prop_map(Request::Link),
        3 => set().prop_map(Request::Redefine),
        1 => any::<u8>().prop_map(Request::Free),
    ];
    vec(request, 0..50)
}

struct Set {
    linked: Linked,
    /// What its functions return.
    serial: u64,
    definitions: Vec<Definition>,
    /// The names whose current definitions it has.
    current: Vec<usize>,
}

/// With 0 it returns `serial`, and otherwise it passes on one less.
fn compile((name, next): Definition, serial: u64) -> Code {
    function(&name.to_string(), |masm| {
        let next = masm.symbol(next.to_string());
        masm.subs(X0, X0, 1);
        masm.b_cond(Cond::Hs, next);
        masm.mov(X0, imm(serial));
        masm.ret();
    })
}

fn owner(sets: &[Set], name: usize) -> Option<&Set> {
    sets.iter().find(|set| set.current.contains(&name))
}

fn result(sets: &[Set], name: usize, depth: u64) -> Option<u64> {
    let set = owner(sets, name)?;
    let &(_, next) = set.definitions.iter().find(|it| it.0 == name)?;
    match depth {
        0 => Some(set.serial),
        _ => result(sets, next, depth - 1),
    }
}

fn play(machine: &Machine, requests: &[Request]) {
    let (linker, mut sets) = (machine.linker(), Vec::<Set>::new());
    for (serial, request) in (0..).zip(requests) {
        (NAMES / 2..NAMES).for_each(|name| linker.declare_replaceable(&name.to_string()).unwrap());
        match request {
            Request::Link(definitions) | Request::Redefine(definitions) => {
                let redefines = matches!(request, Request::Redefine(_));
                let current = Vec::from_iter(definitions.iter().map(|it| it.0));
                let is_good = definitions.iter().all(|&(name, next)| {
                    current.iter().filter(|&&other| other == name).count() == 1
                        && (owner(&sets, name).is_none() || redefines && name >= NAMES / 2)
                        && (owner(&sets, next).is_some() || current.contains(&next))
                });
                let codes = Vec::from_iter(definitions.iter().map(|&it| compile(it, serial)));
                let outcome = match redefines {
                    // SAFETY: every function takes a number and returns one.
                    true => unsafe { linker.redefine(&codes) }.map(|it| (it.linked, it.replaced)),
                    false => linker.link(&codes).map(|linked| (linked, Vec::new())),
                };
                assert_eq!(outcome.is_ok(), is_good, "{outcome:?}");
                let Ok((linked, replaced)) = outcome else {
                    continue;
                };
                let address = |linked: &Linked| linked.functions()[0].address();
                let mut expected = Vec::new();
                for set in sets.iter_mut().filter(|set| !set.current.is_empty()) {
                    set.current.retain(|name| !current.contains(name));
                    expected.extend(set.current.is_empty().then(|| address(&set.linked)));
                }
                assert_eq!(replaced.len(), expected.len());
                assert!(replaced.iter().all(|it| expected.contains(&address(it))));
                sets.push(Set {
                    linked,
                    serial,
                    definitions: definitions.clone(),
                    current,
                });
            }
            Request::Free(bits) => {
                let (leaving, staying): (Vec<_>, _) =
                    (sets.drain(..)).partition(|set| bits >> (set.serial % 8) & 1 == 1);
                let mut imports = staying.iter().flat_map(|set| &set.definitions);
                let is_good = imports.all(|&(_, next)| owner(&leaving, next).is_none());
                // SAFETY: nothing is running, and only symbols that are defined are called.
                let outcome = unsafe { linker.free(leaving.iter().map(|set| &set.linked)) };
                assert_eq!(outcome.is_ok(), is_good, "{outcome:?}");
                sets.extend(staying);
                sets.extend(leaving.into_iter().filter(|_| !is_good));
            }
        }
        for (name, depth) in (0..NAMES).flat_map(|name| [(name, 0), (name, 1), (name, 4)]) {
            // SAFETY: every function takes a number and returns one.
            let call = |address| unsafe { machine.call(address, (depth,)) }.unwrap();
            let found = linker.address_of(&name.to_string()).ok().map(call);
            assert_eq!(found, result(&sets, name, depth));
        }
    }
}

#[test]
fn linking_redefining_and_freeing_agree_with_a_model() {
    for machine in machines() {
        check(60, requests(), |requests| play(&machine, &requests));
    }
}
