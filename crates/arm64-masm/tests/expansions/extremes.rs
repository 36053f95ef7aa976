//! Whatever the operands and the options, a macro emits code or blames its caller. It never panics,
//! keeps no scratch register, and does not take long.

use std::cell::Cell;
use std::sync::atomic::Ordering;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_masm::{Counter, Coverage, Erratum};
use proptest::prelude::{ProptestConfig, Strategy, any, prop, proptest};
use proptest::sample::select;
use proptest::test_runner::RngSeed;

const REGISTERS: [XReg; 9] = [X0, X1, X2, X16, X17, X28, LR, SP, XZR];
const MIDDLES: [i64; 9] = [
    0,
    8,
    4096,
    1 << 24,
    1 << 31,
    1 << 32,
    1 << 48,
    i64::MIN,
    -4096,
];

#[derive(Clone, Copy, Debug)]
struct Operands {
    a: XReg,
    b: XReg,
    c: XReg,
    n: i64,
}

impl Operands {
    fn any() -> impl Strategy<Value = Self> {
        let registers = prop::array::uniform3(select(&REGISTERS));
        let parts = (registers, select(&MIDDLES), select(&[0, 0, 1, -1, -8]));
        parts.prop_map(|([a, b, c], middle, step)| {
            let n = middle.wrapping_add(step);
            Self { a, b, c, n }
        })
    }

    fn tagging(self) -> Tagging {
        let formats = [
            SmiFormat::Upper32,
            SmiFormat::Shifted31,
            SmiFormat::Shifted63,
        ];
        Tagging {
            smi: formats[usize::from(self.c.number()) % 3],
            heap_tag: 1,
        }
    }

    /// Any representation, most of them inconsistent.
    fn custom(self) -> Tagging {
        let (small, base) = (self.n as u8, self.c);
        let values = [
            ValueFormat::Untagged,
            ValueFormat::LowTags(LowTags {
                smi_mask: 1 | small,
                smi_tag: 1,
                smi_shift: small.wrapping_add(1),
                smi_width: Width::W32,
                pointer_mask: 3,
                pointer_tag: small,
                zero_is_null: true,
            }),
            ValueFormat::OffsetDoubles {
                number_tag: Some(X27),
                not_cell_mask: None,
            },
            ValueFormat::LUAJIT,
        ];
        let references = match base {
            X28 => References::Cage(base),
            X2 => References::Scaled {
                base: Some(X20),
                shift: small,
            },
            _ => References::Full,
        };
        let maps = match self.a {
            X0 => MapFormat::Compressed {
                base: Word::Constant(self.n as u64),
                shift: small,
            },
            X1 => MapFormat::Id {
                table: self.word(),
                own_id: self.offset(),
            },
            _ => MapFormat::Reference,
        };
        Tagging::new(values[usize::from(self.b.number()) % 4])
            .with_references(references)
            .with_maps(maps)
            .with_alignment(small.wrapping_add(8))
    }

    fn objects(self) -> ObjectLayout {
        ObjectLayout {
            tagging: self.custom(),
            map: self.offset(),
        }
    }

    fn address(self) -> Address {
        match self.c {
            X0 | X1 | XZR => Address::Absolute(self.n as u64),
            base => Address::Based(base, self.n as i32),
        }
    }

    fn word(self) -> Word {
        Word::At(self.address())
    }

    fn offset(self) -> u32 {
        self.n as u32
    }

    fn field(self) -> BitField {
        BitField::new(self.offset(), self.n as u8, self.a.number() + 1)
    }
}

type Macro = fn(&mut MacroAssembler, Operands, Label);

const GENERAL: &[Macro] = &[
    |m, o, _| m.sub(o.a, o.b, o.n),
    |m, o, _| m.adcs(o.a.w(), o.b.w(), o.n),
    |m, o, _| m.orn(o.a, o.b, o.c.lsl(o.n)),
    |m, o, _| m.add(o.a, o.b, o.c.w().sxtw().lsl(o.n)),
    |m, o, _| m.csel(o.a, o.n, o.b, Cond::Nv),
    |m, o, _| m.ccmn(o.a, o.n, Nzcv::Z, Cond::Eq),
    |m, o, _| m.ldp(o.a, o.b, o.c.at(o.n)),
    |m, o, _| m.stp(o.a, o.b, o.c.pre_index(o.n)),
    |m, o, _| m.ldr(o.a, o.b.at(o.c.lsl(o.n))),
    |m, o, _| m.ld1(V0.b16().list(2), o.a.post_index(o.n)),
    |m, o, _| m.stlxp(o.a.w(), o.b, X3, o.c.at(o.n)),
    |m, o, _| m.ldar(o.a, o.b.post_index(o.c)),
    |m, o, _| m.stnp(o.a, o.b, o.c.pre_index(o.n)),
    |m, o, _| m.prfm(Prefetch::Pstl1keep, o.a.at(o.b.lsl(o.n))),
    |m, o, _| m.ldrsw(o.a, Absolute(o.n as u64)),
    |m, o, l| m.ldr(o.a, l),
    |m, o, _| m.srem_by(o.a, o.b, o.n),
    |m, o, _| m.udiv_by(o.a.w(), o.b.w(), o.n),
    |m, o, l| m.checked_mul(Signedness::Signed, o.a, o.b, o.n, l),
    |m, o, l| m.checked_div(Signedness::Signed, o.a, o.b, o.c, l),
    |m, o, l| m.jump_if_any_set(o.a, o.n, l),
    |m, o, l| m.switch(o.a, &[l, l], l),
    |m, o, _| m.copy_bytes(o.a, o.b, o.c),
    |m, o, _| m.copy_fixed(o.a.at(o.n), o.b.at(o.n), o.n as usize),
    |m, o, _| m.fill_fixed(o.a.at(o.n), 7, o.n as usize),
    |m, o, _| m.atomic_update(AtomicOp::Min, IntType::I8, o.a, o.b, o.c, Ordering::SeqCst),
    |m, o, _| m.add_to_counter(Counter::new(o.n as u64, Width::W32), o.n),
    |m, o, _| m.claim(o.n),
    |m, o, _| m.claim(o.a.lsl(o.n)),
    |m, o, _| m.drop(o.a.lsr(o.n)),
    |m, o, _| m.push_times(o.a, o.n),
    |m, o, _| m.peek((o.a, o.b, D0), o.n),
    |m, o, _| m.parallel_move([Move::new(o.a, o.b.at(o.n)), Move::new(o.b.at(o.n), o.c)]),
    |m, o, _| m.printf(o.a, "%p %p", &[o.b.at(o.n).into(), o.c.into()]),
    |m, o, _| m.patchable_call(Absolute(o.n as u64), 0),
    |m, o, _| m.cbz(o.a, Absolute(o.n as u64)),
    |m, o, _| {
        let block = m.begin_block(o.n as usize);
        m.madd(o.a, o.b, o.c, o.a);
        m.end_block(block);
    },
    |m, o, _| {
        let frame = m.enter_frame(FrameLayout::new().locals(o.n as usize));
        m.str(o.a, frame.local(o.n.wrapping_sub(8)));
        m.ldr(o.c, frame.incoming(o.n));
        m.tail_call_from(&frame, o.b);
        m.end_frame(frame);
    },
];

const RUNTIME: &[Macro] = &[
    |m, o, _| m.store_word(o.a, o.address()),
    |m, o, _| m.store_word(o.a, SizedAddress::U8(o.address())),
    |m, o, _| m.mov_smi(o.custom().smi, o.a, o.n),
    |m, o, l| m.try_smi_tag(o.custom().smi, o.a, o.b, l),
    |m, o, _| m.add_smi_index(o.custom().smi, o.a, o.b, o.c),
    |m, o, _| m.compare_tagged(o.custom().smi, o.a, Word::At32(o.address())),
    |m, o, _| m.box_double(o.custom(), o.a, D0),
    |m, o, _| m.load_tagged(o.custom(), o.a, o.b.at(o.n)),
    |m, o, _| m.store_reference(o.custom(), o.a, o.b.at(o.c.lsl(o.n))),
    |m, o, l| m.jump_if_not_map(o.objects(), o.b, o.word(), SmiCheck::Needed, l),
    |m, o, _| m.store_map(o.objects(), o.b, Word::Constant(o.n as u64)),
    |m, o, l| {
        m.set_tagging(o.custom());
        m.jump_if_either_smi(o.a, o.c, l);
    },
    |m, o, _| m.mov_smi(o.tagging().smi, o.a, o.n),
    |m, o, _| m.smi_extract(o.tagging().smi, o.a, o.b, o.offset(), o.offset()),
    |m, o, _| m.claim_by_smi(o.tagging().smi, o.a, o.n as usize),
    |m, o, _| m.load_smi_field(o.tagging(), o.a, o.b, o.offset()),
    |m, o, _| m.load_bit_field(o.tagging(), o.a, o.b, o.field()),
    |m, o, l| m.jump_if_bit_field_set(o.tagging(), o.a, o.field(), l),
    |m, o, _| m.copy_fields(o.tagging(), o.a, o.b, o.offset()),
    |m, o, l| m.allocate(AllocationSpace::v8(o.address()), o.a, o.b.lsl(o.n), l),
    |m, o, l| {
        let space = AllocationSpace::v8(o.address());
        m.allocate_object(space, ObjectLayout::V8, o.a, o.n, o.word(), l);
    },
    |m, o, _| {
        let usual = MementoLayout::v8(o.word(), o.b.into(), o.address());
        m.test_for_memento(
            MementoLayout {
                array_size: o.offset(),
                ..usual
            },
            o.a,
        );
    },
    |m, o, l| {
        let marking = MarkingLayout {
            page_size: o.offset(),
            ..MarkingLayout::V8
        };
        m.ensure_not_white(marking, DataObjects::v8(o.word()), o.a, o.b, l);
    },
    |m, o, l| {
        let table = NumberDictionary {
            entry_size: o.offset(),
            ..NumberDictionary::v8(o.word())
        };
        m.load_from_number_dictionary(table, o.a, o.b, X5, X6, l);
    },
    |m, o, l| m.record_write_field(WriteBarrier::V8, l, o.a, o.offset(), o.b, SmiCheck::Needed),
    |m, o, l| {
        let filter = BarrierFilter::SideBit {
            table: o.word(),
            shift: o.n as u8 | 2,
        };
        let barrier = WriteBarrier {
            filter,
            ..WriteBarrier::V8
        };
        m.log_old_field(barrier, l, o.a, o.offset(), SmiCheck::Omitted);
    },
    |m, o, l| {
        let filter = BarrierFilter::HeaderByte {
            offset: o.offset(),
            at_most: o.word(),
        };
        let barrier = WriteBarrier {
            filter,
            ..WriteBarrier::V8
        };
        m.record_write(barrier, l, o.a, o.b, o.c, SmiCheck::Needed);
    },
    |m, o, _| {
        let cards = CardTable {
            dirty: o.n as u8,
            ..CardTable::hotspot(o.word())
        };
        let action = BarrierAction::SlotCard(cards);
        m.record_write_field(
            WriteBarrier::V8,
            action,
            o.a,
            o.offset(),
            o.b,
            SmiCheck::Needed,
        );
    },
    |m, o, _| {
        let counts = RefCounts {
            count: o.offset(),
            ..RefCounts::CPYTHON
        };
        m.release_value(counts, Absolute(o.n as u64), o.a, SmiCheck::Needed);
    },
    |m, o, _| m.barrier_stub(o.word(), o.a.into(), [o.b, o.c]),
    |m, o, _| m.store_buffer_stub(StoreBuffer::v8(o.address()), o.a.into(), o.b.into()),
    |m, o, l| {
        let calls = RuntimeCalls {
            wrong_count_result: Some(o.word()),
            ..RuntimeCalls::new(StackLayout::V8, l)
        };
        m.call_runtime(calls, RuntimeFunction::new(o.a.into(), 8), o.n as usize);
    },
    |m, o, _| {
        m.push_safepoint_registers(SafepointLayout {
            slots: o.n as usize,
            ..SafepointLayout::V8
        })
    },
    |m, o, _| {
        let contexts = ContextLayout {
            first_slot: o.offset(),
            ..ContextLayout::V8
        };
        m.load_native_context_slot(
            GlobalLayout {
                contexts,
                ..GlobalLayout::V8
            },
            o.a,
            o.n as u16,
        );
    },
    |m, o, _| m.return_from_vm_frame(StackLayout::V8, o.n),
    |m, o, l| {
        let calls = InvokeLayout {
            stack: StackLayout::PLAIN,
            adaptor: l.into(),
        };
        m.invoke_code(calls, Invoke::Jump, o.a, ParameterCount::Register(o.b), o.n);
    },
    |m, o, _| {
        let (stack, top_frame) = (StackLayout::V8, o.address());
        let exits = ExitLayout {
            stack,
            top_frame,
            saved_context: None,
        };
        m.enter_exit_frame(exits, ExitFrame::new().extra_words(o.n as usize));
    },
];

#[test]
fn any_operands_give_code_or_an_error() {
    let options = (
        select(&[SP, X28]),
        any::<bool>(),
        prop::bool::weighted(0.25),
    );
    for (number, emit) in GENERAL.iter().chain(RUNTIME).enumerate() {
        let seeded = ProptestConfig {
            cases: 400,
            rng_seed: RngSeed::Fixed(number as u64),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let emitted = Cell::new(false);
        proptest!(seeded, |(operands in Operands::any(), options in &options)| {
            let (stack_pointer, has_debug_code, is_instrumented) = options;
            let mut masm = MacroAssembler::new(Target::apple());
            masm.set_stack_pointer(stack_pointer);
            masm.set_debug_code(has_debug_code);
            if is_instrumented {
                masm.set_coverage(Coverage::Counts {
                    address: operands.n as u64,
                    capacity: 1000,
                });
                masm.set_workaround(Erratum::A53MultiplyAccumulate, true);
            }
            let label = masm.label();
            emit(&mut masm, operands, label);
            masm.bind(label);
            let context = (number, operands);
            assert_eq!(masm.free_scratch(), masm.scratch_registers(), "{context:?}");
            match masm.finish() {
                Ok(code) => {
                    assert!(code.bytes().len() < 4096, "{context:?}");
                    emitted.set(true);
                }
                Err(error) => assert_eq!(error.location().file(), file!(), "{context:?}: {error}"),
            }
        });
        assert!(emitted.get(), "macro {number} was always refused");
    }
}
