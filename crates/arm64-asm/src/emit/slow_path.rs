//! The call from an inlined encoder to the slow path, for each number of operands.
//!
//! A compiler has thousands of these calls, so each must be small. The operands keep their types
//! and travel in machine registers, and are erased out of line.

use super::sink::Sink;
use crate::buffer::Position;
use crate::operand::packed::Argument;
use crate::table::Form;

macro_rules! slow_paths {
    ($($name:ident($($operand:ident: $type:ident),*);)*) => {$(
        // `cold` gives each of the caller's tests its odds, which keeps this out of the fast path.
        #[cold]
        #[inline(always)]
        #[track_caller]
        #[allow(clippy::too_many_arguments)]
        pub fn $name<K: Sink, $($type: Argument),*>(sink: &mut K, form: &'static Form, $($operand: $type),*) {
            #[cold]
            #[inline(never)]
            #[track_caller]
            fn call<K: Sink, $($type: Argument),*>(sink: &mut K, form: &'static Form, $($operand: $type::Packed),*) -> Position {
                sink.put_declined(form, &[$($type::erase($type::unpack($operand))),*]);
                sink.buffer().position()
            }
            let position = call::<K, $($type),*>(sink, form, $($type::pack($operand)),*);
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
