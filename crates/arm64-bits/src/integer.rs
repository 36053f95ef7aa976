//! The types that the generic functions take.

/// A primitive integer type of any width, signed or not. Other types cannot implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a primitive integer type")]
pub trait Integer: Copy + sealed::Counts {}

pub(crate) mod sealed {
    /// These take no `self`, so that they never clash with a method of a user's other bound.
    pub trait Counts {
        fn clz(value: Self) -> u32;
        fn cls(value: Self) -> u32;
        fn ctz(value: Self) -> u32;
        fn cnt(value: Self) -> u32;
    }
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Integer for $type {}

        impl sealed::Counts for $type {
            #[inline]
            fn clz(value: Self) -> u32 {
                value.leading_zeros()
            }

            #[inline]
            fn cls(value: Self) -> u32 {
                // Set bits mark where neighbours differ. Bit 0 has none below, and ends the count.
                ((value ^ (value << 1)) | 1).leading_zeros()
            }

            #[inline]
            fn ctz(value: Self) -> u32 {
                value.trailing_zeros()
            }

            #[inline]
            fn cnt(value: Self) -> u32 {
                value.count_ones()
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);
