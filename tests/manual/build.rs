//! Makes a module of the tutorial's program at each step, so that one binary has them all.

#[path = "src/reader.rs"]
mod reader;

use std::path::PathBuf;
use std::{env, fs};

const PAGE: &str = "../../docs/tutorial.md";

fn main() {
    println!("cargo::rerun-if-changed={PAGE}");
    let page = fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (mut modules, mut mains) = (String::new(), String::new());
    for (index, step) in reader::steps(&page).iter().enumerate() {
        let program = &step.files[reader::MAIN];
        modules += &format!("mod step_{index} {{\n{program}pub const MAIN: fn() = main;\n}}\n");
        mains += &format!("step_{index}::MAIN, ");
    }
    let path = PathBuf::from(env::var_os("OUT_DIR").unwrap()).join("steps.rs");
    fs::write(
        path,
        format!("{modules}const STEPS: &[fn()] = &[{mains}];\n"),
    )
    .unwrap();
}
