//! What a random program is called by, and what it calls.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::model::Object;
use crate::vm::*;

/// The function's argument.
pub const ARGUMENT: Object = Object(0x101);
pub const VALUES: [XReg; 3] = [X9, X10, X11];
/// An ordinary frame may save them. They are 0, which a collector passes over.
pub const SAVED: [XReg; 2] = [X21, X22];

/// Has the address at which the code goes on after an exit.
pub const RESUME: XReg = X23;

/// The stubs and functions that a program calls.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub vm: &'a Vm,
    /// The address of the word that says how far the objects have moved.
    pub epoch: u64,
    pub runtime: RuntimeCalls,
    /// Its exit frame saves x19 to x28.
    pub saving_runtime: RuntimeCalls,
    pub safepoints: SafepointCalls,
    pub invocations: InvokeLayout,
    /// A function of two parameters that collects.
    pub callee: Label,
    pub barrier_stub: Label,
}

impl<'a> Environment<'a> {
    pub fn new(masm: &mut MacroAssembler, vm: &'a Vm, epoch: u64) -> Self {
        let runtime = vm.runtime_calls(masm, SavedFloats::None);
        let adaptor = aside(masm, |masm| {
            masm.arguments_adaptor_stub(vm.stack, Word::Constant(0));
        });
        let callee = aside(masm, |masm| {
            masm.enter_vm_frame(vm.stack, X1);
            masm.call_runtime(runtime, RuntimeFunction::variadic(Vm::runtime_address()), 0);
            masm.return_from_vm_frame(vm.stack, 2);
        });
        let barrier_stub = aside(masm, |masm| {
            masm.push((X2, X3, X4, X5));
            masm.pop((X5, X4, X3, X2));
            masm.ret();
        });
        let (stack, adaptor) = (vm.stack, adaptor.into());
        Self {
            vm,
            epoch,
            runtime,
            saving_runtime: vm.runtime_calls(masm, ExitFrame::new().saving_registers()),
            safepoints: vm.safepoint_calls(masm),
            invocations: InvokeLayout { stack, adaptor },
            callee,
            barrier_stub,
        }
    }

    pub fn call_with_argument(&self, masm: &mut MacroAssembler, function: Label) {
        SAVED.into_iter().for_each(|saved| masm.mov(saved, 0));
        self.push_arguments(masm, &[ARGUMENT]);
        masm.adr(X3, function);
        masm.invoke_code(self.invocations, Invoke::Call, X3, ParameterCount::Any, 1);
    }

    pub fn load(&self, masm: &mut MacroAssembler, register: XReg, object: Object) {
        masm.load_word(register, Word::At(Address::Absolute(self.epoch)));
        masm.add(register, register, imm(object.0));
    }

    /// Gives the registers that have them.
    pub fn load_all(&self, masm: &mut MacroAssembler, objects: &[Object]) -> &'static [XReg] {
        for (register, &object) in VALUES.into_iter().zip(objects) {
            self.load(masm, register, object);
        }
        &VALUES[..objects.len()]
    }

    pub fn push_arguments(&self, masm: &mut MacroAssembler, objects: &[Object]) {
        let receiver = self.vm.stack.has_receiver.then_some(&XZR);
        let registers = receiver.into_iter().chain(self.load_all(masm, objects));
        masm.push(&Vec::from_iter(registers.copied())[..]);
    }
}
