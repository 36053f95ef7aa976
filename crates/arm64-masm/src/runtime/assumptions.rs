//! The tagging for the macros that take none, and noticing code that has another.

use super::agreement::Agreement;
use super::layout::{Check, Layout};
use super::{References, SmiFormat, StackLayout, Tagging};
use crate::MacroAssembler;

/// What a macro may need to know of a tagging that it is not given.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Aspect {
    SmiTest,
    Alignment,
    Comparison,
    Markers,
}

impl Aspect {
    const ALL: [Self; 4] = [
        Self::SmiTest,
        Self::Alignment,
        Self::Comparison,
        Self::Markers,
    ];

    /// Whether code for `assumed` would be wrong for `given`.
    fn differs(self, assumed: Tagging, given: SmiFormat) -> bool {
        let is_cage = |format: SmiFormat| matches!(format.references(), References::Cage(_));
        match (self, given) {
            (Self::SmiTest, _) => assumed.values().smi_pattern() != given.values().smi_pattern(),
            (Self::Alignment, SmiFormat::Custom(given)) => {
                assumed.alignment() != given.alignment.into()
            }
            (Self::Comparison, SmiFormat::Custom(_)) => {
                is_cage(assumed.smi) != is_cage(given)
                    || assumed.smi.ignores_upper_half() != given.ignores_upper_half()
            }
            (Self::Markers, _) => {
                // Like every marker of V8's, it is a small integer there.
                let marker = StackLayout::V8.entry_marker;
                Tagging::new(given.values()).is_heap_object(marker)
                    && !assumed.is_heap_object(marker)
            }
            // The other formats are only about small integers.
            _ => false,
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::SmiTest => "tag of small integers",
            Self::Alignment => "alignment",
            Self::Comparison => "way to compare values",
            Self::Markers => "tag of heap objects",
        }
    }
}

/// For each [`Aspect`], what this code has relied on and been told. Either may come first.
#[derive(Debug, Default)]
pub(super) struct Assumptions {
    /// What `set_tagging` chose.
    pub chosen: Option<Tagging>,
    /// The first macro that relied on it.
    users: [Option<&'static str>; 4],
    is_contradicted: [bool; 4],
    pub agreement: Agreement,
}

impl Assumptions {
    /// Forgets what belongs to one piece of code.
    pub fn clear(&mut self) {
        self.users = Default::default();
        self.agreement = Agreement::new(self.chosen);
        // Without a choice, what earlier code was given is the only sign that one was forgotten.
        if self.chosen.is_some() {
            self.is_contradicted = Default::default();
        }
    }

    pub fn choose(&mut self, tagging: Option<Tagging>) {
        if self.chosen != tagging {
            (self.chosen, self.is_contradicted) = (tagging, Default::default());
            self.clear();
        }
    }

    fn tagging(&self) -> Tagging {
        self.chosen.unwrap_or(Tagging::V8)
    }
}

impl MacroAssembler {
    /// Chooses the tagging for the macros that take none, and returns the previous choice. It
    /// outlasts `finish` and `reset`.
    ///
    /// Those are `jump_if_smi` and its kin, `assert_smi`, `assert_not_smi`, `throw_message_if_smi`,
    /// `compare_root` and its kin, `allocate`, `allocate_at_top`, `undo_allocation`, the macros for
    /// [mark bits](super::MarkingLayout), and those that enter a VM's frame with a constant marker.
    /// Without a choice, small integers are even and objects are aligned to 8 bytes. It is an error
    /// to use one of these macros on an assembler that is also given a tagging for which it is wrong.
    ///
    /// Every other macro's tagging must have the small integers, the references and the maps of the
    /// chosen one. To use a second tagging, choose that, and afterwards the previous one again.
    #[track_caller]
    pub fn set_tagging(&mut self, tagging: impl Into<Option<Tagging>>) -> Option<Tagging> {
        let (tagging, previous) = (tagging.into(), self.runtime_state().assumptions.chosen);
        if let (None, Some(tagging)) = (previous, tagging) {
            // The code so far may have relied on the default.
            self.note_format(tagging.smi);
        }
        if let Some(tagging) = tagging {
            let mut check = Check::default();
            tagging.check(&mut check);
            if previous.is_none() {
                let agreement = &self.runtime_state().assumptions.agreement;
                agreement.check_markers(tagging, &mut check);
            }
            if let Some(problem) = check.problem {
                self.refuse(format_args!("`set_tagging`: {problem}"));
                return previous;
            }
        }
        self.runtime_state().assumptions.choose(tagging);
        previous
    }

    /// The tagging for the macro `user`, which takes none.
    #[track_caller]
    pub(crate) fn assumed_tagging(&mut self, user: &'static str, aspect: Aspect) -> Tagging {
        let assumptions = &mut self.runtime_state().assumptions;
        assumptions.users[aspect as usize].get_or_insert(user);
        let tagging = assumptions.tagging();
        self.check_assumption(aspect);
        tagging
    }

    /// Notes that a macro was given `format`.
    #[track_caller]
    pub(super) fn note_format(&mut self, format: SmiFormat) {
        let chosen = &self.runtime_state().assumptions.chosen;
        let agrees = match chosen {
            Some(chosen) => chosen.smi == format,
            None => !matches!(format, SmiFormat::Custom(_)),
        };
        if agrees {
            return;
        }
        for aspect in Aspect::ALL {
            let assumptions = &mut self.runtime_state().assumptions;
            if aspect.differs(assumptions.tagging(), format) {
                assumptions.is_contradicted[aspect as usize] = true;
                self.check_assumption(aspect);
            }
        }
    }

    #[track_caller]
    fn check_assumption(&mut self, aspect: Aspect) {
        let (assumptions, index) = (&self.runtime_state().assumptions, aspect as usize);
        if let (Some(user), true) = (assumptions.users[index], assumptions.is_contradicted[index]) {
            self.refuse(format_args!(
                "`{user}` takes no tagging, and another macro was given one with another {} than it assumes: \
                 pass that to `set_tagging` first",
                aspect.description()
            ));
        }
    }
}
