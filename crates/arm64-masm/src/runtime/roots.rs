//! The table of well-known values, reached through a register.

use arm64_asm::prelude::*;

use super::address::{Whole, compared};
use super::assumptions::Aspect;
use super::expansion::{expand, input, output};
use super::layout::{Check, Layout, WORD};
use super::{Address, References, Word};
use crate::MacroAssembler;

/// An array of words that a register points to: constants such as null and the common maps, which
/// a collector can move because the code does not contain them.
///
/// The entries are never compressed. For a table whose entries are, use
/// [`load_tagged`](MacroAssembler::load_tagged) and [`Word::At32`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RootTable {
    /// Points to entry 0.
    pub register: XReg,
}

impl RootTable {
    /// The table at x26.
    pub const V8: Self = Self { register: X26 };

    /// The address of entry `index`.
    pub const fn address(self, index: u16) -> Address {
        Address::Based(self.register, index as i32 * WORD as i32)
    }

    /// The value of entry `index`, for a layout.
    pub const fn root(self, index: u16) -> Word {
        Word::At(self.address(index))
    }
}

impl Layout for RootTable {
    fn check(&self, check: &mut Check) {
        check.lasting_register("RootTable::register", self.register);
        check.bases = check.bases.with(self.register);
    }
}

impl MacroAssembler {
    /// Points the root register to the table, which is at `table`. The flags are kept.
    #[doc(alias = "InitializeRootRegister")]
    #[track_caller]
    pub fn initialize_root_register(&mut self, roots: RootTable, table: Word) {
        let layout = (roots, Whole("table", table));
        expand!(self, "initialize_root_register", layout, [], {
            self.load_word(roots.register, table);
        });
    }

    /// Loads a root. The flags are kept.
    #[doc(alias = "LoadRoot")]
    #[track_caller]
    pub fn load_root(&mut self, roots: RootTable, rd: XReg, index: u16) {
        expand!(self, "load_root", roots, [output("rd", rd)], {
            self.load_word(rd, roots.root(index));
        });
    }

    /// Loads the roots `index` and `index + 1`, such as true and false. The flags are kept.
    #[doc(alias = "LoadTrueFalseRoots")]
    #[track_caller]
    pub fn load_root_pair(&mut self, roots: RootTable, first: XReg, second: XReg, index: u16) {
        let arguments = [output("first", first), output("second", second)];
        expand!(self, "load_root_pair", roots, arguments, {
            self.ldp(first, second, roots.register.at(u32::from(index) * WORD));
        });
    }

    /// Replaces a root. The flags are kept.
    #[doc(alias = "StoreRoot")]
    #[track_caller]
    pub fn store_root(&mut self, roots: RootTable, value: XReg, index: u16) {
        expand!(self, "store_root", roots, [input("value", value)], {
            self.store_word(value, roots.address(index));
        });
    }

    /// Sets the flags by `value - root`, as [`compare_word`](Self::compare_word) does.
    ///
    /// Once a macro of this code has been given [`Shifted31`](super::SmiFormat::Shifted31), a small integer with
    /// zeros in its upper half also equals the one with copies of its sign there.
    /// [`compare_tagged`](Self::compare_tagged) is given the format itself.
    ///
    /// If the [chosen tagging](Self::set_tagging) has a [cage](References::Cage), only the lower
    /// halves are compared, unless `value` is sp. For a plain address, use `compare_word` there.
    #[doc(alias = "CompareRoot")]
    #[track_caller]
    pub fn compare_root(&mut self, roots: RootTable, value: XReg, index: u16) {
        let format = self.assumed_tagging("compare_root", Aspect::Comparison).smi;
        let is_narrow =
            format.ignores_upper_half() || self.runtime_state().has_narrow_smis == Some(true);
        let root = roots.root(index);
        expand!(self, "compare_root", roots, [compared("value", value)], {
            match format.references() {
                _ if value.is_sp() => self.compare_word(value, root),
                References::Cage(_) => self.compare_tagged(format, value, root),
                _ if is_narrow => self.compare_either_extension(value, root),
                _ => self.compare_word(value, root),
            }
        });
    }

    /// As `compare_word`, but the words are also equal if one has the other's upper half inverted.
    /// A root may be a plain address, such as a limit, so the upper half cannot just be ignored.
    #[track_caller]
    fn compare_either_extension(&mut self, value: XReg, root: Word) {
        const UPPER_HALF: i64 = -1 << 32;
        expand!(self, "compare_root", (), [], |other| {
            self.load_word(other, root);
            self.eor(other, other, UPPER_HALF);
            self.cmp(value, other);
            self.eor(other, other, UPPER_HALF);
            self.ccmp(value, other, Nzcv::Z | Nzcv::C, Cond::Ne);
        });
    }

    /// Branches if `value` is the root.
    #[doc(alias = "JumpIfRoot")]
    #[track_caller]
    pub fn jump_if_root(&mut self, roots: RootTable, value: XReg, index: u16, target: Label) {
        self.compare_root(roots, value, index);
        self.b_cond(Cond::Eq, target);
    }

    /// Branches unless `value` is the root.
    #[doc(alias = "JumpIfNotRoot")]
    #[track_caller]
    pub fn jump_if_not_root(&mut self, roots: RootTable, value: XReg, index: u16, target: Label) {
        self.compare_root(roots, value, index);
        self.b_cond(Cond::Ne, target);
    }
}
