//! The choices that a VM makes for all its objects: values, references, maps and alignment.

use arm64_asm::prelude::*;

use super::layout::{Check, Layout, WORD};
use super::{LowTags, SmiFormat, Tagging, ValueFormat, Word};

/// How a field holds a value. A register, a stack slot and a root hold it uncompressed. The
/// register for a base is one of x19 to x28.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum References {
    /// In 64 bits.
    Full,
    /// Its lower half, as in V8 and Dart. All objects are in the 4 GiB from the address in this
    /// register, which is a multiple of 4 GiB. If 0 is null, no object is at that address itself.
    ///
    /// Only the lower half of a value counts, unless it is a heap object. So small integers must
    /// have a width of 32, and values are compared with
    /// [`compare_tagged`](crate::MacroAssembler::compare_tagged).
    #[doc(alias = "pointer compression")]
    Cage(XReg),
    /// `(address - base) >> shift` in 32 bits, and 0 for null, as in HotSpot. No object is at the
    /// base itself. The values must be [untagged](ValueFormat::Untagged).
    #[doc(alias = "compressed oops")]
    Scaled {
        /// The register that has the base, unless that is 0.
        base: Option<XReg>,
        /// At most the logarithm of the alignment.
        shift: u8,
    },
}

impl References {
    pub(crate) const fn field_width(self) -> Width {
        match self {
            Self::Full => Width::W64,
            Self::Cage(_) | Self::Scaled { .. } => Width::W32,
        }
    }
}

/// How an object holds its map.
///
/// Where a macro or a layout takes a map as a [`Word`], that is a reference to the map, with two
/// exceptions. A [`Word::At32`] has the map as an object holds it, which must be in 32 bits. Under
/// [`Id`](Self::Id), a constant or a [`Word::At8`] is the id.
#[doc(alias("shape", "structure", "klass"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MapFormat {
    /// As a reference, compressed if those in fields are. It is never boxed.
    Reference,
    /// As a reference of 64 bits, even if those in fields are compressed.
    Pointer,
    /// As `(reference - base) >> shift` in 32 bits, like HotSpot's classes and the structure ids of
    /// today's JavaScriptCore.
    Compressed {
        /// With a constant here, a constant map is compressed when the code is made.
        base: Word,
        /// 0 to 16.
        shift: u8,
    },
    /// As an index of 32 bits.
    Id {
        /// The address of an array that has a 64-bit reference to each map.
        table: Word,
        /// The offset, in a map, of its own id.
        own_id: u32,
    },
}

/// All that [`Tagging::new`] and the methods after it were told. It travels in a [`SmiFormat`], so
/// that every layout has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Representation {
    pub(crate) values: ValueFormat,
    pub(crate) references: References,
    pub(crate) maps: MapFormat,
    pub(crate) alignment: u8,
    pub(crate) has_types_in_objects: bool,
}

impl Representation {
    const fn of(values: ValueFormat) -> Self {
        Self {
            values,
            references: References::Full,
            maps: MapFormat::Reference,
            alignment: WORD as u8,
            has_types_in_objects: false,
        }
    }

    pub(crate) const fn heap_tag(&self) -> u8 {
        match self.values {
            ValueFormat::LowTags(tags) => tags.pointer_tag,
            _ => 0,
        }
    }

    pub(super) const fn tagging(self) -> Tagging {
        Tagging {
            smi: SmiFormat::Custom(self),
            heap_tag: self.heap_tag(),
        }
    }
}

impl Layout for Representation {
    fn check(&self, check: &mut Check) {
        let (values, alignment) = (self.values, u32::from(self.alignment));
        check.require(
            matches!(alignment, 4 | 8 | 16),
            format_args!("the alignment of objects is {alignment}, but must be 4, 8 or 16"),
        );
        values.check(check, alignment);
        match self.references {
            References::Full => {}
            References::Cage(base) => {
                check.constant_register("References::Cage", base);
                check.require(
                    match values {
                        ValueFormat::LowTags(tags) => tags.smi_width == Width::W32,
                        _ => values == ValueFormat::Untagged,
                    },
                    format_args!(
                        "`References::Cage` keeps 32 bits, but these values of `{}` need 64",
                        values.name()
                    ),
                );
            }
            References::Scaled { base, shift } => {
                if let Some(base) = base {
                    check.constant_register("References::Scaled::base", base);
                }
                check.require(
                    values == ValueFormat::Untagged,
                    format_args!(
                        "`References::Scaled` would lose the tags of `{}`",
                        values.name()
                    ),
                );
                check.require(
                    u32::from(shift) <= alignment.trailing_zeros(),
                    format_args!(
                        "`References::Scaled::shift` is {shift}, but objects are aligned to only {alignment} bytes"
                    ),
                );
            }
        }
        match self.maps {
            MapFormat::Reference | MapFormat::Pointer => {}
            MapFormat::Compressed { base, shift } => {
                check.whole_word("MapFormat::Compressed::base", base);
                check.require(
                    shift <= 16,
                    format_args!("`MapFormat::Compressed::shift` is {shift}, but must be 0 to 16"),
                );
            }
            MapFormat::Id { table, own_id } => {
                check.whole_word("MapFormat::Id::table", table);
                check.multiple("MapFormat::Id::own_id", own_id.into(), 4);
            }
        }
    }
}

impl SmiFormat {
    /// All that the format says. Those of V8 in 2014 leave `heap_tag` open.
    const fn representation_with(self, heap_tag: u8) -> Representation {
        let (smi_shift, smi_width) = match self {
            Self::Custom(representation) => return representation,
            Self::Upper32 => (32, Width::W64),
            Self::Shifted31 => (1, Width::W32),
            Self::Shifted63 => (1, Width::W64),
        };
        Representation::of(ValueFormat::LowTags(LowTags {
            smi_mask: 1,
            smi_tag: 0,
            smi_shift,
            smi_width,
            pointer_mask: 1,
            pointer_tag: heap_tag,
            zero_is_null: false,
        }))
    }

    pub(crate) const fn values(self) -> ValueFormat {
        self.representation_with(1).values
    }

    pub(crate) const fn references(self) -> References {
        self.representation_with(1).references
    }
}

impl Tagging {
    /// V8 with pointer compression: 31-bit small integers, a cage at x28, and an alignment of 4.
    pub const V8_COMPRESSED: Self = Self {
        smi: SmiFormat::Shifted31,
        heap_tag: 1,
    }
    .with_references(References::Cage(X28))
    .with_alignment(4);

    /// These values, in fields of 64 bits, in objects that are aligned to 8 bytes and point to
    /// their maps.
    ///
    /// ```
    /// # use arm64_masm::{prelude::*, runtime::*};
    /// const JAVA: Tagging = Tagging::new(ValueFormat::Untagged)
    ///     .with_references(References::Scaled { base: Some(X27), shift: 3 })
    ///     .with_maps(MapFormat::Compressed { base: Word::Constant(8 << 32), shift: 0 });
    /// assert_eq!(JAVA.field_size(), 4);
    /// ```
    pub const fn new(values: ValueFormat) -> Self {
        Representation::of(values).tagging()
    }

    /// Chooses how a field holds a value.
    #[must_use]
    pub const fn with_references(self, references: References) -> Self {
        Representation {
            references,
            ..self.representation()
        }
        .tagging()
    }

    /// Chooses how an object holds its map.
    #[must_use]
    pub const fn with_maps(self, maps: MapFormat) -> Self {
        Representation {
            maps,
            ..self.representation()
        }
        .tagging()
    }

    /// Chooses what the address and the size of an object are multiples of: 4, 8 or 16.
    #[must_use]
    pub const fn with_alignment(self, alignment: u8) -> Self {
        Representation {
            alignment,
            ..self.representation()
        }
        .tagging()
    }

    /// Says that an [instance type](super::TypeLayout::instance_type) is in the object itself, as
    /// in JavaScriptCore and CRuby, and not in its map. After an allocation, the caller stores it.
    #[must_use]
    pub const fn with_types_in_objects(self) -> Self {
        Representation {
            has_types_in_objects: true,
            ..self.representation()
        }
        .tagging()
    }

    /// How a value says what it is.
    pub const fn values(self) -> ValueFormat {
        self.representation().values
    }

    /// How a field holds a value.
    pub const fn references(self) -> References {
        self.representation().references
    }

    /// How an object holds its map.
    pub const fn maps(self) -> MapFormat {
        self.representation().maps
    }

    /// What the address and the size of an object are multiples of.
    pub const fn alignment(self) -> u32 {
        self.representation().alignment as u32
    }

    /// The bytes in a field that holds a value: 8, or 4 if references are compressed.
    pub const fn field_size(self) -> u32 {
        self.field_width().bits() / 8
    }

    pub(crate) const fn field_width(self) -> Width {
        self.references().field_width()
    }

    /// How much of a value must be 0 for it to be null.
    pub(crate) const fn null_width(self) -> Width {
        match self.references() {
            References::Cage(_) => Width::W32,
            _ => Width::W64,
        }
    }

    /// Whether a value that is a heap object differs from the reference to it.
    pub(crate) const fn boxes_references(self) -> bool {
        matches!(self.values(), ValueFormat::NanTags(_))
    }

    pub(crate) const fn representation(self) -> Representation {
        self.smi.representation_with(self.heap_tag)
    }
}
