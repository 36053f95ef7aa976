//! The directives that only Mach-O has, and its sections. The numbers are those of
//! `<mach-o/loader.h>` and `<mach-o/nlist.h>`.

use arm64_object::{Binding, BuildVersion, SectionKind};

use super::{Obey, pass_over};
use crate::source::assembly::{Assembly, Outcome};
use crate::source::sections::{Identity, Role, extend_ranges};
use crate::syntax::{Cursor, Diagnostic};

const NO_DEAD_STRIP: u16 = 0x20;
const WEAK_REFERENCE: u16 = 0x40;
const WEAK_DEFINITION: u16 = 0x80;
pub const ALTERNATIVE_ENTRY: u16 = 0x200;
const COLD: u16 = 0x400;

const PURE_INSTRUCTIONS: u32 = 0x8000_0000;
pub const SOME_INSTRUCTIONS: u32 = 0x400;
const DEBUG: u32 = 0x0200_0000;

/// Types and attributes. Those for stubs and indirect symbols are a linker's own.
const FLAGS: [(&str, u32); 21] = [
    ("regular", 0),
    ("zerofill", 1),
    ("cstring_literals", 2),
    ("4byte_literals", 3),
    ("8byte_literals", 4),
    ("literal_pointers", 5),
    ("mod_init_funcs", 9),
    ("mod_term_funcs", 10),
    ("coalesced", 11),
    ("interposing", 13),
    ("16byte_literals", 14),
    ("thread_local_regular", 0x11),
    ("thread_local_zerofill", 0x12),
    ("thread_local_variables", 0x13),
    ("none", 0),
    ("pure_instructions", PURE_INSTRUCTIONS),
    ("no_toc", 0x4000_0000),
    ("strip_static_syms", 0x2000_0000),
    ("no_dead_strip", 0x1000_0000),
    ("live_support", 0x0800_0000),
    ("debug", DEBUG),
];

pub fn find(name: &[u8]) -> Option<Obey> {
    Some(match name {
        b".text" => |asm, _| asm.enter_named("__TEXT,__text"),
        b".const" => |asm, _| asm.enter_named("__TEXT,__const"),
        b".cstring" => |asm, _| asm.enter_named("__TEXT,__cstring"),
        b".literal4" => |asm, _| asm.enter_aligned("__TEXT,__literal4", 4),
        b".literal8" => |asm, _| asm.enter_aligned("__TEXT,__literal8", 8),
        b".literal16" => |asm, _| asm.enter_aligned("__TEXT,__literal16", 16),
        b".data" => |asm, _| asm.enter_named("__DATA,__data"),
        b".const_data" => |asm, _| asm.enter_named("__DATA,__const"),
        b".bss" => |asm, _| asm.enter_named("__DATA,__bss"),
        b".tdata" => |asm, _| asm.enter_named("__DATA,__thread_data"),
        b".tlv" => |asm, _| asm.enter_named("__DATA,__thread_vars"),
        b".mod_init_func" => |asm, _| asm.enter_aligned("__DATA,__mod_init_func", 4),
        b".mod_term_func" => |asm, _| asm.enter_aligned("__DATA,__mod_term_func", 4),
        b".section" => |asm, cursor| asm.enter_apple_section(cursor),
        b".pushsection" => |asm, cursor| {
            asm.sections.push();
            asm.enter_apple_section(cursor)
        },
        b".zerofill" => |asm, cursor| {
            let piece = asm.apple_section_with(section_name(cursor)?, 1);
            (cursor.optional(|cursor| asm.zerofill(piece, cursor))).map(drop)
        },
        b".tbss" => |asm, cursor| {
            let piece = asm.apple_section("__DATA,__thread_bss");
            asm.zerofill(piece, cursor)
        },

        b".private_extern" => |asm, cursor| {
            asm.mark(cursor, |it| {
                it.make_global();
                it.make_hidden();
            })
        },
        b".weak_definition" | b".weak_reference" => {
            |asm, cursor| asm.mark(cursor, |it| it.binding = Some(Binding::Weak))
        }
        b".weak_def_can_be_hidden" => |asm, cursor| {
            asm.mark(cursor, |it| {
                it.binding = Some(Binding::Weak);
                it.flags |= WEAK_DEFINITION | WEAK_REFERENCE;
            })
        },
        b".no_dead_strip" => |asm, cursor| asm.mark(cursor, |it| it.flags |= NO_DEAD_STRIP),
        b".alt_entry" => |asm, cursor| asm.mark(cursor, |it| it.flags |= ALTERNATIVE_ENTRY),
        b".cold" => |asm, cursor| asm.mark(cursor, |it| it.flags |= COLD),
        b".subsections_via_symbols" => |asm, _| {
            asm.object.subsections_via_symbols = true;
            Ok(())
        },

        b".build_version" => |asm, cursor| {
            let platform = platform(cursor)?;
            cursor.expect(b',')?;
            asm.build_version(platform, cursor)
        },
        b".macosx_version_min" => |asm, cursor| asm.build_version(1, cursor),
        b".ios_version_min" => |asm, cursor| asm.build_version(2, cursor),
        b".tvos_version_min" => |asm, cursor| asm.build_version(3, cursor),
        b".watchos_version_min" => |asm, cursor| asm.build_version(4, cursor),
        b".linker_option" => |asm, cursor| {
            let mut words = Vec::new();
            cursor.each(|cursor| cursor.text_string().map(|word| words.push(word)))?;
            asm.object.linker_options.push(words);
            Ok(())
        },
        b".data_region" => |asm, cursor| asm.begin_data_region(cursor),
        b".end_data_region" => |asm, _| asm.end_data_region(),
        // `.loh` only lets a linker shorten code, and Mach-O has no place for `.ident`.
        b".loh" | b".ident" => pass_over,
        _ => return None,
    })
}

fn platform(cursor: &mut Cursor<'_>) -> Result<u32, Diagnostic> {
    const NAMES: [&str; 12] = [
        "macos",
        "ios",
        "tvos",
        "watchos",
        "bridgeos",
        "maccatalyst",
        "iossimulator",
        "tvossimulator",
        "watchossimulator",
        "driverkit",
        "xros",
        "xrsimulator",
    ];
    let index = cursor.word_as(|word| NAMES.iter().position(|name| word.is(name)));
    (index.map(|index| index as u32 + 1)).ok_or_else(|| cursor.expected("a system such as `macos`"))
}

/// The flags that a section has by its name alone.
fn implied_by(name: &str) -> u32 {
    match name {
        "__TEXT,__text" => PURE_INSTRUCTIONS,
        "__DATA,__bss" | "__DATA,__common" => 1,
        "__TEXT,__cstring" => 2,
        "__TEXT,__literal4" => 3,
        "__TEXT,__literal8" => 4,
        "__DATA,__mod_init_func" => 9,
        "__DATA,__mod_term_func" => 10,
        "__TEXT,__literal16" => 14,
        "__DATA,__thread_data" => 0x11,
        "__DATA,__thread_bss" => 0x12,
        "__DATA,__thread_vars" => 0x13,
        _ if name.starts_with("__DWARF,") => DEBUG,
        _ => 0,
    }
}

fn role_of(name: &str, flags: u32) -> Role {
    match (flags & 0xff, name.split(',').next()) {
        _ if flags & DEBUG != 0 => Role::NotLoaded,
        (_, Some("__LLVM")) => Role::NotLoaded,
        (0x11..=0x13, _) => Role::ThreadVariables,
        (1, _) => Role::Zeros,
        _ if flags & PURE_INSTRUCTIONS != 0 => Role::Instructions,
        (9 | 10, _) => Role::Variables,
        (_, Some("__TEXT" | "__DATA_CONST")) => Role::Constants,
        _ if name == "__DATA,__const" => Role::Constants,
        _ => Role::Variables,
    }
}

/// `segment,section`
fn section_name(cursor: &mut Cursor<'_>) -> Result<String, Diagnostic> {
    let part = |cursor: &mut Cursor<'_>| match cursor.name()? {
        name if name.len() <= 16 && !name.contains(&b',') => Ok(name.as_str().to_owned()),
        name => Err(Diagnostic::about(
            name.span(),
            "must have at most 16 bytes, and no comma",
        )),
    };
    let start = cursor.at();
    let is_elf = cursor.peek() == b'.';
    let segment = part(cursor)?;
    let span = start..cursor.at();
    let has_comma = cursor.eat(b',');
    if is_elf && (!has_comma || cursor.peek() == b'"') {
        return Err(Diagnostic::about(
            span,
            "starts the name of an ELF section, but Apple's dialect names one as in `__TEXT,__const`",
        ));
    }
    if !has_comma {
        return Err(cursor.expected("`,` and a section, as in `__TEXT,__const`"));
    }
    Ok(format!("{segment},{}", part(cursor)?))
}

fn flag(cursor: &mut Cursor<'_>) -> Result<u32, Diagnostic> {
    let found = cursor.word_as(|word| FLAGS.iter().find(|(name, _)| word.is(name)));
    let what = "a section's type or attribute, such as `regular` or `pure_instructions`";
    found
        .map(|&(_, flag)| flag)
        .ok_or_else(|| cursor.expected(what))
}

impl Assembly<'_> {
    fn apple_section_with(&mut self, name: String, flags: u32) -> u32 {
        let role = role_of(&name, flags);
        self.section(Identity::named(name), SectionKind::MachO { flags }, role)
    }

    pub(super) fn apple_section(&mut self, name: &str) -> u32 {
        self.apple_section_with(name.into(), implied_by(name))
    }

    fn enter_named(&mut self, name: &str) -> Outcome {
        let piece = self.apple_section(name);
        self.sections.switch_to(piece);
        Ok(())
    }

    fn enter_aligned(&mut self, name: &str, alignment: u64) -> Outcome {
        self.enter_named(name)?;
        self.align(alignment, None, u64::MAX)
    }

    /// `.section segment,section,type,attribute+attribute`
    fn enter_apple_section(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let name = section_name(cursor)?;
        let mut flags = cursor.optional(flag)?.unwrap_or(implied_by(&name));
        if cursor.eat(b',') {
            flags |= flag(cursor)?;
            while cursor.eat(b'+') {
                flags |= flag(cursor)?;
            }
        }
        let piece = self.apple_section_with(name, flags);
        self.sections.switch_to(piece);
        Ok(())
    }

    fn begin_data_region(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let kinds = ["jt8", "jt16", "jt32"];
        if !cursor.is_at_end() && !kinds.iter().any(|kind| cursor.eat_word(kind)) {
            return Err(cursor.expected("`jt8`, `jt16`, `jt32` or nothing"));
        }
        let start = (self.here().offset, self.site(self.head.clone()));
        match self.sections.current_mut().open_region.replace(start) {
            Some(_) => self.refuse("is inside another region of data"),
            None => Ok(()),
        }
    }

    fn end_data_region(&mut self) -> Outcome {
        let piece = self.sections.current_mut();
        let Some((start, _)) = piece.open_region.take() else {
            return self.refuse("has no `.data_region` before it in its section");
        };
        let end = piece.size();
        extend_ranges(&mut piece.data_regions, start..end);
        Ok(())
    }

    pub fn refuse_open_data_regions(&mut self) {
        for (_, site) in self.sections.pieces.iter().filter_map(|it| it.open_region) {
            self.report
                .refuse(site, "has no `.end_data_region` in its section");
        }
    }

    /// `name, size, power`
    fn zerofill(&mut self, piece: u32, cursor: &mut Cursor<'_>) -> Outcome {
        let name = cursor.name()?;
        cursor.expect(b',')?;
        let (size, alignment) = (
            self.unsigned(cursor)?,
            cursor.optional(|it| self.power(it))?,
        );
        self.reserve(piece, name, size, alignment.unwrap_or(1))
    }

    /// `13, 0, 1 sdk_version 14, 2`
    fn build_version(&mut self, platform: u32, cursor: &mut Cursor<'_>) -> Outcome {
        let version = |cursor: &mut Cursor<'_>| {
            let major = self.constant_in(0..=0xffff, cursor)?;
            cursor.expect(b',')?;
            let minor = self.constant_in(0..=0xff, cursor)?;
            let patch = cursor.optional(|cursor| self.constant_in(0..=0xff, cursor))?;
            Ok::<_, Diagnostic>((major << 16 | minor << 8 | patch.unwrap_or(0)) as u32)
        };
        let minimum = version(cursor)?;
        let sdk = cursor.eat_word("sdk_version").then(|| version(cursor));
        self.object.build_version = Some(BuildVersion {
            platform,
            minimum,
            sdk: sdk.transpose()?.unwrap_or(0),
        });
        Ok(())
    }
}
