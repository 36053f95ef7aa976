//! The field in which an object holds its map: as a reference, compressed, or as an id.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{expand, input, output};
use crate::runtime::layout::{Check, Field, Layout, WORD};
use crate::runtime::{MapFormat, ObjectLayout, References, Word};

/// Emits `$body` with `$word` as a register: its own, or else a scratch register.
macro_rules! with_word {
    ($masm:ident, $word:ident, $body:expr) => {
        match $word {
            Word::Register($word) => $body,
            _ => expand!($masm, "the base of maps", (), [], |spare| {
                let $word = $masm.word_in($word, spare);
                $body
            }),
        }
    };
}

/// What the field has, once [`MapFormat::Reference`] is resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stored {
    Whole,
    LowerHalf { cage: XReg },
    Scaled { base: Word, shift: u8 },
    Id { table: Word, own_id: u32 },
}

impl Stored {
    /// The 32 bits for `map`, if they are known when the code is made.
    fn constant(self, map: Word) -> Option<u64> {
        match (self, map) {
            (Self::LowerHalf { .. }, Word::Constant(map)) => Some((map as u32).into()),
            (Self::Id { .. }, Word::Constant(id)) => Some(id),
            (
                Self::Scaled {
                    base: Word::Constant(base),
                    shift,
                },
                Word::Constant(map),
            ) => {
                // Rotating makes a map that is not aligned too large, like one that is out of range.
                Some(map.wrapping_sub(base).rotate_right(shift.into()))
            }
            _ => None,
        }
    }
}

impl ObjectLayout {
    fn stored(self) -> Stored {
        match (self.tagging.maps(), self.tagging.references()) {
            (MapFormat::Pointer, _) | (MapFormat::Reference, References::Full) => Stored::Whole,
            (MapFormat::Reference, References::Cage(cage)) => Stored::LowerHalf { cage },
            (MapFormat::Reference, References::Scaled { base, shift }) => Stored::Scaled {
                base: base.map_or(Word::Constant(0), Word::Register),
                shift,
            },
            (MapFormat::Compressed { base, shift }, _) => Stored::Scaled { base, shift },
            (MapFormat::Id { table, own_id }, _) => Stored::Id { table, own_id },
        }
    }

    fn map_width(self) -> Width {
        match self.stored() {
            Stored::Whole => Width::W64,
            _ => Width::W32,
        }
    }

    /// The field, to be checked.
    pub(crate) fn map_field(self) -> Field<'static> {
        let bytes = self.map_width().bits() / 8;
        self.tagging.part("ObjectLayout::map", self.map, bytes)
    }
}

/// A map, under the name by which the user knows it, and the objects that hold it.
pub(super) struct MapWord(pub &'static str, pub ObjectLayout, pub Word);

impl Layout for MapWord {
    fn check(&self, check: &mut Check) {
        let Self(name, objects, map) = *self;
        objects.check(check);
        check.word(name, map);
        let fits = match (objects.stored(), map) {
            (Stored::Id { .. }, _) => true,
            (Stored::Whole, _) => !map.is_narrow(),
            _ => !matches!(map, Word::At8(_)),
        };
        check.require(
            fits,
            format_args!(
                "`{name}` is a variable of fewer than the {} bits in which an object holds its map",
                objects.map_width().bits()
            ),
        );
        if let (Some(bits), Word::Constant(map)) = (objects.stored().constant(map), map) {
            check.require(
                u32::try_from(bits).is_ok(),
                format_args!(
                    "`{name}` is {map:#x}, which is no id or compressed reference of 32 bits"
                ),
            );
        }
    }
}

impl MacroAssembler {
    /// Loads a reference to the map of `object`. The flags are kept.
    #[doc(alias("emitLoadStructure", "load_klass"))]
    #[track_caller]
    pub fn load_map(&mut self, objects: ObjectLayout, rd: XReg, object: XReg) {
        let arguments = [output("rd", rd), input("object", object)];
        expand_marked!(self, "load_map", objects, arguments, {
            let field = objects.tagging.field(object, objects.map);
            self.ldr(rd.with_width(objects.map_width()), field);
            self.decode_map(objects.stored(), rd);
        });
    }

    /// Stores the map of `object`, with no write barrier. The flags are kept, and a mark goes to
    /// the store.
    #[track_caller]
    pub fn store_map(&mut self, objects: ObjectLayout, object: XReg, map: Word) {
        let layout = MapWord("map", objects, map);
        expand!(
            self,
            "store_map",
            layout,
            [input("object", object)],
            |spare| {
                let marks = self.waiting_marks();
                let map = self.encoded_map_in(objects, map, spare);
                self.move_marks(marks);
                let field = objects.tagging.field(object, objects.map);
                self.str(map.with_width(objects.map_width()), field);
            }
        );
    }

    /// Sets Z exactly if the map `field` has `map`. It overwrites `actual`, which may be the base.
    #[track_caller]
    pub(super) fn compare_map_field(
        &mut self,
        objects: ObjectLayout,
        actual: XReg,
        field: Mem,
        map: Word,
    ) {
        let stored = objects.stored();
        self.ldr(actual.with_width(objects.map_width()), field);
        if let Some(bits) = stored.constant(map) {
            return self.cmp(actual.w(), imm(bits as i32));
        }
        match (stored, map) {
            (Stored::Whole, _) => self.compare_word(actual, map),
            _ if map.is_narrow() => self.compare_word(actual, map),
            (Stored::LowerHalf { .. }, Word::Register(map)) => self.cmp(actual.w(), map.w()),
            // Compressing the other might need a third register.
            (Stored::Scaled { .. }, _) => {
                self.decode_map(stored, actual);
                self.compare_word(actual, map);
            }
            _ => expand!(self, "compare_map", (), [], |spare| {
                let expected = self.encoded_map_in(objects, map, spare);
                self.cmp(actual.w(), expected.w());
            }),
        }
    }

    /// Makes a reference of the field that has just been loaded into `rd`.
    #[track_caller]
    fn decode_map(&mut self, stored: Stored, rd: XReg) {
        match stored {
            Stored::Whole => {}
            Stored::LowerHalf { cage } => self.add(rd, cage, rd),
            Stored::Scaled {
                base: Word::Constant(base),
                shift: 0,
            } if base as u32 == 0 => self.set_upper_half(rd, base),
            Stored::Scaled {
                base: Word::Constant(0),
                shift,
            } => self.lsl(rd, rd, shift),
            Stored::Scaled { base, shift } => {
                with_word!(self, base, self.add(rd, base, rd.lsl(shift)));
            }
            Stored::Id { table, .. } => {
                with_word!(self, table, self.ldr(rd, table.at(rd.lsl(WORD.ilog2()))));
            }
        }
    }

    /// A register that has `map` as an object holds it: its own, or else `spare`.
    #[track_caller]
    fn encoded_map_in(&mut self, objects: ObjectLayout, map: Word, spare: XReg) -> XReg {
        let stored = objects.stored();
        if let Some(bits) = stored.constant(map) {
            self.mov(spare, imm(bits));
            return spare;
        }
        let mut register = self.word_in(map, spare);
        match stored {
            _ if map.is_narrow() => {}
            Stored::Whole | Stored::LowerHalf { .. } => {}
            Stored::Scaled { base, shift } => {
                // Many bases have none of the bits that are stored.
                if !matches!(base, Word::Constant(base) if (base << (32 - shift)) == 0) {
                    with_word!(self, base, self.sub(spare, register, base));
                    register = spare;
                }
                if shift != 0 {
                    self.lsr(spare, register, shift);
                    register = spare;
                }
            }
            Stored::Id { own_id, .. } => {
                self.ldr(spare.w(), objects.tagging.field(register, own_id));
                register = spare;
            }
        }
        register
    }
}
