//! Debian packages of any suite and architecture, unpacked into the cache without root.
//!
//! apt fetches and verifies them, from the archive that this machine's own sources name. It works
//! in a temporary folder, so the system's packages, sources and lists stay as they are.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use xshell::Shell;

use super::{cache, process};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";
const RELEASES: [&str; 7] = [
    "bookworm", "trixie", "forky", "sid", "stable", "testing", "unstable",
];

/// Packages that are unpacked into one folder.
#[derive(Debug)]
pub struct Packages {
    /// The folder's name in the cache. Change it with the other fields: it is never updated.
    pub folder: &'static str,
    /// Such as `trixie`.
    pub suite: &'static str,
    /// Debian's name for it, such as `arm64`.
    pub architecture: &'static str,
    /// Names, or patterns as in apt-patterns(7).
    pub names: &'static [&'static str],
    /// Whether all that they depend on comes too, down to the C library.
    pub with_dependencies: bool,
}

impl Packages {
    /// The folder that stands for `/`, made on first use. No package's scripts are run.
    pub fn unpacked(&self) -> Result<PathBuf> {
        self.unpacked_with(|_| Ok(()))
    }

    /// As [`unpacked`](Self::unpacked). `finish` may change the new folder before it is first used.
    pub fn unpacked_with(&self, finish: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        cache::entry(self.folder, |root, _| {
            eprintln!("Fetching Debian's packages into {} (once)", root.display());
            let work = Shell::new()?.create_temp_dir()?;
            fs::create_dir(root)?;
            for package in self.download(work.path())? {
                process::run(tool("dpkg-deb")?.arg("--extract").arg(package).arg(root))?;
            }
            finish(root)
        })
    }

    fn download(&self, work: &Path) -> Result<Vec<PathBuf>> {
        let request: &[&str] = match self.with_dependencies {
            true => &["install", "--download-only", "--no-install-recommends"],
            false => &["download"],
        };
        let request = [request, self.names].concat();
        let mut packages = fetch(work, "deb", self.suite, self.architecture, &request)?;
        packages.retain(|path| path.extension().is_some_and(|extension| extension == "deb"));
        Ok(packages)
    }
}

/// Unpacks the source of `package` into `folder`, as its authors made it.
pub fn unpack_source(suite: &str, package: &str, folder: &Path) -> Result<()> {
    let work = Shell::new()?.create_temp_dir()?;
    // A source is the same for every architecture, but apt wants one.
    let request = ["source", "--download-only", package];
    let files = fetch(work.path(), "deb-src", suite, "amd64", &request)?;
    let is_upstream = |path: &&PathBuf| path.to_string_lossy().contains(".orig.tar.");
    let upstream = files.iter().find(is_upstream);
    let upstream = upstream.with_context(|| format!("{package} has no .orig.tar file"))?;
    let mut tar = Command::new("tar");
    tar.args(["--strip-components=1", "-xf"]).arg(upstream);
    process::run(tar.current_dir(folder))
}

/// The files that apt-get downloads for `request`. `kind` is `deb` or `deb-src`.
fn fetch(
    work: &Path,
    kind: &str,
    suite: &str,
    architecture: &str,
    request: &[&str],
) -> Result<Vec<PathBuf>> {
    let archives = work.join("archives");
    fs::create_dir_all(archives.join("partial"))?;
    fs::create_dir_all(work.join("lists/partial"))?;
    fs::create_dir(work.join("empty"))?;
    fs::write(work.join("status"), "")?;
    let source = format!("{kind} [signed-by={KEYRING}] {} {suite} main\n", archive()?);
    fs::write(work.join("sources.list"), source)?;
    fs::write(work.join("apt.conf"), configuration(work, architecture))?;

    for arguments in [&["update", "--error-on=any"], request] {
        let mut command = tool("apt-get")?;
        command.arg("--config-file").arg(work.join("apt.conf"));
        command.arg("-qq").args(arguments);
        process::run(command.current_dir(&archives).stdout(io::stderr()))?;
    }
    let mut files = Vec::new();
    for file in fs::read_dir(&archives)? {
        files.push(file?.path());
    }
    files.sort();
    Ok(files)
}

/// Read after the machine's own, whose proxies are kept and whose hooks are dropped.
fn configuration(work: &Path, architecture: &str) -> String {
    let work = work.display();
    format!(
        r#"#clear APT::Update;
#clear APT::Architectures;
#clear APT::Default-Release;
#clear DPkg;
#clear Acquire::IndexTargets::deb::DEP-11;
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; }};
APT::Sandbox::User "root";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
Dir::Cache "{work}";
Dir::Log "{work}";
Dir::State "{work}";
Dir::State::status "{work}/status";
Dir::Etc::SourceList "{work}/sources.list";
Dir::Etc::SourceParts "{work}/empty";
Dir::Etc::Preferences "{work}/empty/preferences";
Dir::Etc::PreferencesParts "{work}/empty";
"#
    )
}

fn tool(name: &str) -> Result<Command> {
    let program = process::find_program(name)
        .with_context(|| format!("found no {name}: fetching Debian's packages needs Debian"))?;
    Ok(Command::new(program))
}

/// The address of Debian's archive.
fn archive() -> Result<String> {
    let sources = process::read(tool("apt-get")?.args([
        "indextargets",
        "--no-release-info",
        "--format=$(REPO_URI) $(RELEASE) $(COMPONENT)",
    ]))?;
    let address = archive_among(&sources).context("apt's sources name no archive of Debian")?;
    Ok(address.to_owned())
}

fn archive_among(sources: &str) -> Option<&str> {
    let releases = sources.lines().filter_map(|line| {
        let (address, release) = line.strip_suffix(" main")?.split_once(' ')?;
        RELEASES.contains(&release).then_some(address)
    });
    // Other vendors name their suites after Debian's too.
    releases.min_by_key(|address| !address.ends_with("/debian/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_archive_is_not_a_vendors_or_that_of_security_updates() {
        let security = "http://a.example/debian-security/ bookworm-security main\n";
        assert_eq!(archive_among(security), None);
        let sources = format!(
            "{security}http://b.example/editor/ stable main\n\
             http://c.example/debian/ bookworm main\n"
        );
        assert_eq!(archive_among(&sources), Some("http://c.example/debian/"));
    }
}
