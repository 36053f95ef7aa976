use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::vm::*;

const OLDER: u64 = 0x1234_5670;
const KINDS: [(HandlerKind, u64); 3] = [
    (HandlerKind::Entry, 0),
    (HandlerKind::Catch, 1),
    (HandlerKind::Finally, 2),
];

#[test]
fn a_handler_is_as_drawn_and_popping_unlinks_it() {
    for vm in &Vm::all() {
        let handlers = HandlerLayout {
            table: Some(HandlerTable::V8),
            ..vm.handlers()
        };
        let size = handlers.size() as u64;
        for (kind, bits) in KINDS {
            vm.set(Variable::Handlers, OLDER);
            let (before, after) = vm.run(|masm| {
                masm.push_indexed_try_handler(handlers, kind, X4.into(), 5);
                vm.log_variable(masm, Variable::Handlers);
                vm.log_memory(masm, vm.pointer(), 0, size / 8);
                masm.pop_try_handler(handlers);
            });
            let [context, fp] = if bits == 0 {
                [0, 0]
            } else {
                [vm.context(&before), before.get(FP)]
            };
            let words = [
                before.get(vm.pointer()) - size,
                OLDER,
                before.get(X4),
                5 << 2 | bits,
                context,
                fp,
                0,
            ];
            assert_eq!(vm.take_log(), words[..1 + vm.padded(5) as usize / 8]);
            assert_eq!(vm.get(Variable::Handlers), OLDER);
            vm.assert_kept(&after, &before, RegList::EMPTY);
        }
    }
}

/// Goes some frames deeper, with another context, which also replaces that in the frame.
fn descend(vm: &Vm, masm: &mut MacroAssembler) {
    masm.str(XZR, FP.at(StackLayout::CONTEXT_OFFSET));
    for _ in 0..2 {
        masm.push(X2);
        masm.enter_vm_frame(vm.stack, X1);
    }
    if let Some(context) = vm.stack.context {
        masm.mov(context, 99);
    }
}

#[test]
fn a_throw_reaches_each_handler_in_turn_with_its_frame_and_context() {
    for vm in &Vm::all() {
        vm.set(Variable::Handlers, OLDER);
        let (before, after) = vm.run(|masm| {
            let (outer, inner, popped) = (masm.label(), masm.label(), masm.label());
            masm.enter_vm_frame(vm.stack, X1);
            masm.push_try_handler(vm.handlers(), HandlerKind::Catch, outer);
            masm.push_try_handler(vm.handlers(), HandlerKind::Finally, inner);
            masm.push_try_handler(vm.handlers(), HandlerKind::Catch, popped);
            masm.pop_try_handler(vm.handlers());
            for (label, number) in [(inner, 1), (outer, 2)] {
                descend(vm, masm);
                masm.throw(vm.handlers());
                if number == 1 {
                    masm.bind(popped);
                    vm.log(masm, -1);
                }
                masm.bind(label);
                vm.log(masm, number);
                vm.log(masm, vm.pointer());
                vm.log_memory(masm, FP, StackLayout::CONTEXT_OFFSET.into(), 1);
            }
            masm.leave_vm_frame(vm.stack);
        });
        let (locals, context) = (before.get(vm.pointer()) - 32, vm.context(&before));
        assert_eq!(
            vm.take_log(),
            [1, locals - vm.padded(5), context, 2, locals, context]
        );
        assert_eq!(vm.get(Variable::Handlers), OLDER);
        vm.assert_registers(&after, &before, RegList::EMPTY);
    }
}

#[test]
fn an_uncatchable_throw_stops_only_at_the_newest_entry() {
    for vm in &Vm::all() {
        for passed in 0..3 {
            let (before, after) = vm.run(|masm| {
                let (entry, wrong) = (masm.label(), masm.label());
                masm.push_try_handler(vm.handlers(), HandlerKind::Entry, wrong);
                masm.push_try_handler(vm.handlers(), HandlerKind::Entry, entry);
                for (kind, _) in &KINDS[1..=passed] {
                    masm.push_try_handler(vm.handlers(), *kind, wrong);
                }
                masm.throw_uncatchable(vm.handlers());
                masm.bind(wrong);
                vm.log(masm, -1);
                masm.bind(entry);
                masm.pop_try_handler(vm.handlers());
            });
            let mut expected = before;
            expected.set(FP, 0);
            expected.set(vm.stack.context.unwrap_or(XZR), 0);
            assert_eq!((vm.take_log(), vm.get(Variable::Handlers)), (vec![], 0));
            vm.assert_registers(&after, &expected, RegList::from([LR]));
        }
    }
}

#[test]
fn an_indexed_handler_is_found_through_its_code_object() {
    let other = HandlerTable {
        tagging: Tagging {
            smi: SmiFormat::Shifted31,
            heap_tag: 5,
        },
        table: 0,
        elements: 40,
        instructions: 16,
    };
    let boxed = HandlerTable {
        tagging: Tagging::new(ValueFormat::LUAJIT),
        ..other
    };
    for vm in &Vm::all() {
        for table in [HandlerTable::V8, other, boxed] {
            let handlers = HandlerLayout {
                table: Some(table),
                ..vm.handlers()
            };
            let (array, tag) = (Memory::new(8), table.tagging.encode_object(0));
            let mut labels = vec![];
            let program = vm.program(|masm| {
                let (header, direct) = (masm.label(), masm.label());
                labels = (0..4).map(|_| masm.label()).collect();
                aside(masm, |masm| {
                    masm.align(8);
                    masm.bind(header);
                    masm.data_zeros(table.table as usize);
                    masm.data_u64(array.address(0) + tag);
                    masm.data_zeros((table.instructions - table.table - 8) as usize);
                });
                masm.bind(labels[3]);
                masm.adr(X4, header);
                masm.add(X4, X4, imm(tag));
                masm.enter_vm_frame(vm.stack, X1);
                masm.push_try_handler(handlers, HandlerKind::Catch, direct);
                masm.push_indexed_try_handler(handlers, HandlerKind::Catch, X4.into(), 2);
                masm.push_indexed_try_handler(handlers, HandlerKind::Finally, X4.into(), 0);
                masm.throw(handlers);
                for index in [2, 1, 0] {
                    masm.bind(labels[index]);
                    vm.log(masm, index as i64);
                    masm.throw(handlers);
                }
                masm.bind(direct);
                masm.leave_vm_frame(vm.stack);
            });
            // The code object is in the code, which Linux may map beyond the reach of a NaN box.
            if table == boxed && program.address() >> 47 != 0 {
                let address = program.address();
                assert!(std::panic::catch_unwind(|| table.tagging.encode_object(address)).is_err());
                continue;
            }
            for index in 0..3 {
                let offset = address_of(&program, labels[index]) - address_of(&program, labels[3]);
                let smi = table.tagging.smi.encode(offset as i64).unwrap();
                array.set(table.elements as usize / 8 + index, smi);
            }
            let after = run(&program, &vm.state());
            assert_eq!(vm.take_log(), [0, 2]);
            vm.assert_registers(&after, &vm.state(), RegList::from([X4]));
        }
    }
}

#[test]
fn a_throw_out_of_an_exit_frame_clears_its_record() {
    for vm in &Vm::all() {
        let (before, after) = vm.run(|masm| {
            let caught = masm.label();
            masm.enter_vm_frame(vm.stack, X1);
            masm.push_try_handler(vm.handlers(), HandlerKind::Catch, caught);
            masm.with_exit_frame(vm.exits(), ExitFrame::new(), |masm| {
                vm.log_variable(masm, Variable::TopFrame);
                masm.throw(vm.handlers());
            });
            masm.bind(caught);
            masm.leave_vm_frame(vm.stack);
        });
        let exit_frame = before.get(vm.pointer()) - 32 - vm.padded(5) - 16;
        assert_eq!(vm.take_log(), [exit_frame]);
        assert_eq!(vm.get(Variable::TopFrame), 0);
        vm.assert_registers(&after, &before, RegList::EMPTY);
    }
}

#[test]
fn a_throw_out_of_line_clears_the_record_of_an_exit_frame_too() {
    for vm in &Vm::all() {
        vm.run(|masm| {
            let (failed, caught) = (masm.label(), masm.label());
            masm.enter_vm_frame(vm.stack, X1);
            masm.push_try_handler(vm.handlers(), HandlerKind::Catch, caught);
            masm.with_exit_frame(vm.exits(), ExitFrame::new(), |masm| masm.b(failed));
            masm.brk(0);
            masm.bind(failed);
            masm.throw(vm.handlers());
            masm.bind(caught);
            masm.leave_vm_frame(vm.stack);
        });
        assert_eq!(vm.get(Variable::TopFrame), 0);
    }
}
