//! The program, run on scripts. Each `.out` file is what Node.js 20 prints for its script.

use std::fs;
use std::path::Path;
use std::process::Command;

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

fn run(directory: &str, arguments: &[&str]) -> Outcome {
    let mut words = std::env::var_os("ARM64_TEST_RUNNER")
        .into_iter()
        .chain([env!("CARGO_BIN_EXE_demo-vm").into()]);
    let mut command = Command::new(words.next().unwrap());
    let output = command
        .args(words)
        .args(arguments)
        .current_dir(directory)
        .output()
        .unwrap();
    Outcome {
        status: output.status.code(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Runs `source` as the file `a.js`, in a directory that belongs to the calling test.
fn run_source(source: impl AsRef<[u8]>, options: &[&str]) -> Outcome {
    let thread = std::thread::current();
    let directory = format!("{}/{}", env!("CARGO_TARGET_TMPDIR"), thread.name().unwrap());
    fs::create_dir_all(&directory).unwrap();
    fs::write(format!("{directory}/a.js"), source).unwrap();
    run(&directory, &[options, &["a.js"]].concat())
}

/// Checks what `script` prints, without stress and with it, and returns the statistics of both.
fn assert_prints_as_node(script: &str) -> [String; 2] {
    let root = env!("CARGO_MANIFEST_DIR");
    let expected = fs::read_to_string(Path::new(root).join(script).with_extension("out")).unwrap();
    [&["--stats", script][..], &["--stats", "--stress", script]].map(|arguments| {
        let outcome = run(root, arguments);
        assert_eq!(outcome.status, Some(0), "{arguments:?}: {}", outcome.stderr);
        let lines = (outcome.stdout.lines().map(Some).chain([None]))
            .zip(expected.lines().map(Some).chain([None]));
        lines.for_each(|(ours, nodes)| assert_eq!(ours, nodes, "{arguments:?}"));
        outcome.stderr
    })
}

fn count(statistics: &str, name: &str) -> u64 {
    let line = statistics.lines().find_map(|line| line.strip_prefix(name));
    line.unwrap().trim_start_matches(": ").parse().unwrap()
}

#[track_caller]
fn assert_fails(outcome: Outcome, message: &str) {
    assert_eq!(outcome.status, Some(1), "{message}: {}", outcome.stderr);
    assert!(
        outcome.stderr.contains(message),
        "{message}: {}",
        outcome.stderr
    );
}

#[track_caller]
fn assert_all_fail(cases: &[(&str, &str)]) {
    for (source, message) in cases {
        assert_fails(run_source(source, &[]), &format!("a.js:{message}"));
    }
}

#[test]
fn binary_trees_collect_at_every_allocation() {
    let [calm, stressed] = assert_prints_as_node("scripts/binary-trees.js");
    assert_eq!(count(&calm, "young collections"), 0);
    assert_eq!(count(&stressed, "young collections"), 255 + 496 + 508 + 127);
    assert!(count(&stressed, "old collections") > 0);
}

#[test]
fn n_body_teaches_its_site() {
    let [calm, _] = assert_prints_as_node("scripts/n-body.js");
    // 10 from literals, 5 scaled, and 10 pairs in each of 10 steps and 3 sums.
    // Only the first of doubles changes kind, and the sun's two, which were made before it.
    let site = "scripts/n-body.js:8:10: allocates for doubles; arrays: 145, \
        changes seen through mementos: 3";
    assert!(calm.contains(site), "{calm}");
    // The other is `bodies`.
    assert_eq!(count(&calm, "arrays that changed kind"), 4);
}

#[test]
fn sieve() {
    assert_prints_as_node("scripts/sieve.js");
}

#[test]
fn inventory_fills_one_enum_cache_for_each_map() {
    let [calm, _] = assert_prints_as_node("scripts/inventory.js");
    // Two of orders, the problem's, the stock's and the shopping list's, in 9 loops.
    assert_eq!(count(&calm, "enum caches filled"), 5);
}

#[test]
fn numbers() {
    assert_prints_as_node("tests/scripts/numbers.js");
}

#[test]
fn language() {
    assert_prints_as_node("tests/scripts/language.js");
}

#[test]
fn old_objects_keep_young_ones_alive() {
    let [_, stressed] = assert_prints_as_node("tests/scripts/barrier.js");
    assert_eq!(count(&stressed, "store buffer overflows"), 1);
}

#[test]
fn a_full_nursery_is_collected() {
    // Each turn allocates 88 bytes, so the nursery of 1 MiB fills up twice.
    let source = "const kept = [];
        for (let i = 0; i < 25000; i++) { const a = [i]; if (i % 10000 === 0) kept.push(a) }
        console.log(kept[0][0], kept[1][0], kept[2][0])";
    let outcome = run_source(source, &["--stats"]);
    assert_eq!(outcome.stdout, "0 10000 20000\n");
    assert_eq!(count(&outcome.stderr, "young collections"), 2);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let outcome = run_source("\u{feff}// é\r\nconsole.log(1)\r\n'é' + null.x\r\n", &[]);
    assert_eq!(outcome.stdout, "1\n");
    assert_fails(outcome, "a.js:3:11: type error");
}

#[test]
fn what_the_language_lacks_is_refused() {
    assert_all_fail(&[
        (
            "let a = 1;\n  a +* 2",
            "2:6: expected an expression, but found `*`",
        ),
        ("if (1) {", "1:9: expected `}`, but the file ends"),
        ("'abc\n'", "1:1: the string never ends"),
        ("2 ** 3", "1:3: `**` is not supported"),
        ("1 == 1", "1:3: `==` is not supported: use `===`"),
        ("010", "1:1: `010` is not a supported number"),
        (
            "try {} catch {} finally {}",
            "1:17: `finally` is not supported",
        ),
        (
            "function f() { function g() {} }",
            "1:16: functions are supported only",
        ),
        ("Math.sin(1)", "1:1: `Math.sin` is not supported"),
        ("x = 1", "1:1: `x` is not defined"),
        ("const c = 1; c++", "1:14: `c` is a constant"),
        (
            "let a = 1; { a; let a }",
            "1:14: `a` is used before its declaration",
        ),
        ("({}).toString", "1:5: the inherited property `toString`"),
        ("({})['1'] = 0", "1:11: \"1\" is not supported as the name"),
    ]);
}

#[test]
fn errors_at_run_time_say_where() {
    assert_all_fail(&[
        ("\n throw 1.5", "2:2: uncaught exception: 1.5"),
        (
            "throw { message: 'no' }",
            "1:1: uncaught exception: an object with the message \"no\"",
        ),
        (
            "try { 1 - 'a' } catch {}",
            "1:9: type error: `-` cannot take 1 and \"a\"",
        ),
        (
            "let f = 3; f()",
            "1:13: type error: only a function can be called, not 3",
        ),
        ("[1][1]", "1:4: bad index 1 for an array of length 1"),
        ("[1][-1] = 0", "1:9: bad index -1"),
        ("[1][2] = 0", "1:8: bad index 2"),
        (
            "[1].length = 9",
            "1:12: type error: setting `.length` needs an object",
        ),
        ("'a'.push(1)", "1:4: type error: `push` needs an array"),
        (
            "for (const k in 1) ;",
            "1:17: type error: `for`-`in` needs an object",
        ),
        (
            "f(); let a; function f() { a = 1 }",
            "1:28: `a` is used before its declaration",
        ),
    ]);
}

#[test]
fn unbounded_recursion_is_an_error() {
    // Large frames reach the limit in fewer instructions.
    let source = format!(
        "function f({}) {{ f() }} f()",
        (0..40).map(|n| format!("a{n},")).collect::<String>()
    );
    assert_fails(run_source(source, &[]), "a.js:1:10: stack overflow");
}

#[test]
fn running_out_of_memory_is_an_error() {
    let outcome = run_source("let s = 'text';\nwhile (true) s += s", &["--heap", "1"]);
    assert_fails(outcome, "a.js:2:16: out of memory: the heap has 1 MiB");
}

#[test]
fn deep_sources_are_refused() {
    for piece in ["(", "{", "!"] {
        assert_fails(
            run_source(piece.repeat(100_000), &[]),
            "nested more than 500 deep",
        );
    }
    assert_fails(
        run_source("1+".repeat(100_000), &[]),
        "more than 10000 operators",
    );
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    assert_fails(
        run(env!("CARGO_MANIFEST_DIR"), &["absent.js"]),
        "absent.js: ",
    );
    assert_fails(
        run_source(b"'\xe9'", &[]),
        "a.js: stream did not contain valid UTF-8",
    );
}
