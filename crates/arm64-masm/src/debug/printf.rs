//! Printing from generated code, through C's `printf`.

use alloc::vec::Vec;

use arm64_asm::Platform;
use arm64_asm::prelude::*;

use crate::call::{after_lowering, depth_below_sp, is_integer, memory_of};
use crate::{CCall, CType, Callee, MacroAssembler, Value};

/// What may stand between a `%` and its conversion, other than `*` and the length.
const FLAGS: &str = "0123456789-+ #'.";

/// The types of the arguments that `format` asks for.
fn parameters(format: &str, platform: Platform) -> Result<Vec<CType>, &'static str> {
    if format.contains('\0') {
        return Err("the format has a zero byte, where C would end it");
    }
    let (mut characters, mut parameters) = (format.chars(), Vec::new());
    while characters.any(|character| character == '%') {
        let (mut integer, mut previous) = (CType::I32, '%');
        let parameter = loop {
            let character = characters.next().unwrap_or('\0');
            match (previous, character) {
                (_, '*') => parameters.push(CType::I32),
                ('h', 'h') => integer = CType::U8,
                (_, 'h') => integer = CType::U16,
                ('l', 'l') => integer = CType::I64,
                // A `long` has 32 bits there.
                (_, 'l') if platform == Platform::Windows => {}
                (_, 'l' | 'j' | 'z' | 't') => integer = CType::I64,
                (_, flag) if FLAGS.contains(flag) => {}
                (_, '%') => break None,
                ('l', 'c') => break Some(CType::I32),
                (_, 'c') => break Some(CType::U8),
                (_, 'd' | 'i' | 'o' | 'u' | 'x' | 'X') => break Some(integer),
                (_, 'p' | 's') => break Some(CType::I64),
                (_, 'a' | 'A' | 'e'..='g' | 'E'..='G') => break Some(CType::F64),
                _ => return Err("a `%` must lead to one of %cdiopsuxXaAeEfFgG"),
            }
            previous = character;
        };
        parameters.extend(parameter);
    }
    Ok(parameters)
}

/// Adds `argument`, for which the format asks for a `parameter`. Anything else would make `printf`
/// print other registers.
fn pass(call: CCall, parameter: CType, argument: Value) -> Result<CCall, &'static str> {
    match (parameter, is_integer(argument), argument.size()) {
        (_, None, _) => Ok(call.arg_as(parameter, argument)),
        (CType::F64, Some(true), _) => Err("the format asks for a float where there is an integer"),
        (CType::F64, _, Some(Element::D)) => Ok(call.arg(argument)),
        (CType::F64, ..) => Err("it prints a float as a double, so convert it first"),
        (_, Some(false), _) => Err("the format asks for an integer where there is a float"),
        (CType::I64, _, Some(Element::S)) => Ok(call.arg_zero_extended(argument)),
        _ => Ok(call.arg(argument)),
    }
}

/// Adds the `arguments` that `format` asks for, as they are once sp is `lowered`.
fn pass_all(
    call: CCall,
    (format, platform): (&str, Platform),
    arguments: &[Value],
    lowered: i64,
) -> Result<CCall, &'static str> {
    let parameters = parameters(format, platform)?;
    if parameters.len() > arguments.len() {
        return Err("the format asks for more arguments than there are");
    } else if parameters.len() < arguments.len() {
        return Err("there are more arguments than the format asks for");
    }
    (parameters.into_iter().zip(arguments)).try_fold(call, |call, (parameter, &argument)| {
        if lowered > 0 && memory_of(argument).and_then(depth_below_sp).is_some() {
            return Err("an argument is below sp, where the registers are saved");
        }
        pass(call, parameter, after_lowering(argument, lowered))
    })
}

impl MacroAssembler {
    /// Calls `function`, which is C's `printf` or has its signature, and keeps every general
    /// register, all 128 bits of every vector register, and the flags.
    ///
    /// It needs no frame and no scratch register, and may print any register. Floats must be
    /// doubles. Memory is read at the size that the format prints, and a W register is
    /// zero-extended if that is 64 bits. It is an error if the format does not match the arguments.
    ///
    /// ```
    /// # use arm64_masm::prelude::*;
    /// # let (mut masm, printf) = (MacroAssembler::new(Target::linux()), Absolute(0x1000));
    /// masm.printf(printf, "%d of %llu: %g\n", &[W0.into(), X16.into(), D1.into()]);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "Printf")]
    #[track_caller]
    pub fn printf(&mut self, function: impl Into<Callee>, format: &str, arguments: &[Value]) {
        let (function, marks) = (function.into(), self.raw.buffer.waiting_marks());
        let mut read = RegList::from([self.stack_pointer()]);
        if let Callee::Register(register) = function {
            read = read.with(register);
        }
        let read = (arguments.iter()).fold(read, |read, argument| read | argument.registers());
        let Some(flags) = (RegList::from_masks(0xffff, 0) - read)
            .general()
            .next_back()
        else {
            return self.refuse(format_args!(
                "`printf` cannot print all of x0 to x15 at once"
            ));
        };
        let Some(call) = self.printing_call(function, format, arguments, 16) else {
            return;
        };
        self.raw.str(flags, SP.pre_index(-16));
        self.raw.mrs(flags, SysReg::NZCV);
        let saved_at = self.raw.buffer.cursor().saturating_sub(4);
        self.raw.buffer.move_marks(marks);
        self.call_c(&call.preserve(RegList::from_masks(!0, !0)));
        self.raw.msr(SysReg::NZCV, flags);
        self.raw.note_flags_restored(saved_at);
        self.raw.ldr(flags, SP.post_index(16));
    }

    /// As [`printf`](Self::printf), but as a plain [C call](Self::call_c), with its result in w0.
    #[doc(alias = "PrintfNoPreserve")]
    #[track_caller]
    pub fn printf_clobbering(
        &mut self,
        function: impl Into<Callee>,
        format: &str,
        arguments: &[Value],
    ) {
        let marks = self.raw.buffer.waiting_marks();
        if let Some(call) = self.printing_call(function.into(), format, arguments, 0) {
            self.raw.buffer.move_marks(marks);
            self.call_c(&call.result(W0));
        }
    }

    /// Emits the format behind a jump, and describes the call for when sp is `lowered`.
    #[track_caller]
    fn printing_call(
        &mut self,
        function: Callee,
        format: &str,
        arguments: &[Value],
        lowered: i64,
    ) -> Option<CCall> {
        let (text, after) = (self.label(), self.label());
        let call = CCall::new(function).arg(text).variadic();
        let call = pass_all(call, (format, self.target().platform()), arguments, lowered);
        if let Err(cause) = call {
            self.refuse(format_args!("`printf` of {format:?}: {cause}"));
        }
        let block = self.begin_block(8 + format.len());
        self.b(after);
        self.bind(text);
        self.put_c_string(format);
        self.end_block(block);
        self.bind(after);
        call.ok()
    }
}
