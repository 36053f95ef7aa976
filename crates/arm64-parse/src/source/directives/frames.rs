//! The `.cfi_*` directives: for an object as they are, and for a `Code` as unwind steps.

use arm64_asm::operand::{DReg, XReg};
use arm64_asm::registers::SP;
use arm64_asm::{Platform, SavedReg, UnwindStep};
use arm64_object::FrameInstruction::{self, *};
use arm64_object::{FrameDescription, SectionId};

use super::Obey;
use crate::instruction::Register;
use crate::source::Placement;
use crate::source::assembly::{Assembly, Outcome, Product};
use crate::source::report::Site;
use crate::source::sections::push_sparingly;
use crate::symbols::Symbol;
use crate::syntax::{Cursor, Diagnostic};

/// DWARF's numbers.
const STACK_POINTER: u16 = 31;
const FIRST_PREDICATE: u16 = 48;
const FIRST_VECTOR: u16 = 64;
const FIRST_SCALABLE: u16 = 96;

/// What later directives are relative to.
#[derive(Clone, Copy)]
struct State {
    /// The CFA is this register plus this offset.
    base: u16,
    offset: i32,
    is_signed: bool,
}

/// A function with call frame information. Until the end, it has its piece for a section.
pub struct OpenFrame {
    pub frame: FrameDescription,
    /// Each with its encoding.
    pub personality: Option<(u8, Symbol)>,
    pub lsda: Option<(u8, Symbol)>,
    /// `None` for an object, or if something cannot be said in steps.
    pub steps: Option<Vec<(u32, UnwindStep)>>,
    pub site: Site,
    state: State,
    remembered: Vec<State>,
}

/// Those that have ended.
pub type Frames = Vec<OpenFrame>;

/// By what follows `.cfi_` in its name.
pub fn find(name: &[u8]) -> Option<Obey> {
    Some(match name {
        b"startproc" => |asm, cursor| asm.begin_frame(cursor),
        b"endproc" => |asm, _| asm.end_frame(),
        b"def_cfa" => |asm, cursor| asm.with_offset(Cfa, 0, cursor),
        b"def_cfa_register" => |asm, cursor| asm.add_rule(CfaRegister(asm.dwarf_register(cursor)?)),
        b"def_cfa_offset" => |asm, cursor| asm.add_rule(CfaOffset(asm.frame_offset(0, cursor)?)),
        b"adjust_cfa_offset" => |asm, cursor| {
            let base = asm.open_frame()?.state.offset.into();
            asm.add_rule(CfaOffset(asm.frame_offset(base, cursor)?))
        },
        b"offset" => |asm, cursor| asm.with_offset(Offset, 0, cursor),
        b"val_offset" => |asm, cursor| asm.with_offset(ValueOffset, 0, cursor),
        b"rel_offset" => |asm, cursor| {
            let base = -i64::from(asm.open_frame()?.state.offset);
            asm.with_offset(Offset, base, cursor)
        },
        b"register" => |asm, cursor| {
            let saved = asm.dwarf_register(cursor)?;
            cursor.expect(b',')?;
            asm.add_rule(FrameInstruction::Register(
                saved,
                asm.dwarf_register(cursor)?,
            ))
        },
        b"restore" => |asm, cursor| asm.for_each_register(Restore, cursor),
        b"undefined" => |asm, cursor| asm.for_each_register(Undefined, cursor),
        b"same_value" => |asm, cursor| asm.for_each_register(SameValue, cursor),
        b"remember_state" => |asm, _| asm.add_rule(RememberState),
        b"restore_state" => |asm, _| asm.add_rule(RestoreState),
        b"negate_ra_state" | b"window_save" => |asm, _| asm.add_rule(NegateRaState),
        b"negate_ra_state_with_pc" => |asm, _| asm.add_rule(NegateRaStateWithPc),
        b"escape" => |asm, cursor| {
            let mut bytes = Vec::new();
            cursor.each(|it| {
                asm.constant_in(-128..=255, it)
                    .map(|byte| bytes.push(byte as u8))
            })?;
            asm.add_rule(Escape(bytes.into()))
        },
        b"return_column" => |asm, cursor| {
            let register = asm.dwarf_register(cursor)?;
            asm.change_frame(register == 30, |open| open.frame.return_register = register)
        },
        b"signal_frame" => {
            |asm, _| asm.change_frame(false, |open| open.frame.is_signal_frame = true)
        }
        b"mte_tagged_frame" => |asm, _| asm.change_frame(false, |open| open.frame.is_tagged = true),
        b"b_key_frame" => |asm, _| asm.change_frame(true, |open| open.frame.uses_b_key = true),
        b"personality" => |asm, cursor| {
            let pointer = asm.frame_pointer(cursor)?;
            asm.change_frame(pointer.is_none(), |open| open.personality = pointer)
        },
        b"lsda" => |asm, cursor| {
            let pointer = asm.frame_pointer(cursor)?;
            asm.change_frame(pointer.is_none(), |open| open.lsda = pointer)
        },
        b"sections" => |asm, cursor| asm.frame_sections(cursor),
        _ => return None,
    })
}

impl OpenFrame {
    /// The step for a rule that has just changed the state, if there is one.
    fn step(&self, rule: &FrameInstruction, platform: Platform) -> Option<UnwindStep> {
        let general = |number: u16| XReg::new(number.try_into().ok()?).ok();
        let saved = |number: u16| match number.checked_sub(FIRST_VECTOR) {
            Some(vector) => DReg::new(vector.try_into().ok()?).ok().map(SavedReg::D),
            None => general(number).map(SavedReg::X),
        };
        let State { base, offset, .. } = self.state;
        Some(match *rule {
            Cfa(..) | CfaRegister(_) | CfaOffset(_) => UnwindStep::Cfa {
                base: if base == STACK_POINTER {
                    SP
                } else {
                    general(base)?
                },
                offset,
            },
            Offset(register, offset) if offset % 8 == 0 => UnwindStep::Saved {
                register: saved(register)?,
                offset,
            },
            Restore(register) | SameValue(register) => UnwindStep::Restored(saved(register)?),
            RememberState => UnwindStep::Remember,
            RestoreState => UnwindStep::Recall,
            // The step implies the key.
            NegateRaState if self.frame.uses_b_key != (platform == Platform::Windows) => {
                return None;
            }
            NegateRaState if self.state.is_signed => UnwindStep::Signed,
            NegateRaState => UnwindStep::Authenticated,
            _ => return None,
        })
    }
}

impl Assembly<'_> {
    fn begin_frame(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        if self.sections.current().frame.is_some() {
            return self.refuse("comes before the `.cfi_endproc` of the function before");
        }
        let here = self.here();
        let mut frame = FrameDescription::new(SectionId(here.piece), here.offset..here.offset);
        frame.is_simple = cursor.eat_word("simple");
        self.sections.current_mut().frame = Some(Box::new(OpenFrame {
            frame,
            personality: None,
            lsda: None,
            steps: self.job.is_for_code().then(Vec::new),
            site: self.site(self.head.clone()),
            state: State {
                base: STACK_POINTER,
                offset: 0,
                is_signed: false,
            },
            remembered: Vec::new(),
        }));
        self.add_step(Some(UnwindStep::Begin))
    }

    fn end_frame(&mut self) -> Outcome {
        self.open_frame()?.frame.range.end = self.here().offset;
        let outcome = self.add_step(Some(UnwindStep::End));
        let open = self.sections.current_mut().frame.take();
        self.frames.extend(open.map(|open| *open));
        outcome
    }

    pub fn end_frames(&mut self) {
        for open in self
            .sections
            .pieces
            .iter()
            .filter_map(|piece| piece.frame.as_ref())
        {
            self.report
                .refuse(open.site, "has no `.cfi_endproc` in its section");
        }
    }

    fn open_frame(&mut self) -> Result<&mut OpenFrame, Diagnostic> {
        let head = self.head.clone();
        let open = self.sections.current_mut().frame.as_deref_mut();
        open.ok_or(Diagnostic::about(
            head,
            "has no `.cfi_startproc` before it in its section",
        ))
    }

    /// Adds a step, or notes that there is none for what was said.
    fn add_step(&mut self, step: Option<UnwindStep>) -> Outcome {
        let (offset, is_aligned) = (
            self.here().offset,
            self.sections.current().address() % 4 == 0,
        );
        let steps = &mut self.open_frame()?.steps;
        match (&mut *steps, step) {
            (None, _) => return Ok(()),
            (Some(steps), Some(step)) if is_aligned || step == UnwindStep::End => {
                steps.push((offset, step));
                return Ok(());
            }
            _ => *steps = None,
        }
        // Bytes alone have no use for steps, so there the function only goes without.
        match (self.job.product, is_aligned) {
            (Product::Code(Placement::Relocatable), true) => {
                self.refuse("says something that unwind steps cannot, so it needs an object file")
            }
            (Product::Code(Placement::Relocatable), false) => {
                self.refuse("must be at a multiple of 4 bytes: put `.balign 4` before it")
            }
            _ => Ok(()),
        }
    }

    fn add_rule(&mut self, rule: FrameInstruction) -> Outcome {
        let (offset, platform) = (self.here().offset, self.job.options.target.platform());
        let is_for_code = self.job.is_for_code();
        let open = self.open_frame()?;
        match rule {
            Cfa(base, offset) => (open.state.base, open.state.offset) = (base, offset),
            CfaRegister(base) => open.state.base = base,
            CfaOffset(offset) => open.state.offset = offset,
            NegateRaState => open.state.is_signed ^= true,
            RememberState => open.remembered.push(open.state),
            RestoreState => match open.remembered.pop() {
                Some(state) => open.state = state,
                None => return self.refuse("has no `.cfi_remember_state` before it"),
            },
            _ => {}
        }
        if is_for_code {
            let step = open.step(&rule, platform);
            return self.add_step(step);
        }
        push_sparingly(&mut open.frame.instructions, (offset, rule));
        Ok(())
    }

    fn change_frame(&mut self, suits_steps: bool, change: impl FnOnce(&mut OpenFrame)) -> Outcome {
        change(self.open_frame()?);
        if suits_steps {
            Ok(())
        } else {
            self.add_step(None)
        }
    }

    /// By its name or its number.
    fn dwarf_register(&self, cursor: &mut Cursor<'_>) -> Result<u16, Diagnostic> {
        let scope = self.scope();
        let named = cursor.word_as(|word| match Register::of(word, &scope) {
            Some(Register::General(register)) if register.is_sp() => Some(STACK_POINTER),
            Some(Register::General(register)) if !register.is_zero() => {
                Some(register.number().into())
            }
            Some(Register::Scalar(register)) => Some(FIRST_VECTOR + u16::from(register.number())),
            Some(Register::Vector(register, _)) => {
                Some(FIRST_VECTOR + u16::from(register.number()))
            }
            Some(Register::Z(register)) => Some(FIRST_SCALABLE + u16::from(register.number())),
            Some(Register::P(register)) => Some(FIRST_PREDICATE + u16::from(register.number())),
            _ if word.is("ra_sign_state") => Some(34),
            _ if word.is("vg") => Some(46),
            _ if word.is("ffr") => Some(47),
            _ => None,
        });
        named.map_or_else(|| Ok(self.constant_in(0..=127, cursor)? as u16), Ok)
    }

    /// Reads an offset, and adds `base`.
    fn frame_offset(&self, base: i64, cursor: &mut Cursor<'_>) -> Result<i32, Diagnostic> {
        let valid = i64::from(i32::MIN) - base..=i64::from(i32::MAX) - base;
        Ok((self.constant_in(valid, cursor)? + base) as i32)
    }

    fn with_offset(
        &mut self,
        rule: fn(u16, i32) -> FrameInstruction,
        base: i64,
        cursor: &mut Cursor<'_>,
    ) -> Outcome {
        let register = self.dwarf_register(cursor)?;
        cursor.expect(b',')?;
        self.add_rule(rule(register, self.frame_offset(base, cursor)?))
    }

    fn for_each_register(
        &mut self,
        rule: fn(u16) -> FrameInstruction,
        cursor: &mut Cursor<'_>,
    ) -> Outcome {
        cursor.each(|cursor| self.add_rule(rule(self.dwarf_register(cursor)?)))
    }

    /// `encoding, name`, or the encoding that stands for none.
    fn frame_pointer(&self, cursor: &mut Cursor<'_>) -> Result<Option<(u8, Symbol)>, Diagnostic> {
        let (start, encoding) = (cursor.at(), self.constant_in(0..=0xff, cursor)? as u8);
        if encoding == 0xff {
            return Ok(None);
        }
        if !matches!(
            (encoding & 0x70, encoding & 0xf),
            (0 | 0x10, 0 | 3 | 4 | 0xb | 0xc)
        ) {
            let predicate = "must encode an address or a distance in 4 or 8 bytes";
            return Err(Diagnostic::about(start..cursor.at(), predicate));
        }
        cursor.expect(b',')?;
        let symbol = self.symbol(cursor)?;
        Ok(Some((encoding, self.symbols.borrow_mut().hold(symbol))))
    }

    /// `.cfi_sections .eh_frame, .debug_frame`
    fn frame_sections(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let object = &mut self.object;
        (object.has_eh_frame, object.has_debug_frame) = (false, false);
        if cursor.is_at_end() {
            return Ok(());
        }
        cursor.each(|cursor| {
            match () {
                () if cursor.eat_word(".eh_frame") => object.has_eh_frame = true,
                () if cursor.eat_word(".debug_frame") => object.has_debug_frame = true,
                () => return Err(cursor.expected("`.eh_frame` or `.debug_frame`")),
            }
            Ok(())
        })
    }
}
