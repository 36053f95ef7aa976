//! Walking the chain of frame records.

use core::iter;

use super::Location;

/// An installed function that is waiting for a call to return.
#[derive(Clone, Debug)]
pub struct CallFrame {
    frame_pointer: u64,
    call: Location,
}

impl CallFrame {
    /// The function's own `x29`.
    pub fn frame_pointer(&self) -> u64 {
        self.frame_pointer
    }

    /// Where the call returns to, without a signature.
    pub fn return_address(&self) -> u64 {
        self.call.pc() + 4
    }

    /// The call instruction, which has the marks and the source position.
    pub fn call(&self) -> &Location {
        &self.call
    }

    /// The callers of the function whose frame record is at `frame_pointer`, up to the host.
    ///
    /// This is for a loader of your own. `read` gives a record's frame pointer and its stripped
    /// return address. A host function's record is never read, since it need not have one.
    pub fn walk(
        mut frame_pointer: u64,
        read: impl Fn(u64) -> [u64; 2],
        locate: impl Fn(u64) -> Option<Location>,
    ) -> impl Iterator<Item = Self> {
        let next = move || {
            let return_address;
            [frame_pointer, return_address] = (frame_pointer != 0).then(|| read(frame_pointer))?;
            // The call may be the last instruction of its code.
            let call = locate(return_address.checked_sub(4)?)?;
            Some(Self {
                frame_pointer,
                call,
            })
        };
        iter::from_fn(next).fuse()
    }
}
