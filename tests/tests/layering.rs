//! The shape of the workspace: its folders, its layers, and the libraries that its crates use.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use serde_json::Value;

const TOP_LEVEL: [&str; 6] = [
    "Cargo.toml",
    "crates",
    "docs",
    "rust-toolchain.toml",
    "tests",
    "xtask",
];

/// Each of these depends directly on the one before it, and can be published.
const STACK: [&str; 4] = ["arm64-bits", "arm64-cpu", "arm64-asm", "arm64-masm"];

/// Libraries, and the members that must depend on them and use them.
const LIBRARIES: &[(&str, Kind, &[&str])] = &[
    ("num-traits", Kind::Normal, &["arm64-bits"]),
    ("cfg-if", Kind::Normal, &["arm64-cpu"]),
    (
        "thiserror",
        Kind::Normal,
        &["arm64-cpu", "arm64-asm", "arm64-masm"],
    ),
    (
        "static_assertions",
        Kind::Normal,
        &["arm64-asm", "arm64-masm"],
    ),
    (
        "proptest",
        Kind::Dev,
        &["arm64-bits", "arm64-asm", "arm64-masm"],
    ),
    ("criterion", Kind::Dev, &["bench"]),
];

/// Things that belong in one member, each with a piece of its code.
const HOMES: [(&str, &str, &str); 4] = [
    (
        "arm64-masm",
        "allocation mementos",
        "pub fn test_for_memento",
    ),
    ("arm64-masm", "exit frames", "pub fn enter_exit_frame"),
    ("xtask", "the command cross-test", "Command::CrossTest"),
    ("xtask", "the runner for QEMU", "qemu-aarch64"),
];

/// Modules behind a cargo feature, from which the rest of their member imports nothing.
const OPTIONAL_MODULES: [(&str, &str); 1] = [("arm64-masm", "runtime")];

/// Each member, and the members directly beneath it. It may use those and all beneath them.
const LAYERS: &[(&str, &[&str])] = &[
    ("arm64-bits", &[]),
    ("arm64-cpu", &["arm64-bits"]),
    ("arm64-asm", &["arm64-cpu"]),
    ("arm64-masm", &["arm64-asm"]),
    ("arm64-regalloc", &["arm64-masm"]),
    ("arm64-link", &["arm64-asm"]),
    ("arm64-object", &["arm64-asm"]),
    ("arm64-jit", &["arm64-link", "arm64-object"]),
    ("arm64-disasm", &["arm64-asm"]),
    ("arm64-parse", &["arm64-disasm", "arm64-object"]),
    ("arm64-move", &["arm64-disasm"]),
    ("arm64-sim", &["arm64-disasm", "arm64-jit"]),
    ("arm64-cli", TOP_LIBRARIES),
    ("demo-grep", TOP_LIBRARIES),
    ("demo-vm", TOP_LIBRARIES),
    ("demo-wasm", &["arm64-regalloc", "arm64-sim"]),
    ("seeded", &[]),
    ("bench", &["demo-grep", "demo-vm", "demo-wasm", "seeded"]),
    ("compile-errors", &[]),
    ("manual", &["arm64-regalloc", "arm64-sim"]),
    (
        "no-std-user",
        &["arm64-regalloc", "arm64-move", "arm64-object"],
    ),
    ("vectors", &["arm64-asm", "seeded"]),
    ("sweep", &["vectors", "arm64-parse"]),
    (
        "arm64-tests",
        &["arm64-cli", "demo-grep", "demo-vm", "seeded"],
    ),
    // Broken generated code must not stop its own regeneration.
    ("xtask", &["seeded"]),
];

const TOP_LIBRARIES: &[&str] = &["arm64-regalloc", "arm64-move", "arm64-parse", "arm64-sim"];

fn directly_beneath(member: &str) -> Option<&'static [&'static str]> {
    let (_, beneath) = LAYERS.iter().find(|(name, _)| *name == member)?;
    Some(beneath)
}

fn may_use(user: &str, used: &str) -> bool {
    let beneath = directly_beneath(user).unwrap_or_default();
    user == used || beneath.iter().any(|lower| may_use(lower, used))
}

#[derive(Clone)]
struct Workspace {
    top_level: BTreeSet<String>,
    members: Vec<Member>,
}

#[derive(Clone)]
struct Member {
    name: String,
    /// From the workspace's root.
    folder: PathBuf,
    is_published: bool,
    /// Such as `lib`, `proc-macro` and `custom-build`.
    target_kinds: Vec<String>,
    dependencies: Vec<Dependency>,
    sources: Vec<Source>,
}

#[derive(Clone)]
struct Dependency {
    name: String,
    requirement: String,
    kind: Kind,
    /// Whether only some cargo features or targets have it.
    is_conditional: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Normal,
    Dev,
    Build,
}

#[derive(Clone)]
struct Source {
    /// From the member's folder.
    path: PathBuf,
    text: Rc<str>,
}

impl Source {
    /// Whether it has `code` outside a comment.
    fn has_code(&self, code: &str) -> bool {
        let has = |line: &str| line.split("//").next().is_some_and(|it| it.contains(code));
        self.text.contains(code) && self.text.lines().any(has)
    }
}

fn text(object: &Value, key: &str) -> String {
    object[key].as_str().unwrap().to_owned()
}

fn list<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object[key].as_array().unwrap().iter()
}

impl Workspace {
    fn load() -> Self {
        // Cargo is a host program, which QEMU's user mode starts like any other process.
        let output = Command::new(env!("CARGO"))
            .args(["metadata", "--format-version=1", "--no-deps"])
            .output()
            .expect("cargo starts");
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{errors}");
        let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
        let root = PathBuf::from(text(&metadata, "workspace_root"));
        let names = fs::read_dir(&root)
            .unwrap()
            .map(|entry| entry.unwrap().file_name());
        let members = list(&metadata, "packages").map(|package| Member::load(package, &root));
        Self {
            top_level: names.map(|name| name.to_string_lossy().into()).collect(),
            members: members.collect(),
        }
    }

    fn member(&mut self, name: &str) -> &mut Member {
        let found = self.members.iter_mut().find(|member| member.name == name);
        found.unwrap()
    }

    fn violations(&self) -> Vec<String> {
        let mut found = Vec::new();
        for name in TOP_LEVEL {
            if !self.top_level.contains(name) {
                found.push(format!("the top level lacks {name}"));
            }
        }
        for (name, _) in LAYERS {
            if self.members.iter().all(|member| member.name != *name) {
                found.push(format!("the workspace lacks {name}"));
            }
        }
        for member in &self.members {
            let all = [
                member.layer_violations(),
                member.shape_violations(),
                member.missing_uses(),
            ];
            found.extend(
                all.concat()
                    .iter()
                    .map(|what| format!("{} {what}", member.name)),
            );
        }
        found
    }
}

impl Member {
    fn load(package: &Value, root: &Path) -> Self {
        let manifest = PathBuf::from(text(package, "manifest_path"));
        let folder = manifest.parent().unwrap();
        let kinds = list(package, "targets").flat_map(|target| list(target, "kind"));
        let dependencies = list(package, "dependencies").map(|dependency| Dependency {
            name: text(dependency, "name"),
            requirement: text(dependency, "req"),
            kind: match dependency["kind"].as_str() {
                None => Kind::Normal,
                Some("dev") => Kind::Dev,
                Some(_) => Kind::Build,
            },
            is_conditional: dependency["optional"] == true || !dependency["target"].is_null(),
        });
        let paths = ["src", "tests", "benches"].map(|part| rust_files(&folder.join(part)));
        let sources = paths.iter().flatten().map(|path| Source {
            path: path.strip_prefix(folder).unwrap().into(),
            text: fs::read_to_string(path).unwrap().into(),
        });
        Self {
            name: text(package, "name"),
            folder: folder.strip_prefix(root).unwrap().into(),
            is_published: package["publish"].is_null(),
            target_kinds: kinds.map(|kind| kind.as_str().unwrap().into()).collect(),
            dependencies: dependencies.collect(),
            sources: sources.collect(),
        }
    }

    /// No dependency of any kind may point up or sideways.
    fn layer_violations(&self) -> Vec<String> {
        if directly_beneath(&self.name).is_none() {
            return vec!["has no place in LAYERS".into()];
        }
        let mut found = Vec::new();
        for used in &self.dependencies {
            if directly_beneath(&used.name).is_some() && !may_use(&self.name, &used.name) {
                found.push(format!("must not depend on {}", used.name));
            }
            // Its hidden `internal` module may change in any release. A needless pin forces releases.
            if ["arm64-asm", "arm64-masm"].contains(&&*used.name) && self.is_published {
                let name = &used.name;
                match (self.uses_internal_of(name), is_exact(&used.requirement)) {
                    (true, false) => found.push(format!("must pin {name} with `=X.Y.Z`")),
                    (false, true) => found.push(format!("must not pin {name}")),
                    _ => {}
                }
            }
            // Recorded results are digests of its values.
            if used.name == "proptest" && !is_exact(&used.requirement) {
                found.push("must pin proptest with `=X.Y.Z`".into());
            }
        }
        found
    }

    fn uses_internal_of(&self, name: &str) -> bool {
        match name {
            "arm64-masm" => self.has_code("src", "masm::internal"),
            _ => self.has_code("src", "internal::") || self.has_code("src", "::internal"),
        }
    }

    fn shape_violations(&self) -> Vec<String> {
        let mut found = Vec::new();
        let is_in = |folder: &&str| self.folder.starts_with(folder);
        if !["crates", "tests", "xtask"].iter().any(is_in) {
            found.push("must be in crates, tests or xtask".into());
        }
        if STACK.contains(&&*self.name) && !self.is_published {
            found.push("must be publishable".into());
        }
        for (kind, what) in [
            ("custom-build", "a build script"),
            ("proc-macro", "a procedural macro"),
        ] {
            if self.is_published && self.target_kinds.iter().any(|it| it == kind) {
                found.push(format!("must not give its users {what}"));
            }
        }
        for (home, module) in OPTIONAL_MODULES {
            let (folder, path) = (Path::new("src").join(module), format!("{module}::"));
            let is_outside =
                |it: &&Source| it.path.starts_with("src") && !it.path.starts_with(&folder);
            let outside = self.sources.iter().filter(is_outside);
            for source in outside.filter(|it| self.name == home && it.has_code(&path)) {
                found.push(format!(
                    "must not use {module} in {}",
                    source.path.display()
                ));
            }
        }
        for (home, what, code) in HOMES {
            if self.name == home && !self.has_code("src", code) {
                found.push(format!("must have {what}"));
            }
        }
        found
    }

    /// The crate below it in the stack and its libraries must be in its manifest and in its code.
    fn missing_uses(&self) -> Vec<String> {
        let below = STACK.windows(2).filter(|pair| pair[1] == self.name);
        let libraries = LIBRARIES
            .iter()
            .filter(|(.., users)| users.contains(&&*self.name));
        let required = (below.map(|pair| (pair[0], Kind::Normal)))
            .chain(libraries.map(|&(name, kind, _)| (name, kind)));
        let mut found = Vec::new();
        for (name, kind) in required {
            let is_it = |it: &Dependency| it.name == name && it.kind == kind && !it.is_conditional;
            let folder = if kind == Kind::Normal { "src" } else { "" };
            if !self.dependencies.iter().any(is_it) {
                found.push(format!("must always depend on {name}"));
            } else if !self.has_code(folder, &format!("{}::", name.replace('-', "_"))) {
                found.push(format!("must use {name}"));
            }
        }
        found
    }

    /// Whether a file under `folder` has `code` outside a comment.
    fn has_code(&self, folder: &str, code: &str) -> bool {
        (self.sources.iter()).any(|it| it.path.starts_with(folder) && it.has_code(code))
    }

    fn dependency(&mut self, name: &str) -> &mut Dependency {
        let found = self.dependencies.iter_mut().find(|it| it.name == name);
        found.unwrap()
    }

    fn depend_on(&mut self, name: &str, kind: Kind) {
        self.dependencies.push(Dependency {
            name: name.into(),
            requirement: "^0.1.0".into(),
            kind,
            is_conditional: false,
        });
    }

    fn comment_out(&mut self, code: &str) {
        for source in &mut self.sources {
            source.text = source.text.replace(code, &format!("// {code}")).into();
        }
    }
}

/// Generated code is left out: it would take most of the time to search.
fn rust_files(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() || path.ends_with("generated") {
        let is_rust = path.extension().is_some_and(|extension| extension == "rs");
        return Vec::from_iter(is_rust.then(|| path.to_owned()));
    }
    let entries = fs::read_dir(path).unwrap();
    entries
        .flat_map(|entry| rust_files(&entry.unwrap().path()))
        .collect()
}

/// `=0.1` would still admit every patch release.
fn is_exact(requirement: &str) -> bool {
    requirement.starts_with('=') && requirement.split('.').count() >= 3
}

#[test]
fn the_workspace_keeps_its_shape() {
    let found = Workspace::load().violations();
    assert!(found.is_empty(), "{}", found.join("\n"));
}

/// Asserts that `change` adds one violation to `workspace`, which is `expected`.
#[track_caller]
fn assert_noticed(workspace: &Workspace, expected: &str, change: impl FnOnce(&mut Workspace)) {
    let mut changed = workspace.clone();
    change(&mut changed);
    let (before, mut after) = (workspace.violations(), changed.violations());
    after.retain(|violation| !before.contains(violation));
    assert_eq!(after, [expected]);
}

/// The same for a change to the member whose name `expected` starts with.
#[track_caller]
fn assert_noticed_in_member(
    workspace: &Workspace,
    expected: &str,
    change: impl FnOnce(&mut Member),
) {
    let (name, _) = expected.split_once(' ').unwrap();
    assert_noticed(workspace, expected, |it| change(it.member(name)));
}

#[test]
fn a_dependency_against_the_layers_is_noticed() {
    let workspace = &Workspace::load();
    for (user, used, kind) in [
        ("arm64-bits", "arm64-cpu", Kind::Normal),
        ("arm64-masm", "arm64-jit", Kind::Dev),
        ("arm64-jit", "arm64-masm", Kind::Build),
        ("xtask", "arm64-bits", Kind::Normal),
    ] {
        let expected = format!("{user} must not depend on {used}");
        assert_noticed_in_member(workspace, &expected, |it| it.depend_on(used, kind));
    }
    for (used, requirement) in [
        ("arm64-asm", "^0.1.0"),
        ("arm64-asm", "=0.1"),
        ("proptest", "^1"),
    ] {
        let expected = format!("arm64-masm must pin {used} with `=X.Y.Z`");
        assert_noticed_in_member(workspace, &expected, |it| {
            it.dependency(used).requirement = requirement.into();
        });
    }
    assert_noticed_in_member(workspace, "arm64-jit must not pin arm64-asm", |it| {
        it.dependency("arm64-asm").requirement = "=0.1.0".into();
    });
    let expected = "arm64-jit must pin arm64-asm with `=X.Y.Z`";
    assert_noticed_in_member(workspace, expected, |it| {
        let (path, text) = ("src/new.rs".into(), "use arm64_asm::internal::NOP;".into());
        it.sources.push(Source { path, text });
    });
}

#[test]
fn a_missing_or_unused_dependency_is_noticed() {
    let workspace = &Workspace::load();
    for (user, used) in [
        ("arm64-cpu", "arm64-bits"),
        ("arm64-asm", "arm64-cpu"),
        ("arm64-masm", "arm64-asm"),
        ("arm64-bits", "num-traits"),
        ("arm64-cpu", "cfg-if"),
        ("arm64-cpu", "thiserror"),
        ("arm64-masm", "static_assertions"),
        ("arm64-bits", "proptest"),
        ("bench", "criterion"),
    ] {
        assert_noticed_in_member(
            workspace,
            &format!("{user} must always depend on {used}"),
            |it| {
                it.dependencies.retain(|dependency| dependency.name != used);
            },
        );
        assert_noticed_in_member(workspace, &format!("{user} must use {used}"), |it| {
            it.comment_out(&used.replace('-', "_"));
        });
    }
    let expected = "arm64-cpu must always depend on arm64-bits";
    assert_noticed_in_member(workspace, expected, |it| {
        it.dependency("arm64-bits").kind = Kind::Dev
    });
    assert_noticed_in_member(workspace, expected, |it| {
        it.dependency("arm64-bits").is_conditional = true
    });
    assert_noticed_in_member(workspace, "arm64-bits must use num-traits", |it| {
        for source in &mut it.sources {
            source.path = Path::new("tests").join(&source.path);
        }
    });
}

#[test]
fn a_change_of_shape_is_noticed() {
    let workspace = &Workspace::load();
    assert_noticed(workspace, "the top level lacks docs", |it| {
        it.top_level.remove("docs");
    });
    assert_noticed(workspace, "the workspace lacks arm64-cpu", |it| {
        it.members.retain(|member| member.name != "arm64-cpu");
    });
    assert_noticed(workspace, "newcomer has no place in LAYERS", |it| {
        let name = "newcomer".into();
        let newcomer = Member {
            name,
            ..it.member("arm64-jit").clone()
        };
        it.members.push(newcomer);
    });
    assert_noticed_in_member(workspace, "bench must be in crates, tests or xtask", |it| {
        it.folder = "bench".into()
    });
    assert_noticed_in_member(workspace, "arm64-cpu must be publishable", |it| {
        it.is_published = false
    });
    for (kind, what) in [
        ("custom-build", "a build script"),
        ("proc-macro", "a procedural macro"),
    ] {
        let expected = format!("arm64-jit must not give its users {what}");
        assert_noticed_in_member(workspace, &expected, |it| it.target_kinds.push(kind.into()));
    }
    let expected = "arm64-masm must not use runtime in src/new.rs";
    assert_noticed_in_member(workspace, expected, |it| {
        let (path, text) = ("src/new.rs".into(), "use crate::runtime::Word;".into());
        it.sources.push(Source { path, text });
    });
    for (home, what, code) in HOMES {
        let expected = format!("{home} must have {what}");
        assert_noticed_in_member(workspace, &expected, |it| it.comment_out(code));
    }
}
