//! Telling the system's unwinder about installed code.
//!
//! Each system has a `Tables`, made from a `Code`, whose `trailer` is placed after the code, and a
//! `Registration`, which lasts until it is dropped. The default `Tables` describe nothing.

cfg_if::cfg_if! {
    // Some 32-bit systems have no `__register_frame` to link to.
    if #[cfg(all(feature = "unwind", unix, target_pointer_width = "64"))] {
        mod description;
        mod libgcc;
        mod new_libgcc;
        mod old_libgcc;
        mod unix;
        pub(crate) use unix::{Registration, Tables};
    } else if #[cfg(all(feature = "unwind", windows, target_arch = "aarch64"))] {
        mod windows;
        pub(crate) use windows::{Registration, Tables};
    } else {
        mod none;
        pub(crate) use none::{Registration, Tables};
    }
}
#[cfg(all(feature = "unwind", any(all(windows, target_arch = "aarch64"), test)))]
mod xdata;
