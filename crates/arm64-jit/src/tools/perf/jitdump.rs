//! perf's jitdump; see `tools/perf/Documentation/jitdump-specification.txt` in Linux's source.

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::{self, Path, PathBuf};
use std::{io, process};

use arm64_asm::{Code, SourcePosition};
use arm64_object::code::{Function, plain};

use super::ProcessFile;
use crate::os::page_size;
use crate::os::posix::Mapping;

const MAGIC: u32 = 0x4a69_5444;
const VERSION: u32 = 1;
const FILE_HEADER_BYTES: u32 = 40;
const RECORD_HEADER_BYTES: usize = 16;
const EM_AARCH64: u32 = 183;
const JIT_CODE_LOAD: u32 = 0;
const JIT_CODE_DEBUG_INFO: u32 = 2;

pub(super) struct Jitdump {
    file: ProcessFile,
    folder: PathBuf,
    functions: u64,
    /// perf learns of the file by seeing it mapped as executable.
    _marker: Mapping,
}

impl Jitdump {
    pub fn create(folder: &Path) -> io::Result<Self> {
        let folder = path::absolute(folder)?;
        let mut file =
            ProcessFile::open(&path_in(&folder), File::options().read(true).write(true))?;
        // Only now is it known to be ours.
        file.file.set_len(0)?;

        let (padding, flags) = (0, 0);
        let mut header = Fields::default();
        (header.u32(MAGIC).u32(VERSION).u32(FILE_HEADER_BYTES))
            .u32(EM_AARCH64)
            .u32(padding)
            .u32(process::id())
            .u64(now())
            .u64(flags);
        file.write(&header.0)?;

        let (protection, descriptor) = (libc::PROT_READ | libc::PROT_EXEC, file.file.as_raw_fd());
        Ok(Self {
            _marker: Mapping::new(page_size(), protection, libc::MAP_PRIVATE, descriptor)?,
            file,
            folder,
            functions: 0,
        })
    }

    pub fn path(&self) -> PathBuf {
        path_in(&self.folder)
    }

    pub fn add(&mut self, code: &Code, symbols: &[Function<'_>], address: u64) -> io::Result<()> {
        if self.file.is_inherited() {
            *self = Self::create(&self.folder)?;
        }
        let mut bytes = code.bytes().to_vec();
        code.relocate(&mut bytes, address)
            .map_err(io::Error::other)?;
        let positions: Vec<_> = code.source_positions().collect();
        // SAFETY: it touches no memory. It is a raw call because older C libraries lack the wrapper.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as u32;

        let mut records = Fields::default();
        for symbol in symbols {
            // A function's lines must come before it.
            let positions = positions_in(&positions, &symbol.range);
            if !positions.is_empty() {
                records.record(JIT_CODE_DEBUG_INFO, &lines(symbol, positions, address));
            }
            let (start, bytes) = (
                address + symbol.range.start as u64,
                &bytes[symbol.range.clone()],
            );
            let mut load = Fields::default();
            (load.u32(process::id()).u32(thread).u64(start).u64(start))
                .u64(bytes.len() as u64)
                .u64(self.functions)
                .text(&symbol.name)
                .bytes(bytes);
            records.record(JIT_CODE_LOAD, &load);
            self.functions += 1;
        }
        self.file.write(&records.0)
    }
}

fn path_in(folder: &Path) -> PathBuf {
    folder.join(format!("jit-{}.dump", process::id()))
}

/// An entry holds until the next, so one with line 0 follows each position that no other does.
fn lines(symbol: &Function<'_>, positions: &[SourcePosition<'_>], address: u64) -> Fields {
    let mut entries = Vec::new();
    for (index, position) in positions.iter().enumerate() {
        let (range, file) = (position.range(), position.file());
        entries.push((range.start.max(symbol.range.start), position.line(), file));
        if (positions.get(index + 1)).is_none_or(|next| next.range().start != range.end) {
            entries.push((range.end.min(symbol.range.end), 0, file));
        }
    }
    let (mut body, column) = (Fields::default(), 0);
    body.u64(address + symbol.range.start as u64);
    body.u64(entries.len() as u64);
    for (offset, line, file) in entries {
        (body.u64(address + offset as u64).u32(line).u32(column)).text(&plain(file));
    }
    body
}

/// Nanoseconds of the clock that `perf record -k mono` uses.
fn now() -> u64 {
    // SAFETY: zeros are a valid time, and the pointer is to a live value.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Values without padding, in this machine's byte order.
#[derive(Default)]
struct Fields(Vec<u8>);

impl Fields {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend(bytes);
        self
    }

    fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_ne_bytes())
    }

    fn u64(&mut self, value: u64) -> &mut Self {
        self.bytes(&value.to_ne_bytes())
    }

    fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes()).bytes(&[0])
    }

    fn record(&mut self, kind: u32, Fields(body): &Fields) {
        let size = (RECORD_HEADER_BYTES + body.len()) as u32;
        self.u32(kind).u32(size).u64(now()).bytes(body);
    }
}

/// Those of a code's `positions` that overlap `range`.
fn positions_in<'a, 'b>(
    positions: &'a [SourcePosition<'b>],
    range: &Range<usize>,
) -> &'a [SourcePosition<'b>] {
    let rest = &positions[positions.partition_point(|p| p.range().end <= range.start)..];
    &rest[..rest.partition_point(|p| p.range().start < range.end)]
}
