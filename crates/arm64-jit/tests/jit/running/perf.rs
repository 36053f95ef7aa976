//! perf's two files.

use std::ffi::CString;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, process};

use arm64_asm::prelude::*;
use arm64_jit::{Error, install, tools};
use linux_perf_data::jitdump::{JitDumpReader, JitDumpRecord};

use super::process::{Child, Folder, alone, is_old_qemu, mapping_at, mappings};
use super::{assemble, enter, exporting, leave, returning, run};

/// A function of 20 bytes with lines from two files, one of 8 without any, and a relocation.
fn two_functions() -> Code {
    assemble(|asm| {
        asm.source_position("main.lang", 7);
        enter(asm, "first\n0 4 forged");
        asm.source_position("über.lang", 9);
        asm.nop();
        asm.source_position("", 0);
        leave(asm);
        let second = asm.named_label("second");
        asm.bind(second);
        asm.data_address(second);
    })
}

fn take(path: impl AsRef<Path>) -> String {
    let text = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    text
}

#[test]
fn the_map_names_each_function_of_its_own_process() {
    alone("the_map_names_each_function_of_its_own_process", || {
        let earlier = install(&returning(1, 8)).unwrap();
        let path = tools::start_perf_map().unwrap();
        assert_eq!(path, Path::new(&format!("/tmp/perf-{}.map", process::id())));
        let function = install(&two_functions()).unwrap();
        let (start, mapping) = (function.address(), mapping_at(function.address()));
        // Where pages must be mapped again for each change, they stay in their file.
        assert_ne!(mapping.contains("/SYSV"), is_old_qemu(), "{mapping}");
        assert!(mapping.starts_with("r-x"), "{mapping}");
        assert_eq!(run(&earlier), 1);

        let child = Child::fork(|| assert_eq!(run(&install(&returning(2, 8)).unwrap()), 2));
        let childs_path = format!("/tmp/perf-{}.map", child.id());
        assert_eq!(child.wait(), 0);
        let (second, third) = (start + 20, start + 32);
        let lines = format!("{start:x} 14 first\\n0 4 forged\n{second:x} 8 second\n");
        assert_eq!(take(path), lines);
        assert_eq!(take(childs_path), format!("{third:x} 8 jit_{third:x}\n"));
    });
}

#[test]
fn the_map_names_linked_functions_by_their_exports() {
    alone("the_map_names_linked_functions_by_their_exports", || {
        let (path, linker) = (tools::start_perf_map().unwrap(), arm64_jit::linker());
        linker.define("host", 0x1000).unwrap();
        linker.declare_replaceable("g").unwrap();
        let f = exporting("f", |asm| asm.b(SymbolRef::new("host")));
        let set = linker.link([&f, &exporting("g", |asm| asm.ret())]).unwrap();
        let pieces = ["4 f", "4 g", "8 g@stub", "10 host@veneer"];
        let starts = (set.functions()[0].address()..).step_by(16);
        let lines = starts.zip(pieces).map(|(at, it)| format!("{at:x} {it}\n"));
        assert_eq!(take(path), String::from_iter(lines));
    });
}

#[test]
fn the_jitdump_parses() {
    alone("the_jitdump_parses", || {
        let folder = Folder::new("jitdump");
        let nowhere = tools::start_jitdump(folder.0.join("missing"));
        assert!(matches!(nowhere, Err(Error::System { .. })));
        let path = tools::start_jitdump(&folder.0).unwrap();
        let name = format!("jit-{}.dump", process::id());
        assert_eq!(path, folder.0.join(&name));
        let is_marker = |line: &str| line.starts_with("r-x") && line.ends_with(&name);
        assert!(mappings().iter().any(|(_, line)| is_marker(line)));

        let function = install(&two_functions()).unwrap();
        let start = function.address();
        let mut reader = JitDumpReader::new(fs::File::open(path).unwrap()).unwrap();
        let header = reader.header();
        assert_eq!((header.elf_machine_arch, header.pid), (183, process::id()));

        let (mut time, mut records, mut bytes) = (header.timestamp, Vec::new(), Vec::new());
        let text = |bytes: &[u8]| String::from_utf8(bytes.into()).unwrap();
        while let Some(record) = reader.next_record().unwrap() {
            assert!(record.timestamp >= time);
            time = record.timestamp;
            match record.parse().unwrap() {
                JitDumpRecord::CodeLoad(load) => {
                    let (name, index) = (text(&load.function_name.as_slice()), load.code_index);
                    records.push(format!("{} is #{index} {name}", load.code_addr - start));
                    bytes.extend_from_slice(&load.code_bytes.as_slice());
                }
                JitDumpRecord::CodeDebugInfo(info) => {
                    assert_eq!(info.code_addr, start);
                    records.extend(info.entries.iter().map(|entry| {
                        let file = text(&entry.file_path.as_slice());
                        format!("{} from {file}:{}", entry.code_addr - start, entry.line)
                    }));
                }
                other => panic!("{other:?}"),
            }
        }
        let expected = [
            "0 from main.lang:7",
            "8 from über.lang:9",
            "12 from über.lang:0",
            "0 is #0 first\\n0 4 forged",
            "20 is #1 second",
        ];
        assert_eq!(records, expected);
        // SAFETY: the code is readable.
        let installed = unsafe { std::slice::from_raw_parts(function.as_ptr(), function.size()) };
        assert_eq!(bytes, installed);
    });
}

#[test]
fn what_lies_in_wait_under_a_files_name_is_refused() {
    alone("what_lies_in_wait_under_a_files_name_is_refused", || {
        let folder = Folder::new("planted");
        let other = folder.0.join("other");
        fs::write(&other, "kept").unwrap();
        let path = folder.0.join(format!("jit-{}.dump", process::id()));
        let name = CString::new(path.to_str().unwrap()).unwrap();
        let plants: [(&dyn Fn(), &str); 3] = [
            (&|| symlink(&other, &path).unwrap(), "symbolic link"),
            (&|| fs::hard_link(&other, &path).unwrap(), "plain file"),
            (
                // SAFETY: the name ends in a zero.
                &|| assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0),
                "plain file",
            ),
        ];
        for (plant, complaint) in plants {
            plant();
            let error = tools::start_jitdump(&folder.0).unwrap_err().to_string();
            assert!(error.contains(complaint), "{error}");
            assert_eq!(fs::read_to_string(&other).unwrap(), "kept");
            fs::remove_file(&path).unwrap();
        }

        // An earlier process with the same number may have left this.
        fs::write(&path, [1; 100]).unwrap();
        tools::start_jitdump(&folder.0).unwrap();
        assert_eq!(fs::metadata(&path).unwrap().len(), 40);
    });
}
