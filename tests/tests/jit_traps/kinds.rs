//! Accesses, `udf` and `brk`, and the state in which the code goes on.

use super::*;

#[test]
fn udf_brk_and_hlt_trap_with_their_numbers() {
    for machine in machines() {
        // Windows gives each of 0xf000, 0xf001 and 0xf004 an exception code of its own.
        for number in [0_u16, 1, 0x3e8, 0xf000, 0xf001, 0xf004, 0xffff] {
            let udf = install_site(&machine, |asm| asm.udf(imm(number)));
            assert_eq!(run(&machine, &udf, 0), Err(TrapKind::Undefined(number)));
            let brk = install_site(&machine, |asm| asm.brk(imm(number)));
            assert_eq!(run(&machine, &brk, 0), Err(TrapKind::Breakpoint(number)));
            assert_eq!(machine.take_trap(), None);
        }
        let hlt = install_site(&machine, |asm| asm.hlt(3));
        assert_eq!(run(&machine, &hlt, 0), Err(TrapKind::Halt(3)));
    }
}

#[test]
fn each_kind_of_access_traps_only_in_the_guard() {
    let accesses: [fn(&mut Assembler); 9] = [
        load,
        |asm| asm.ldrb(W0, X0.at(0)),
        |asm| asm.str(XZR, X0.at(0)),
        |asm| asm.ldp(X0, X1, X0.at(0)),
        |asm| asm.stp(XZR, XZR, X0.post_index(16)),
        |asm| asm.ldr(Q0, X0.at(0)),
        |asm| asm.ldar(X0, X0.at(0)),
        |asm| asm.stlr(XZR, X0.at(0)),
        |asm| asm.ldxr(X0, X0.at(0)),
    ];
    for machine in machines() {
        let memory = one_page(&machine);
        let end = memory.address() + PAGE as u64;
        for access in accesses {
            let function = install_site(&machine, access);
            run(&machine, &function, end - 16).unwrap();
            for address in [end, end + 3 * PAGE as u64 - 16] {
                assert_eq!(run(&machine, &function, address), out_of_bounds(address));
            }
        }
        let function = install_site(&machine, load);
        let across = run(&machine, &function, end - 1);
        assert!((end - 1..end + 7).any(|byte| across == out_of_bounds(byte)));
    }
}

// Windows does not ignore an address's top byte.
#[cfg(not(windows))]
#[test]
fn the_address_has_no_tag() {
    for machine in machines() {
        let memory = machine.reserve(PAGE).unwrap();
        let (function, address) = (install_site(&machine, load), memory.address());
        let tagged = address | 0x5a << 56;
        assert_eq!(run(&machine, &function, tagged), out_of_bounds(address));
    }
}

#[test]
fn only_the_pc_changes() {
    let general = || RegList::from_masks(0x3fffc, 0).general();
    let vector = || RegList::from_masks(0, 0xffff_00ff).vector();
    let instructions: [fn(&mut Assembler); 3] = [
        |asm| asm.ldr(X2, X1.pre_index(8)),
        |asm| asm.udf(0),
        |asm| asm.brk(0),
    ];
    for (machine, instruction) in machines()
        .iter()
        .flat_map(|it| instructions.map(|i| (it, i)))
    {
        let code = assemble(machine.target(), |asm| {
            let trapped = asm.label();
            for register in vector() {
                asm.movz(X2, imm(200 + register.number()));
                asm.fmov(register.d(), X2);
            }
            general().for_each(|register| asm.movz(register, imm(100 + register.number())));
            asm.cmp(X2, X3);
            asm.trap_site(trapped);
            instruction(asm);
            asm.ret();
            asm.bind(trapped);
            asm.str(X1, X0.post_index(8));
            general().for_each(|register| asm.str(register, X0.post_index(8)));
            vector().for_each(|register| asm.str(register.d(), X0.post_index(8)));
            asm.mrs(X2, SysReg::NZCV);
            asm.str(X2, X0.at(0));
            asm.ret();
        });
        let (function, memory) = (
            machine.install(&code).unwrap(),
            machine.reserve(PAGE).unwrap(),
        );
        let mut expected = vec![memory.address()];
        expected.extend(general().map(|register| 100 + u64::from(register.number())));
        expected.extend(vector().map(|register| 200 + u64::from(register.number())));
        expected.push(1 << 31);
        let mut found = vec![0; expected.len()];
        // SAFETY: the code writes as many words as are expected.
        unsafe { function.call::<()>((found.as_mut_ptr(), memory.address())) }.unwrap();
        assert_eq!(found, expected, "{machine:?}");
    }
}

/// `brk` is a landing pad, and leaves PSTATE.BTYPE set for the label, which is none.
#[cfg(target_arch = "aarch64")]
#[test]
fn the_label_needs_no_landing_pad() {
    let memory = arm64_jit::CodeMemory::new(arm64_jit::Options::new().guarded(true)).unwrap();
    let function = (memory.install(&with_site(Target::host(), |asm| asm.brk(1)))).unwrap();
    // SAFETY: it has this type.
    assert_eq!(unsafe { function.call::<u64>(()) }, TRAPPED);
}

#[cfg(all(target_arch = "aarch64", windows))]
#[test]
fn a_brk_that_windows_keeps_is_refused() {
    let code = with_site(Target::host(), |asm| asm.brk(0xf003));
    let error = Machine::new().install(&code).unwrap_err().to_string();
    assert!(error.contains("brk #0xf003"), "{error}");
}
