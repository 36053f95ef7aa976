//! The workloads on our assemblers.

use std::hint::black_box;

use arm64_masm::prelude::*;

use super::tables::{
    self, BRANCHY_BLOCKS, FAR_GROUPS, FRAMED_BLOCKS, FRAMED_FUNCTIONS, STRAIGHT_BLOCKS,
    TINY_FUNCTIONS,
};

type Row = tables::Row<XReg, DReg>;

/// A macro, since the macro assembler's own methods are not those of a trait.
macro_rules! six {
    ($asm:ident, $r:expr) => {{
        let r: &[Row] = $r;
        $asm.add(r[0].d, r[0].n, r[0].m);
        $asm.sub(r[1].d, r[1].n, imm(r[1].imm12));
        $asm.and(r[2].d, r[2].n, imm(r[2].mask));
        $asm.orr(r[3].d, r[3].n, r[3].m.lsl(r[3].shift));
        $asm.ldr(r[4].d, r[4].n.at(r[4].offset));
        $asm.str(r[5].d, r[5].n.at(r[5].offset));
    }};
}

macro_rules! sixteen {
    ($asm:ident, $r:ident) => {
        six!($asm, $r);
        $asm.ldp($r[6].d, $r[6].a, $r[6].n.at($r[6].pair_offset));
        $asm.stp($r[7].d, $r[7].a, $r[7].n.at($r[7].pair_offset));
        $asm.movz($r[8].d, imm($r[8].half).lsl($r[8].half_shift));
        $asm.movk($r[9].d, imm($r[9].half).lsl($r[9].half_shift));
        $asm.cmp($r[10].n, $r[10].m);
        $asm.csel($r[11].d, $r[11].n, $r[11].m, Cond::Lt);
        $asm.madd($r[12].d, $r[12].n, $r[12].m, $r[12].a);
        $asm.lsl($r[13].d, $r[13].n, $r[13].shift);
        $asm.fadd($r[14].fd, $r[14].fn_, $r[14].fm);
        $asm.fmov($r[15].fd, $r[15].n);
    };
}

macro_rules! branchy {
    ($ours:ident, $assembler:ident) => {
        let (asm, labels) = (&mut $ours.$assembler, &mut $ours.labels);
        labels.clear();
        labels.extend((0..BRANCHY_BLOCKS + 16).map(|_| asm.label()));
        for block in 0..BRANCHY_BLOCKS {
            let r = &$ours.blocks[block / 2 % 256][block % 2 * 8..][..8];
            asm.bind(labels[block]);
            six!(asm, r);
            let forward = labels[block + 1 + usize::from(r[6].hops)];
            let back = labels[block.saturating_sub(r[7].hops.into())];
            for (kind, r, label) in [(block, &r[6], forward), (block + 1, &r[7], back)] {
                match kind % 4 {
                    0 => asm.b_cond(Cond::Ne, label),
                    1 => asm.tbz(r.d, r.shift, label),
                    2 => asm.cbz(r.d, label),
                    _ => asm.b(label),
                }
            }
        }
        labels[BRANCHY_BLOCKS..]
            .iter()
            .for_each(|&label| asm.bind(label));
        asm.finish_into(&mut $ours.code).unwrap();
    };
}

/// The tables, and what is reused from one repetition to the next.
#[derive(Debug)]
pub struct Ours {
    blocks: tables::Blocks<XReg, DReg>,
    /// The same with x0 to x15 only, which a function need not save.
    body_blocks: tables::Blocks<XReg, DReg>,
    groups: Vec<tables::Group<XReg, DReg>>,
    asm: Assembler,
    masm: MacroAssembler,
    labels: Vec<Label>,
    /// What the last repetition made.
    pub code: Code,
}

impl Default for Ours {
    fn default() -> Self {
        let (general, float) = (|n| XReg::new(n).unwrap(), |n| DReg::new(n).unwrap());
        Self {
            blocks: tables::blocks(general, float),
            body_blocks: tables::blocks(|n| general(n % 16), float),
            groups: tables::groups(general, float),
            asm: Assembler::new(Target::linux()),
            masm: MacroAssembler::new(Target::linux()),
            labels: Vec::new(),
            code: Code::default(),
        }
    }
}

#[allow(missing_docs)]
impl Ours {
    pub fn straight(&mut self) {
        let asm = &mut self.asm;
        for block in 0..STRAIGHT_BLOCKS {
            let r = &self.blocks[block % 256];
            sixteen!(asm, r);
        }
        asm.finish_into(&mut self.code).unwrap();
    }

    pub fn straight_masm(&mut self) {
        let masm = &mut self.masm;
        for block in 0..STRAIGHT_BLOCKS {
            let r = &self.blocks[block % 256];
            sixteen!(masm, r);
        }
        masm.finish_into(&mut self.code).unwrap();
    }

    pub fn branchy(&mut self) {
        branchy!(self, asm);
    }

    pub fn branchy_masm(&mut self) {
        branchy!(self, masm);
    }

    pub fn framed_masm(&mut self) {
        let masm = &mut self.masm;
        for function in 0..FRAMED_FUNCTIONS {
            let frame = masm.enter_frame(FrameLayout::new().locals(128));
            for block in 0..FRAMED_BLOCKS {
                let (r, next) = (&self.body_blocks[(function + block) % 256], masm.label());
                six!(masm, r);
                masm.str(r[6].d, frame.local(r[6].hops * 8));
                masm.cbz(r[7].d, next);
                masm.bind(next);
            }
            masm.leave_frame(frame);
            masm.ret();
            masm.finish_into(&mut self.code).unwrap();
            black_box(self.code.bytes());
        }
    }

    pub fn macros(&mut self) {
        let (masm, labels) = (&mut self.masm, &mut self.labels);
        labels.clear();
        labels.extend((0..=self.groups.len()).map(|_| masm.label()));
        for (place, group) in self.groups.iter().enumerate() {
            masm.bind(labels[place]);
            masm.mov(group.d, group.constants[0]);
            masm.add(group.d, group.n, group.constants[1]);
            masm.and(group.d, group.n, group.constants[2]);
            masm.cmp(group.n, group.constants[3]);
            masm.b_cond(Cond::Ne, labels[place + 1]);
            masm.ldr(group.d, group.n.at(group.offset));
            masm.load_literal(group.fd, group.double);
            let hops = if place % 16 == 0 { FAR_GROUPS } else { 1 };
            masm.tbz(
                group.d,
                group.bit,
                labels[(place + hops).min(self.groups.len())],
            );
        }
        masm.bind(labels[self.groups.len()]);
        masm.finish_into(&mut self.code).unwrap();
    }

    pub fn tiny_reset(&mut self) {
        for function in 0..TINY_FUNCTIONS {
            tiny(&mut self.asm, &self.blocks[function % 256]);
            self.asm.finish_into(&mut self.code).unwrap();
            black_box(self.code.bytes());
        }
    }

    pub fn tiny_new(&mut self) {
        for function in 0..TINY_FUNCTIONS {
            let mut asm = Assembler::new(Target::linux());
            tiny(&mut asm, &self.blocks[function % 256]);
            self.code = asm.finish().unwrap();
            black_box(self.code.bytes());
        }
    }

    /// `count` branches, of which none has its label until all are emitted.
    pub fn pending_branches(&mut self, count: usize) {
        let (masm, labels) = (&mut self.masm, &mut self.labels);
        labels.clear();
        labels.extend((0..count).map(|_| masm.label()));
        for pair in labels.chunks(2) {
            masm.tbz(X0, 1, pair[0]);
            masm.cbz(X0, pair[1]);
        }
        labels.iter().for_each(|&label| masm.bind(label));
        masm.finish_into(&mut self.code).unwrap();
    }

    /// `count` distinct literals, with no branch between them.
    pub fn pending_literals(&mut self, count: usize) {
        for literal in 0..count as u64 {
            self.masm
                .load_literal(X0, imm(literal.wrapping_mul(0x5851_f42d_4c95_7f2d)));
        }
        self.masm.finish_into(&mut self.code).unwrap();
    }
}

#[inline(never)]
fn tiny(asm: &mut Assembler, r: &[Row; 16]) {
    let (again, done) = (asm.label(), asm.label());
    asm.bind(again);
    asm.cbz(r[0].a, done);
    sixteen!(asm, r);
    asm.b_cond(Cond::Ne, again);
    asm.bind(done);
    asm.mov(X0, r[1].a);
    asm.ret();
}
