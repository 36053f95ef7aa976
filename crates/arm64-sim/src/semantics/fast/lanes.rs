//! Vector registers as arrays of the host's numbers. The compiler turns a loop over their lanes
//! into the host's vector instructions.

use crate::cpu::{Segment, VectorFile};

/// The type of a lane.
pub(in crate::semantics) trait Lane: Copy + 'static {
    const SIZE: usize = size_of::<Self>();
    /// How many there are in a register.
    const COUNT: usize = 16 / Self::SIZE;
    fn read(segment: &Segment, index: usize) -> Self;
    fn write(self, segment: &mut Segment, index: usize);
}

macro_rules! lanes {
    ($($type:ty)*) => {$(
        impl Lane for $type {
            #[inline]
            fn read(segment: &Segment, index: usize) -> Self {
                let bytes = &segment[index % Self::COUNT * size_of::<Self>()..];
                Self::from_le_bytes(*bytes.first_chunk().expect("it is in the segment"))
            }

            #[inline]
            fn write(self, segment: &mut Segment, index: usize) {
                let bytes = &mut segment[index % Self::COUNT * size_of::<Self>()..];
                *bytes.first_chunk_mut().expect("it is in the segment") = self.to_le_bytes();
            }
        }
    )*};
}

lanes!(u8 u16 u32 u64 i8 i16 i32 i64 f32 f64);

/// A V register, by its number.
#[derive(Clone, Copy)]
pub(super) struct V(pub u8);

impl V {
    #[inline(always)]
    pub fn lane<T: Lane>(self, vectors: &VectorFile, index: usize) -> T {
        T::read(vectors.at(self.0), index)
    }

    /// Sets the first lanes, and clears the rest.
    #[inline(always)]
    pub fn set<T: Lane>(self, vectors: &mut VectorFile, lanes: &[T]) {
        let mut segment = [0; 16];
        for (index, lane) in lanes.iter().enumerate() {
            lane.write(&mut segment, index);
        }
        vectors.set(self.0, segment);
    }
}
