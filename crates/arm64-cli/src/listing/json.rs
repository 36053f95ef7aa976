//! A line of JSON for each word, with its effects.

use std::io::{self, Write};

use arm64_disasm::decode;
use arm64_disasm::effects::{AccessSize, Effects, Flow, MemoryAccess, RegisterSet};
use serde::Serialize;

use super::hex::Text;
use super::{Item, Listing};
use crate::text::Harmless;

#[derive(Serialize)]
struct Line {
    /// Only in the listing of a file or a flat binary.
    #[serde(flatten)]
    location: Option<Location>,
    word: String,
    text: String,
    /// These four are null for an undefined word, so that it is not taken for one without effects.
    reads: Option<Vec<String>>,
    writes: Option<Vec<String>>,
    memory: Option<Memory>,
    flow: Option<&'static str>,
}

/// Where a word lies.
#[derive(Serialize)]
struct Location {
    #[serde(skip_serializing_if = "Option::is_none")]
    member: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    section: Option<String>,
    /// In hex, as many readers of JSON round an integer above 2^53.
    address: String,
}

#[derive(Serialize)]
struct Memory {
    loads: bool,
    stores: bool,
    /// For each 128 bits of the vector length if `scalable`. Null if the word does not tell.
    bytes: Option<u32>,
    scalable: bool,
}

impl Listing<'_> {
    /// Data is left out.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        let text = |name: &[u8]| Harmless(name).to_string();
        for member in &self.members {
            let Ok(program) = &member.program else {
                continue;
            };
            for section in &program.sections {
                for (offset, item) in program.items(section) {
                    let Item::Code(word) = item else { continue };
                    let location = Location {
                        member: member.name.map(text),
                        section: section.name.as_deref().map(text),
                        address: format!("{:#x}", section.address.wrapping_add(offset)),
                    };
                    write_line(word, Some(location), out)?;
                }
            }
        }
        Ok(())
    }
}

pub fn write_json(word: u32, out: &mut dyn Write) -> io::Result<()> {
    write_line(word, None, out)
}

fn write_line(word: u32, location: Option<Location>, out: &mut dyn Write) -> io::Result<()> {
    let effects = decode(word).ok().map(|instruction| instruction.effects());
    let line = Line {
        location,
        word: format!("{word:08x}"),
        text: Text(word).to_string(),
        reads: effects.map(|effects| names(effects.reads())),
        writes: effects.map(|effects| names(effects.writes())),
        memory: effects.as_ref().and_then(Effects::memory).map(memory),
        flow: effects.map(|effects| flow(effects.flow())),
    };
    serde_json::to_writer(&mut *out, &line)?;
    writeln!(out)
}

fn names(registers: RegisterSet) -> Vec<String> {
    registers.iter().map(|one| one.to_string()).collect()
}

fn memory(access: MemoryAccess) -> Memory {
    Memory {
        loads: access.loads(),
        stores: access.stores(),
        bytes: access.bytes(16),
        scalable: matches!(access.size(), AccessSize::Scalable(_)),
    }
}

fn flow(flow: Flow) -> &'static str {
    match flow {
        Flow::Next => "next",
        Flow::Jump => "jump",
        Flow::Branch => "branch",
        Flow::Call => "call",
        Flow::IndirectJump => "indirect_jump",
        Flow::IndirectCall => "indirect_call",
        Flow::Return => "return",
        Flow::SystemCall => "system_call",
        Flow::Trap => "trap",
        // A later version of the decoder may know more kinds.
        _ => "other",
    }
}
