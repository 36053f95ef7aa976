//! The call from an inlined encoder to the slow path, for each number of operands.
//!
//! The operands travel in machine registers and are erased out of line, which keeps the code at
//! each call small.

use super::sink::Sink;
use crate::buffer::Position;
use crate::operand::Operand;
use crate::table::Form;

macro_rules! slow_paths {
    ($($name:ident($($operand:ident: $type:ident),*);)*) => {$(
        #[inline(always)]
        #[track_caller]
        #[allow(clippy::too_many_arguments)]
        pub fn $name<$($type: Into<Operand>),*>(sink: &mut impl Sink, form: &'static Form, $($operand: $type),*) {
            #[cold]
            #[inline(never)]
            #[track_caller]
            fn call<$($type: Into<Operand>),*>(sink: &mut impl Sink, form: &'static Form, $($operand: $type),*) -> Position {
                sink.put_declined(form, &[$($operand.into()),*]);
                sink.buffer().position()
            }
            let position = call(sink, form, $($operand),*);
            sink.buffer_mut().resume(position);
        }
    )*};
}

slow_paths! {
    slow_path0();
    slow_path1(a: A);
    slow_path2(a: A, b: B);
    slow_path3(a: A, b: B, c: C);
    slow_path4(a: A, b: B, c: C, d: D);
    slow_path5(a: A, b: B, c: C, d: D, e: E);
    slow_path6(a: A, b: B, c: C, d: D, e: E, f: F);
}
