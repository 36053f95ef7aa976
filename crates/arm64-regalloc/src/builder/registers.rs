//! Making virtual registers.

use core::panic::Location;
use core::sync::atomic::{AtomicU32, Ordering};

use arm64_asm::ErrorKind;
use arm64_asm::internal::{
    FIRST_VIRTUAL, Mention as Named, RegisterBank as Bank, general_of, is_virtual, vector_of,
};
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Gpr, Operand};
use arm64_asm::prelude::*;

use super::FunctionBuilder;
use crate::Pinnable;
use crate::program::{Group, LIMIT, Mention, Op, UnitKind, Variable, VariableKind};

/// The code of a new function's first virtual register.
///
/// Steps of the golden ratio spread these evenly over 2^30 codes. So a function of n registers
/// shares none with the 2^28 / n functions before it, and hardly ever one with any other.
pub(super) fn fresh_codes() -> u32 {
    static FUNCTIONS: AtomicU32 = AtomicU32::new(0);
    let function = FUNCTIONS.fetch_add(1, Ordering::Relaxed);
    FIRST_VIRTUAL + (function.wrapping_mul(0x9e37_79b9) >> 2)
}

macro_rules! vectors {
    ($($method:ident $type:ident $view:ident;)*) => {$(
        #[doc = concat!("A new vector register, as [`", stringify!($type), "`].")]
        #[inline]
        #[track_caller]
        pub fn $method(&mut self) -> $type {
            self.new_v().$view()
        }
    )*};
}

impl FunctionBuilder {
    /// A new general register.
    #[inline]
    #[track_caller]
    pub fn new_x(&mut self) -> XReg {
        general_of(self.new_variable(Bank::General, VariableKind::Plain))
    }

    /// A new general register, as its low half.
    #[inline]
    #[track_caller]
    pub fn new_w(&mut self) -> WReg {
        self.new_x().w()
    }

    /// A new general register, at a width that is chosen at run time.
    #[inline]
    #[track_caller]
    pub fn new_general(&mut self, width: Width) -> Reg {
        self.new_x().with_width(width)
    }

    /// A new vector register. It may be used at any size, and keeps as much as is ever used.
    #[inline]
    #[track_caller]
    pub fn new_v(&mut self) -> VReg {
        vector_of(self.new_variable(Bank::Vector, VariableKind::Plain))
    }

    vectors! {
        new_b BReg b;
        new_h HReg h;
        new_s SReg s;
        new_d DReg d;
        new_q QReg q;
    }

    /// A new scalable vector.
    #[cfg(feature = "sve")]
    #[inline]
    #[track_caller]
    pub fn new_z(&mut self) -> ZReg {
        self.new_v().z()
    }

    /// A new predicate.
    #[cfg(feature = "sve")]
    #[inline]
    #[track_caller]
    pub fn new_p(&mut self) -> PReg {
        let code = self.new_variable(Bank::Predicate, VariableKind::Plain);
        arm64_asm::internal::predicate_of(code)
    }

    /// A new predicate, as a counter.
    #[cfg(feature = "sve")]
    #[track_caller]
    pub fn new_pn(&mut self) -> PnReg {
        let code = self.new_variable(Bank::Predicate, VariableKind::Plain);
        with_code(PN0, code)
    }

    /// A new general register that [holds a reference](Self::declare_reference).
    #[track_caller]
    pub fn new_reference(&mut self) -> XReg {
        let register = self.new_x();
        self.declare_reference(register);
        register
    }

    /// Says that `register` holds a reference, everywhere in the function: a compressed one if it
    /// is given as a W register.
    ///
    /// Each call then has a stack map with the references that are live across it. They are in the
    /// frame during the call, and are loaded again after it.
    #[track_caller]
    pub fn declare_reference<Size: GeneralSize>(&mut self, register: Gpr<Size>) {
        self.open.location = Location::caller();
        let Some(index) = self.variable_of(register.untyped().into(), "declare_reference") else {
            return;
        };
        let is_compressed = register.width() == Width::W32;
        let (variable, kind) = (
            &mut self.program.variables[index],
            VariableKind::Reference { is_compressed },
        );
        if variable.kind != VariableKind::Plain && variable.kind != kind {
            return self.reject(format_args!(
                "`declare_reference`: the register is a stack slot, a list, or a reference of the \
                 other width"
            ));
        }
        variable.kind = kind;
        self.program.has_references = true;
    }

    /// Sets `register` to no particular value, with no code. It is for a register that is read only
    /// on paths that have set it, where the control flow alone does not show that. A reference
    /// cannot be undefined, since a collector would read it.
    #[track_caller]
    pub fn undefined(&mut self, register: impl Pinnable) {
        self.open.location = Location::caller();
        if self.variable_of(register.erase(), "undefined").is_some() {
            self.close_bundle();
            let start = self.program.operands.len();
            self.add_operand(register.erase(), Mention::WRITE);
            self.add_item(Op::Nothing("undefined"), start);
            self.add_unit(UnitKind::Undefined);
        }
    }

    /// Reserves `bytes` in the frame, and gives a register that holds their address.
    ///
    /// The address is a multiple of 16 if there are 16 bytes or more, and otherwise of the size
    /// rounded up to a power of two. The register cannot be written. As the base of a constant
    /// offset it takes no physical register, and an access outside the slot is an error. The slots
    /// of a function may take up to 512 MiB.
    #[track_caller]
    pub fn stack_slot(&mut self, bytes: usize) -> XReg {
        const MOST: usize = 512 << 20;
        let alignment = bytes.clamp(1, 16).next_power_of_two();
        let end = (self.program.slot_bytes as usize).saturating_add(bytes.max(1));
        if end > MOST {
            (self.open.location) = Location::caller();
            let message = "the stack slots pass the limit of 512 MiB";
            self.fail(ErrorKind::TooLarge, format_args!("{message}"));
            return self.new_x();
        }
        let (depth, bytes) = (end.next_multiple_of(alignment) as u32, bytes as u32);
        (self.program.slot_bytes, self.program.needs_frame) = (depth, true);
        general_of(self.new_variable(Bank::General, VariableKind::Slot { depth, bytes }))
    }

    /// A register that stands for the first of a list with these members, in this order. They get
    /// consecutive registers wherever the list is used.
    ///
    /// ```
    /// # use arm64_regalloc::prelude::*;
    /// # let mut f = FunctionBuilder::new(Target::linux(), Signature::new([CType::I64], CType::Void));
    /// let (left, right) = (f.new_v(), f.new_v());
    /// let stereo = f.list([left, right]);
    /// f.ld2(stereo.h8().list(2), f.argument(0).at(0));
    /// let swapped = f.list([right, left]);
    /// f.st2(swapped.h8().list(2), f.argument(0).at(0));
    /// # f.return_value(());
    /// # f.finish().unwrap();
    /// ```
    #[track_caller]
    pub fn list<R: Pinnable>(&mut self, members: impl IntoIterator<Item = R>) -> R {
        self.open.location = Location::caller();
        let mut members = members.into_iter().peekable();
        let Some(&first) = members.peek() else {
            self.reject(format_args!("a list needs at least one member"));
            return R::placeholder();
        };
        let start = self.program.members.len();
        for member in members {
            match self.variable_of(member.erase(), "list") {
                Some(index) => self.program.members.push(index as u32),
                None => return first,
            }
        }
        let variables = &self.program.variables;
        let members = &self.program.members[start..];
        let bank = variables[members[0] as usize].bank;
        let is_fit = |&member: &u32| {
            let variable = &variables[member as usize];
            variable.bank == bank && !matches!(variable.kind, VariableKind::List { .. })
        };
        if members.len() > Group::LONGEST || !members.iter().all(is_fit) {
            self.reject(format_args!(
                "`list` takes up to eight registers of one bank, and no other list"
            ));
            return first;
        }
        with_code(first, self.new_list(bank, start))
    }

    /// The code of a list of the program's members from `start` on.
    #[track_caller]
    pub(super) fn new_list(&mut self, bank: Bank, start: usize) -> u32 {
        let (start, count) = (start as u32, (self.program.members.len() - start) as u32);
        self.new_variable(bank, VariableKind::List { start, count })
    }

    /// Gives the code of a new variable.
    #[inline]
    #[track_caller]
    pub(super) fn new_variable(&mut self, bank: Bank, kind: VariableKind) -> u32 {
        let index = self.program.variables.len();
        if index == LIMIT {
            self.open.location = Location::caller();
            let message = "the function passes the limit of 2^24 virtual registers";
            self.fail(ErrorKind::TooLarge, format_args!("{message}"));
        } else {
            self.program.variables.push(Variable::new(bank, kind));
        }
        self.program.first_code + index as u32
    }

    /// The index of the variable that `user` was given. It is an error if there is none.
    fn variable_of(&mut self, register: Operand, user: &str) -> Option<usize> {
        let is_address = matches!(register, Operand::Mem(_));
        match first_named(register).filter(|named| is_virtual(named.code) && !is_address) {
            Some(named) => self.index_of(named).map(|index| index as usize),
            None => {
                self.reject(format_args!(
                    "`{user}` takes a virtual register, not {register}"
                ));
                None
            }
        }
    }

    /// The index of a virtual register's variable. One of another function is an error.
    pub(super) fn index_of(&mut self, named: Named) -> Option<u32> {
        let index = named.code.wrapping_sub(self.program.first_code);
        let variable = self.program.variables.get(index as usize);
        if variable.is_some_and(|variable| variable.bank == named.bank) {
            return Some(index);
        }
        let message = "the virtual register is from another function";
        self.fail(ErrorKind::ForeignRegister, format_args!("{message}"));
        None
    }
}

/// The first register or list that `operand` names.
#[inline(always)]
pub(super) fn first_named(operand: Operand) -> Option<Named> {
    let mut first = None;
    operand.rename(|named| Some(first.get_or_insert(named).code));
    first
}

/// A register like `register`, with another code.
fn with_code<R: Pinnable>(register: R, code: u32) -> R {
    let renamed = register.erase().rename(|_| Some(code));
    renamed.and_then(R::restore).unwrap_or(register)
}
