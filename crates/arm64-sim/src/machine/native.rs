//! The processor, through arm64-jit.

use std::ptr;

use arm64_asm::abi::CType;
use arm64_asm::{Code, Patch, Platform};
use arm64_link::{Batch, Branch, Loader};

use super::{before_call, image};
use crate::call::Request;
use crate::{Arguments, Error, Fault, Value};

#[derive(Clone)]
pub(super) struct Native;

pub(super) struct Function(arm64_jit::Function);

fn refused(error: arm64_jit::Error) -> Error {
    match error {
        arm64_jit::Error::Empty => Error::Empty,
        arm64_jit::Error::Platform(code) => Error::Platform {
            code,
            runner: Platform::HOST,
        },
        arm64_jit::Error::Link(error) => error.into(),
        arm64_jit::Error::Relocation(error) => error.into(),
        arm64_jit::Error::Patch(error) => error.into(),
        other => Error::Native(other.into()),
    }
}

impl Native {
    pub fn new() -> Option<Self> {
        Some(Self)
    }

    pub fn install(&self, code: &Code) -> Result<Function, Error> {
        arm64_jit::install(code).map(Function).map_err(refused)
    }

    pub fn install_all(&self, batch: &Batch<'_>) -> Result<Vec<Function>, Error> {
        let loaded = arm64_jit::Loader::default().load(batch).map_err(refused)?;
        Ok(loaded.into_iter().map(|(_, it)| Function(it)).collect())
    }

    /// # Safety
    ///
    /// As for [`Loader::redirect`].
    pub unsafe fn redirect(&self, branches: &[Branch<'_, Function>]) -> Result<(), Error> {
        let branches = Vec::from_iter(branches.iter().map(|it| it.within(&it.function.0)));
        // SAFETY: the caller's promise.
        unsafe { arm64_jit::Loader::default().redirect(&branches) }.map_err(refused)
    }

    /// # Safety
    ///
    /// As for [`Machine::call`](super::Machine::call).
    #[inline]
    pub unsafe fn call<R: Value, A: Arguments>(
        &self,
        address: u64,
        arguments: A,
    ) -> Result<R, Fault> {
        arm64_jit::synchronize();
        if const { CType::rustc_agrees_on(A::TYPES) && CType::rustc_agrees_on(&[R::TYPE]) } {
            // SAFETY: the caller's promise.
            return Ok(unsafe {
                arguments.pass_to(ptr::with_exposed_provenance(address as usize))
            });
        }
        let request = Request::typed(arguments, R::TYPE);
        // SAFETY: the caller's promise.
        Ok(R::from_bytes(&unsafe {
            self.call_with(address, &request)
        }?))
    }

    /// # Safety
    ///
    /// As for [`Machine::call`](super::Machine::call).
    pub unsafe fn call_with(&self, address: u64, request: &Request) -> Result<Vec<u8>, Fault> {
        // SAFETY: the caller's promise.
        unsafe { image::call(address, request) }.map_err(before_call(address))
    }
}

impl Function {
    pub fn address(&self) -> u64 {
        self.0.address()
    }

    /// # Safety
    ///
    /// As for [`Function::patch`](super::Function::patch).
    pub unsafe fn patch(&self, tag: u64, patch: Patch) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.0.patch(tag, patch) }.map_err(refused)
    }

    /// # Safety
    ///
    /// As for [`Machine::call`](super::Machine::call).
    #[inline]
    pub unsafe fn call<R: Value>(
        &self,
        address: u64,
        arguments: impl Arguments,
    ) -> Result<R, Fault> {
        // SAFETY: the caller's promise.
        unsafe { Native.call(address, arguments) }
    }
}
