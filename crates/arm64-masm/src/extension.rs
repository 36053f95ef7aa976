//! The one place where a set of macros outside the core, such as those for a virtual machine,
//! keeps state in the assembler. The core knows it only through this trait.

use core::fmt::Debug;
use core::panic::{RefUnwindSafe, UnwindSafe};

use crate::MacroAssembler;
use crate::frame::flow::State;

/// The bounds keep the assembler's own auto traits.
pub(crate) trait Extension: Debug + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// Forgets what belongs to the code that was just finished or dropped.
    fn clear(&mut self);

    /// Keeps what its macros have been told so far, for cold code, and returns a number for it.
    fn save_settings(&mut self) -> u32;

    /// Puts the settings of this number in force again.
    fn restore_settings(&mut self, number: u32);

    /// Emits what must come before the epilogue of the innermost frame of `inside`.
    #[track_caller]
    fn before_epilogue(&self, masm: &mut MacroAssembler, inside: State);

    #[cfg(feature = "runtime")]
    fn as_any(&mut self) -> &mut dyn core::any::Any;
}

impl MacroAssembler {
    /// The extension's state, which is made at the first use. An assembler has only one.
    #[cfg(feature = "runtime")]
    pub(crate) fn extension<T: Extension + Default + 'static>(&mut self) -> &mut T {
        let extension =
            (self.extension).get_or_insert_with(|| alloc::boxed::Box::new(T::default()));
        let state = extension.as_any().downcast_mut();
        state.expect("the crate has one type of extension")
    }

    /// Lets the extension, if there is one, emit its code before an epilogue.
    #[track_caller]
    pub(crate) fn before_epilogue(&mut self, inside: State) {
        if let Some(extension) = self.extension.take() {
            extension.before_epilogue(self, inside);
            self.extension = Some(extension);
        }
    }
}
