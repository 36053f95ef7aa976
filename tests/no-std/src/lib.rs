//! A user of the `no_std` crates. `cargo xtask portability` compiles it with a panic handler of
//! its own, which is an error if one of them, or a dependency, brings the one in `std`.

#![no_std]

// The compiler loads only the crates that are named.
pub use {
    arm64_asm, arm64_bits, arm64_cpu, arm64_disasm, arm64_masm, arm64_move, arm64_object,
    arm64_regalloc,
};

#[cfg(own_panic_handler)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
