//! The directives by their names.

mod apple;
mod build_attributes;
mod data;
mod elf;
mod elf_sections;
mod frames;
mod lines;
mod linkage;

pub use apple::SOME_INSTRUCTIONS;
use arm64_object::Binding;
pub use build_attributes::BuildAttributes;
pub use frames::{Frames, OpenFrame};
pub use lines::LineTable;
pub use linkage::Linkage;

use super::assembly::{Assembly, Outcome};
use super::attributes::Attributes;
use super::expansion::Control;
use crate::syntax::{Cursor, Diagnostic, Quoted, Syntax};

/// Reads a directive's operands, and does what it says.
type Obey = fn(&mut Assembly<'_>, &mut Cursor<'_>) -> Outcome;

pub enum Directive {
    Plain(Obey),
    Control(Control),
}

#[inline]
pub fn find(name: &[u8], syntax: Syntax) -> Option<Directive> {
    common(name).map(Directive::Plain).or_else(|| {
        let own = if syntax.is_apple() {
            apple::find(name)
        } else {
            elf::find(name)
        };
        let found = own.map(Directive::Plain);
        found
            .or_else(|| Control::named(name).map(Directive::Control))
            .or_else(|| {
                let has_capitals = name.iter().any(u8::is_ascii_uppercase);
                has_capitals.then(|| find(&name.to_ascii_lowercase(), syntax))?
            })
    })
}

/// What to say of a name that [`find`] does not know.
#[cold]
pub fn unknown(name: &[u8], syntax: Syntax) -> &'static str {
    let name = name.to_ascii_lowercase();
    match syntax.is_apple() {
        true if elf::find(&name).is_some() => "is for ELF, and Apple's dialect does not have it",
        false if apple::find(&name).is_some() => {
            "is of Apple's dialect, which the target or the format chooses"
        }
        _ => "is not a supported directive",
    }
}

/// For a directive that cannot matter to any output.
fn pass_over(_: &mut Assembly<'_>, cursor: &mut Cursor<'_>) -> Outcome {
    cursor.skip_rest();
    Ok(())
}

/// Those of both dialects, by their names in lower case.
#[inline]
fn common(name: &[u8]) -> Option<Obey> {
    Some(match name {
        b".byte" | b".dc.b" => |asm, cursor| asm.integers(1, cursor),
        b".hword" | b".short" | b".2byte" | b".dc.w" => |asm, cursor| asm.integers(2, cursor),
        b".word" | b".long" | b".int" | b".4byte" | b".dc.l" => {
            |asm, cursor| asm.integers(4, cursor)
        }
        b".quad" | b".xword" | b".dword" | b".8byte" | b".dc.a" => {
            |asm, cursor| asm.integers(8, cursor)
        }
        b".octa" => |asm, cursor| asm.wide_integers(cursor),
        b".uleb128" => |asm, cursor| asm.lebs(false, cursor),
        b".sleb128" => |asm, cursor| asm.lebs(true, cursor),
        b".inst" => |asm, cursor| asm.words(cursor),
        b".float" | b".single" => |asm, cursor| asm.floats(f32::to_le_bytes, cursor),
        b".double" => |asm, cursor| asm.floats(f64::to_le_bytes, cursor),
        b".ascii" => |asm, cursor| asm.strings(b"", cursor),
        b".asciz" | b".string" => |asm, cursor| asm.strings(b"\0", cursor),
        b".base64" => |asm, cursor| asm.base64(cursor),
        b".incbin" => |asm, cursor| asm.include_bytes(cursor),
        b".zero" | b".space" | b".skip" => |asm, cursor| asm.space(cursor),
        b".fill" => |asm, cursor| asm.fill(cursor),
        b".org" => |asm, cursor| asm.org(cursor),
        b".align" | b".p2align" => |asm, cursor| asm.align_to_power(1, cursor),
        b".p2alignw" => |asm, cursor| asm.align_to_power(2, cursor),
        b".p2alignl" => |asm, cursor| asm.align_to_power(4, cursor),
        b".balign" => |asm, cursor| asm.align_to_bytes(1, cursor),
        b".balignw" => |asm, cursor| asm.align_to_bytes(2, cursor),
        b".balignl" => |asm, cursor| asm.align_to_bytes(4, cursor),
        b".ltorg" | b".pool" => |asm, _| asm.place_pool(),

        b".equ" | b".set" => |asm, cursor| asm.set(true, cursor),
        b".equiv" => |asm, cursor| asm.set(false, cursor),
        b".eqv" => |asm, cursor| asm.define_formula(cursor),
        b".global" | b".globl" => |asm, cursor| asm.mark(cursor, Attributes::make_global),
        b".weak" => |asm, cursor| asm.mark(cursor, |it| it.binding = Some(Binding::Weak)),
        b".comm" | b".common" => |asm, cursor| asm.common(false, cursor),
        b".lcomm" => |asm, cursor| asm.common(true, cursor),
        b".unreq" => |asm, cursor| {
            cursor
                .name()
                .map(|name| asm.symbols.get_mut().set_register(&name, None))
        },
        b".purgem" => |asm, cursor| asm.forget_macro(cursor),

        b".previous" => |asm, _| match asm.sections.previous() {
            Some(piece) => {
                asm.sections.switch_to(piece);
                Ok(())
            }
            None => asm.refuse("has no change of section before it"),
        },
        b".popsection" => |asm, _| match asm.sections.pop() {
            Some(()) => Ok(()),
            None => asm.refuse("has no `.pushsection` before it"),
        },

        b".arch" => |asm, cursor| asm.arch(cursor),
        b".arch_extension" => |asm, cursor| asm.arch_extension(cursor),
        b".cpu" => |asm, cursor| asm.cpu(cursor),
        b".file" => |asm, cursor| asm.file(cursor),
        b".loc" => |asm, cursor| asm.loc(cursor),

        b".end" => |asm, _| {
            asm.report.end();
            Ok(())
        },
        b".error" | b".err" | b".abort" => |asm, cursor| {
            let mut text = Vec::new();
            match cursor.string(&mut text) {
                Ok(()) => Err(Diagnostic::new(
                    asm.head.start,
                    format!("{}", Quoted(&text)),
                )),
                Err(_) => asm.refuse("is reached"),
            }
        },
        // An undefined name is external anyway. `.func` is for stabs, the next two tell a linker
        // what it may merge or put together, and the rest is for listings and for the terminal.
        b".extern" | b".func" | b".endfunc" | b".addrsig" | b".addrsig_sym" | b".cg_profile"
        | b".list" | b".nolist" | b".title" | b".sbttl" | b".psize" | b".eject" | b".print"
        | b".warning" | b".noaltmacro" => pass_over,
        _ => return frames::find(name.strip_prefix(b".cfi_")?),
    })
}
