//! An instruction, made safe to run alone: its target, its address, and its signatures.

use arm64_disasm::operand::{Index, MemMode, Operand};
use arm64_disasm::{Instruction, Mnemonic, decode, internal};
use arm64_masm::asm::Platform;
use arm64_masm::prelude::*;
use arm64_tests::machine::State;
use proptest::prelude::*;
use proptest::sample::select;

use super::states::{FPCR_BITS, FPSR_BITS, World};

/// These end the process, or depend on the cache's geometry. Other tests cover them.
pub fn is_incomparable(mnemonic: &str) -> bool {
    let names = "udf svc hvc smc brk hlt dcps1 dcps2 dcps3 eret eretaa eretab drps \
                 sys sysl apas smstart smstop";
    names.split_whitespace().any(|name| name == mnemonic)
}

/// How far a branch goes: over one instruction that leaves a trace.
const HOP: u64 = 8;

/// Where a stub's instruction and the memory for it are.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub instruction: u64,
    pub memory: u64,
}

pub struct Stub {
    pub instruction: Instruction,
    /// Whether an exclusive store follows its exclusive load.
    is_reserved: bool,
}

/// What is left to chance in a stub's code.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    /// The register of an `mrs` or `msr`.
    control: SysReg,
    is_reserved: bool,
}

impl Variant {
    pub fn any() -> impl Strategy<Value = Self> {
        let control = select(&[SysReg::NZCV, SysReg::FPCR, SysReg::FPSR]);
        (control, prop::bool::weighted(0.75)).prop_map(|(control, is_reserved)| Self {
            control,
            is_reserved,
        })
    }
}

/// What is left to chance when a state is fitted to a stub.
#[derive(Clone, Copy, Debug)]
pub struct Fitting {
    /// The bits of a pointer to sign, or of a value for `msr`.
    bits: u64,
    /// How far an access is from a multiple of 16.
    skew: u64,
    /// Whether a compare-and-swap finds what it expects.
    finds_expected: bool,
}

impl Fitting {
    pub fn any() -> impl Strategy<Value = Self> {
        let skew = prop_oneof![3 => Just(0), 1 => 0..16_u64];
        (any::<u64>(), skew, any::<bool>()).prop_map(|(bits, skew, finds_expected)| Self {
            bits,
            skew,
            finds_expected,
        })
    }
}

/// A pointer that an instruction signs or authenticates.
struct Signed {
    pointer: XReg,
    modifier: Option<XReg>,
    is_data: bool,
    is_key_b: bool,
}

impl Stub {
    pub fn new(instruction: &Instruction, variant: Variant) -> Self {
        let mut word = instruction.word();
        match (
            instruction.mnemonic(),
            internal::form(instruction).reference,
        ) {
            (Mnemonic::Adr | Mnemonic::Adrp, _) => {}
            (_, Some(field)) => word = word & !field.mask() | field.encode(HOP as i64).unwrap(),
            _ if timing_control(instruction).is_some() => {}
            (Mnemonic::Mrs | Mnemonic::Msr, _) => {
                word = word & !(0xffff << 5) | u32::from(variant.control.bits()) << 5;
            }
            _ => {}
        }
        // A numbered hint may be one that has a name.
        let keeps_spelling = word == instruction.word() && instruction.mnemonic() != Mnemonic::Hint;
        Self {
            instruction: if keeps_spelling {
                *instruction
            } else {
                decode(word).unwrap()
            },
            // With wzr as its status, a pair's load would name one register twice.
            is_reserved: variant.is_reserved && word >> 16 & 0x1f != 0x1f,
        }
    }

    fn name(&self) -> &'static str {
        self.instruction.mnemonic().as_str()
    }

    fn starts(&self, prefixes: &[&str]) -> bool {
        prefixes
            .iter()
            .any(|prefix| self.name().starts_with(prefix))
    }

    fn register(&self, place: usize) -> Option<XReg> {
        match self.instruction.operands().get(place)? {
            Operand::Reg(register) => Some(register.x()),
            _ => None,
        }
    }

    fn address(&self) -> Option<Mem> {
        match self.instruction.operands().last()? {
            Operand::Mem(address) => Some(*address),
            _ => None,
        }
    }

    fn is_block_operation(&self) -> bool {
        matches!(self.instruction.operands(), [Operand::Mem(_), _, _])
    }

    /// Both blocks lie in the memory. They overlap only where the instruction allows it.
    fn prepare_blocks(&self, state: &mut State, memory: u64, bits: u64) {
        let [to, from, size] = [0, 8, 16].map(|shift| bits >> shift & 31);
        let mut places = [
            memory + to,
            memory + from + 64 * u64::from(self.starts(&["cpyf"])),
        ]
        .into_iter();
        for operand in self.instruction.operands() {
            match operand {
                Operand::Mem(address) => state.set(address.base(), places.next().unwrap()),
                Operand::Updated(count) => state.set(count.register(), size),
                _ => {}
            }
        }
    }

    fn is_indirect_branch(&self) -> bool {
        self.instruction.word() >> 25 == 0b110_1011
    }

    fn signed(&self) -> Option<Signed> {
        let name = self.name();
        let stems = [
            "paci", "pacd", "auti", "autd", "bra", "blra", "reta", "ldra",
        ];
        let stem = stems.into_iter().find(|stem| name.starts_with(stem))?;
        let (pointer, modifier) = match self.address() {
            Some(address) => (address.base(), None),
            None if name.ends_with("1716") => (X17, Some(X16)),
            None if name.ends_with("sp") || stem == "reta" => (X30, Some(SP)),
            None => (self.register(0).unwrap_or(X30), self.register(1)),
        };
        Target::host()
            .features()
            .contains(Feature::PAuth)
            .then_some(Signed {
                pointer,
                modifier,
                is_data: matches!(stem, "pacd" | "autd" | "ldra"),
                is_key_b: name[stem.len()..].contains('b'),
            })
    }

    /// Whether a pointer is authenticated with itself as the modifier. Signing it changes the
    /// modifier too, so it passes only by chance, and a processor may trap where it does not.
    pub fn authenticates_by_chance(&self) -> bool {
        !self.starts(&["pac"]) && (self.signed()).is_some_and(|it| it.modifier == Some(it.pointer))
    }

    /// Whether it is a copy or fill that assemblers take, but a processor may refuse.
    pub fn counts_in_zero_register(&self) -> bool {
        let is_zero = |it: &Operand| matches!(it, Operand::Updated(it) if it.register().is_zero());
        self.instruction.operands().iter().any(is_zero)
    }

    /// Whether it names x18 on a system that keeps that register for itself.
    pub fn uses_reserved_register(&self) -> bool {
        let text = self.instruction.to_string();
        let mut words = text.split(|letter: char| !letter.is_alphanumeric());
        Platform::HOST.reserves_x18() && words.any(|word| matches!(word, "x18" | "w18"))
    }

    /// Binds `here` at the instruction. Signatures are made before it and removed after it, since
    /// the processor's differ from the simulator's.
    pub fn emit(&self, masm: &mut MacroAssembler, here: Label) {
        let signed = self.signed().filter(|it| !it.pointer.is_sp());
        if let Some(it) = signed.as_ref().filter(|_| !self.starts(&["pac"])) {
            match (it.is_data, it.is_key_b, it.modifier) {
                (false, false, Some(modifier)) => masm.pacia(it.pointer, modifier),
                (false, true, Some(modifier)) => masm.pacib(it.pointer, modifier),
                (true, false, Some(modifier)) => masm.pacda(it.pointer, modifier),
                (true, true, Some(modifier)) => masm.pacdb(it.pointer, modifier),
                (false, false, None) => masm.paciza(it.pointer),
                (false, true, None) => masm.pacizb(it.pointer),
                (true, false, None) => masm.pacdza(it.pointer),
                (true, true, None) => masm.pacdzb(it.pointer),
            }
        }
        let word = self.instruction.word();
        if self.starts(&["stx", "stlx"]) && self.is_reserved {
            // The load of the same size, into the status register and, for a pair, into xzr.
            masm.inst(word & !0x1f | word >> 16 & 0x1f | 0x005f_7c00);
        }
        masm.bind(here);
        if self.is_block_operation() {
            // Only the three together have a defined result.
            let stage = if self.starts(&["set"]) { 14 } else { 22 };
            (0..3).for_each(|part| masm.inst(word & !(3 << stage) | part << stage));
            return;
        }
        masm.inst(word);
        if let Some(control) = timing_control(&self.instruction) {
            masm.mrs(X9, control);
            masm.msr(control, XZR);
        }
        if self.is_indirect_branch() || self.instruction.branch_target(0).is_some() {
            masm.raw().add(X9, X9, 1);
        }
        match (signed, self.instruction.mnemonic()) {
            (Some(signed), _) => {
                masm.xpacd(signed.pointer);
                clear_uncertain_bits(masm, signed.pointer);
            }
            _ if self.starts(&["xpac"]) => {
                clear_uncertain_bits(masm, self.register(0).unwrap_or(X30));
            }
            (_, Mnemonic::Pacga) => masm
                .raw()
                .mov(self.register(0).unwrap().w(), self.register(0).unwrap().w()),
            _ => {}
        }
    }

    /// Gives the registers that must be addresses or controls fitting values.
    pub fn prepare(&self, world: &mut World, addresses: Addresses, fitting: Fitting) {
        if self.starts(&["fabs", "fneg"])
            && matches!(self.instruction.operands(), [Operand::Vector(_), _])
        {
            // QEMU ignores AH here. `extensions` has the test of what Arm defines.
            world.fpcr &= !0b10;
        }
        let state = &mut world.registers;
        if let Some(Signed { pointer, .. }) = self.signed() {
            state.set(pointer, fitting.bits >> (64 - ADDRESS_BITS.start));
        }
        if self.is_indirect_branch() {
            state.set(self.register(0).unwrap_or(X30), addresses.instruction + HOP);
        }
        if let &[Operand::SysReg(control), Operand::Reg(value)] = self.instruction.operands() {
            let known = match control {
                SysReg::FPCR => FPCR_BITS,
                SysReg::FPSR => FPSR_BITS,
                _ => !0,
            };
            state.set(value, fitting.bits & known);
        }
        if self.is_block_operation() {
            return self.prepare_blocks(state, addresses.memory, fitting.bits);
        }
        let Some(address) = self.address() else {
            return;
        };
        let goal = addresses.memory + 16 + fitting.skew;
        let base = goal.wrapping_sub(displacement(address, state));
        let must_align = address.base().is_sp();
        state.set(address.base(), if must_align { base & !15 } else { base });
        if self.starts(&["cas"]) && fitting.finds_expected {
            let [low, high] = [0, 1].map(|place| match self.instruction.operands()[place] {
                Operand::Reg(register) => {
                    (u128::from(state.get(register)), register.width().bits())
                }
                _ => unreachable!(),
            });
            world.memory[1] = high.0 << low.1 | low.0;
        }
    }
}

/// The register that shows what an `msr` of a constant to DIT or SSBS has done.
fn timing_control(instruction: &Instruction) -> Option<SysReg> {
    match instruction.operands() {
        [Operand::Name(name), _] if name.as_str() == "DIT" => Some(SysReg::DIT),
        [Operand::Name(name), _] if name.as_str() == "SSBS" => Some(SysReg::SSBS),
        _ => None,
    }
}

/// A system's addresses have from 39 to 52 bits, and the signature takes the rest.
const ADDRESS_BITS: std::ops::Range<u32> = 39..52;

/// Clears the bits that are part of the address on one system, and of the signature on another.
fn clear_uncertain_bits(masm: &mut MacroAssembler, pointer: XReg) {
    let (lowest, count) = (ADDRESS_BITS.start, ADDRESS_BITS.end - ADDRESS_BITS.start);
    masm.raw().bfi(pointer, XZR, lowest, count);
    // Linux with MTE ignores the top byte in the upper half too, so `xpacd` leaves it there.
    masm.raw().bfi(pointer, XZR, 56, 8);
}

/// What is added to the base for the access.
fn displacement(address: Mem, state: &State) -> u64 {
    match address.mode() {
        MemMode::Offset(offset) | MemMode::PreIndex(offset) => offset as u64,
        MemMode::Indexed(index) => {
            let value = match (index, state.get(index.register())) {
                (Index::Extended(it), value)
                    if it.extend().is_signed() && it.extend().bits() == 32 =>
                {
                    value as i32 as u64
                }
                (_, value) => value,
            };
            value << index.amount().unwrap_or(0)
        }
        _ => 0,
    }
}
