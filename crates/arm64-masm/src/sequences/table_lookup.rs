//! `tbl` on a table whose registers are not adjacent.

use alloc::vec::Vec;

use arm64_asm::operand::Vector;
use arm64_asm::prelude::*;

use crate::MacroAssembler;

/// An index is a byte, and a register has 16.
const MOST_REGISTERS: usize = 16;

/// Up to four adjacent registers of the table, as one instruction takes them.
struct Run {
    first: VReg,
    count: u8,
    /// The index of its first byte.
    start: u8,
}

fn runs_of(table: &[VReg]) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for (&register, position) in table.iter().zip(0_u8..) {
        let continues = |run: &&mut Run| {
            run.count < 4 && (run.first.number() + run.count) % 32 == register.number()
        };
        match runs.last_mut().filter(continues) {
            Some(run) => run.count += 1,
            None => runs.push(Run {
                first: register,
                count: 1,
                start: 16 * position,
            }),
        }
    }
    runs
}

impl MacroAssembler {
    /// `tbl` on any 1 to 16 registers: each byte of `indices` chooses a byte of the `table`, or
    /// gives 0 if it is past the end. Both vectors have 8 bytes, or both 16.
    ///
    /// Any of the registers may be the same. Unless the table's are adjacent it takes one or two
    /// vector scratch registers, and where none is free it saves another below sp meanwhile.
    #[track_caller]
    pub fn table_lookup(&mut self, rd: Vector, table: &[VReg], indices: Vector) {
        let lanes = rd.arrangement();
        if lanes != indices.arrangement() || !matches!(lanes, Arrangement::B8 | Arrangement::B16) {
            return self.refuse(format_args!(
                "`table_lookup` of {indices} into {rd}: both must be 8b, or both 16b"
            ));
        }
        if !(1..=MOST_REGISTERS).contains(&table.len()) {
            return self.refuse(format_args!(
                "`table_lookup` takes 1 to {MOST_REGISTERS} registers, not {}",
                table.len()
            ));
        }
        if !self.admit_physical("table_lookup", table.iter().copied().collect()) {
            return;
        }
        let runs = runs_of(table);
        let list = |run: &Run| run.first.b16().list(run.count);
        let (first, later) = (&runs[0], &runs[1..]);
        if later.is_empty() {
            return self.raw.tbl(rd, list(first), indices);
        }

        // The second run's indices are made before the first lookup.
        let is_needed_later = table[first.count.into()..].contains(&rd.register())
            || (rd == indices && later.len() > 1);
        let operands = RegList::from([rd.register(), indices.register()]);
        let mut live = operands | table.iter().copied().collect();
        let mut saved = Vec::new();
        let mut spare = |masm: &mut Self| {
            let register = masm.spare_vector(live, &mut saved);
            live = live.with(register);
            register.arranged(lanes)
        };
        let rebased = spare(self);
        let result = if is_needed_later { spare(self) } else { rd };
        for (index, run) in later.iter().enumerate() {
            // An index below the run's wraps around to beyond its end.
            self.raw.movi(rebased, imm(run.start));
            self.raw.sub(rebased, indices, rebased);
            if index == 0 {
                self.raw.tbl(result, list(first), indices);
            }
            self.raw.tbx(result, list(run), rebased);
        }
        if is_needed_later {
            self.raw.mov(rd, result);
        }
        for register in saved.into_iter().rev() {
            self.raw.ldr(register.q(), SP.post_index(16));
        }
    }

    /// A free scratch register that is not `live`, or else another, which it pushes and adds to
    /// `saved`.
    #[track_caller]
    fn spare_vector(&mut self, live: RegList, saved: &mut Vec<VReg>) -> VReg {
        if let Some(free) = (self.free_scratch() - live).vector().next() {
            return free;
        }
        let others = RegList::from_masks(0, u32::MAX) - live;
        let register = (others.vector().next_back()).expect("at most 19 of 32 are live");
        self.raw.str(register.q(), SP.pre_index(-16));
        saved.push(register);
        register
    }
}
