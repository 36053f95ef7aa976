//! Where trap sites meet the macro assembler's expansions and cold code.

use super::*;

fn install(machine: &Machine, emit: impl FnOnce(&mut MacroAssembler)) -> Function {
    let mut masm = MacroAssembler::new(machine.target());
    emit(&mut masm);
    machine.install(&masm.finish().unwrap()).unwrap()
}

#[test]
fn a_load_that_traps_keeps_its_destination() {
    for machine in machines() {
        let memory = one_page(&machine);
        let beyond = memory.address() + 2 * PAGE as u64;
        let loads: [&dyn Fn(&mut MacroAssembler); 2] =
            [&|masm| masm.ldr(X0, Absolute(beyond)), &|masm| {
                masm.ldr(X0, X1.at(70_001))
            }];
        for load in loads {
            let function = install(&machine, |masm| {
                let resume = masm.label();
                masm.trap_site(resume);
                load(masm);
                masm.bind(resume);
                masm.ret();
            });
            // SAFETY: it has this type, and reads guarded memory.
            let result = unsafe { function.call::<u64>((7_u64, memory.address())) };
            assert_eq!((result.unwrap(), machine.take_trap().is_some()), (7, true));
        }
    }

    let mut masm = MacroAssembler::new(Target::linux());
    masm.set_scratch_registers(RegList::EMPTY);
    let resume = masm.label();
    masm.trap_site(resume);
    masm.ldr(X0, X1.at(70_001));
    masm.bind(resume);
    assert_eq!(
        masm.finish().unwrap_err().kind(),
        arm64_masm::ErrorKind::NoScratchRegister
    );
}

#[test]
fn a_shared_stub_is_caught_and_stays_in_its_function() {
    for machine in machines() {
        let function = install(&machine, |masm| {
            let [first, resume, second] = [(); 3].map(|()| masm.label());
            masm.export("first", first);
            masm.export("second", second);
            masm.bind(first);
            let frame = masm.enter_frame(FrameLayout::new().growing());
            let stubs = [X0, X1].map(|register| {
                let stub = masm.trap_stub(TrapStub::caught_udf(9, resume));
                masm.cbnz(register, stub);
                stub
            });
            assert_eq!(stubs[0], stubs[1]);
            masm.bind(resume);
            masm.leave_frame(frame);
            masm.ret();
            masm.bind(second);
            masm.ret();
        });
        // SAFETY: it has this type.
        unsafe { function.call::<()>((0_u64, 1_u64)) }.unwrap();
        let trap = machine.take_trap().unwrap();
        assert_eq!(trap.kind(), TrapKind::Undefined(9));
        assert_eq!(
            machine.locate(trap.pc()).unwrap().symbol().unwrap().0,
            "first"
        );
    }
}
