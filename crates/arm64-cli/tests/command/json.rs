//! `arm64 dis --json`. The expected effects are those of the architecture manual.

use serde_json::{Value, json};

use crate::arm64;

fn objects(args: &[&str], input: impl AsRef<[u8]>) -> Vec<Value> {
    let text = arm64(&[&["dis", "--json"], args].concat(), input).text();
    let lines = text.lines().map(|line| serde_json::from_str(line).unwrap());
    lines.collect()
}

fn column(objects: &[Value], key: &str) -> Value {
    objects.iter().map(|object| object[key].clone()).collect()
}

#[test]
fn a_word_is_one_line_with_its_effects() {
    let expected = concat!(
        r#"{"word":"b8404c23","text":"ldr w3, [x1, #4]!","reads":["x1"],"writes":["x1","x3"],"#,
        r#""memory":{"loads":true,"stores":false,"bytes":4,"scalable":false},"flow":"next"}"#,
        "\n",
        r#"{"word":"00000001","text":"udf #1","reads":[],"writes":[],"memory":null,"flow":"trap"}"#,
        "\n",
    );
    let outcome = arm64(&["dis", "--hex", "--json"], "0xB8404C23, 1");
    assert_eq!(outcome.text(), expected);
}

#[test]
fn registers_go_by_their_whole_names() {
    // cmp wsp, #1; fadd s0, s1, s2; rdffr p0.b, p1/z; mov za0h.s[w13, 1], p0/m, z1.s; blr xzr
    let found = objects(&["--hex"], "710007ff 1e222820 2518f020 c0802021 d63f03e0");
    let reads = json!([
        ["sp"],
        ["v1", "v2", "fpcr", "fpsr"],
        ["p1", "ffr"],
        ["x13", "z1", "p0", "za"],
        []
    ]);
    let writes = json!([["nzcv"], ["v0", "fpsr"], ["p0"], ["za"], ["x30"]]);
    assert_eq!(column(&found, "reads"), reads);
    assert_eq!(column(&found, "writes"), writes);
}

#[test]
fn a_size_is_fixed_scalable_or_unknown() {
    // ldaddb w0, w1, [x2]; st2w { z0.s, z1.s }, p0, [x0]; dc zva, x0; prfm pldl1keep, [x0]
    let found = objects(&["--hex"], "38200041 e530e000 d50b7420 f9800000");
    let expected = json!([
        {"loads": true, "stores": true, "bytes": 1, "scalable": false},
        {"loads": false, "stores": true, "bytes": 32, "scalable": true},
        {"loads": false, "stores": true, "bytes": null, "scalable": false},
        null,
    ]);
    assert_eq!(column(&found, "memory"), expected);
}

#[test]
fn each_flow_has_its_name() {
    let (words, names): (Vec<_>, Vec<_>) = [
        ("d503201f", "next"),
        ("14000001", "jump"),
        ("54000020", "branch"),
        ("94000001", "call"),
        ("d61f0000", "indirect_jump"),
        ("d63f0000", "indirect_call"),
        ("d65f03c0", "return"),
        ("d4000001", "system_call"),
        ("d4200000", "trap"),
    ]
    .into_iter()
    .unzip();
    let found = objects(&["--hex"], words.join(" "));
    assert_eq!(column(&found, "flow"), json!(names));
}

#[test]
fn an_undefined_word_has_null_effects() {
    let expected = json!({
        "word": "ffffffff", "text": ".inst 0xffffffff",
        "reads": null, "writes": null, "memory": null, "flow": null,
    });
    assert_eq!(objects(&["--hex"], "ffffffff"), [expected]);
}

#[test]
fn bad_input_gives_no_line() {
    let message = arm64(&["dis", "--hex", "--json"], "d503201f\nnop").failure();
    assert!(message.starts_with("<stdin>:2:1: error:"), "{message}");
}

#[test]
fn a_flat_binary_has_addresses() {
    let args = ["--raw", "--address", "0xffff000000001000"];
    let expected = json!({
        "address": "0xffff000000001000", "word": "17fffffe", "text": "b #-8",
        "reads": [], "writes": [], "memory": null, "flow": "jump",
    });
    assert_eq!(objects(&args, b"\xfe\xff\xff\x17\x2a"), [expected]);
}

#[test]
fn an_object_file_has_sections_and_no_data() {
    let found = objects(&[], include_bytes!("../data/elf.o"));
    let sections = [[".text"; 4].as_slice(), &[".text.other"; 3]].concat();
    assert_eq!(column(&found, "section"), json!(sections));
    let addresses = json!(["0x0", "0x4", "0x8", "0xc", "0x0", "0x4", "0x8"]);
    assert_eq!(column(&found, "address"), addresses);
    assert_eq!(found[2]["writes"], json!(["x30"]));
}
