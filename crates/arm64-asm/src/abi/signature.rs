//! The type of a whole function.

use alloc::vec::Vec;

use super::{CType, Location, Locator};
use crate::Platform;

/// The parameters and the result of a C function; for a variadic one, of one call to it.
///
/// ```
/// # use arm64_asm::abi::{CType, Signature};
/// // printf("%d %g", 1, 2.0)
/// let printf = Signature::new([CType::I64], CType::I32).variadic([CType::I32, CType::F64]);
/// assert_eq!((printf.parameters().len(), printf.named()), (3, Some(1)));
/// ```
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    parameters: Vec<CType>,
    named: Option<usize>,
    result: CType,
}

/// `clone_from` reuses the memory, as a derived one would not.
impl Clone for Signature {
    fn clone(&self) -> Self {
        Self {
            parameters: self.parameters.clone(),
            ..*self
        }
    }

    fn clone_from(&mut self, source: &Self) {
        self.parameters.clone_from(&source.parameters);
        (self.named, self.result) = (source.named, source.result);
    }
}

/// Where a convention puts everything in a [`Signature`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Locations {
    /// One for each parameter.
    pub parameters: Vec<Location>,
    /// The result's.
    pub result: Location,
    /// The stack that the arguments take, rounded up to 16 bytes.
    pub stack_bytes: usize,
}

impl Signature {
    /// A function that is not variadic. If it returns nothing, `result` is [`CType::Void`].
    pub fn new(parameters: impl IntoIterator<Item = CType>, result: CType) -> Self {
        Self {
            parameters: Vec::from_iter(parameters),
            named: None,
            result,
        }
    }

    /// Ends the parameters with `...`, for which the call passes `arguments`.
    #[must_use]
    pub fn variadic(mut self, arguments: impl IntoIterator<Item = CType>) -> Self {
        self.named.get_or_insert(self.parameters.len());
        self.parameters.extend(arguments);
        self
    }

    /// The named parameters, and then the variadic arguments.
    pub fn parameters(&self) -> &[CType] {
        &self.parameters
    }

    /// How many parameters come before the `...`, if there is one.
    pub fn named(&self) -> Option<usize> {
        self.named
    }

    /// What the function returns.
    pub fn result(&self) -> CType {
        self.result
    }

    /// Where the arguments and the result are on `platform`.
    pub fn locate(&self, platform: Platform) -> Locations {
        let mut locator = Locator::new(platform, self.named);
        Locations {
            parameters: Vec::from_iter(self.parameters.iter().map(|&ty| locator.argument(ty))),
            result: Locator::result(platform, self.result),
            stack_bytes: locator.stack_bytes(),
        }
    }
}
