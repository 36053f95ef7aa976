//! From a pc to its function, and from x29 to the callers.

use std::cell::RefCell;

use arm64_sim::{CallFrame, Trap};

use super::*;

#[test]
fn each_pc_has_its_function_symbol_marks_and_source_position() {
    for machine in machines() {
        let code = assemble(machine.target(), |asm| {
            let (named, exported) = (asm.named_label("named"), asm.label());
            asm.nop();
            asm.bind(named);
            asm.source_position("a.js", 7);
            asm.mark(1);
            asm.mark(2);
            asm.nop();
            asm.source_position("b.js", 8);
            asm.nop();
            asm.bind(exported);
            asm.export("exported", exported);
            asm.source_position("a.js", 9);
            asm.mark(3);
            asm.ret();
        });
        let expected = [
            (None, vec![], None),
            (Some(("named", 0)), vec![1, 2], Some(("a.js", 7))),
            (Some(("named", 4)), vec![], Some(("b.js", 8))),
            (Some(("exported", 0)), vec![3], Some(("a.js", 9))),
        ];
        let functions = [(); 3].map(|()| machine.install(&code).unwrap());
        for start in functions.iter().map(Function::address) {
            for (pc, expected) in (start..).step_by(4).zip(&expected) {
                let location = machine.locate(pc).unwrap();
                let tags = location.marks().iter().map(|mark| mark.tag()).collect();
                assert_eq!(
                    (location.symbol(), tags, location.source_position()),
                    *expected
                );
                assert_eq!(location.function(), start..start + 16);
                assert_eq!(location.function_marks(), code.marks());
            }
            assert!(machine.locate(start + 16).is_none());
        }
        assert!([0, u64::MAX].iter().all(|&pc| machine.locate(pc).is_none()));

        let pc = functions[0].address() + 8;
        let location = machine.locate(pc).unwrap();
        drop(functions);
        assert_eq!(
            location.to_string(),
            format!("{pc:#x} <named+0x4> (b.js:8)")
        );
        // Another test may have got the address since.
        assert!(
            machine
                .locate(pc)
                .is_none_or(|it| it.symbol() != location.symbol())
        );
    }
}

struct Report {
    machine: Machine,
    found: RefCell<(Option<Trap>, Vec<CallFrame>)>,
}

extern "C" fn report(report: *const Report, frame_pointer: u64) {
    // SAFETY: the test passes its variable, and each function below has a frame.
    let (report, frames) = unsafe { (&*report, (*report).machine.call_frames(frame_pointer)) };
    report
        .found
        .replace((report.machine.take_trap(), frames.collect()));
}

#[test]
fn a_traps_label_can_have_the_host_walk_signed_frames() {
    for machine in machines() {
        let function = |name: &str, body: &dyn Fn(&mut MacroAssembler)| {
            let mut masm = MacroAssembler::new(machine.target());
            let label = masm.named_label(name);
            masm.bind(label);
            let frame = masm.enter_frame(FrameLayout::new().locals(32).with_signed_return());
            body(&mut masm);
            masm.leave_frame(frame);
            masm.ret();
            machine.install(&masm.finish().unwrap()).unwrap()
        };
        let host = machine.host_function(report as extern "C" fn(_, _));
        let inner = function("inner", &|masm| {
            let trapped = masm.label();
            masm.trap_site(trapped);
            masm.udf(5);
            masm.bind(trapped);
            masm.mov(X1, FP);
            masm.call(Absolute(host));
        });
        let caller = |name, callee: &Function, line| {
            function(name, &|masm| {
                masm.mov(X2, imm(callee.address()));
                masm.source_position("calls.js", line);
                masm.mark(line.into());
                masm.blr(X2);
                masm.source_position("calls.js", 99);
            })
        };
        let middle = caller("middle", &inner, 20);
        let outer = caller("outer", &middle, 10);

        let (machine, found) = (machine.clone(), RefCell::default());
        let report = Report { machine, found };
        // SAFETY: the code passes this on to the host function.
        unsafe { outer.call::<()>((&raw const report,)) }.unwrap();
        let (trap, frames) = report.found.take();
        let site = report.machine.locate(trap.unwrap().pc()).unwrap();
        assert_eq!(site.symbol().unwrap().0, "inner");
        let calls = Vec::from_iter(frames.iter().map(CallFrame::call).map(|call| {
            let (name, line) = (call.symbol().unwrap().0, call.source_position().unwrap().1);
            (name, line, call.marks()[0].tag())
        }));
        assert_eq!(calls, [("middle", 20, 20), ("outer", 10, 10)]);
        assert!(frames[0].frame_pointer() + 48 <= frames[1].frame_pointer());
    }
}
