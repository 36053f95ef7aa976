//! Codecs for the register of `mrs` and `msr`.

use core::fmt;

use super::{Codec, Number};
use crate::operand::SysReg;
use crate::operand::parts::Size;
use crate::operand::system::Access;

macro_rules! system_register_codecs {
    ($($(#[$doc:meta])* $codec:ident: $access:expr, $valid:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $codec(pub Number, pub u8);

        impl Codec for $codec {
            type Operand = SysReg;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, register: SysReg, word: u32) -> Option<u32> {
                if register.group() != self.1 || !register.allows($access) {
                    return None;
                }
                self.0.encode(register.bits().into(), word)
            }

            #[inline]
            fn decode(&self, word: u32, _: Size) -> Option<SysReg> {
                let register = SysReg::decoded(self.0.decode(word)? as u16, $access);
                (register.group() == self.1).then_some(register)
            }

            fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str($valid)
            }
        }
    )*};
}

system_register_codecs! {
    /// A register that is read, of the group with this number.
    ReadableCodec: Access::Read, "a system register that can be read";
    /// A register that is written, of the group with this number.
    WritableCodec: Access::Write, "a system register that can be written";
}
