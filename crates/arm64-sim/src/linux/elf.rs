//! Checking an ELF program, and mapping its segments.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, ProgramHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, SectionHeader, Sym};

use super::calls::protection;
use super::{Error, Functions};
use crate::Simulator;
use crate::memory::pages::{PAGE, PageUse};

/// Where a position-independent program goes. It is aligned for any segment.
const BASE: u64 = 0x55_0000_0000;
/// As in Linux, the program headers take at most 64 KiB.
const MOST_HEADERS: usize = (64 << 10) / size_of::<Header>();

type Header = ProgramHeader64<LE>;

/// Where the parts of a loaded program are.
pub(super) struct Layout {
    pub entry: u64,
    /// The address of the program headers, and their number.
    pub headers: (u64, u64),
    /// The first page after the segments.
    pub heap: u64,
}

impl Layout {
    /// That of code which has no ELF file.
    pub fn bare(entry: u64) -> Self {
        Self {
            entry,
            headers: (0, 0),
            heap: BASE,
        }
    }
}

struct Segment<'a> {
    /// The addresses that the header gives it.
    span: Range<u64>,
    /// From the start of its first page, as Linux maps whole pages of the file.
    bytes: &'a [u8],
    header: &'a Header,
}

impl Segment<'_> {
    fn pages(&self) -> Range<u64> {
        self.span.start / PAGE * PAGE..self.span.end.next_multiple_of(PAGE)
    }

    fn has(&self, flag: u32) -> bool {
        self.header.p_flags(LE) & flag != 0
    }
}

pub(super) struct Elf<'a> {
    file: &'a [u8],
    header: &'a FileHeader64<LE>,
    headers: &'a [Header],
    /// In order, and not overlapping.
    segments: Vec<Segment<'a>>,
    /// What is added to each address in the file.
    bias: u64,
}

impl<'a> Elf<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        let header = file_header(file)?;
        let bias = match header.e_type(LE) {
            elf::ET_EXEC => 0,
            elf::ET_DYN => BASE,
            elf::ET_REL => return Err(Error::NotProgram("an object file")),
            elf::ET_CORE => return Err(Error::NotProgram("a core dump")),
            _ => return Err(Error::Damaged("its type is unknown")),
        };
        let headers = (header.program_headers(LE, file))
            .map_err(|_| Error::Damaged("its program headers are cut off, or of the wrong size"))?;
        if headers.len() > MOST_HEADERS {
            return Err(Error::Damaged("its program headers take more than 64 KiB"));
        }
        let mut program = Self {
            file,
            header,
            headers,
            segments: Vec::new(),
            bias,
        };
        program.require_static()?;
        for header in headers.iter().filter(|it| it.p_type(LE) == elf::PT_LOAD) {
            program.add_segment(header)?;
        }
        let is_entry = |it: &Segment| it.has(elf::PF_X) && it.span.contains(&program.entry());
        if !program.segments.iter().any(is_entry) || program.entry() % 4 != 0 {
            return Err(Error::Damaged("no instruction is at its entry point"));
        }
        Ok(program)
    }

    fn entry(&self) -> u64 {
        self.header.e_entry(LE).wrapping_add(self.bias)
    }

    fn find(&self, kind: u32) -> Option<&'a Header> {
        self.headers.iter().find(|it| it.p_type(LE) == kind)
    }

    fn require_static(&self) -> Result<(), Error> {
        if self.find(elf::PT_INTERP).is_some() {
            return Err(Error::Dynamic);
        }
        let dynamic = (self
            .find(elf::PT_DYNAMIC)
            .map(|it| it.dynamic(LE, self.file)))
        .transpose()
        .map_err(|_| Error::Damaged("its dynamic section is cut off"))?;
        let tags = (dynamic.flatten().into_iter().flatten()).map(|entry| entry.tag32(LE));
        let needs_libraries = (tags.take_while(|&tag| tag != Some(elf::DT_NULL)))
            .any(|tag| tag == Some(elf::DT_NEEDED));
        match self.bias != 0 && (needs_libraries || self.header.e_entry(LE) == 0) {
            true => Err(Error::NotProgram("a shared library")),
            false => Ok(()),
        }
    }

    fn add_segment(&mut self, header: &'a Header) -> Result<(), Error> {
        let (address, size) = (header.p_vaddr(LE), header.p_memsz(LE));
        let (offset, stored) = header.file_range(LE);
        let start = address.saturating_add(self.bias);
        let span = start..start.saturating_add(size);
        let lead = (address % PAGE) as usize;
        let bytes = if stored > size {
            return Err(Error::Damaged("a segment is larger than its memory"));
        } else if size == 0 {
            return Ok(());
        } else if span.end > 1 << 48 {
            return Err(Error::NoRoom(address));
        } else if (self.segments.last()).is_some_and(|last| last.span.end > start) {
            return Err(Error::Damaged("its segments overlap, or are out of order"));
        } else if stored == 0 {
            &[]
        } else if offset % PAGE != address % PAGE {
            return Err(Error::Damaged("a segment is misaligned in the file"));
        } else {
            let end = offset.saturating_add(stored) as usize;
            (self.file.get(offset as usize - lead..end))
                .ok_or(Error::Damaged("the file ends inside a segment"))?
        };
        self.segments.push(Segment {
            span,
            bytes,
            header,
        });
        Ok(())
    }

    /// Maps the segments, or none of them.
    pub fn load(&self, sim: &mut Simulator) -> Result<Layout, Error> {
        let no_room = |segment: &Segment| Error::NoRoom(segment.header.p_vaddr(LE));
        let is_taken = |it: &&Segment| sim.memory().last_in(&it.pages()).is_some();
        if let Some(segment) = self.segments.iter().find(is_taken) {
            return Err(no_room(segment));
        }
        let has_landing_pads = self.has_landing_pads();
        for (index, segment) in self.segments.iter().enumerate() {
            let [read, write, execute] =
                [elf::PF_R, elf::PF_W, elf::PF_X].map(|it| segment.has(it));
            let usage = PageUse {
                protection: protection(read, write, execute),
                has_landing_pads,
            };
            // As in Linux, a page that two segments share is the later one's.
            let pages = segment.pages();
            let memory = sim.pages(&pages);
            let mapped = memory
                .map_pages(pages.clone(), PageUse::DATA)
                .and_then(|()| {
                    (memory.copy_in(pages.start, segment.bytes)).expect("the pages are mapped");
                    memory.protect_pages(pages, usage)
                });
            if mapped.is_err() {
                for pages in self.segments[..index].iter().map(Segment::pages) {
                    let _ = memory.unmap_pages(pages);
                }
                return Err(no_room(segment));
            }
        }
        if (self.find(elf::PT_GNU_STACK)).is_some_and(|it| it.p_flags(LE) & elf::PF_X != 0) {
            sim.pages(&sim.stack()).make_stack_executable();
        }
        Ok(Layout {
            entry: self.entry(),
            headers: (self.address_of_headers(), self.headers.len() as u64),
            heap: self.segments.last().map_or(BASE, |it| it.pages().end),
        })
    }

    /// Zero if no segment holds them.
    fn address_of_headers(&self) -> u64 {
        let address = self.segments.iter().find_map(|segment| {
            let (offset, stored) = segment.header.file_range(LE);
            let within = self.header.e_phoff(LE).checked_sub(offset)?;
            (within < stored).then(|| segment.span.start + within)
        });
        address.unwrap_or(0)
    }

    /// Whether the linker has found that all of the program was compiled for BTI.
    fn has_landing_pads(&self) -> bool {
        let features = || {
            let header = self.find(elf::PT_GNU_PROPERTY)?;
            let (align, bytes) = (header.p_align(LE), header.data(LE, self.file).ok()?);
            let mut notes =
                object::read::elf::NoteIterator::<FileHeader64<LE>>::new(LE, align, bytes).ok()?;
            let mut properties = notes.next().ok()??.gnu_properties(LE)?;
            loop {
                let property = properties.next().ok()??;
                if property.pr_type() == elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND {
                    return property.data_u32(LE).ok();
                }
            }
        };
        features().is_some_and(|bits| bits & elf::GNU_PROPERTY_AARCH64_FEATURE_1_BTI != 0)
    }

    /// None if the symbols are stripped or damaged, which does not keep a program from running.
    pub fn functions(&self) -> Functions {
        let read = || {
            let sections = self.header.sections(LE, self.file).ok()?;
            let symbols = sections.symbols(LE, self.file, elf::SHT_SYMTAB).ok()?;
            let names = sections.section(symbols.string_section()).ok()?;
            let spans = (symbols.iter().filter(|it| it.st_type() == elf::STT_FUNC)).map(|it| {
                let start = it.st_value(LE).wrapping_add(self.bias);
                let span = start..start.saturating_add(it.st_size(LE));
                (span, it.st_name(LE) as usize)
            });
            Some(Functions {
                spans: spans.collect(),
                names: names.data(LE, self.file).ok()?.to_vec(),
            })
        };
        read().unwrap_or_default()
    }
}

fn file_header(file: &[u8]) -> Result<&FileHeader64<LE>, Error> {
    let cut_off = Error::Damaged("its header is cut off, or of an unknown version");
    match *file.strip_prefix(&elf::ELFMAG).ok_or(Error::NotElf)? {
        [elf::ELFCLASS64, elf::ELFDATA2LSB, ..] => {}
        [_, _, ..] => return Err(Error::OtherProcessor),
        _ => return Err(cut_off),
    }
    let header = FileHeader64::<LE>::parse(file).map_err(|_| cut_off)?;
    match header.e_machine(LE) {
        elf::EM_AARCH64 => Ok(header),
        _ => Err(Error::OtherProcessor),
    }
}
