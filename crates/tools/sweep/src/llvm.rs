//! LLVM's disassembler, loaded at run time.
//!
//! Its C interface calls a word invalid where llvm-mc prints it with the warning "potentially
//! undefined instruction encoding". To see those words too, we stand in for the one virtual
//! function that decodes. That relies on the layout of one C++ object in LLVM 22, so the version
//! is checked before and the behaviour after.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use libloading::Library;

type Object = *mut c_void;
type Version = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
type Text = *const c_char;
type Create = unsafe extern "C" fn(Text, Text, Text, Object, c_int, Object, Object) -> Object;
type Disassemble = unsafe extern "C" fn(Object, *const u8, u64, u64, *mut u8, usize) -> usize;
/// `MCDisassembler::getInstruction`, whose bytes are a pointer and a length.
type Decode =
    unsafe extern "C" fn(Object, Object, *mut u64, *const u8, usize, u64, Object) -> c_int;

/// Where an `LLVMDisasmContext` has its `MCDisassembler`, in pointers.
const DECODER_FIELD: usize = 14;
/// The place of `getInstruction` among the virtual functions, after the two destructors.
const DECODE_SLOT: usize = 2;
/// Values of `MCDisassembler::DecodeStatus`.
const SOFT_FAIL: c_int = 1;
const SUCCESS: c_int = 3;

static ORIGINAL_DECODE: OnceLock<Decode> = OnceLock::new();

thread_local! {
    static HAS_WARNED: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" fn decode_despite_warning(
    this: Object,
    instruction: Object,
    size: *mut u64,
    bytes: *const u8,
    len: usize,
    address: u64,
    comments: Object,
) -> c_int {
    let original = ORIGINAL_DECODE
        .get()
        .expect("it is set before it is replaced");
    // SAFETY: these are the arguments that LLVM meant for that function.
    let status = unsafe { original(this, instruction, size, bytes, len, address, comments) };
    HAS_WARNED.set(status == SOFT_FAIL);
    if status == SOFT_FAIL { SUCCESS } else { status }
}

/// The library. It is never unloaded.
#[derive(Clone, Copy)]
pub struct Llvm {
    create: Create,
    disassemble: Disassemble,
    pub version: [c_uint; 3],
}

impl Llvm {
    pub fn load(path: &Path) -> Result<Self> {
        let mut version = [0; 3];
        // SAFETY: the path is that of libLLVM, whose C headers give these signatures.
        unsafe {
            let library = Library::new(path).with_context(|| path.display().to_string())?;
            let library: &Library = Box::leak(Box::new(library));
            let [major, minor, patch] = &mut version;
            library.get::<Version>(b"LLVMGetVersion")?(major, minor, patch);
            ensure!(*major == 22, "{} is not LLVM 22", path.display());
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                let name = format!("LLVMInitializeAArch64{part}");
                library.get::<unsafe extern "C" fn()>(name.as_bytes())?();
            }
            Ok(Self {
                create: *library.get(b"LLVMCreateDisasmCPUFeatures")?,
                disassemble: *library.get(b"LLVMDisasmInstruction")?,
                version,
            })
        }
    }

    /// A disassembler for one thread, with every feature. It is never freed.
    pub fn disassembler(self) -> Result<Disassembler> {
        ensure!(
            cfg!(all(
                target_os = "linux",
                target_env = "gnu",
                target_pointer_width = "64"
            )),
            "the sweep needs 64-bit Linux with the GNU libraries"
        );
        let [triple, cpu, features] = [c"aarch64", c"", c"+all"].map(CStr::as_ptr);
        let none = ptr::null_mut();
        // SAFETY: the strings end in a zero, and the callbacks are optional.
        let context = unsafe { (self.create)(triple, cpu, features, none, 0, none, none) };
        ensure!(!context.is_null(), "LLVM has no disassembler for AArch64");
        // SAFETY: this is LLVM 22's layout with libstdc++. An object starts with the address of its
        // virtual functions, and the C interface calls no other than this one until it is freed.
        unsafe {
            let decoder = *context.cast::<*mut *const Decode>().add(DECODER_FIELD);
            ORIGINAL_DECODE.get_or_init(|| *(*decoder).add(DECODE_SLOT));
            static FUNCTIONS: [Decode; DECODE_SLOT + 1] = [decode_despite_warning; DECODE_SLOT + 1];
            *decoder = FUNCTIONS.as_ptr();
        }
        let mut disassembler = Disassembler {
            llvm: self,
            context,
            buffer: [0; 256],
        };
        let answer = disassembler.answer(0xa940_0020);
        ensure!(
            answer.is_some_and(|answer| answer.has_warned && answer.text == b"ldp x0, x0, [x1]"),
            "this LLVM does not have the layout that the sweep expects"
        );
        Ok(disassembler)
    }
}

pub struct Disassembler {
    llvm: Llvm,
    context: Object,
    buffer: [u8; 256],
}

/// What LLVM makes of a valid word.
#[derive(Clone, Copy)]
pub struct Answer<'a> {
    /// With no comment, and one space after the mnemonic.
    pub text: &'a [u8],
    /// Whether llvm-mc calls it potentially undefined.
    pub has_warned: bool,
}

impl Disassembler {
    pub fn answer(&mut self, word: u32) -> Option<Answer<'_>> {
        let (bytes, room) = (word.to_le_bytes(), self.buffer.len());
        let output = self.buffer.as_mut_ptr();
        // SAFETY: the context is alive and this thread's, and both buffers have the given lengths.
        if unsafe { (self.llvm.disassemble)(self.context, bytes.as_ptr(), 4, 0, output, room) } == 0
        {
            return None;
        }
        let end = CStr::from_bytes_until_nul(&self.buffer).ok()?.count_bytes();
        let comment = self.buffer[..end].windows(2).position(|pair| pair == b"//");
        let end = comment.unwrap_or(end);
        Some(Answer {
            text: with_one_space(&mut self.buffer[..end]),
            has_warned: HAS_WARNED.get(),
        })
    }
}

/// `text` with no white space around it, and one space after its first word.
fn with_one_space(text: &mut [u8]) -> &[u8] {
    let start = text.len() - text.trim_ascii_start().len();
    let mut end = text.trim_ascii_end().len().max(start);
    if let Some(gap) = text[start..end].iter().position(u8::is_ascii_whitespace) {
        let gap = start + gap;
        let operands = end - text[gap..end].trim_ascii_start().len();
        text[gap] = b' ';
        if operands > gap + 1 {
            text.copy_within(operands..end, gap + 1);
            end -= operands - (gap + 1);
        }
    }
    &text[start..end]
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_space_after_the_mnemonic_changes() {
        for (text, wanted) in [
            ("\tnop", "nop"),
            ("\tsmstart\t", "smstart"),
            ("\tadd\t  x0,  x1", "add x0,  x1"),
        ] {
            let mut text = text.as_bytes().to_owned();
            assert_eq!(super::with_one_space(&mut text), wanted.as_bytes());
        }
    }
}
