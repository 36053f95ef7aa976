//! The code that all functions share: the library's four stubs, and our own.
//!
//! Ours have no frame. Each does the common case and returns, or else pushes its operands and
//! *jumps* to a service, which so returns to the function, and finds the position of its call.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::layout::*;
use crate::runtime::Services;
use crate::syntax::{Binary, Unary};

/// How much of the stack a script may use, apart from its last frame.
const STACK_BYTES: i64 = 1 << 20;

pub struct Stubs {
    pub runtime: RuntimeCalls,
    pub record_write: Label,
    pub call: Label,
    pub truth: Label,
    pub unary: Vec<Label>,
    pub binary: Vec<Label>,
    pub get_length: Label,
    pub get_property: Label,
    pub set_property: Label,
    pub get_element: Label,
    pub set_element: Label,
    pub append: Label,
    pub enumerable_map: Label,
}

pub struct StubWriter<'a> {
    pub masm: &'a mut MacroAssembler,
    pub services: Services,
    runtime: RuntimeCalls,
}

impl Stubs {
    /// Emits them all, the entry stub first, and selects the VM's stack pointer.
    pub fn emit(masm: &mut MacroAssembler, services: Services) -> Self {
        let [c_entry, adaptor, record_write] = [(); 3].map(|()| masm.label());
        let invocations = InvokeLayout {
            stack: STACK,
            adaptor: adaptor.into(),
        };
        masm.entry_stub(
            EXITS,
            Some(EXCEPTIONS),
            &[(ROOTS.register, X4.into())],
            |masm| {
                masm.sub(X2, STACK.stack_pointer, STACK_BYTES);
                masm.store_word(X2, Root::StackLimit.address());
                masm.invoke_function(invocations, CALLEES, Invoke::Call, X1, X0);
            },
        );
        masm.bind(c_entry);
        masm.c_entry_stub(EXITS, Some(EXCEPTIONS), SavedFloats::None, Root::Vm.word());
        masm.bind(adaptor);
        masm.arguments_adaptor_stub(STACK, Root::Undefined.word());
        masm.bind(record_write);
        masm.store_buffer_stub(STORE_BUFFER, services.on_full_buffer, Root::Vm.word());

        masm.set_stack_pointer(STACK.stack_pointer);
        let runtime = RuntimeCalls::new(STACK, c_entry);
        let mut writer = StubWriter {
            masm,
            services,
            runtime,
        };
        let box_number = writer.stub(StubWriter::box_number);
        let get_property = writer.stub(StubWriter::get_property);
        let set_element = writer.stub(|it| it.set_element(record_write));
        let unary = Unary::ALL
            .iter()
            .map(|&op| writer.stub(|it| it.unary(op, box_number)));
        let unary = unary.collect();
        let binary = Binary::ALL
            .iter()
            .map(|&op| writer.stub(|it| it.binary(op, box_number)));
        Self {
            runtime,
            record_write,
            unary,
            binary: binary.collect(),
            get_property,
            set_element,
            call: writer.stub(|it| it.call(invocations)),
            truth: writer.stub(StubWriter::truth),
            get_length: writer.stub(|it| it.get_length(get_property)),
            set_property: writer.stub(|it| it.set_property(record_write)),
            get_element: writer.stub(|it| it.get_element(box_number)),
            append: writer.stub(|it| it.append(set_element)),
            enumerable_map: writer.stub(StubWriter::enumerable_map),
        }
    }
}

fn jump_unless(masm: &mut MacroAssembler, value: XReg, expected: Type, target: Label) {
    masm.jump_if_smi(value, target);
    masm.jump_if_not_object_type(TYPES, value, expected as u32, target);
}

/// If the cache in x2 knows the map of x1, points x3 to its properties and x4 to the one wanted,
/// as if that were the first.
fn find_property(masm: &mut MacroAssembler, miss: Label) {
    masm.ldr(X3, field(X2, cache::SEEN_MAP));
    masm.jump_if_not_map(OBJECTS, X1, X3.into(), SmiCheck::Needed, miss);
    masm.ldr(X3, field(X1, object::PROPERTIES));
    masm.ldr(X4, field(X2, cache::INDEX));
    masm.add_smi_index(SMI, X4, X3, X4);
}

/// If x1 is an array and x2 a small integer, loads the list into x3, the place of the element as if
/// it were the first into x4, the length into x5 and the kind into x6.
fn find_element(masm: &mut MacroAssembler, slow: Label) {
    jump_unless(masm, X1, Type::Array, slow);
    masm.jump_if_not_smi(X2, slow);
    masm.ldr(X3, field(X1, array::ELEMENTS));
    masm.add_smi_index(SMI, X4, X3, X2);
    masm.ldr(X5, field(X1, array::LENGTH));
    masm.load_elements_kind(KINDS, X6, X1);
}

/// Stores x0 in the word of the list in x3 that x4 has found.
fn store_item(masm: &mut MacroAssembler, record_write: Label) {
    masm.add(X4, X4, TAGGING.displacement(item(0)));
    masm.str(X0, X4.at(0));
    masm.record_write(BARRIER, record_write, X3, X4, X0, SmiCheck::Needed);
}

impl StubWriter<'_> {
    fn stub(&mut self, body: impl FnOnce(&mut Self)) -> Label {
        let start = self.masm.label();
        self.masm.bind(start);
        body(self);
        start
    }

    /// Lets `service` finish the work.
    pub fn hand_over(&mut self, service: RuntimeFunction, arguments: &[XReg]) {
        for &argument in arguments {
            self.masm.push(argument);
        }
        self.masm
            .tail_call_runtime(self.runtime, service, arguments.len());
    }

    /// Goes to the function in x1, through the adaptor if it does not take x0 arguments.
    fn call(&mut self, invocations: InvokeLayout) {
        let other = self.masm.label();
        jump_unless(self.masm, X1, Type::Function, other);
        self.masm
            .invoke_function(invocations, CALLEES, Invoke::Jump, X1, X0);
        self.masm.bind(other);
        self.hand_over(self.services.not_callable, &[X1]);
    }

    fn get_length(&mut self, get_property: Label) {
        jump_unless(self.masm, X1, Type::Array, get_property);
        self.masm.ldr(X0, field(X1, array::LENGTH));
        self.masm.ret();
    }

    fn get_property(&mut self) {
        let miss = self.masm.label();
        find_property(self.masm, miss);
        self.masm.ldr(X0, field(X4, item(0)));
        self.masm.ret();
        self.masm.bind(miss);
        self.hand_over(self.services.get_property, &[X1, X2]);
    }

    fn set_property(&mut self, record_write: Label) {
        let miss = self.masm.label();
        find_property(self.masm, miss);
        store_item(self.masm, record_write);
        self.masm.ret();
        self.masm.bind(miss);
        self.hand_over(self.services.set_property, &[X1, X2, X0]);
    }

    fn get_element(&mut self, box_number: Label) {
        let masm = &mut *self.masm;
        let (has_doubles, slow) = (masm.label(), masm.label());
        find_element(masm, slow);
        // Without its sign, a negative index is too large.
        masm.compare_and_branch(X2, X5, Cond::Hs, slow);
        masm.compare_and_branch(X6, Kind::Double as i64, Cond::Eq, has_doubles);
        masm.ldr(X0, field(X4, item(0)));
        masm.ret();
        masm.bind(has_doubles);
        masm.ldr(D0, field(X4, item(0)));
        masm.b(box_number);
        masm.bind(slow);
        self.hand_over(self.services.get_element, &[X1, X2]);
    }

    fn set_element(&mut self, record_write: Label) {
        let masm = &mut *self.masm;
        let [has_doubles, store, stored, unfit, slow, call] = [(); 6].map(|()| masm.label());
        find_element(masm, slow);
        // The index may be the length, if the list has room for one more.
        masm.compare_and_branch(X2, X5, Cond::Hi, slow);
        masm.ldr(X7, field(X3, list::CAPACITY));
        masm.compare_and_branch(X2, X7, Cond::Hs, unfit);
        masm.compare_and_branch(X6, Kind::Double as i64, Cond::Eq, has_doubles);
        masm.jump_if_smi(X0, store);
        masm.compare_and_branch(X6, Kind::Smi as i64, Cond::Eq, unfit);
        masm.bind(store);
        store_item(masm, record_write);
        masm.b(stored);
        masm.bind(has_doubles);
        masm.store_double_element(NUMBERS, X0, X3, item(0), X2, unfit);
        masm.bind(stored);
        masm.mov_smi(SMI, X7, 1);
        masm.add(X7, X2, X7);
        masm.cmp(X7, X5);
        masm.mov_if(X5, X7, Cond::Hi);
        masm.str(X5, field(X1, array::LENGTH));
        masm.ret();

        // The array must grow or change its kind. While it is young, a memento follows it, and
        // leads to the site that should hear of a change.
        masm.bind(unfit);
        masm.test_for_memento(MEMENTOS, X1);
        masm.b_cond(Cond::Ne, slow);
        masm.ldr(X3, field(X1, array::SIZE + memento::SITE));
        masm.b(call);
        masm.bind(slow);
        masm.mov(X3, 0);
        masm.bind(call);
        self.hand_over(self.services.set_element, &[X1, X2, X0, X3]);
    }

    /// Appends x0 to the array in x1.
    fn append(&mut self, set_element: Label) {
        let other = self.masm.label();
        jump_unless(self.masm, X1, Type::Array, other);
        self.masm.ldr(X2, field(X1, array::LENGTH));
        self.masm.b(set_element);
        self.masm.bind(other);
        self.hand_over(self.services.cannot_push, &[X1]);
    }

    /// Returns the map of the object in x0, with its enum cache filled.
    fn enumerable_map(&mut self) {
        let slow = self.masm.label();
        jump_unless(self.masm, X0, Type::Object, slow);
        self.masm.check_enum_cache(ENUM_CACHES, X1, X0, slow);
        self.masm.mov(X0, X1);
        self.masm.ret();
        self.masm.bind(slow);
        self.hand_over(self.services.enumerate, &[X0]);
    }
}
