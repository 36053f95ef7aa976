//! What is on the stack, and which operations are mistakes there.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::operations::{Operation, Stop};

/// What each collection adds to the address of every object.
pub const EPOCH: u64 = 1 << 32;

/// An object's tagged address before any collection.
#[derive(Clone, Copy, Debug)]
pub struct Object(pub u64);

impl Object {
    pub const STALE: u64 = 0xdead1;
}

#[derive(Clone, Debug)]
pub enum Layer {
    Frame {
        /// The distance from x29 to the CFA.
        bytes: u64,
        is_plain: bool,
        is_growing: bool,
        /// Each with its object, unless it has something else.
        locals: Vec<(Mem, Option<Object>)>,
    },
    /// With its function or code object, and where that is.
    VmFrame(Object, Mem),
    ExitFrame(ExitFrame, SavedFloats),
    /// In the order of pushing.
    Values(Vec<Object>),
    Safepoint(Object),
    Handler,
}

impl Layer {
    pub fn is_frame(&self) -> bool {
        matches!(
            self,
            Self::Frame { .. } | Self::VmFrame(..) | Self::ExitFrame(..)
        )
    }

    fn objects(&self) -> Vec<Object> {
        match self {
            Self::Frame { locals, .. } => locals.iter().filter_map(|local| local.1).collect(),
            Self::VmFrame(object, _) | Self::Safepoint(object) => vec![*object],
            Self::Values(objects) => objects.clone(),
            Self::ExitFrame(..) | Self::Handler => vec![],
        }
    }
}

pub enum Verdict {
    Right,
    Mistake(&'static str),
    /// It has no meaning here, or is a mistake that an assembler cannot see.
    Skipped,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub stack: StackLayout,
    pub layers: Vec<Layer>,
    /// How many of them belong to the code around the body that is being compiled.
    pub floor: usize,
    pub is_in_body: bool,
    /// Whether a body that no branch has led to yet is around the code.
    pub is_in_rotated_loop: bool,
    /// Whether a frame that was sure to be the function's outermost has been left.
    pub has_left_frame: bool,
    /// Code with an internal frame may be a piece of a function, whose x30 means nothing.
    pub has_internal_frame: bool,
    /// Whether the walk looks up return addresses, so that none may be stale.
    pub has_stops: bool,
}

impl Model {
    pub fn frame(&self) -> Option<&Layer> {
        self.layers.iter().rfind(|layer| layer.is_frame())
    }

    /// Whether the body may leave the innermost frame.
    pub fn owns_frame(&self) -> bool {
        self.layers[self.floor..].iter().any(Layer::is_frame)
    }

    pub fn is_in_exit_frame(&self) -> bool {
        matches!(self.frame(), Some(Layer::ExitFrame(..)))
    }

    pub fn locals(&self) -> &[(Mem, Option<Object>)] {
        let locals = self.layers.iter().find_map(|layer| match layer {
            Layer::Frame { locals, .. } => Some(&locals[..]),
            _ => None,
        });
        locals.unwrap_or_default()
    }

    /// The slots of the innermost frame that have objects, unless it has pushed some.
    pub fn slots(&self) -> Option<Vec<Mem>> {
        match self
            .layers
            .iter()
            .rfind(|it| !matches!(it, Layer::Handler))?
        {
            Layer::Frame { locals, .. } => Some(
                locals
                    .iter()
                    .filter(|it| it.1.is_some())
                    .map(|it| it.0)
                    .collect(),
            ),
            &Layer::VmFrame(_, slot) => Some(vec![slot]),
            _ => None,
        }
    }

    pub fn roots(&self) -> Vec<u64> {
        let objects = self.layers.iter().flat_map(Layer::objects);
        objects.map(|object| object.0).collect()
    }

    pub fn judge(&self, operation: &Operation) -> Verdict {
        use Operation::*;
        use Verdict::*;
        let (frame, is_on_sp) = (self.frame(), self.stack.stack_pointer == SP);
        let top = self.layers[self.floor..].last();
        let is_in_exit_frame = self.is_in_exit_frame();
        let is_ordinary = matches!(frame, Some(Layer::Frame { .. }));
        let right_if = |is_right| if is_right { Right } else { Skipped };
        match operation {
            Safepoint { .. } if !self.has_stops || frame.is_none() => Skipped,
            // In a loop that is entered at its end, the frame is only presumed.
            Safepoint { .. } if is_in_exit_frame && self.is_in_rotated_loop => Skipped,
            Safepoint {
                stop: Stop::Call,
                has_map: false,
            } => Skipped,
            Safepoint { .. } if is_in_exit_frame => Mistake("a walk would not see the call"),
            EnterInternalFrame | EnterExitFrame(..) if self.has_stops && frame.is_some() => Skipped,
            // An exit frame selects sp.
            EnterVmFrame
            | EnterInternalFrame
            | EnterExitFrame(..)
            | WithExitFrame(..)
            | CallRuntime { .. }
            | Invoke(_)
            | Borrow { .. }
                if is_in_exit_frame && !is_on_sp =>
            {
                Mistake("the VM's stack pointer is not selected")
            }
            // A function has one prologue, before any loop or slow path.
            EnterFrame { .. } => right_if(is_on_sp && self.layers.is_empty() && !self.is_in_body),
            EnterVmFrame => right_if(frame.is_none() && !self.is_in_body),
            EnterInternalFrame | EnterExitFrame(..) => right_if(!self.is_in_rotated_loop),

            LeaveFrame | LeaveVmFrame | LeaveExitFrame if frame.is_none() => match operation {
                LeaveVmFrame if self.has_left_frame => Mistake("the frame is left twice"),
                _ => Skipped,
            },
            LeaveFrame if is_ordinary => right_if(self.owns_frame()),
            LeaveFrame if self.locals().is_empty() => Skipped,
            LeaveVmFrame if matches!(frame, Some(Layer::VmFrame(..))) => {
                right_if(self.owns_frame())
            }
            LeaveVmFrame if matches!(frame, Some(Layer::Frame { is_plain: true, .. })) => Skipped,
            LeaveExitFrame if is_in_exit_frame => right_if(self.owns_frame()),
            LeaveFrame | LeaveVmFrame | LeaveExitFrame => Mistake("another frame is open"),

            ReadLocal(_) | OverrunLocals if self.locals().is_empty() => Skipped,
            ReadLocal(_) if is_ordinary => Right,
            ReadLocal(_) => Mistake("x29 does not point to the frame of the local"),
            OverrunLocals if is_ordinary && self.locals().len() % 2 == 0 => {
                Mistake("the saved x29 is overwritten")
            }
            OverrunLocals => Skipped,
            AddLocal(_) => right_if(matches!(
                frame,
                Some(Layer::Frame {
                    is_growing: true,
                    ..
                })
            )),

            // No collector reads what an exit frame has pushed for Rust.
            Push(_) | PushSafepoint => right_if(!is_in_exit_frame),
            Claim(_) => right_if(matches!(frame, Some(Layer::VmFrame(..)))),
            Pop => right_if(matches!(top, Some(Layer::Values(_) | Layer::Safepoint(_)))),
            PushHandler | Try(_) => match frame {
                None => Skipped,
                Some(Layer::ExitFrame(..)) => Mistake("a throw would clear the record"),
                Some(Layer::Frame { locals, .. })
                    if self.stack.context.is_some() && locals.len() % 2 == 0 =>
                {
                    Mistake("a throw would overwrite a local")
                }
                Some(_) => Right,
            },
            PopHandler => right_if(matches!(top, Some(Layer::Handler))),

            CallRuntime { .. } | Invoke(_) | CallC { .. } | Borrow { .. } | WithExitFrame(..)
                if frame.is_none() =>
            {
                match self.has_internal_frame {
                    true => Skipped,
                    false => Mistake("the return address is lost"),
                }
            }
            CallRuntime { count, pushes_each } if is_on_sp && *pushes_each && *count > 1 => {
                Mistake("padding is passed")
            }
            Borrow { is_rewritten } if !is_rewritten => Mistake("the borrowed register is lost"),
            TailCallRuntime if frame.is_some() => Mistake("the frame is still open"),
            TailCallRuntime => Skipped,
            Collect => right_if(is_in_exit_frame),
            EarlyReturn => right_if(!self.layers[..self.floor].iter().any(Self::needs_leaving)),
            _ => Right,
        }
    }

    /// `with_exit_frame` leaves its own frame.
    fn needs_leaving(layer: &Layer) -> bool {
        matches!(layer, Layer::ExitFrame(..))
    }
}
