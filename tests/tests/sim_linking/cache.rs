//! One process caches code, and another links and runs it.

use std::process;
use std::{env, fs};

use arm64_masm::prelude::*;

use crate::{calling, function, machines, run, triple};

/// Where the second process finds the cache.
const FOLDER: &str = "ARM64_TEST_CACHE";
const FILES: [&str; 2] = ["outer", "inner"];

extern "C" fn square(x: u64) -> u64 {
    x * x
}

/// `outer(x)` is `host(x + table[1]) + 1`, or 0 + 1 if `x` is 0, by way of a trap.
fn compile() -> [Code; 2] {
    let inner = function("inner", |masm| {
        let (is_valid, trapped) = (masm.label(), masm.label());
        masm.cbnz(X0, is_valid);
        masm.trap_site(trapped);
        masm.udf(1);
        masm.bind(is_valid);
        masm.ldr(X1, SymbolRef::new("table").plus(8));
        masm.add(X0, X0, X1);
        masm.tail_call(SymbolRef::new("host"));
        masm.bind(trapped);
        masm.ret();
    });
    [calling("outer", "inner", 1), inner]
}

/// Links `codes` on each kind of machine, and checks `outer` of 0 and of 5.
fn check(codes: &[Code], host: extern "C" fn(u64) -> u64, table: &[u64], expected: u64) {
    for machine in machines() {
        let linker = machine.linker();
        linker.define("host", machine.host_function(host)).unwrap();
        let address = table.as_ptr().expose_provenance() as u64;
        linker.define("table", address).unwrap();
        let set = linker.link(codes).unwrap();
        assert_eq!([0, 5].map(|x| run(&set, "outer", x)), [1, expected]);
    }
}

#[test]
fn another_process_runs_cached_code_with_its_own_functions_and_data() {
    const DONE: &str = "the cached code has run";
    if let Some(folder) = env::var_os(FOLDER).map(std::path::PathBuf::from) {
        let load = |name| Code::from_bytes(&fs::read(folder.join(name)).unwrap()).unwrap();
        // The first process's function is here too, and must not be the one that is called.
        machines().for_each(|machine| _ = crate::address_of_triple(&machine));
        check(&FILES.map(load), square, &Vec::from([0, 20]), 626);
        return println!("{DONE}");
    }
    let codes = compile();
    check(&codes, triple, &[0, 10], 46);

    let folder = env::temp_dir().join(format!("arm64-cache-{}", process::id()));
    fs::create_dir_all(&folder).unwrap();
    for (name, code) in FILES.iter().zip(&codes) {
        fs::write(folder.join(name), code.to_bytes()).unwrap();
    }
    let output = arm64_tests::process::this_program()
        .args(["--nocapture", "another_process_runs_cached_code"])
        .env(FOLDER, &folder)
        .output();
    fs::remove_dir_all(&folder).unwrap();
    let output = output.unwrap();
    let has_run = String::from_utf8_lossy(&output.stdout).contains(DONE);
    assert!(output.status.success() && has_run, "{output:?}");
}
