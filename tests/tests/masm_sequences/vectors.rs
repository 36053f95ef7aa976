//! Vector constants, and Advanced SIMD loads and stores with any address.

use arm64_masm::prelude::*;
use arm64_tests::property::{check, constant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::probe::{Probe, address_of, any_state};

fn twice(half: u64) -> u128 {
    u128::from(half) << 64 | u128::from(half)
}

#[test]
fn any_constant_arrives_in_a_vector() {
    let words = [
        0x12,
        0x3400,
        0x56_0000,
        0x7800_0000,
        0x9a_009a,
        0xbc00_bc00,
        0xdeff,
        0x12_ffff,
        0x4242_4242,
        0x3fc0_0000,
        0xff00_00ff,
    ];
    let mut halves: Vec<u64> = words
        .iter()
        .flat_map(|&word: &u32| [word, !word])
        .map(|word| u64::from(word) * 0x1_0000_0001)
        .collect();
    halves.extend([
        0,
        u64::MAX,
        1.5_f64.to_bits(),
        0x1234_1234_1234_1234,
        0x7ff0_0000_0000_0001,
    ]);
    let test = |half: u64| {
        let values = [
            twice(half),
            half.into(),
            u128::from(half) << 64,
            twice(half) ^ 1 << 127,
        ];
        let registers = [V0, V1, V2, V31];
        let probe = Probe::new(|masm, _| {
            for (register, value) in registers.into_iter().zip(values) {
                masm.mov_vector(register, value);
            }
        });
        let expect = |run: crate::probe::Run, (register, value)| run.gives_vector(register, value);
        registers
            .into_iter()
            .zip(values)
            .fold(probe.run(&[]), expect)
            .check(half);
    };
    halves.into_iter().for_each(test);
    check(60, constant(), |half| test(half as u64));
}

#[test]
fn a_table_may_be_in_any_registers() {
    let register = || select(&[V0, V1, V2, V3, V4, V9, V31]);
    let table = prop_oneof![vec(register(), 1..5), vec(register(), 5..=16)];
    let lanes = select(&[Arrangement::B8, Arrangement::B16]);
    let operands = (register(), table, register(), lanes, any::<[u8; 16]>());
    check(300, operands, |(rd, table, indices, lanes, bytes)| {
        let probe = Probe::new(|masm, _| {
            masm.table_lookup(rd.arranged(lanes), &table, indices.arranged(lanes));
        });
        // Most are in the table, and a few just past it.
        let bytes = bytes.map(|byte| (usize::from(byte) % (18 * table.len())) as u8);
        let mut before = any_state();
        before.v[usize::from(indices.number())] = u128::from_le_bytes(bytes);
        let entries = |register: &VReg| before.v[usize::from(register.number())].to_le_bytes();
        let entries = Vec::from_iter(table.iter().flat_map(entries));
        let mut expected = bytes.map(|index| entries.get(usize::from(index)).map_or(0, |it| *it));
        expected[lanes.bytes() as usize..].fill(0);
        (probe.run_from(before))
            .gives_vector(rd, u128::from_le_bytes(expected))
            .check((rd, &table, indices, lanes));
    });
}

#[test]
fn structures_take_any_address() {
    // Each address with how far from the base it is, and how far the base moves.
    let addresses = [
        (X1.at(40), 40, 0),
        (X1.at(-0x12_3456), -0x12_3456, 0),
        (X1.at(X2.lsl(4)), 48, 0),
        (X1.at(W2.sxtw()), 3, 0),
        (X1.pre_index(-7), -7, -7),
        (X1.post_index(0x1_0001), 0, 0x1_0001),
        (X1.post_index(XZR), 0, 0),
    ];
    for (address, distance, step) in addresses {
        let mut memory: [u8; 32] = std::array::from_fn(|place| place as u8);
        let base = address_of(&mut memory).wrapping_add_signed(-distance);
        let run = |probe: Probe| {
            probe
                .run(&[(X1, base), (X2, 3)])
                .gives(X1, base.wrapping_add_signed(step))
        };
        let every_other =
            |first: u8| u128::from_le_bytes(std::array::from_fn(|lane| first + 2 * lane as u8));

        let load = run(Probe::new(|masm, _| masm.ld2(V4.b16().list(2), address)));
        load.gives_vector(V4, every_other(0))
            .gives_vector(V5, every_other(1))
            .check(address);
        let store = run(Probe::new(|masm, _| {
            masm.st1(V4.d().lane(1).list(1), address)
        }));
        assert_eq!(memory[..8], store.expected.v[4].to_le_bytes()[8..]);
        assert_eq!(memory[8], 8);
        store.check(address);
    }
}
