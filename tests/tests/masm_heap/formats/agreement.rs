//! Layouts that are each consistent, but cannot be those of one VM.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::refusals::refused;

type Emit = fn(&mut MacroAssembler, Label);

const RUBY: Tagging = Tagging::new(ValueFormat::RUBY);
const JSC: Tagging = Tagging::new(ValueFormat::JAVASCRIPT_CORE);
const CAGE: Tagging = Tagging::V8_COMPRESSED;
const ROOTS: RootTable = RootTable::V8;
const ROOT: Word = ROOTS.root(0);
const IDS: MapFormat = MapFormat::Id {
    table: ROOT,
    own_id: 0,
};
const SPACE: AllocationSpace = AllocationSpace::v8(ROOTS.address(1));
const STACK: StackLayout = StackLayout::PLAIN;

const fn objects(tagging: Tagging) -> ObjectLayout {
    ObjectLayout { tagging, map: 0 }
}

fn accepted(masm: &mut MacroAssembler, emit: impl FnOnce(&mut MacroAssembler, Label)) {
    let label = masm.label();
    emit(masm, label);
    masm.bind(label);
    masm.finish().unwrap();
}

#[test]
fn a_layout_with_another_tagging_is_refused_unless_that_is_chosen() {
    let cases: [(&str, Tagging, Tagging, Emit); 6] = [
        ("small integers", JSC, Tagging::V8, |m, l| {
            m.record_write_field(WriteBarrier::V8, l, X0, 8, X1, SmiCheck::Needed)
        }),
        (
            "small integers",
            RUBY,
            RefCounts::CPYTHON.tagging,
            |m, _| m.retain_value(RefCounts::CPYTHON, X0, SmiCheck::Needed),
        ),
        ("small integers", CAGE, Tagging::V8, |m, l| {
            m.load_number(HeapNumberLayout::v8(ROOT), D0, X0, l)
        }),
        (
            "`References`",
            CAGE,
            CAGE.with_references(References::Full),
            |m, _| m.add_smi_index(SmiFormat::Shifted31, X0, X1, X2),
        ),
        (
            "`References`",
            CAGE,
            CAGE.with_references(References::Cage(X27)),
            |m, _| m.load_tagged(CAGE.with_references(References::Cage(X27)), X0, X1.at(3)),
        ),
        ("maps", JSC.with_maps(IDS), JSC, |m, _| {
            m.load_map(objects(JSC), X0, X1)
        }),
    ];
    for (part, own, other, emit) in cases {
        let uses = |m: &mut MacroAssembler| m.load_map(objects(own), X0, X1);
        for order in 0..3 {
            refused(&format!("its tagging has other {part}"), |m, l| {
                match order {
                    0 => _ = m.set_tagging(own),
                    1 => uses(m),
                    _ => {}
                }
                emit(m, l);
                if order == 2 {
                    uses(m);
                }
            });
        }
        accepted(&mut MacroAssembler::new(Target::linux()), |m, l| {
            m.set_tagging(own);
            uses(m);
            let previous = m.set_tagging(other);
            emit(m, l);
            m.set_tagging(previous);
            uses(m);
        });
    }
}

#[test]
fn what_one_vm_may_have_several_of_is_accepted() {
    let ValueFormat::NanTags(tags) = ValueFormat::LUAJIT else {
        unreachable!()
    };
    let strings = Tagging::new(ValueFormat::NanTags(NanTags {
        last_pointer: tags.first_pointer,
        pointer: tags.first_pointer,
        ..tags
    }));
    let masm = &mut MacroAssembler::new(Target::linux());
    accepted(masm, |m, _| {
        m.smi_untag(SmiFormat::Upper32, X0, X0);
        m.smi_tag(SmiFormat::Shifted63, X0, X0);
    });
    accepted(masm, |m, l| {
        m.set_tagging(Tagging::new(ValueFormat::LUAJIT).with_maps(IDS));
        m.jump_if_heap_object(strings, X0, l);
        m.allocate_tagged(SPACE, strings.with_alignment(16), X0, 16, l);
    });
    accepted(masm, |m, _| {
        m.set_tagging(CAGE);
        m.load_root(RootTable { register: X28 }, X0, 1);
        m.load_map(objects(CAGE.with_maps(IDS)), X0, X0);
    });
}

#[test]
fn a_forgotten_choice_is_noticed_from_earlier_code() {
    let mut masm = MacroAssembler::new(Target::linux());
    accepted(&mut masm, |m, _| m.load_tagged(RUBY, X0, X1.at(0)));
    let label = masm.label();
    masm.jump_if_smi(X0, label);
    masm.bind(label);
    let error = masm.finish().unwrap_err();
    assert!(error.message().contains("`set_tagging`"), "{error}");
    masm.reset();
    masm.set_tagging(RUBY);
    accepted(&mut masm, |m, l| m.jump_if_smi(X0, l));
}

#[test]
fn a_marker_that_looks_like_an_object_is_refused_without_a_choice() {
    let steps: [Emit; 3] = [
        |m, _| m.enter_vm_frame(STACK, Word::Constant(16)),
        |m, _| m.load_tagged(RUBY, X0, X1.at(0)),
        |m, _| _ = m.set_tagging(RUBY),
    ];
    for order in [[0, 1], [1, 0], [0, 2]] {
        refused("the marker 0x10 for a heap object", |m, l| {
            order.iter().for_each(|&step| steps[step](m, l))
        });
    }
}

#[test]
fn no_other_layout_takes_a_register_of_the_tagging() {
    const CONTEXT: StackLayout = StackLayout {
        context: Some(X27),
        ..STACK
    };
    let cases: [(&str, Emit); 4] = [
        ("is the stack pointer or the context", |m, _| {
            m.enter_vm_frame(CONTEXT, X1)
        }),
        ("points to the VM's variables", |m, _| {
            m.load_root(RootTable { register: X27 }, X0, 1)
        }),
        ("points to the VM's variables", |m, _| {
            m.store_word(X0, Address::Based(X27, 8))
        }),
        ("is a scratch register", |m, l| {
            m.set_scratch_registers([X27, X16]);
            m.allocate(SPACE, X0, 16, l);
            m.set_scratch_registers(RegList::from([X16, X17]).with(V31));
        }),
    ];
    for (role, emit) in cases {
        refused(&format!("a constant in x27, which {role}"), |m, l| {
            m.set_tagging(JSC);
            emit(m, l);
        });
    }
    for (role, emit) in &cases[..3] {
        refused(&format!("a constant in x27, which {role}"), |m, l| {
            emit(m, l);
            m.jump_if_double(JSC, X0, l);
        });
    }
}

#[test]
fn a_narrow_variable_is_no_address_and_is_not_decompressed_without_a_tagging() {
    const NARROW: Word = Word::At32(ROOTS.address(7));
    const EXITS: ExitLayout = ExitLayout {
        stack: STACK,
        top_frame: ROOTS.address(3),
        saved_context: None,
    };
    fn buffer(m: &mut MacroAssembler, end: StoreBufferEnd, on_full: Word) {
        let top = ROOTS.address(4);
        m.store_buffer_stub(StoreBuffer { top, end }, on_full, ROOT);
    }
    let cases: [(&str, Emit); 16] = [
        ("AllocationSpace::limit", |m, l| {
            m.allocate(
                AllocationSpace {
                    limit: NARROW,
                    ..SPACE
                },
                X0,
                16,
                l,
            )
        }),
        ("CardTable::base", |m, _| {
            m.mark_card(CardTable::hotspot(NARROW), X0)
        }),
        ("NewSpace::start", |m, l| {
            m.jump_if_in_new_space(
                NewSpace {
                    start: NARROW,
                    size: ROOT,
                },
                X0,
                l,
            )
        }),
        ("StoreBufferEnd::Limit", |m, _| {
            buffer(m, StoreBufferEnd::Limit(NARROW), ROOT)
        }),
        ("StoreBufferEnd::Zero", |m, _| {
            buffer(m, StoreBufferEnd::Zero { start: NARROW }, ROOT)
        }),
        ("on_full", |m, _| {
            buffer(m, StoreBufferEnd::Limit(ROOT), NARROW)
        }),
        ("function", |m, _| m.barrier_stub(NARROW, ROOT, [X0])),
        ("function", |m, _| {
            m.safepoint_stub(EXITS, None, NARROW, ROOT)
        }),
        ("address", |m, l| {
            m.invoke_runtime(RuntimeCalls::new(STACK, l), Invoke::Jump, NARROW)
        }),
        ("table", |m, _| m.initialize_root_register(ROOTS, NARROW)),
        ("MapFormat::Id::table", |m, _| {
            let maps = MapFormat::Id {
                table: NARROW,
                own_id: 0,
            };
            m.load_map(objects(JSC.with_maps(maps)), X0, X1)
        }),
        ("marker", |m, _| m.enter_vm_frame(STACK, NARROW)),
        ("code_object", |m, _| {
            m.enter_internal_frame(STACK, ROOT, NARROW)
        }),
        ("ExitFrame::code_object", |m, _| {
            m.enter_exit_frame(EXITS, ExitFrame::new().code_object(NARROW))
        }),
        ("undefined", |m, _| m.arguments_adaptor_stub(STACK, NARROW)),
        ("reason", |m, l| {
            m.throw_message(
                RuntimeCalls::new(STACK, l),
                RuntimeFunction::new(ROOT, 1),
                NARROW,
            )
        }),
    ];
    for (name, emit) in cases {
        refused(
            &format!("`{name}` is an address or an uncompressed value"),
            emit,
        );
    }
    let byte = Word::At8(ROOTS.address(7));
    for (bits, tagging, map) in [(64, RUBY, NARROW), (64, RUBY, byte), (32, CAGE, byte)] {
        refused(&format!("fewer than the {bits} bits"), |m, _| {
            m.store_map(objects(tagging), X0, map)
        });
    }
}

#[test]
fn a_stack_map_that_would_mislead_the_collector_is_refused() {
    let in_frame = |cause: &str, emit: &dyn Fn(&mut MacroAssembler, SafepointCalls, Label)| {
        refused(cause, |m, l| {
            let frame = m.enter_frame(FrameLayout::new());
            emit(m, SafepointCalls::new(STACK, l), l);
            m.return_from(&frame);
            m.end_frame(frame);
        })
    };
    in_frame(
        "x16, a free scratch register, which `poll`",
        &|m, calls, _| {
            m.stack_map([X16.into()]);
            m.poll(calls, Poll::Flag(ROOT));
        },
    );
    in_frame(
        "x17, a free scratch register, which `deopt_exit`",
        &|m, calls, _| {
            m.stack_map([W17.into()]);
            let exit = m.deopt_exit(calls, 1);
            m.cbz(X0, exit);
        },
    );
    const BARRIER: WriteBarrier = WriteBarrier {
        filter: BarrierFilter::All,
        ..WriteBarrier::V8
    };
    let barriers: [Emit; 4] = [
        |m, l| m.record_write_field(BARRIER, l, X0, 8, X1, SmiCheck::Needed),
        |m, l| m.log_old_field(BARRIER, l, X0, 8, SmiCheck::Needed),
        |m, l| m.release_value(RefCounts::CPYTHON, l, X0, SmiCheck::Needed),
        |m, l| m.remember_slot(StoreBuffer::v8(ROOTS.address(4)), l, X0),
    ];
    for barrier in barriers {
        for is_map in [true, false] {
            in_frame("is no safepoint", &|m, calls, l| {
                match is_map {
                    true => m.stack_map([X19.into()]),
                    false => m.lazy_exit(calls, 1),
                }
                barrier(m, l);
                m.call(l);
            });
        }
    }
}
