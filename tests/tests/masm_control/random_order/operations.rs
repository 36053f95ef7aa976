//! What the random programs are made of.

use arm64_masm::runtime::SavedFloats;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// What an ordinary frame has where a VM's frame has its marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookalike {
    None,
    Entry,
    Adaptor,
}

/// When an ordinary frame gets its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sizing {
    Fixed,
    Growing,
    /// It also addresses a stack argument.
    GrowingWithArguments,
}

/// A barrier that calls its stub. All but the first do so from cold code.
#[derive(Clone, Copy, Debug)]
pub enum BarrierKind {
    InLine,
    InColdCode,
    OldValue,
    Release,
}

/// A way to stop in Rust that needs a walk with the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Collects in a poll that is armed.
    Poll,
    /// Collects through the runtime.
    Call,
    /// Rust builds the frame anew, and goes on after the exit.
    EagerExit,
    /// Both of the last two.
    LazyExit,
}

#[derive(Clone, Debug)]
pub enum Operation {
    EnterFrame {
        words: usize,
        saves: usize,
        is_signed: bool,
        lookalike: Lookalike,
        sizing: Sizing,
    },
    EnterVmFrame,
    EnterInternalFrame,
    EnterExitFrame(SavedFloats, usize),
    LeaveFrame,
    LeaveVmFrame,
    LeaveExitFrame,
    /// Logs a local of the ordinary frame.
    ReadLocal(usize),
    /// Adds a local of so many words to a growing frame, and has an object in the first for a moment.
    AddLocal(usize),
    /// Copies two words to the last of them.
    OverrunLocals,
    Push(usize),
    Claim(usize),
    /// Logs and drops what was pushed last.
    Pop,
    PushHandler,
    PopHandler,
    PushSafepoint,
    /// Collects through the runtime, with so many arguments.
    CallRuntime {
        count: usize,
        pushes_each: bool,
    },
    /// Collects in a function of the VM's, which expects another number of arguments or not.
    Invoke(usize),
    TailCallRuntime,
    /// Collects through `call_c`, in an exit frame.
    Collect,
    /// Takes a result in d0, and logs it or not.
    CallC {
        uses_result: bool,
    },
    /// Borrows a register across a runtime call, and writes it again before it is read or not.
    Borrow {
        is_rewritten: bool,
    },
    Barrier(BarrierKind),
    /// A return that is jumped over.
    EarlyReturn,
    WithExitFrame(SavedFloats, Vec<Step>),
    /// Code after the function's end.
    SlowPath(Vec<Step>),
    /// The same, written as cold code.
    Cold(Vec<Step>),
    /// A branch to a trap stub, which is not taken.
    Trap(u16),
    /// With a stack map, it also has an object in a register.
    Safepoint {
        stop: Stop,
        has_map: bool,
    },
    /// Two rounds of a loop, which may be entered at its end.
    Loop {
        is_rotated: bool,
        body: Vec<Step>,
    },
    /// A body that ends in a throw.
    Try(Vec<Step>),
}

#[derive(Clone, Debug)]
pub struct Step {
    pub operation: Operation,
    /// Whether it is compiled even where it is a mistake.
    pub is_forced: bool,
}

pub fn has_internal_frame(steps: &[Step]) -> bool {
    use Operation::*;
    steps.iter().any(|step| match &step.operation {
        WithExitFrame(_, body) | SlowPath(body) | Cold(body) | Loop { body, .. } | Try(body) => {
            has_internal_frame(body)
        }
        other => matches!(other, EnterInternalFrame),
    })
}

fn floats() -> impl Strategy<Value = SavedFloats> {
    select(&[
        SavedFloats::None,
        SavedFloats::Doubles,
        SavedFloats::Vectors,
    ])
}

fn stops() -> impl Strategy<Value = Stop> {
    select(&[Stop::Poll, Stop::Call, Stop::EagerExit, Stop::LazyExit])
}

fn simple_operation() -> impl Strategy<Value = Operation> {
    use BarrierKind::*;
    use Operation::*;
    let lookalike = select(&[Lookalike::None, Lookalike::Entry, Lookalike::Adaptor]);
    let sizing = select(&[
        Sizing::Fixed,
        Sizing::Fixed,
        Sizing::Growing,
        Sizing::GrowingWithArguments,
    ]);
    let frame = (0..7_usize, 0..3_usize, any::<bool>(), lookalike, sizing);
    let plain = [
        LeaveFrame,
        LeaveVmFrame,
        LeaveExitFrame,
        EnterInternalFrame,
        OverrunLocals,
        Pop,
        Pop,
        PushHandler,
        PopHandler,
        PushSafepoint,
        TailCallRuntime,
        Collect,
        Collect,
        EarlyReturn,
    ];
    prop_oneof![
        14 => select(plain.to_vec()),
        2 => select(&[InLine, InColdCode, OldValue, Release]).prop_map(Barrier),
        2 => Just(EnterVmFrame),
        4 => frame.prop_map(|(words, saves, is_signed, lookalike, sizing)| EnterFrame {
            words,
            saves,
            is_signed,
            lookalike,
            sizing,
        }),
        1 => (floats(), 0..4_usize).prop_map(|(floats, extra)| EnterExitFrame(floats, extra)),
        3 => (0..6_usize).prop_map(ReadLocal),
        2 => select(&[1, 2, 3, 40]).prop_map(AddLocal),
        1 => (0..2_u16).prop_map(Trap),
        6 => (stops(), any::<bool>()).prop_map(|(stop, has_map)| Safepoint { stop, has_map }),
        2 => (1..4_usize).prop_map(Push),
        1 => (1..4_usize).prop_map(Claim),
        3 => (0..4_usize, any::<bool>())
            .prop_map(|(count, pushes_each)| CallRuntime { count, pushes_each }),
        1 => (0..4_usize).prop_map(Invoke),
        1 => any::<bool>().prop_map(|uses_result| CallC { uses_result }),
        1 => any::<bool>().prop_map(|is_rewritten| Borrow { is_rewritten }),
    ]
}

fn list(
    operation: impl Strategy<Value = Operation>,
    most: usize,
) -> impl Strategy<Value = Vec<Step>> {
    let step = (operation, prop::bool::weighted(0.06));
    let step = step.prop_map(|(operation, is_forced)| Step {
        operation,
        is_forced,
    });
    vec(step, 0..most)
}

fn nesting(body: BoxedStrategy<Vec<Step>>) -> impl Strategy<Value = Operation> {
    use Operation::*;
    prop_oneof![
        16 => simple_operation(),
        1 => (floats(), body.clone()).prop_map(|(floats, body)| WithExitFrame(floats, body)),
        1 => body.clone().prop_map(SlowPath),
        1 => body.clone().prop_map(Cold),
        1 => (any::<bool>(), body.clone()).prop_map(|(is_rotated, body)| Loop { is_rotated, body }),
        1 => body.prop_map(Try),
    ]
}

pub fn steps() -> impl Strategy<Value = Vec<Step>> {
    let innermost = list(simple_operation(), 5).boxed();
    let inner = list(nesting(innermost), 6).boxed();
    list(nesting(inner), 24)
}
