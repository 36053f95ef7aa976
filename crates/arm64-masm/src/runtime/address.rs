//! Where a VM keeps its own variables, and the values that macros take from them.

use arm64_asm::prelude::*;

use super::expansion::{Argument, expand, input, output};
use super::layout::{Check, Layout, WORD};
use crate::MacroAssembler;

/// The address of one of the VM's variables, which has 64 bits unless a [`SizedAddress`] or a [`Word`]
/// says otherwise. It must be a multiple of the size.
#[doc(alias = "ExternalReference")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Address {
    /// A fixed address, which takes up to four instructions to form.
    Absolute(u64),
    /// So many bytes from a register that points to the VM's state. This is the shorter, and lets
    /// several threads or heaps share the code.
    Based(XReg, i32),
    /// An address that is known by its name, which takes one load to form. The code can be cached.
    Symbol(SymbolRef),
}

impl Address {
    /// The address of the following word.
    pub(crate) const fn next(self) -> Self {
        // A sum that saturates is not a multiple of 8, so it is refused when it is used.
        match self {
            Self::Absolute(address) => Self::Absolute(address.saturating_add(WORD as u64)),
            Self::Based(base, offset) => Self::Based(base, offset.saturating_add(WORD as i32)),
            Self::Symbol(symbol) => Self::Symbol(symbol.plus(WORD as i64)),
        }
    }
}

/// A 64-bit value that a macro needs, such as a map or a limit, and where it comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Word {
    /// Part of the code. No collector can update it, so an object given this way must not move.
    Constant(u64),
    /// Kept in a register.
    Register(XReg),
    /// Loaded each time that the code runs.
    At(Address),
    /// The address of a symbol. Like a constant, it is part of the code once that is linked.
    Symbol(SymbolRef),
    /// As [`At`](Self::At), from 32 bits that are extended with zeros. Where a macro takes a map or
    /// a value that objects hold in 32 bits, the variable has it in that form too.
    ///
    /// It is an error for an address, and for a value where the macro has no tagging by which to
    /// decompress it, such as a frame's code object.
    At32(Address),
    /// As [`At32`](Self::At32), from a byte.
    At8(Address),
}

impl Word {
    /// The variable from which it is loaded, if any.
    pub(crate) const fn variable(self) -> Option<SizedAddress> {
        match self {
            Self::At(address) => Some(SizedAddress::U64(address)),
            Self::At32(address) => Some(SizedAddress::U32(address)),
            Self::At8(address) => Some(SizedAddress::U8(address)),
            Self::Constant(_) | Self::Register(_) | Self::Symbol(_) => None,
        }
    }

    /// Whether it is loaded from fewer than 64 bits.
    pub(crate) const fn is_narrow(self) -> bool {
        matches!(self, Self::At32(_) | Self::At8(_))
    }
}

/// The address and the size of one of the VM's variables. An [`Address`] converts to one of 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SizedAddress {
    /// A byte.
    U8(Address),
    /// 32 bits.
    U32(Address),
    /// 64 bits.
    U64(Address),
}

impl SizedAddress {
    /// Where it is.
    pub const fn address(self) -> Address {
        let (Self::U8(address) | Self::U32(address) | Self::U64(address)) = self;
        address
    }

    /// Its value, for a layout.
    pub const fn word(self) -> Word {
        match self {
            Self::U8(address) => Word::At8(address),
            Self::U32(address) => Word::At32(address),
            Self::U64(address) => Word::At(address),
        }
    }

    pub(crate) const fn bytes(self) -> u32 {
        match self {
            Self::U8(_) => 1,
            Self::U32(_) => 4,
            Self::U64(_) => WORD,
        }
    }
}

impl From<Address> for SizedAddress {
    fn from(address: Address) -> Self {
        Self::U64(address)
    }
}

impl From<XReg> for Word {
    fn from(register: XReg) -> Self {
        Self::Register(register)
    }
}

impl Check {
    pub fn address(&mut self, name: &str, address: Address) {
        self.variable(name, address.into());
    }

    pub fn variable(&mut self, name: &str, variable: SizedAddress) {
        let bytes = variable.bytes();
        match variable.address() {
            Address::Absolute(address) => self.require(
                address != 0 && address % u64::from(bytes) == 0,
                format_args!(
                    "`{name}` is at {address:#x}, but must be at a multiple of {bytes} other than 0"
                ),
            ),
            Address::Based(base, offset) => {
                self.register(name, base);
                self.bases = self.bases.with(base);
                self.multiple(name, offset.into(), bytes);
            }
            // An addend that has overflowed is reported where it is used.
            Address::Symbol(symbol) => self.multiple(name, symbol.addend().unwrap_or(0), bytes),
        }
    }

    pub fn word(&mut self, name: &str, word: Word) {
        if let Word::Register(register) = word {
            self.register(name, register);
        } else if let Some(variable) = word.variable() {
            self.variable(name, variable);
        }
    }

    /// As [`word`](Self::word), for an address, or a value that the macro cannot decompress.
    pub fn whole_word(&mut self, name: &str, word: Word) {
        self.word(name, word);
        self.require(
            !word.is_narrow(),
            format_args!(
                "`{name}` is an address or an uncompressed value, so its variable must have 64 bits"
            ),
        );
    }
}

/// A macro's own argument, under the name of its parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Named<T>(pub &'static str, pub T);

impl Layout for Named<Address> {
    fn check(&self, check: &mut Check) {
        check.address(self.0, self.1);
    }
}

impl Layout for Named<SizedAddress> {
    fn check(&self, check: &mut Check) {
        check.variable(self.0, self.1);
    }
}

impl Layout for Named<Word> {
    fn check(&self, check: &mut Check) {
        check.word(self.0, self.1);
    }
}

/// As [`Named`], for a [whole word](Check::whole_word).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Whole(pub &'static str, pub Word);

impl Layout for Whole {
    fn check(&self, check: &mut Check) {
        check.whole_word(self.0, self.1);
    }
}

/// An input that is only compared, and so may be sp.
pub(crate) fn compared(name: &'static str, register: XReg) -> Argument {
    input(name, if register.is_sp() { XZR } else { register })
}

impl MacroAssembler {
    /// Puts `word` into `rd`. The flags are kept.
    #[track_caller]
    pub fn load_word(&mut self, rd: XReg, word: Word) {
        expand!(
            self,
            "load_word",
            Named("word", word),
            [output("rd", rd)],
            {
                let value = self.word_in(word, rd);
                self.mov(rd, value);
            }
        );
    }

    /// Stores `value`, or as many of its low bits as fit, in one of the VM's variables. The flags
    /// are kept.
    #[track_caller]
    pub fn store_word(&mut self, value: XReg, address: impl Into<SizedAddress>) {
        let variable = address.into();
        let (layout, arguments) = (Named("address", variable), [input("value", value)]);
        let Some(mut scope) = self.begin_expansion("store_word", layout, &arguments) else {
            return;
        };
        let memory = match variable.address() {
            Address::Based(base, offset) => base.at(offset),
            address => {
                let base = self.macro_scratch(&mut scope);
                self.memory_at(address, base)
            }
        };
        match variable {
            SizedAddress::U8(_) => self.strb(value.w(), memory),
            SizedAddress::U32(_) => self.str(value.w(), memory),
            SizedAddress::U64(_) => self.str(value, memory),
        }
        self.end_macro(scope);
    }

    /// Sets the flags by `rn - word`, in all 64 bits. `rn` may be sp. For values that may be small
    /// integers, there is [`compare_tagged`](Self::compare_tagged).
    #[track_caller]
    pub fn compare_word(&mut self, rn: XReg, word: Word) {
        let (layout, arguments) = (Named("word", word), [compared("rn", rn)]);
        match word {
            Word::Constant(value) => {
                expand!(
                    self,
                    "compare_word",
                    layout,
                    arguments,
                    self.cmp(rn, imm(value))
                );
            }
            Word::Register(rm) => {
                expand!(self, "compare_word", layout, arguments, self.cmp(rn, rm));
            }
            Word::At(_) | Word::At32(_) | Word::At8(_) | Word::Symbol(_) => {
                expand!(self, "compare_word", layout, arguments, |spare| {
                    let value = self.word_in(word, spare);
                    self.cmp(rn, value);
                })
            }
        }
    }

    /// Branches if `rn` and `word` compare as `cond` says.
    #[track_caller]
    pub(crate) fn jump_on_word(&mut self, rn: XReg, cond: Cond, word: Word, target: Label) {
        self.compare_word(rn, word);
        self.b_cond(cond, target);
    }

    /// `address` as an operand, with its base in `spare` if it has none. Marks go on waiting.
    #[track_caller]
    pub(crate) fn memory_at(&mut self, address: Address, spare: XReg) -> Mem {
        if let Address::Based(base, offset) = address {
            return base.at(offset);
        }
        let marks = self.waiting_marks();
        self.form_address(spare, address);
        self.move_marks(marks);
        spare.at(0)
    }

    /// Puts `address` itself into `rd`.
    #[track_caller]
    pub(crate) fn form_address(&mut self, rd: XReg, address: Address) {
        match address {
            Address::Absolute(address) => self.mov(rd, imm(address)),
            Address::Based(base, offset) => self.add(rd, base, i64::from(offset)),
            Address::Symbol(symbol) => self.adr(rd, symbol),
        }
    }

    /// A register that has `word`: its own, or else `spare`.
    #[track_caller]
    pub(crate) fn word_in(&mut self, word: Word, spare: XReg) -> XReg {
        match word {
            Word::Register(register) => return register,
            Word::Constant(value) => self.mov(spare, imm(value)),
            Word::Symbol(symbol) => self.adr(spare, symbol),
            Word::At(address) | Word::At32(address) | Word::At8(address) => {
                let memory = self.memory_at(address, spare);
                match word {
                    Word::At8(_) => self.ldrb(spare.w(), memory),
                    Word::At32(_) => self.ldr(spare.w(), memory),
                    _ => self.ldr(spare, memory),
                }
            }
        }
        spare
    }
}
