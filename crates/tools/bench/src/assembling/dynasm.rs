//! The workloads on dynasm-rs.

// These are in the code that `dynasm!` writes.
#![allow(clippy::useless_conversion, clippy::unnecessary_cast)]

use std::hint::black_box;

use dynasmrt::aarch64::Aarch64Relocation;
use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi, SimpleAssembler, VecAssembler, dynasm};

use super::tables::{
    self, BRANCHY_BLOCKS, FRAMED_BLOCKS, FRAMED_FUNCTIONS, STRAIGHT_BLOCKS, TINY_FUNCTIONS,
};

type Row = tables::Row<u8, u8>;
type Assembler = VecAssembler<Aarch64Relocation>;

#[inline(always)]
fn six(ops: &mut impl DynasmApi, r: &[Row]) {
    dynasm!(ops; .arch aarch64
        ; add X(r[0].d), X(r[0].n), X(r[0].m)
        ; sub XSP(r[1].d), XSP(r[1].n), r[1].imm12 as u32
        ; and XSP(r[2].d), X(r[2].n), r[2].mask
        ; orr X(r[3].d), X(r[3].n), X(r[3].m), lsl r[3].shift as u32
        ; ldr X(r[4].d), [XSP(r[4].n), r[4].offset as u32]
        ; str X(r[5].d), [XSP(r[5].n), r[5].offset as u32]
    );
}

#[inline(always)]
fn sixteen(ops: &mut impl DynasmApi, r: &[Row; 16]) {
    six(ops, r);
    dynasm!(ops; .arch aarch64
        ; ldp X(r[6].d), X(r[6].a), [XSP(r[6].n), r[6].pair_offset as i32]
        ; stp X(r[7].d), X(r[7].a), [XSP(r[7].n), r[7].pair_offset as i32]
        ; movz X(r[8].d), r[8].half as u32, lsl r[8].half_shift as u32
        ; movk X(r[9].d), r[9].half as u32, lsl r[9].half_shift as u32
        ; cmp X(r[10].n), X(r[10].m)
        ; csel X(r[11].d), X(r[11].n), X(r[11].m), lt
        ; madd X(r[12].d), X(r[12].n), X(r[12].m), X(r[12].a)
        ; lsl X(r[13].d), X(r[13].n), r[13].shift as u32
        ; fadd D(r[14].fd), D(r[14].fn_), D(r[14].fm)
        ; fmov D(r[15].fd), X(r[15].n)
    );
}

#[inline(never)]
fn tiny(ops: &mut Assembler, r: &[Row; 16]) {
    let (again, done) = (ops.new_dynamic_label(), ops.new_dynamic_label());
    dynasm!(ops; .arch aarch64; =>again; cbz X(r[0].a), =>done);
    sixteen(ops, r);
    dynasm!(ops; .arch aarch64; b.ne =>again; =>done; mov x0, X(r[1].a); ret);
}

pub(super) struct Dynasm {
    blocks: tables::Blocks<u8, u8>,
    body_blocks: tables::Blocks<u8, u8>,
    ops: Assembler,
    labels: Vec<DynamicLabel>,
    bytes: Vec<u8>,
    /// Whether `bytes` gets a copy of what `ops` has made.
    keeps_copy: bool,
}

impl Dynasm {
    pub fn new() -> Self {
        Self {
            blocks: tables::blocks(|n| n, |n| n),
            body_blocks: tables::blocks(|n| n % 16, |n| n),
            ops: Assembler::new(0),
            labels: Vec::new(),
            bytes: Vec::new(),
            keeps_copy: false,
        }
    }

    /// What one more repetition makes.
    pub fn bytes_of(mut self, run: fn(&mut Self)) -> Vec<u8> {
        self.keeps_copy = true;
        run(&mut self);
        self.bytes
    }

    pub fn straight(&mut self) {
        self.bytes.clear();
        let mut ops = SimpleAssembler {
            ops: std::mem::take(&mut self.bytes),
        };
        for block in 0..STRAIGHT_BLOCKS {
            sixteen(&mut ops, &self.blocks[block % 256]);
        }
        self.bytes = ops.finalize();
    }

    pub fn branchy(&mut self) {
        let (ops, labels) = (&mut self.ops, &mut self.labels);
        labels.clear();
        labels.extend((0..BRANCHY_BLOCKS + 16).map(|_| ops.new_dynamic_label()));
        for block in 0..BRANCHY_BLOCKS {
            let r = &self.blocks[block / 2 % 256][block % 2 * 8..][..8];
            ops.dynamic_label(labels[block]);
            six(ops, r);
            let forward = labels[block + 1 + usize::from(r[6].hops)];
            let back = labels[block.saturating_sub(r[7].hops.into())];
            for (kind, r, label) in [(block, &r[6], forward), (block + 1, &r[7], back)] {
                match kind % 4 {
                    0 => dynasm!(ops; .arch aarch64; b.ne =>label),
                    1 => dynasm!(ops; .arch aarch64; tbz X(r.d), r.shift as u32, =>label),
                    2 => dynasm!(ops; .arch aarch64; cbz X(r.d), =>label),
                    _ => dynasm!(ops; .arch aarch64; b =>label),
                }
            }
        }
        labels[BRANCHY_BLOCKS..]
            .iter()
            .for_each(|&label| ops.dynamic_label(label));
        self.finish();
    }

    /// `drain` is the only way to the bytes that leaves the assembler its memory. A JIT would drain
    /// them into executable memory. That copy is not timed on our side, so it is not timed here.
    fn finish(&mut self) {
        let bytes = self.ops.drain().unwrap();
        black_box(&bytes);
        if self.keeps_copy {
            self.bytes = bytes.collect();
        }
    }

    pub fn framed(&mut self) {
        for function in 0..FRAMED_FUNCTIONS {
            let ops = &mut self.ops;
            dynasm!(ops; .arch aarch64; stp x29, x30, [sp, -16]!; mov x29, sp; sub sp, sp, 128);
            for block in 0..FRAMED_BLOCKS {
                let (r, next) = (
                    &self.body_blocks[(function + block) % 256],
                    ops.new_dynamic_label(),
                );
                six(ops, r);
                dynasm!(ops; .arch aarch64
                    ; stur X(r[6].d), [x29, i32::from(r[6].hops) * 8 - 128]
                    ; cbz X(r[7].d), =>next
                    ; =>next
                );
            }
            dynasm!(ops; .arch aarch64; mov sp, x29; ldp x29, x30, [sp], 16; ret);
            self.finish();
        }
    }

    pub fn tiny_reset(&mut self) {
        for function in 0..TINY_FUNCTIONS {
            tiny(&mut self.ops, &self.blocks[function % 256]);
            self.finish();
        }
    }

    pub fn tiny_new(&mut self) {
        for function in 0..TINY_FUNCTIONS {
            // Room for 256 bytes, as ours starts with, and for both labels and both branches.
            let mut ops = Assembler::new_with_capacity(0, 256, 0, 0, 2, 0, 2);
            tiny(&mut ops, &self.blocks[function % 256]);
            self.bytes = ops.finalize().unwrap();
            black_box(&self.bytes);
        }
    }
}
