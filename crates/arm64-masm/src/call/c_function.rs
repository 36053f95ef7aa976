//! For a function that C calls: where its parameters arrive, and where its result goes.

use alloc::vec::Vec;

use arm64_asm::Platform;
use arm64_asm::abi::{CType, Location, Locator, Signature, Storage};
use arm64_asm::prelude::*;

use super::argument::memory_after_lowering;
use super::pieces::{advanced, check_address, check_size, covering, incoming_place};
use crate::moves::Step;
use crate::{AnyReg, Frame, MacroAssembler, Move, Place};

/// Gives the location of each parameter of a C function in turn: for generated code that C calls,
/// or that sets up a tail call. [`call_c`](crate::MacroAssembler::call_c) does this by itself.
///
/// ```
/// # use arm64_masm::{ArgumentLayout, asm::Platform, prelude::*};
/// let mut layout = ArgumentLayout::new(Platform::Apple);
/// assert_eq!(layout.place(CType::F64), D0.into());
/// let point = CType::structure(&[CType::F32, CType::F32]);
/// assert_eq!(layout.places(point), [S1.into(), S2.into()]);
/// for _ in 0..8 {
///     layout.place(CType::I64);
/// }
/// assert_eq!(layout.place(CType::I8), SP.at(0).into());
/// assert_eq!(layout.place(CType::I16), SP.at(2).into());
/// assert_eq!(layout.stack_bytes(), 16);
/// ```
#[derive(Clone, Debug)]
pub struct ArgumentLayout {
    platform: Platform,
    locator: Locator,
    incoming: Mem,
}

impl ArgumentLayout {
    /// For a function that is not variadic.
    pub fn new(platform: Platform) -> Self {
        Self::of(platform, None)
    }

    /// For a function that has `named` parameters before its `...`. Those after them are the
    /// arguments of one call.
    pub fn variadic(platform: Platform, named: usize) -> Self {
        Self::of(platform, Some(named))
    }

    fn of(platform: Platform, named: Option<usize>) -> Self {
        Self {
            platform,
            locator: Locator::new(platform, named),
            incoming: SP.at(0),
        }
    }

    /// Gives stack parameters as the body of the function finds them, once it has entered `frame`.
    #[track_caller]
    pub fn in_frame(self, frame: &Frame) -> Self {
        let incoming = frame.incoming(0);
        Self { incoming, ..self }
    }

    /// The location of the next parameter, of any type.
    pub fn locate(&mut self, parameter: CType) -> Location {
        self.locator.argument(parameter)
    }

    /// The next parameter's [pieces](Location::pieces) as operands: registers, or memory above sp
    /// as it is on entry, or [in a frame](Self::in_frame). For a structure that is passed by reference, the one place has its
    /// address.
    pub fn places(&mut self, parameter: CType) -> Vec<Place> {
        places(&self.locate(parameter), self.incoming).collect()
    }

    /// The first of the next parameter's [`places`](Self::places), which for a number of up to 64
    /// bits is the only one. A type of no bytes has the zero register.
    pub fn place(&mut self, parameter: CType) -> Place {
        let first = places(&self.locate(parameter), self.incoming).next();
        first.unwrap_or(XZR.into())
    }

    /// Where a result of type `result` goes.
    pub fn result(&self, result: CType) -> Location {
        Locator::result(self.platform, result)
    }

    /// The stack that the parameters so far take, rounded up to 16 bytes.
    pub fn stack_bytes(&self) -> usize {
        self.locator.stack_bytes()
    }
}

fn places(location: &Location, incoming: Mem) -> impl Iterator<Item = Place> + use<> {
    let place = move |storage, size| incoming_place(storage, size, incoming);
    let address = location.address().map(|storage| place(storage, 8));
    let pieces = location.pieces();
    (address.into_iter()).chain(pieces.map(move |piece| place(piece.storage, piece.size)))
}

/// The move of a parameter that is in one register or one slot.
fn parameter_step(to: Place, parameter: &Location, incoming: Mem) -> Result<Step, &'static str> {
    let (mut pieces, size) = (parameter.pieces(), parameter.ty().size());
    let is_whole = pieces.len() == 1 && size.is_power_of_two() && size <= 16;
    let piece = (pieces.next())
        .filter(|_| is_whole && parameter.address().is_none() && !parameter.is_promoted_float())
        .ok_or("it is not one value of 1, 2, 4, 8 or 16 bytes: use `store_c_parameter`")?;
    if matches!(to, Place::Register(AnyReg::Float(float)) if float.element() != covering(size)) {
        return Err("the sizes differ");
    }
    let is_general = matches!(to, Place::Register(AnyReg::General(_)));
    let request =
        Move::new(to, incoming_place(piece.storage, piece.size, incoming)).sized(covering(size));
    Step::new(request, parameter.ty().promotion().filter(|_| is_general))
}

impl MacroAssembler {
    /// Moves each parameter of the function being emitted to its destination, as one
    /// [`parallel_move`](Self::parallel_move). `incoming` is the memory that was at sp on entry,
    /// such as [`frame.incoming(0)`](crate::Frame::incoming).
    ///
    /// Memory gets exactly the parameter's bytes. In a general register, an integer of 8 or 16 bits
    /// is extended to 32; bits above the parameter's are otherwise unspecified. One that has an odd
    /// size, or arrives in several pieces or by reference, is an error, and is for
    /// [`store_c_parameter`](Self::store_c_parameter).
    ///
    /// ```
    /// # use arm64_masm::{asm::abi::Signature, prelude::*};
    /// # let mut masm = MacroAssembler::new(Target::apple());
    /// let signature = Signature::new([CType::I64, CType::U8, CType::F64], CType::I64);
    /// let frame = masm.enter_frame(FrameLayout::new().uses([X19, X20]).locals(8));
    /// let homes = [X19.into(), W20.into(), frame.local(0).into()];
    /// masm.move_c_parameters(&homes, &signature, frame.incoming(0));
    /// masm.add(X0, X19, W20.uxtw());
    /// masm.leave_frame(frame);
    /// masm.ret();
    /// # masm.finish().unwrap();
    /// ```
    #[track_caller]
    pub fn move_c_parameters(&mut self, to: &[Place], signature: &Signature, incoming: Mem) {
        const USER: &str = "`move_c_parameters`";
        let parameters = signature.locate(self.target().platform()).parameters;
        if to.len() != parameters.len() {
            let (given, needed) = (to.len(), parameters.len());
            return self.refuse(format_args!(
                "{USER} has {given} destinations for {needed} parameters"
            ));
        }
        if let Err(cause) = check_address(incoming) {
            return self.refuse(format_args!("{USER} from {incoming}: {cause}"));
        }
        let mut steps = Vec::new();
        for (index, (&to, parameter)) in to.iter().zip(&parameters).enumerate() {
            match parameter_step(to, parameter, incoming) {
                Ok(step) => steps.push(step),
                Err(cause) => {
                    let ty = parameter.ty();
                    return self.refuse(format_args!(
                        "{USER}: parameter {index}, {ty}, to {to}: {cause}"
                    ));
                }
            }
        }
        let marks = self.waiting_marks();
        self.resolve(&steps);
        self.mark_accesses(marks);
    }

    /// Stores a parameter of the function being emitted at `to`: exactly its bytes, wherever they
    /// arrived. `incoming` is the memory that was at sp on entry, such as
    /// [`frame.incoming(0)`](crate::Frame::incoming).
    ///
    /// It changes only scratch registers.
    ///
    /// ```
    /// # use arm64_masm::{ArgumentLayout, prelude::*};
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// // struct Rgb { uint8_t r, g, b; } without_red(struct Rgb colour)
    /// let rgb = CType::structure(&[CType::U8; 3]);
    /// let mut layout = ArgumentLayout::new(masm.target().platform());
    /// let frame = masm.enter_frame(FrameLayout::new().locals(3));
    /// masm.store_c_parameter(frame.local(0), layout.locate(rgb), frame.incoming(0));
    /// masm.strb(WZR, frame.local(0));
    /// masm.load_c_result(rgb, frame.local(0));
    /// masm.leave_frame(frame);
    /// masm.ret();
    /// # masm.finish().unwrap();
    /// ```
    #[track_caller]
    pub fn store_c_parameter(&mut self, to: Mem, parameter: Location, incoming: Mem) {
        let ty = parameter.ty();
        if let Err(cause) = self.try_store_parameter(to, &parameter, incoming) {
            self.refuse(format_args!("`store_c_parameter` of {ty} at {to}: {cause}"));
        }
    }

    #[track_caller]
    fn try_store_parameter(
        &mut self,
        to: Mem,
        parameter: &Location,
        incoming: Mem,
    ) -> Result<(), &'static str> {
        let size = parameter.ty().size();
        check_size(parameter.ty())?;
        check_address(to)?;
        check_address(incoming)?;
        if let Some(Storage::General(address)) = parameter.address() {
            self.copy_fixed(to, address.at(0), size);
            return Ok(());
        }
        let marks = self.waiting_marks();
        let held = self.hold(RegList::from([to.base(), incoming.base()]));
        let mut outcome = Ok(());
        match (parameter.address(), parameter.pieces().next()) {
            (Some(Storage::Stack(offset)), _) => {
                let address = self.temporary(RegList::EMPTY, None, &"`store_c_parameter`");
                self.ldr(address, advanced(incoming, offset));
                // The copy may need both scratch registers, so another has the address meanwhile.
                let spare = if to.base() == X0 { X1 } else { X0 };
                self.str(spare, SP.pre_index(-16));
                self.mov(spare, address);
                self.copy_fixed(memory_after_lowering(to, 16), spare.at(0), size);
                self.ldr(spare, SP.post_index(16));
            }
            (_, Some(double)) if parameter.is_promoted_float() => {
                let from = incoming_place(double.storage, double.size, incoming).into();
                outcome = self.convert_float(to, covering(size), from, Element::D);
            }
            _ => self.store_pieces(to, parameter, incoming),
        }
        self.let_go(held);
        self.mark_accesses(marks);
        outcome
    }

    /// Makes the value of type `result` at `from` the result of the function being emitted. It
    /// reads exactly the value's bytes.
    ///
    /// A result that is [returned in memory](Location::address) is copied to the address in x8. A
    /// function that changes x8, as any call does, has to bring back the value that it had on entry
    /// first.
    #[track_caller]
    pub fn load_c_result(&mut self, result: CType, from: Mem) {
        if let Err(cause) = check_size(result).and(check_address(from)) {
            return self.refuse(format_args!(
                "`load_c_result` of {result} from {from}: {cause}"
            ));
        }
        let location = Locator::result(self.target().platform(), result);
        match location.address() {
            Some(Storage::General(address)) => self.copy_fixed(address.at(0), from, result.size()),
            _ => {
                let marks = self.waiting_marks();
                self.load_pieces(&location, from);
                self.mark_accesses(marks);
            }
        }
    }
}
