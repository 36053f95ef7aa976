//! Putting arguments and results where the convention has them, and taking them from there.

use std::borrow::Cow;

use arm64_asm::Platform;
use arm64_asm::abi::{CType, Location, Locator, Signature, Storage};
use arm64_asm::operand::Extend;

use super::Arguments;
use crate::FaultKind;
use crate::fault_kind::{Trap, trap};
use crate::fpu::{Format, Fpu};

/// The host's side of a call into generated code.
pub(crate) struct Request<'a> {
    types: Cow<'a, [CType]>,
    named: Option<usize>,
    /// The arguments, one after another.
    bytes: Vec<u8>,
    pub result: CType,
}

impl<'a> Request<'a> {
    #[inline]
    pub fn typed<A: Arguments>(arguments: A, result: CType) -> Self {
        let mut bytes = Vec::with_capacity(A::TYPES.iter().map(|ty| ty.size()).sum());
        arguments.append_to(&mut bytes);
        Self {
            types: A::TYPES.into(),
            named: None,
            bytes,
            result,
        }
    }

    pub fn variadic<V: Arguments>(named: impl Arguments, variadic: V, result: CType) -> Self {
        let mut request = Self::typed(named, result);
        request.named = Some(request.types.len());
        request.types.to_mut().extend(V::TYPES);
        variadic.append_to(&mut request.bytes);
        request
    }

    pub fn dynamic(signature: &'a Signature, arguments: &[&[u8]]) -> Result<Self, Trap> {
        let (expected, actual) = (signature.parameters().len(), arguments.len());
        if expected != actual {
            return trap(FaultKind::ArgumentCount { expected, actual });
        }
        check_size(signature.result())?;
        for (&ty, argument) in signature.parameters().iter().zip(arguments) {
            check_length(ty, argument)?;
        }
        Ok(Self {
            types: signature.parameters().into(),
            named: signature.named(),
            bytes: arguments.concat(),
            result: signature.result(),
        })
    }

    /// The bytes of the stack arguments, and the types of the caller's copies: the arguments that
    /// are passed by reference, and a result that is returned in memory.
    pub fn measure(&self, platform: Platform) -> (usize, Vec<CType>) {
        let mut locator = Locator::new(platform, self.named);
        let locations = self.types.iter().map(|&ty| locator.argument(ty));
        let copies = (locations.chain([Locator::result(platform, self.result)]))
            .filter_map(|location| location.address().map(|_| location.ty()))
            .collect();
        (locator.stack_bytes(), copies)
    }
}

fn copy_below(address: u64, ty: CType) -> u64 {
    address.wrapping_sub(ty.size() as u64) & (ty.alignment() as u64).wrapping_neg()
}

fn check_size(ty: CType) -> Result<(), Trap> {
    match ty.size() <= CType::MAX_SIZE {
        true => Ok(()),
        false => trap(FaultKind::ValueTooLarge),
    }
}

/// Checks that `value` has the size of `ty`.
pub(crate) fn check_length(ty: CType, value: &[u8]) -> Result<(), Trap> {
    check_size(ty)?;
    match (ty.size(), value.len()) {
        (expected, actual) if expected != actual => trap(FaultKind::ValueSize { expected, actual }),
        _ => Ok(()),
    }
}

/// The low 32 bits that a narrow integer has once it is extended.
pub(super) fn extended(bits: u128, extend: Extend) -> u32 {
    match extend {
        Extend::Sxtb => bits as i8 as u32,
        Extend::Sxth => bits as i16 as u32,
        Extend::Uxtb => (bits as u8).into(),
        _ => (bits as u16).into(),
    }
}

/// A float of `from` bytes as one of `to`, in the default mode.
fn converted(bits: u128, from: usize, to: usize) -> u128 {
    let [format, to] = [from, to].map(|bytes| Format::of_size(8 * bytes as u32));
    let (fpcr, fpsr) = (0, 0);
    let mut fpu = Fpu { format, fpcr, fpsr };
    fpu.convert(bits as u64, to, fpu.rounding()).into()
}

/// The registers and the memory through which a call is made: the simulator's, or an image of the
/// processor's.
pub(crate) trait Medium {
    fn platform(&self) -> Platform;

    /// The address below which a call may put its arguments.
    fn stack_top(&self) -> u64;

    /// Begins a call whose stack arguments start at `sp`.
    fn begin_call(&mut self, sp: u64) -> Result<(), Trap>;

    /// Gives `storage` the low `size` bytes of `bits`. The convention leaves the others undefined.
    fn set(&mut self, storage: Storage, size: usize, bits: u128) -> Result<(), Trap>;

    /// At least the low `size` bytes of `storage`, which whoever wrote them had to `extend`.
    fn get(&mut self, storage: Storage, size: usize, extend: Option<Extend>) -> Result<u128, Trap>;

    fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap>;

    fn read_memory(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Trap>;

    /// Puts the arguments in place, and gives the address of a result that is returned in memory.
    fn pass_arguments(&mut self, request: &Request) -> Result<u64, Trap> {
        let (platform, mut copy) = (self.platform(), self.stack_top());
        let (stack_bytes, copies) = request.measure(platform);
        let lowest_copy = copies.into_iter().fold(copy, copy_below);
        self.begin_call(lowest_copy.wrapping_sub(stack_bytes as u64) & !15)?;
        let (mut locator, mut rest) = (Locator::new(platform, request.named), &request.bytes[..]);
        for &ty in request.types.iter() {
            let (location, value) = (locator.argument(ty), &rest[..ty.size()]);
            rest = &rest[ty.size()..];
            if let Some(storage) = location.address() {
                copy = copy_below(copy, ty);
                self.write_memory(copy, value)?;
                self.set(storage, 8, copy.into())?;
            }
            self.put_pieces(&location, value)?;
        }
        if let Some(storage) = Locator::result(platform, request.result).address() {
            copy = copy_below(copy, request.result);
            self.set(storage, 8, copy.into())?;
        }
        Ok(copy)
    }

    /// The bytes of the result, which is at `address` if it is returned in memory.
    fn take_result(&mut self, ty: CType, address: u64) -> Result<Vec<u8>, Trap> {
        let (location, mut bytes) = (Locator::result(self.platform(), ty), vec![0; ty.size()]);
        match location.address() {
            Some(_) => self.read_memory(address, &mut bytes)?,
            None => self.take_pieces(&location, &mut bytes)?,
        }
        Ok(bytes)
    }

    /// Appends the bytes of the argument at `location`.
    fn take(&mut self, location: &Location, bytes: &mut Vec<u8>) -> Result<(), Trap> {
        check_size(location.ty())?;
        let start = bytes.len();
        bytes.resize(start + location.ty().size(), 0);
        let Some(storage) = location.address() else {
            return self.take_pieces(location, &mut bytes[start..]);
        };
        let address = self.get(storage, 8, None)? as u64;
        self.read_memory(address, &mut bytes[start..])
    }

    fn put_pieces(&mut self, location: &Location, value: &[u8]) -> Result<(), Trap> {
        for piece in location.pieces() {
            let mut bytes = [0; 16];
            let size = piece.size.min(value.len());
            bytes[..size].copy_from_slice(&value[piece.offset..][..size]);
            let mut bits = u128::from_le_bytes(bytes);
            if let Some(extend) = location.ty().promotion() {
                bits = extended(bits, extend).into();
            } else if location.is_promoted_float() {
                bits = converted(bits, value.len(), piece.size);
            }
            let defined = location.extension().map_or(piece.size, |_| 4);
            self.set(piece.storage, defined, bits)?;
        }
        (location.padding()).map_or(Ok(()), |unused| self.set(Storage::General(unused), 0, 0))
    }

    fn take_pieces(&mut self, location: &Location, value: &mut [u8]) -> Result<(), Trap> {
        for piece in location.pieces() {
            let mut bits = self.get(piece.storage, piece.size, location.extension())?;
            if location.is_promoted_float() {
                bits = converted(bits, piece.size, value.len());
            }
            let size = piece.size.min(value.len());
            value[piece.offset..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        }
        Ok(())
    }
}
