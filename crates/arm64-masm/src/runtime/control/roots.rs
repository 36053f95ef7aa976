//! What a walk finds in each frame: the roots, and the return addresses to redirect.

use alloc::vec::Vec;

use arm64_asm::{Location, RefSize, RootFinder};

use super::exit_frames::{SP_SLOT, SavedGeneral};
use super::stack_walk::offset;
use super::stubs::{ADAPTOR_BYTES_SLOT, OUTER_EXIT_SLOT};
use super::{FrameKind, StackFrame, StackLayout, StackWalk, WalkError, handlers};
use crate::runtime::layout::WORD;
use crate::runtime::{References, Tagging};

/// What a search for roots carries from one frame to the next.
struct Roots<V> {
    visit: V,
    /// The newest handler that has not been passed.
    handler: u64,
    registers: RootFinder,
    /// The addresses above the last frame that its map has listed, in order. Its caller has those
    /// arguments too.
    arguments: Vec<u64>,
}

impl<V: FnMut(u64, RefSize)> Roots<V> {
    fn visit(&mut self, address: u64, size: RefSize) {
        if self.arguments.binary_search(&address).is_err() {
            (self.visit)(address, size);
        }
    }
}

impl<R: FnMut(u64) -> Option<u64>> StackWalk<R> {
    /// Gives `visit` the address of each word in the remaining frames that has one of the VM's
    /// values, so that a collector can update it. The reader has accepted each address.
    ///
    /// Those are the arguments, contexts, functions and code objects, the VM's own markers, and all
    /// that its code has pushed or claimed. An absent value is 0. `handler` is the value of
    /// [`HandlerLayout::head`](super::HandlerLayout), or 0 in a VM without handlers.
    ///
    /// It knows no stack maps. For code that has any, use
    /// [`visit_references`](Self::visit_references).
    ///
    /// # Errors
    ///
    /// See [`WalkError`]. Some words may have been visited by then.
    pub fn visit_roots(self, handler: u64, mut visit: impl FnMut(u64)) -> Result<(), WalkError> {
        self.visit_references(handler, |address, _| visit(address))
    }
}

impl<R: FnMut(u64) -> Option<u64>, L: FnMut(u64) -> Option<Location>> StackWalk<R, L> {
    /// As [`visit_roots`](Self::visit_roots), for a walk [`with_code`](Self::with_code). `visit`
    /// gets each address once, with the size of what is there.
    ///
    /// | A frame | Has its roots |
    /// |---|---|
    /// | whose call has a [stack map](crate::MacroAssembler::stack_map) | exactly in the slots and registers of that, and in its try handlers |
    /// | without one | in all its words below x29, and in no register |
    ///
    /// The address of a register is where the nearest inner frame has saved it.
    ///
    /// # Errors
    ///
    /// See [`WalkError`]. Some roots may have been visited by then.
    pub fn visit_references(
        mut self,
        handler: u64,
        visit: impl FnMut(u64, RefSize),
    ) -> Result<(), WalkError> {
        self.find_roots(handler, visit)
    }

    fn find_roots(
        &mut self,
        handler: u64,
        visit: impl FnMut(u64, RefSize),
    ) -> Result<(), WalkError> {
        let mut roots = Roots {
            visit,
            handler,
            registers: RootFinder::new(),
            arguments: Vec::new(),
        };
        let (mut lowest, mut listed) = (self.lowest_of_next(), Vec::new());
        while let Some(frame) = self.next().transpose()? {
            let (fp, call) = (frame.frame_pointer, self.call.as_ref());
            let has_map = call.is_some_and(|call| call.stack_map().is_some());
            listed.clear();
            match (call, frame.return_address) {
                (Some(call), _) => {
                    (roots.registers).visit_frame(fp, call, |at, size| listed.push((at, size)))?;
                }
                (None, Some(_)) => roots.registers.skip_frame(),
                // Rust may have had any register since the frames before.
                (None, None) => roots.registers = RootFinder::new(),
            }
            for &(address, size) in &listed {
                self.readable(address & !u64::from(WORD - 1), 0)?;
                roots.visit(address, size);
            }
            if frame.kind == FrameKind::Exit {
                self.pass_exit_frame(&frame, lowest, &mut roots)?;
            }
            if has_map {
                let mut above = frame.slots.start;
                while (above..frame.slots.end).contains(&roots.handler) {
                    above = self.visit_handler(&mut roots)?;
                }
            } else {
                self.visit_words(&frame, &mut roots)?;
            }
            lowest = self.lowest_of_next();
            roots.arguments.clear();
            (roots.arguments).extend(listed.iter().map(|it| it.0).filter(|&at| at >= lowest));
        }
        match roots.handler {
            0 => Ok(()),
            handler => Err(WalkError::StrayHandler(handler)),
        }
    }

    /// Gives `relocate` the address of the object in each of the [roots](Self::visit_references)
    /// that has one under `tagging`. If it returns another address, `write` gets the address of a
    /// word on the stack and its new value, which has the same tags. `base` is what the base
    /// register of compressed references has, or 0.
    ///
    /// Every root is read as a value. So under [`NanTags`](crate::runtime::NanTags), box a
    /// reference before a call that may collect.
    ///
    /// # Errors
    ///
    /// See [`WalkError`]. Some objects may have been moved by then.
    pub fn move_objects(
        mut self,
        (tagging, base): (Tagging, u64),
        handler: u64,
        mut relocate: impl FnMut(u64) -> u64,
        mut write: impl FnMut(u64, u64),
    ) -> Result<(), WalkError> {
        let mut roots = Vec::new();
        self.find_roots(handler, |address, size| roots.push((address, size)))?;
        for (address, size) in roots {
            let (at, shift) = (
                address & !u64::from(WORD - 1),
                address % u64::from(WORD) * 8,
            );
            let word = self.word(at, 0)?;
            let half = word >> shift & u64::from(u32::MAX);
            let value = match size {
                RefSize::Full => word,
                _ if tagging.references() == References::Full => {
                    return Err(WalkError::NotCompressed(address));
                }
                RefSize::Compressed => tagging.decompress(half, base),
            };
            let Some(old) = tagging.object_on_stack(value) else {
                continue;
            };
            let moved = value.wrapping_sub(old).wrapping_add(relocate(old));
            match size {
                _ if moved == value => {}
                RefSize::Full => write(at, moved),
                RefSize::Compressed => {
                    write(at, word ^ (half ^ tagging.compress(moved, base)) << shift);
                }
            }
        }
        Ok(())
    }

    /// The stores that send each of the remaining frames to its
    /// [lazy exit](crate::MacroAssembler::lazy_exit) when its callee returns, if `is_invalid` says
    /// so of its call. Each is the address of a word on the stack, and its new value. The walk must
    /// be [`with_code`](Self::with_code), and `sign` is the machine's `sign_return_address`.
    ///
    /// Walks and panics pass through such frames as before, so the code must stay installed. Frames
    /// that are invalid already, or are at an eager exit, need no store.
    ///
    /// # Errors
    ///
    /// See [`WalkError`].
    #[doc(
        alias = "lazy_deopt",
        alias = "DeoptimizeMarkedCode",
        alias = "jettison"
    )]
    pub fn invalidate(
        mut self,
        mut is_invalid: impl FnMut(&Location) -> bool,
        mut sign: impl FnMut(u64, u64) -> u64,
    ) -> Result<Vec<(u64, u64)>, WalkError> {
        let (mut stores, mut callee, mut shape) = (Vec::new(), self.last_frame(), self.shape());
        while let Some(frame) = self.next().transpose()? {
            if let Some(call) = (self.call.as_ref()).filter(|it| is_invalid(&it.original_call())) {
                let exit = call.lazy_exit().ok_or(WalkError::NoLazyExit(call.pc()))?;
                if exit != call.pc() + 4 {
                    let value = match shape.is_signed() {
                        true => sign(exit, callee.wrapping_add_signed(shape.bytes())),
                        false => exit,
                    };
                    stores.push((offset(callee, WORD as i32), value));
                }
            }
            (callee, shape) = (frame.frame_pointer, self.shape());
        }
        Ok(stores)
    }

    /// Visits what the code in an exit frame has pushed for a callee of the VM's, from `lowest` up,
    /// and notes the registers that the frame has saved.
    fn pass_exit_frame(
        &mut self,
        frame: &StackFrame,
        lowest: u64,
        roots: &mut Roots<impl FnMut(u64, RefSize)>,
    ) -> Result<(), WalkError> {
        let (saved, extra) = SavedGeneral::split(self.word(frame.frame_pointer, SP_SLOT)?);
        if frame.return_address.is_some() {
            for at in (lowest..extra - u64::from(WORD)).step_by(WORD as usize) {
                roots.visit(self.readable(at, 0)?, RefSize::Full);
            }
        }
        for (register, bytes) in saved.slots() {
            (roots.registers).note_saved(register, offset(frame.frame_pointer, bytes));
        }
        Ok(())
    }

    /// Visits all the words of a frame that has no map, but for those that are known to be raw.
    fn visit_words(
        &mut self,
        frame: &StackFrame,
        roots: &mut Roots<impl FnMut(u64, RefSize)>,
    ) -> Result<(), WalkError> {
        let raw_slots: &[i32] = match frame.kind {
            FrameKind::Entry => &[StackLayout::MARKER_OFFSET, OUTER_EXIT_SLOT],
            FrameKind::Adaptor => &[StackLayout::MARKER_OFFSET, ADAPTOR_BYTES_SLOT],
            FrameKind::Exit | FrameKind::Vm(_) => &[],
        };
        let mut at = frame.slots.start;
        while at < frame.slots.end {
            if at == roots.handler {
                at = self.visit_handler(roots)?;
                continue;
            }
            if !(raw_slots.iter()).any(|&slot| offset(frame.frame_pointer, slot) == at) {
                roots.visit(self.readable(at, 0)?, RefSize::Full);
            }
            at = at.saturating_add(WORD.into());
        }
        Ok(())
    }

    /// Visits the newest handler and passes it. Gives the address after it.
    fn visit_handler(
        &mut self,
        roots: &mut Roots<impl FnMut(u64, RefSize)>,
    ) -> Result<u64, WalkError> {
        let at = roots.handler;
        if self.word(at, handlers::STATE as i32)? as i64 >= 0 {
            roots.visit(self.readable(at, handlers::CODE)?, RefSize::Full);
        }
        roots.handler = self.word(at, handlers::NEXT as i32)?;
        roots.visit(self.readable(at, handlers::CONTEXT)?, RefSize::Full);
        Ok(self
            .readable(at, handlers::FRAME)?
            .saturating_add(WORD.into()))
    }
}
