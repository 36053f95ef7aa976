//! Objects that gcc links. It is the one that linked this test.

use std::process::Command;
use std::{env, fs};

use arm64_asm::prelude::*;
use arm64_asm::{Relocation, RelocationKind, RelocationTarget};
use arm64_jit::elf::Object;

use super::process::{Folder, command};
use super::{assemble, enter, leave};

const REPORT: u64 = 0x1000;

/// `report` prints its argument and whether the unwinder gets from it to `main`.
const PROGRAM: &str = r#"
#include <stdio.h>
#include <unwind.h>

int main(void);
long doubled(long);
void forward(long);
extern const unsigned long table[];

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *found) {
    *(int *)found |= _Unwind_GetRegionStart(frame) == (_Unwind_Ptr)main;
    return _URC_NO_REASON;
}

long report(long number) {
    int found = 0;
    _Unwind_Backtrace(visit, &found);
    printf("%ld %d, ", number, found);
    return number + 1;
}

int main(void) {
    printf("%ld, ", doubled(20));
    forward(5);
    printf("%lu %d", (unsigned long)table % 4096, table[0] == (unsigned long)doubled);
}
"#;

fn link_and_run(holds_address: bool, options: &[&str]) -> String {
    let code = assemble(|asm| {
        let (start, forward, table) = (
            asm.label(),
            asm.named_label("forward"),
            asm.named_label("table"),
        );
        asm.bind(start);
        asm.source_position("doubled.lang", 3);
        enter(asm, "doubled");
        asm.add(X0, X0, X0);
        asm.bl(Absolute(REPORT));
        leave(asm);
        asm.bind(forward);
        asm.b(Absolute(REPORT));
        asm.align(4096);
        asm.bind(table);
        match holds_address {
            true => asm.data_address(start),
            false => asm.data_u64(0),
        }
    });
    let mut object = Object::new(&code);
    object.export("doubled").export("forward").export("table");
    let object = object.import(REPORT, "report").to_bytes().unwrap();

    run_with_program(
        &format!("linking-{holds_address}"),
        &object,
        PROGRAM,
        options,
    )
}

/// What the C `program` prints, once it is linked with `object`.
fn run_with_program(name: &str, object: &[u8], program: &str, options: &[&str]) -> String {
    let folder = Folder::new(name);
    fs::write(folder.0.join("generated.o"), object).unwrap();
    fs::write(folder.0.join("main.c"), program).unwrap();
    let gcc = env::var_os("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER").unwrap_or("cc".into());
    let linked = Command::new(gcc)
        .args(["main.c", "generated.o", "-o", "program"])
        .args(["-Wl,--fatal-warnings,-z,text"])
        .args(options)
        .current_dir(&folder.0)
        .output()
        .expect("gcc starts");
    let errors = String::from_utf8_lossy(&linked.stderr);
    assert!(linked.status.success() && errors.is_empty(), "{errors}");
    let output = command(folder.0.join("program")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn an_object_links_into_a_position_independent_program() {
    let printed = link_and_run(false, &["-fPIE", "-pie"]);
    assert_eq!(printed, "40 1, 41, 5 1, 0 0");
}

#[test]
fn an_object_that_holds_its_own_address_links_at_a_fixed_one() {
    assert_eq!(link_and_run(true, &["-static"]), "40 1, 41, 5 1, 0 1");
}

/// The generated code adds up `numbers`, each through another kind of reference.
const USES_SYMBOLS: &str = r#"
#include <stdio.h>

long sum(long which) __asm__("\"sum of all\"");
extern const long *const pointer;
const long numbers[] = {1, 20, 300, 4000};

long if_zero(long which, long sum) { return sum + 1; }
long if_odd(long which, long sum) { return sum + 2; }
long otherwise(long which, long sum) { return sum + 3; }

int main(void) {
    printf("%ld %ld %ld %ld", sum(0), sum(1), sum(2), *pointer);
}
"#;

#[test]
fn an_objects_symbols_are_those_of_the_code() {
    let code = assemble(|asm| {
        let (sum, pointer, numbers) = (asm.label(), asm.label(), asm.symbol("numbers"));
        asm.export("sum of all", sum);
        asm.export("pointer", pointer);
        asm.bind(sum);
        asm.ldr(X1, numbers);
        asm.adr(X2, numbers.plus(8));
        asm.adrp(X3, numbers.plus(16));
        asm.add_page_offset(X3, X3, numbers.plus(16));
        asm.ldr(X4, SymbolRef::new("pointer"));
        for address in [X2, X3, X4] {
            asm.ldr(address, address.at(0));
            asm.add(X1, X1, address);
        }
        asm.cbz(X0, SymbolRef::new("if_zero"));
        asm.tbnz(X0, 0, SymbolRef::new("if_odd"));
        asm.b(SymbolRef::new("otherwise"));
        asm.align(8);
        asm.bind(pointer);
        asm.data_symbol(numbers.plus(24));
    });
    let object = Object::new(&code).to_bytes().unwrap();
    let printed = run_with_program("symbols", &object, USES_SYMBOLS, &["-no-pie"]);
    assert_eq!(printed, "4322 4323 4324 4000");
}

/// The words are those that the macro assembler makes of a jump to a symbol.
#[test]
fn a_trampoline_does_not_keep_an_object_out_of_a_position_independent_program() {
    let target = RelocationTarget::Symbol {
        import: 0,
        addend: 0,
    };
    let mut parts = assemble(|asm| {
        asm.b(Relative(8));
        asm.data_u32(0);
        asm.ldr(X16, Relative(8));
        asm.br(X16);
        asm.data_u64(0);
    })
    .into_parts();
    parts.imports.push("puts".into());
    parts.exports.push(("say".into(), 0));
    parts.relocations = vec![
        Relocation::new(0, RelocationKind::Shortcut26, target),
        Relocation::new(16, RelocationKind::Address64, target),
    ];
    let object = Object::new(&Code::from_parts(parts).unwrap())
        .to_bytes()
        .unwrap();
    let program = "void say(const char *); int main(void) { say(\"hello\"); }";
    let printed = run_with_program("trampoline", &object, program, &["-fPIE", "-pie"]);
    assert_eq!(printed, "hello\n");
}
