//! Running llvm-mc.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// What llvm-mc makes of one instruction: its word, or an error message.
pub type Answer = Result<u32, String>;

/// The assembler of LLVM.
#[derive(Debug)]
pub struct LlvmMc {
    path: PathBuf,
    attributes: Vec<String>,
}

impl LlvmMc {
    /// The program at `path`.
    pub fn new(path: &Path) -> Result<Self> {
        let mut llvm = Self {
            path: path.to_owned(),
            attributes: Vec::new(),
        };
        let (_, help) = llvm.run("help", "")?;
        let (_, list) = help
            .split_once("Available features")
            .context("llvm-mc lists no features")?;
        let names = list.lines().filter_map(|line| line.split_once(" - "));
        llvm.attributes = names.map(|(name, _)| name.trim().to_owned()).collect();
        Ok(llvm)
    }

    /// Whether `-mattr` takes `name`.
    pub fn has_attribute(&self, name: &str) -> bool {
        self.attributes.iter().any(|known| known == name)
    }

    /// The answer to each of `instructions`, with `attributes` as `-mattr`.
    pub fn assemble(&self, attributes: &str, instructions: &[&str]) -> Result<Vec<Answer>> {
        // LLVM refuses most instructions after `movprfx`, but never `brk`.
        let mut lines = Vec::new();
        for &instruction in instructions {
            lines.push((around_bugs(instruction), true));
            if instruction.starts_with("movprfx") {
                lines.push(("brk #0", false));
            }
        }
        let source: String = lines.iter().flat_map(|(text, _)| [text, "\n"]).collect();
        let (listing, messages) = self.run(attributes, &source)?;

        let mut errors: HashMap<usize, &str> = messages.lines().rev().filter_map(error).collect();
        let mut words = listing
            .lines()
            .filter_map(|line| line.split_once("encoding: ["));
        let mut answers = Vec::new();
        for (number, (text, is_wanted)) in (1..).zip(lines) {
            let answer = match errors.remove(&number) {
                Some(message) => Err(message.to_owned()),
                None => word(
                    words
                        .next()
                        .with_context(|| format!("llvm-mc ignores `{text}`"))?
                        .1,
                ),
            };
            answers.extend(is_wanted.then_some(answer));
        }
        ensure!(
            words.next().is_none(),
            "llvm-mc printed more words than it accepted lines"
        );
        Ok(answers)
    }

    /// Standard output and standard error.
    fn run(&self, attributes: &str, source: &str) -> Result<(String, String)> {
        let mut child = Command::new(&self.path)
            .args([
                "-triple=aarch64",
                "-show-encoding",
                &format!("-mattr={attributes}"),
            ])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start {}", self.path.display()))?;
        // It reads all its input before it writes, so neither side blocks the other.
        child
            .stdin
            .take()
            .expect("it is piped")
            .write_all(source.as_bytes())?;
        let output = child.wait_with_output()?;
        ensure!(
            matches!(output.status.code(), Some(0 | 1)),
            "llvm-mc ended with {}",
            output.status
        );
        Ok((
            String::from_utf8(output.stdout)?,
            String::from_utf8(output.stderr)?,
        ))
    }
}

/// What to ask instead of `instruction`, where some release of LLVM 22 has a bug. xtask takes any
/// of them, and all must give the same answers.
fn around_bugs(instruction: &str) -> &str {
    let has_odd_pair = || {
        let pair = instruction.split_once("zt0, { z");
        let first = pair.and_then(|(_, rest)| rest.split_once(','));
        first.is_some_and(|(number, _)| number.ends_with(['1', '3', '5', '7', '9']))
    };
    match instruction {
        // 22.1.2 encodes these two among the words of `msr`.
        "stshh keep" => "hint #48",
        "stshh strm" => "hint #49",
        // llvm-mc prints these three, but refuses them.
        "stshh #5" => "hint #53",
        "stshh #6" => "hint #54",
        "stshh #7" => "hint #55",
        // The pair is invalid, and Debian's 22.1.8 crashes on it. The mnemonic alone is refused.
        _ if instruction.starts_with("luti4 ") && has_odd_pair() => "luti4",
        _ => instruction,
    }
}

/// The line number and the message in `<stdin>:3:11: error: message`.
fn error(line: &str) -> Option<(usize, &str)> {
    let (place, message) = line.strip_prefix("<stdin>:")?.split_once(": error: ")?;
    Some((place.split_once(':')?.0.parse().ok()?, message))
}

/// The word in `0x1f,0x20,0x03,0xd5]`. Where LLVM takes an operand for a symbol, it prints letters
/// for the bits that it does not know.
fn word(bytes: &str) -> Answer {
    let byte = |text: &str| u8::from_str_radix(text.strip_prefix("0x")?, 16).ok();
    let bytes: Option<Vec<u8>> = bytes.trim_end_matches(']').split(',').map(byte).collect();
    let bytes = bytes.and_then(|bytes| bytes.try_into().ok());
    bytes
        .map(u32::from_le_bytes)
        .ok_or_else(|| "an operand is taken for a symbol".to_owned())
}
