//! What every assembler offers beside the instructions.

use alloc::string::String;
use core::panic::Location;

use arm64_cpu::Feature;

use super::sink::{Room, Sink};
use crate::buffer::Token;
use crate::instructions::Arithmetic;
use crate::operand::{Destination, Label, SymbolRef, XReg};
use crate::reference::PAGE;
use crate::{Error, ErrorKind, RelocationKind, Target, UnwindStep};

/// The largest page of any system, and so the most that a loader can promise.
const MAX_ALIGNMENT: usize = 65536;

/// An open scope in which a feature is allowed; see [`Emitter::begin_feature`].
#[derive(Debug)]
#[must_use = "give it to `end_feature`, or `finish` fails"]
pub struct FeatureScope(Feature, Token);

/// Labels, data and notes, for [`Assembler`](crate::Assembler) and the macro assembler alike.
///
/// Every emitter also has all the [`instructions`](crate::instructions), so a function that takes
/// `&mut impl Emitter` can emit into either. Operands that an encoding takes give that one word.
/// Others are an error on the assembler, while the macro assembler expands them as its own methods
/// do, perhaps through its scratch registers. Pass its `raw()` to get one word a call or an error.
///
/// Other crates cannot implement this trait, and its hidden supertrait is not for them: any release
/// may change that.
pub trait Emitter: Sink + Sized {
    /// What the code is made for.
    #[inline]
    fn target(&self) -> Target {
        self.buffer().target()
    }

    /// The size of the code so far.
    ///
    /// The macro assembler may put an island here before the next instruction. For where that
    /// instruction ends up, use a label or a [`mark`](Self::mark).
    #[inline]
    fn offset(&self) -> usize {
        self.buffer().cursor() as usize
    }

    /// The first error so far, for a compiler that wants to stop early.
    #[inline]
    fn error(&self) -> Option<&Error> {
        self.buffer().error()
    }

    /// A new label, to be bound before or after it is used.
    #[inline(always)]
    fn label(&mut self) -> Label {
        self.buffer_mut().label()
    }

    /// A new label with a name, which errors, listings and [`Code::symbols`](crate::Code::symbols)
    /// show.
    fn named_label(&mut self, name: impl Into<String>) -> Label {
        self.buffer_mut().named_label(name.into())
    }

    /// Fixes `label` at whatever comes next.
    #[inline(always)]
    #[track_caller]
    fn bind(&mut self, label: Label) {
        self.buffer_mut().bind(label);
    }

    /// Whether `label` is one of this code and is bound.
    #[inline]
    fn is_bound(&self, label: Label) -> bool {
        self.buffer().offset_of(label).is_some()
    }

    /// The symbol `name`, as a destination. Any text is a name.
    ///
    /// The result is good for this piece of code, as a label is. The name becomes one of the code's
    /// [imports](crate::Code::imports) only if it is used.
    fn symbol(&mut self, name: impl AsRef<str>) -> SymbolRef {
        self.buffer_mut().symbol(name.as_ref())
    }

    /// Offers `label` to other code as the symbol `name`; see
    /// [`Code::exports`](crate::Code::exports).
    ///
    /// The label may be bound later, and may have several names. It is an error to export a name
    /// twice.
    #[track_caller]
    fn export(&mut self, name: impl AsRef<str>, label: Label) {
        self.buffer_mut().export(name.as_ref(), label);
    }

    /// Says that the next instruction may fault, and that execution then goes on at `resume`; see
    /// [`Code::trap_sites`](crate::Code::trap_sites).
    ///
    /// It must load or store, or be `udf`, `brk` or `hlt`. Before a macro that loads or stores,
    /// each of its accesses becomes a site, as with a [`mark`](Self::mark).
    #[track_caller]
    fn trap_site(&mut self, resume: Label) {
        self.buffer_mut().trap_site(resume);
    }

    /// Records the next instruction's offset under `tag`, for a safepoint or trap table.
    ///
    /// Before a macro that loads, stores or calls, it is the offset of that access or call. If the
    /// macro has several accesses, each gets the mark.
    #[inline]
    fn mark(&mut self, tag: u64) {
        self.buffer_mut().mark(tag);
    }

    /// Attaches `text` to whatever comes next, for listings.
    fn comment(&mut self, text: impl Into<String>) {
        self.buffer_mut().comment(text.into());
    }

    /// Attributes all that follows to `line` of `file`, for profilers and debuggers. Line 0 stands
    /// for no source.
    fn source_position(&mut self, file: &str, line: u32) {
        self.buffer_mut().source_position(file, line);
    }

    /// Records what the instruction before it did to the frame, so that panics, debuggers and
    /// profilers can find the caller. The frame macros record their own steps.
    #[track_caller]
    fn unwind(&mut self, step: UnwindStep) {
        self.buffer_mut().unwind(step);
    }

    /// Emits `word` as an instruction, unchecked.
    #[inline]
    #[track_caller]
    fn inst(&mut self, word: u32) {
        if !self.buffer_mut().try_put(word) {
            if !self.buffer_mut().extend_window(4) {
                self.make_room(Room::Instruction(word));
            }
            self.buffer_mut().force_put(word);
        }
    }

    /// Adds the low 12 bits of an address: what follows `adrp`.
    ///
    /// Using a label with `adrp` or here makes the code need an alignment of 4 KiB.
    #[doc(alias = "lo12")]
    #[track_caller]
    fn add_page_offset(&mut self, rd: XReg, rn: XReg, destination: impl Into<Destination>) {
        match destination.into() {
            // The macro assembler would expand this, and leave no field for the offset.
            _ if rd.is_zero() || rn.is_zero() => self.buffer_mut().fail(
                ErrorKind::InvalidOperand,
                format_args!("`add_page_offset {rd}, {rn}`: each register must be sp or x0 to x30"),
            ),
            Destination::Absolute(address) => self.add(rd, rn, (address % u64::from(PAGE)) as i64),
            Destination::Label(label) => {
                self.add(rd, rn, 0);
                let buffer = self.buffer_mut();
                if let (Some(label), None) = (buffer.index_of(label), buffer.error()) {
                    buffer.defer_page_offset(buffer.cursor() - 4, label, Location::caller());
                }
            }
            Destination::Symbol(symbol) => {
                self.add(rd, rn, 0);
                let buffer = self.buffer_mut();
                if let (Some(target), None) = (buffer.import(symbol, 1), buffer.error()) {
                    let at = buffer.cursor() - 4;
                    buffer.add_relocation(at, RelocationKind::PageOffset12, target);
                }
            }
            Destination::Relative(_) => self.buffer_mut().fail(
                ErrorKind::InvalidOperand,
                format_args!("`add_page_offset` takes a symbol, a label or an absolute address"),
            ),
        }
    }

    /// Pads to a multiple of `bytes`, a power of two up to 65,536. The code then needs this
    /// alignment.
    ///
    /// Execution that arrives at the padding goes on: it is `nop` after an instruction, and from
    /// a label or a branch's destination on. Otherwise it is zeros after data, and it always is
    /// between two pieces of data.
    #[track_caller]
    fn align(&mut self, bytes: usize) {
        if !bytes.is_power_of_two() || bytes > MAX_ALIGNMENT {
            return self.buffer_mut().fail(
                ErrorKind::InvalidOperand,
                format_args!("`align({bytes})`: it must be a power of two up to {MAX_ALIGNMENT}"),
            );
        }
        let data = self.buffer().open_data();
        self.make_room(Room::Alignment(bytes as u32));
        self.buffer_mut().resume_data(data);
        self.buffer_mut().align(bytes as u32);
    }

    /// Emits `bytes` as data. Nothing ever comes between consecutive pieces of data.
    ///
    /// An instruction must be at a multiple of 4 bytes, so odd data needs an
    /// [`align`](Self::align) after it.
    #[track_caller]
    fn data(&mut self, bytes: &[u8]) {
        make_room_for_data(self, bytes.len());
        self.buffer_mut().put_data(bytes);
    }

    /// Emits `len` zero bytes as data.
    #[track_caller]
    fn data_zeros(&mut self, len: usize) {
        make_room_for_data(self, len);
        self.buffer_mut().put_zeros(len);
    }

    /// Emits two bytes of data, little-endian.
    #[track_caller]
    fn data_u16(&mut self, value: u16) {
        self.data(&value.to_le_bytes());
    }

    /// Emits four bytes of data, little-endian.
    #[track_caller]
    fn data_u32(&mut self, value: u32) {
        self.data(&value.to_le_bytes());
    }

    /// Emits eight bytes of data, little-endian.
    #[track_caller]
    fn data_u64(&mut self, value: u64) {
        self.data(&value.to_le_bytes());
    }

    /// Emits the eight-byte address of `label` as data, with a relocation.
    #[track_caller]
    fn data_address(&mut self, label: Label) {
        make_room_for_data(self, 8);
        self.buffer_mut().put_address(label);
    }

    /// Emits the eight-byte address of `symbol` as data, with a relocation.
    #[track_caller]
    fn data_symbol(&mut self, symbol: SymbolRef) {
        make_room_for_data(self, 8);
        self.buffer_mut().put_symbol(symbol);
    }

    /// Emits `label - base` as a signed four-byte number, for a table that needs no relocation.
    #[track_caller]
    fn data_distance(&mut self, label: Label, base: Label) {
        make_room_for_data(self, 4);
        self.buffer_mut().put_distance(label, base);
    }

    /// Whether the target or an open scope allows `feature`.
    #[inline]
    fn has_feature(&self, feature: Feature) -> bool {
        self.buffer().allows(feature)
    }

    /// Allows `feature` and what it depends on, for code behind a run-time check. They are not
    /// added to what the finished code needs.
    #[track_caller]
    fn begin_feature(&mut self, feature: Feature) -> FeatureScope {
        FeatureScope(feature, self.buffer_mut().begin_feature(feature))
    }

    /// Ends what [`begin_feature`](Self::begin_feature) began.
    #[track_caller]
    fn end_feature(&mut self, FeatureScope(feature, token): FeatureScope) {
        self.buffer_mut().end_feature(feature, token);
    }

    /// Runs `emit` in a scope that allows `feature`.
    #[track_caller]
    fn with_feature<T>(&mut self, feature: Feature, emit: impl FnOnce(&mut Self) -> T) -> T {
        let scope = self.begin_feature(feature);
        let result = emit(self);
        self.end_feature(scope);
        result
    }
}

#[track_caller]
fn make_room_for_data(sink: &mut dyn Sink, len: usize) {
    if !sink.buffer_mut().admit_size(len) {
        return;
    }
    let (data, is_in_block) = (sink.buffer().open_data(), sink.keeps_distances());
    if data.is_some() && !is_in_block {
        // It is too late to place everything that is pending before the data's first byte.
        sink.keep_together(len as u32);
        sink.make_room(Room::Data(0));
    } else {
        sink.make_room(Room::Data(len as u32));
    }
    sink.buffer_mut().resume_data(data);
    if len > 0 && (data.is_some() || is_in_block) {
        sink.buffer_mut().continue_data();
    }
}
