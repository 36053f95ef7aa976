//! Where a function's arguments and results are.

use alloc::boxed::Box;
use alloc::vec::Vec;

use arm64_asm::Platform;
use arm64_asm::abi::{CALLEE_SAVED, CType, Location, Locator, Signature, Storage};
use arm64_asm::operand::{Extend, RegList, VReg, XReg};
use arm64_asm::registers::*;

use crate::physical::Set;

/// The types and the convention of a function: a [`Signature`], a [`FunctionType`], or a reference
/// to either.
pub trait Prototype {
    #[doc(hidden)]
    fn lay_out(&self, platform: Platform, layout: &mut Layout);
}

/// Where a [`Prototype`] has everything. Other crates cannot name it, and so cannot implement that.
#[derive(Debug, Default)]
pub struct Layout {
    pub(crate) parameters: Vec<Passing>,
    pub(crate) results: Vec<Passing>,
    /// A multiple of 16.
    pub(crate) stack_bytes: usize,
    /// How many of those the function may overwrite. A C caller may keep its own in the rest.
    pub(crate) owned_bytes: usize,
    pub(crate) preserved: RegList,
    pub(crate) flaw: Option<&'static str>,
    /// What it is the layout of, if that is a signature.
    source: Option<Box<(Signature, Platform)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Passing {
    Scalar(Scalar),
    /// In pieces or by its address, as C passes structures.
    Pieces(Location),
}

/// A value in one register or one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Scalar {
    pub ty: CType,
    pub storage: Storage,
    /// How the side that gives it must extend it to 32 bits.
    pub extension: Option<Extend>,
    /// Whether a narrow float travels as a double.
    pub is_promoted: bool,
}

/// Whether users give a value of this type as memory, and not as a register.
pub(crate) fn is_in_memory(ty: CType) -> bool {
    matches!(ty, CType::Composite(_) | CType::I128 | CType::Void)
}

impl Passing {
    pub fn ty(&self) -> CType {
        match self {
            Self::Scalar(scalar) => scalar.ty,
            Self::Pieces(location) => location.ty(),
        }
    }
}

impl From<Location> for Passing {
    #[inline]
    fn from(location: Location) -> Self {
        let (ty, mut pieces) = (location.ty(), location.pieces());
        match (pieces.len(), pieces.next()) {
            (1, Some(piece)) if !is_in_memory(ty) => Self::Scalar(Scalar {
                ty,
                storage: piece.storage,
                extension: location.extension(),
                is_promoted: location.is_promoted_float(),
            }),
            _ => Self::Pieces(location),
        }
    }
}

impl Layout {
    fn begin(&mut self, preserved: RegList) {
        self.source = None;
        self.parameters.clear();
        self.results.clear();
        (self.stack_bytes, self.owned_bytes) = (0, 0);
        (self.preserved, self.flaw) = (preserved, None);
    }
}

impl<P: Prototype> Prototype for &P {
    #[inline]
    fn lay_out(&self, platform: Platform, layout: &mut Layout) {
        P::lay_out(self, platform, layout);
    }
}

impl Prototype for Signature {
    fn lay_out(&self, platform: Platform, layout: &mut Layout) {
        // Calls often follow others of their type.
        if matches!(layout.source.as_deref(), Some((known, on)) if known == self && *on == platform)
        {
            return;
        }
        let source = layout.source.take();
        layout.begin(CALLEE_SAVED);
        let types = self.parameters().iter().copied();
        if (types.clone().chain([self.result()])).any(|ty| ty.size() > CType::MAX_SIZE) {
            layout.flaw = Some("a type is larger than 128 MiB");
            return;
        }
        let mut locator = Locator::new(platform, self.named());
        (layout.parameters).extend(types.map(|ty| Passing::from(locator.argument(ty))));
        if self.result() != CType::Void {
            (layout.results).push(Locator::result(platform, self.result()).into());
        }
        layout.stack_bytes = locator.stack_bytes();
        if layout.stack_bytes > 0 {
            layout.owned_bytes = end_of_stack_arguments(locator);
        }
        let mut source = source.unwrap_or_else(|| Box::new((self.clone(), platform)));
        source.0.clone_from(self);
        source.1 = platform;
        layout.source = Some(source);
    }
}

/// The arguments on the stack end where one more byte would go.
fn end_of_stack_arguments(mut locator: Locator) -> usize {
    loop {
        let piece = locator.argument(CType::U8).pieces().next();
        if let Some(Storage::Stack(offset)) = piece.map(|piece| piece.storage) {
            return offset;
        }
    }
}

/// A calling convention of your own.
///
/// Each value takes the next register of its bank. When there is none, it is on the stack, from sp
/// upwards, in 8 bytes or an aligned 16. The results replace the arguments there.
///
/// ```
/// # use arm64_regalloc::prelude::*;
/// let ours = Convention::new().general_arguments([X2, X3]).preserves([X19]);
/// let swap = ours.function([CType::I64, CType::F64], [CType::F64, CType::I64]);
/// let mut f = FunctionBuilder::new(Target::linux(), swap);
/// f.return_value((f.vector_argument(1).d(), f.argument(0)));
/// # f.finish().unwrap();
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Convention {
    arguments: Registers,
    results: Registers,
    preserved: RegList,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Registers {
    general: Vec<XReg>,
    vector: Vec<VReg>,
}

impl Default for Convention {
    fn default() -> Self {
        Self::new()
    }
}

impl Convention {
    /// Arguments and results in x0 to x7 and v0 to v7. It preserves what C does.
    pub fn new() -> Self {
        let registers = Registers {
            general: [X0, X1, X2, X3, X4, X5, X6, X7].into(),
            vector: [V0, V1, V2, V3, V4, V5, V6, V7].into(),
        };
        Self {
            arguments: registers.clone(),
            results: registers,
            preserved: CALLEE_SAVED,
        }
    }

    /// The registers for integer arguments, in order.
    pub fn general_arguments(mut self, registers: impl IntoIterator<Item = XReg>) -> Self {
        self.arguments.general = Vec::from_iter(registers);
        self
    }

    /// The registers for float and vector arguments, in order.
    pub fn vector_arguments(mut self, registers: impl IntoIterator<Item = VReg>) -> Self {
        self.arguments.vector = Vec::from_iter(registers);
        self
    }

    /// The registers for integer results, in order.
    pub fn general_results(mut self, registers: impl IntoIterator<Item = XReg>) -> Self {
        self.results.general = Vec::from_iter(registers);
        self
    }

    /// The registers for float and vector results, in order.
    pub fn vector_results(mut self, registers: impl IntoIterator<Item = VReg>) -> Self {
        self.results.vector = Vec::from_iter(registers);
        self
    }

    /// The registers that a function gives back unchanged, beside sp and x29. Of a vector register
    /// that is the low 64 bits. None may be for an argument or a result.
    pub fn preserves(mut self, registers: impl Into<RegList>) -> Self {
        self.preserved = registers.into().with(FP);
        self
    }

    /// The type of a function with this convention. Each value is an integer of up to 64 bits, a
    /// float or a vector.
    ///
    /// If the types or the convention cannot be used, the builder that is given the result fails.
    pub fn function(
        &self,
        parameters: impl IntoIterator<Item = CType>,
        results: impl IntoIterator<Item = CType>,
    ) -> FunctionType {
        let (parameters, argument_bytes) = self.arguments.place(parameters);
        let (results, result_bytes) = self.results.place(results);
        let is_composite = |scalar: &Scalar| is_in_memory(scalar.ty);
        let flaw = match parameters.iter().chain(&results).any(is_composite) {
            true => Some("a `Convention` takes only integers of up to 64 bits, floats and vectors"),
            false => self.flaw(),
        };
        FunctionType {
            parameters,
            results,
            stack_bytes: argument_bytes.max(result_bytes).next_multiple_of(16),
            preserved: self.preserved,
            flaw,
        }
    }

    fn flaw(&self) -> Option<&'static str> {
        let (arguments, results) = (self.arguments.list(), self.results.list());
        let special = Set::SCRATCH.list().with(LR);
        let is_short = |registers: &Registers| {
            registers.list().len() < registers.general.len() + registers.vector.len()
        };
        if (arguments | results | self.preserved).has_virtual() {
            Some("a `Convention` takes no virtual register")
        } else if is_short(&self.arguments) || is_short(&self.results) {
            Some("the `Convention` has sp, the zero register, or one register twice")
        } else if !((arguments | results) & self.preserved).is_empty() {
            Some("the `Convention` passes a value in x29, or in a register that it preserves")
        } else if !((arguments | results | self.preserved) & special).is_empty() {
            Some("a `Convention` can neither use nor preserve x16, x17, x30 or v31")
        } else {
            None
        }
    }
}

impl Registers {
    fn list(&self) -> RegList {
        let general = RegList::from_iter(self.general.iter().copied());
        general | self.vector.iter().copied().collect()
    }

    /// Where values of these types go, and how much of the stack they take.
    fn place(&self, types: impl IntoIterator<Item = CType>) -> (Vec<Scalar>, usize) {
        let (mut general, mut vector) = (self.general.iter(), self.vector.iter());
        let mut stack = 0_usize;
        let scalars = Vec::from_iter(types.into_iter().map(|ty| {
            let register = match ty.vector_element() {
                Some(_) => vector.next().copied().map(Storage::Vector),
                None => general.next().copied().map(Storage::General),
            };
            let storage = register.unwrap_or_else(|| {
                let bytes = ty.size().clamp(8, 16);
                stack = stack.next_multiple_of(bytes) + bytes;
                Storage::Stack(stack - bytes)
            });
            Scalar {
                ty,
                storage,
                extension: None,
                is_promoted: false,
            }
        }));
        (scalars, stack)
    }
}

/// The parameters and results of a function with a [`Convention`] of your own; see
/// [`Convention::function`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FunctionType {
    parameters: Vec<Scalar>,
    results: Vec<Scalar>,
    stack_bytes: usize,
    preserved: RegList,
    flaw: Option<&'static str>,
}

impl FunctionType {
    /// The type of each parameter and where it is, for code that is written without the allocator.
    pub fn parameters(&self) -> impl ExactSizeIterator<Item = (CType, Storage)> {
        (self.parameters.iter()).map(|scalar| (scalar.ty, scalar.storage))
    }

    /// The same for each result.
    pub fn results(&self) -> impl ExactSizeIterator<Item = (CType, Storage)> {
        (self.results.iter()).map(|scalar| (scalar.ty, scalar.storage))
    }

    /// The bytes above sp that a caller provides for arguments and results: a multiple of 16.
    pub fn stack_bytes(&self) -> usize {
        self.stack_bytes
    }
}

impl Prototype for FunctionType {
    fn lay_out(&self, _: Platform, layout: &mut Layout) {
        layout.begin(self.preserved);
        layout.flaw = self.flaw;
        if self.flaw.is_none() {
            (layout.parameters).extend(self.parameters.iter().copied().map(Passing::Scalar));
            (layout.results).extend(self.results.iter().copied().map(Passing::Scalar));
            (layout.stack_bytes, layout.owned_bytes) = (self.stack_bytes, self.stack_bytes);
        }
    }
}
