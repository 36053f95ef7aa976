//! Where code cannot run natively, these types have no values.

use arm64_asm::{Code, Patch};
use arm64_link::{Batch, Branch};

use crate::call::Request;
use crate::{Arguments, Error, Fault};

#[derive(Clone)]
pub(super) enum Native {}

pub(super) struct Function(Native);

impl Native {
    pub fn new() -> Option<Self> {
        None
    }

    pub fn install(&self, _: &Code) -> Result<Function, Error> {
        match *self {}
    }

    pub fn install_all(&self, _: &Batch<'_>) -> Result<Vec<Function>, Error> {
        match *self {}
    }

    pub unsafe fn redirect(&self, _: &[Branch<'_, Function>]) -> Result<(), Error> {
        match *self {}
    }

    pub unsafe fn call<R>(&self, _: u64, _: impl Arguments) -> Result<R, Fault> {
        match *self {}
    }

    pub unsafe fn call_with(&self, _: u64, _: &Request) -> Result<Vec<u8>, Fault> {
        match *self {}
    }
}

impl Function {
    pub unsafe fn patch(&self, _: u64, _: Patch) -> Result<(), Error> {
        match self.0 {}
    }

    pub fn address(&self) -> u64 {
        match self.0 {}
    }

    pub unsafe fn call<R>(&self, _: u64, _: impl Arguments) -> Result<R, Fault> {
        match self.0 {}
    }
}
