//! Checking that the layouts of different macros describe one VM.
//!
//! Each layout is consistent by itself. A preset of another VM beside it is too, and so only a
//! comparison finds that.

use alloc::vec::Vec;

use arm64_asm::prelude::*;

use super::layout::{Check, Layout};
use super::{MapFormat, References, SmiFormat, Tagging};

/// The mask and the tag of a small integer, its shift and its width.
type SmiEncoding = (Option<(u64, u64)>, u32, Width);

/// What `set_tagging` and the layouts since then have said.
///
/// The tags of pointers and the alignment are left out: a VM may have several of each.
#[derive(Debug, Default)]
pub(super) struct Agreement {
    /// The chosen tagging, or else the first that is no struct literal. Without one, formats may mix.
    tagging: Option<Tagging>,
    smis: Option<SmiEncoding>,
    references: Option<References>,
    maps: Option<MapFormat>,
    /// The registers in each role, as in [`Check`].
    constant: RegList,
    tags: RegList,
    bases: RegList,
    changing: RegList,
    /// The constant markers of frames that came before any tagging.
    markers: Vec<u64>,
}

impl Agreement {
    /// All that is known of code that begins with this choice.
    pub fn new(chosen: Option<Tagging>) -> Self {
        let mut agreement = Self {
            tagging: chosen,
            ..Self::default()
        };
        if let Some(chosen) = chosen {
            let mut check = Check::default();
            chosen.check(&mut check);
            // No macro takes its maps from the choice, which may therefore leave them out.
            check.maps = Some(chosen.maps()).filter(|&maps| maps != MapFormat::Reference);
            agreement.add(&mut check);
        }
        agreement
    }

    /// The registers that the tagging names.
    pub fn constant_registers(&self) -> RegList {
        self.constant
    }

    /// Adds what `check` has learned, and tells it of a contradiction.
    pub fn add(&mut self, check: &mut Check) {
        if let Some(format) = check.smi_format {
            self.add_format(format, check);
        }
        if let Some(marker) = check.marker.filter(|it| !self.markers.contains(it)) {
            self.markers.push(marker);
        }
        if let Some(tagging) = self.tagging {
            require_no_objects(check, tagging, &self.markers);
            self.markers.clear();
        }
        self.add_registers(check);
    }

    /// Checks the markers so far against a tagging that is chosen only now.
    pub fn check_markers(&self, tagging: Tagging, check: &mut Check) {
        require_no_objects(check, tagging, &self.markers);
    }

    fn add_format(&mut self, format: SmiFormat, check: &mut Check) {
        if let (None, SmiFormat::Custom(representation)) = (self.tagging, format) {
            self.tagging = Some(representation.tagging());
        }
        let smis = (
            format.values().smi_pattern(),
            format.shift(),
            format.width(),
        );
        let differences = [
            (differs(&mut self.smis, Some(smis)), "small integers"),
            (
                differs(&mut self.references, Some(format.references())),
                "`References`",
            ),
            (differs(&mut self.maps, check.maps), "maps"),
        ];
        for (differs, part) in differences {
            check.require(
                !(differs && self.tagging.is_some()),
                format_args!(
                    "its tagging has other {part} than the chosen one, or an earlier macro's: give \
                     every layout the VM's own, or call `set_tagging` before you use a second"
                ),
            );
        }
    }

    fn add_registers(&mut self, check: &mut Check) {
        self.constant = self.constant | check.constant;
        self.tags = self.tags | check.tags;
        self.bases = self.bases | check.bases;
        self.changing = self.changing | check.changing;
        // The base of references is an address, and the VM's variables may well be there.
        for (clash, role) in [
            (
                self.constant & self.changing,
                "is the stack pointer or the context",
            ),
            (self.tags & self.bases, "points to the VM's variables"),
        ] {
            check.require_no_constant(clash, role);
        }
    }
}

/// Whether `given` is not what is `known`. The first to be given becomes that.
fn differs<T: Copy + PartialEq>(known: &mut Option<T>, given: Option<T>) -> bool {
    given.is_some_and(|given| *known.get_or_insert(given) != given)
}

fn require_no_objects(check: &mut Check, tagging: Tagging, markers: &[u64]) {
    for &marker in markers {
        check.require(
            tagging.object_on_stack(marker).is_none(),
            format_args!(
                "under this tagging a collector would take the marker {marker:#x} for a heap \
                 object; choose a small integer, or a word that is no aligned address"
            ),
        );
    }
}

impl Check {
    /// `clash` has those of the tagging's registers that also have this `role`.
    pub(super) fn require_no_constant(&mut self, clash: RegList, role: &str) {
        if let Some(register) = clash.general().next() {
            self.require(
                false,
                format_args!("the tagging keeps a constant in {register}, which {role}"),
            );
        }
    }
}
