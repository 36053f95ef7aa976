//! Keeping instructions apart that early Cortex-A53 cores get wrong together.

use arm64_asm::ErrorKind;
use arm64_asm::effects::AccessSize;
use arm64_asm::internal::{Buffer, PAGE, effects_of_word, forms};

use crate::islands::Next;
use crate::words::{NOP, X, is_one_of, size_in};
use crate::{MacroAssembler, RawAssembler};

/// A hardware bug of some processors; see [`MacroAssembler::set_workaround`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Erratum {
    /// Cortex-A53 erratum 835769: a 64-bit multiply-accumulate right after a load, store or
    /// prefetch may give a wrong result. The workaround puts a `nop` between them.
    #[doc(alias = "835769")]
    A53MultiplyAccumulate,
    /// Cortex-A53 erratum 843419: an `adrp` in the last two words of a 4 KiB page, with loads or
    /// stores close behind it, may give a wrong address. The workaround moves it to the next page.
    #[doc(alias = "843419")]
    A53PageAddress,
}

/// Where in a page an `adrp` must not be. Those of far `adr`s are harmless: an `add` follows them.
const LAST_TWO_WORDS: u32 = PAGE - 8;
/// A block up to this size is moved past those words, so that it works wherever it falls.
pub(super) const SMALL_BLOCK: u32 = 128;

/// A load, a store or a prefetch. Those whose size is not fixed are newer than the Cortex-A53.
fn is_memory_access(word: u32) -> bool {
    let prefetches = [
        &forms::PRFM_IMM_MEM,
        &forms::PRFM_IMM_DESTINATION,
        &forms::RPRFM_IMM_REG_MEM,
    ];
    match effects_of_word(word).memory() {
        Some(access) => matches!(access.size(), AccessSize::Fixed(_)),
        None => is_one_of(word, &prefetches),
    }
}

/// `madd`, `msub` and their long forms, with an X destination. With the zero register to add to,
/// they are plain multiplications.
fn is_multiply_accumulate(word: u32) -> bool {
    let forms = [
        (&forms::MADD_REG_REG_REG_REG, &forms::MUL_REG_REG_REG),
        (&forms::MSUB_REG_REG_REG_REG, &forms::MNEG_REG_REG_REG),
        (&forms::SMADDL_REG_REG_REG_REG, &forms::SMULL_REG_REG_REG),
        (&forms::SMSUBL_REG_REG_REG_REG, &forms::SMNEGL_REG_REG_REG),
        (&forms::UMADDL_REG_REG_REG_REG, &forms::UMULL_REG_REG_REG),
        (&forms::UMSUBL_REG_REG_REG_REG, &forms::UMNEGL_REG_REG_REG),
    ];
    (forms.iter()).any(|(general, plain)| size_in(general, word) == Some(X) && !plain.has(word))
}

fn follows_memory_access(buffer: &Buffer) -> bool {
    let last = buffer.cursor().checked_sub(4);
    !buffer.ends_with_data() && last.is_some_and(|at| is_memory_access(buffer.word_at(at)))
}

/// The workarounds that are on, or that apply to what comes next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Workarounds {
    multiply_accumulate: bool,
    page_address: bool,
}

impl Workarounds {
    pub fn is_any_on(self) -> bool {
        self.multiply_accumulate || self.page_address
    }

    #[track_caller]
    pub fn before_instruction(self, raw: &mut RawAssembler, word: u32) {
        let applying = Self {
            multiply_accumulate: self.multiply_accumulate && is_multiply_accumulate(word),
            page_address: self.page_address && forms::ADRP_REG_DESTINATION.has(word),
        };
        if applying.page_address {
            // The workaround counts from the start of the code, so that must be at the start of a page.
            raw.buffer.require_alignment(PAGE);
        }
        if raw.islands.open_blocks == 0 {
            return applying.pad(raw, 4);
        }
        if applying.padding(&raw.buffer, 4) > 0 {
            let conflict = match applying.page_address {
                true => "843419 needs a `nop` before this `adrp` at the end of a page",
                false => {
                    "835769 needs a `nop` between this multiplication and the access before it"
                }
            };
            raw.buffer.fail(
                ErrorKind::BlockSize,
                format_args!("Cortex-A53 erratum {conflict}, but a block cannot grow"),
            );
        }
    }

    /// What the block will hold is not known yet, so this assumes the worst.
    #[track_caller]
    pub fn before_block(mut self, raw: &mut RawAssembler, bytes: u32) {
        if !self.is_any_on() {
            return;
        }
        // An island that is due may remove a hazard.
        raw.checkpoint(Next::Code(bytes));
        // The block may continue the data before it.
        self.page_address &= bytes <= SMALL_BLOCK && !raw.buffer.ends_with_data();
        self.pad(raw, bytes);
    }

    /// The bytes of `nop` that must come before `bytes` bytes of code at the cursor.
    fn padding(self, buffer: &Buffer, bytes: u32) -> u32 {
        let apart = match self.multiply_accumulate && follows_memory_access(buffer) {
            true => 4,
            false => 0,
        };
        match self.page_address && buffer.cursor() % PAGE + apart + bytes > LAST_TWO_WORDS {
            true => PAGE - buffer.cursor() % PAGE,
            false => apart,
        }
    }

    /// Emits that padding. As with an island, labels and marks stay with the code that follows.
    #[track_caller]
    fn pad(self, raw: &mut RawAssembler, bytes: u32) {
        // Restoring an alignment, or placing an island, may lead to the end of a page again.
        while raw.buffer.error().is_none() && self.padding(&raw.buffer, bytes) > 0 {
            let (start, alignment) = (raw.buffer.cursor(), raw.buffer.alignment_asked());
            let padding = self.padding(&raw.buffer, bytes);
            raw.checkpoint(Next::Code(padding + alignment + bytes));
            if raw.buffer.cursor() == start {
                let detached = raw.buffer.detach();
                for _ in 0..padding.div_ceil(4) {
                    raw.buffer.force_put(NOP);
                }
                raw.buffer.align(alignment);
                raw.buffer.attach(detached);
            }
        }
    }
}

impl MacroAssembler {
    /// Switches the workaround for `erratum` on or off, and returns the previous choice. It
    /// outlasts `finish` and `reset`.
    ///
    /// It covers [raw](Self::raw) instructions too, and sends each one down the slow path.
    /// Inside a [block](Self::begin_block), where no `nop` can be added, the sequence is an error.
    pub fn set_workaround(&mut self, erratum: Erratum, is_on: bool) -> bool {
        self.change_watch(|watch| {
            let switch = match erratum {
                Erratum::A53MultiplyAccumulate => &mut watch.errata.multiply_accumulate,
                Erratum::A53PageAddress => &mut watch.errata.page_address,
            };
            core::mem::replace(switch, is_on)
        })
    }
}
