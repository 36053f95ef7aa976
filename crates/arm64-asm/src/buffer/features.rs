//! Which features may be used, and which have been.

use alloc::borrow::ToOwned;
use alloc::vec::Vec;

use arm64_cpu::{Feature, FeatureSet};

use super::{Buffer, Token};
use crate::effects::streaming::streaming_switch;
use crate::generated::forms::MSR_P_STATE_IMM;
use crate::table::{Encoding, Requirement};
use crate::target::BASELINE;

/// The state of the features in one piece of code.
#[derive(Debug)]
pub struct Features {
    /// The features that the fast path may use: those that need no recording, or are recorded.
    settled: FeatureSet,
    target: FeatureSet,
    pub(super) used: FeatureSet,
    /// The feature of each open scope.
    scoped: Vec<Feature>,
    /// So many words are known to have no `smstart`. That needs no feature, so `used` does not
    /// show it.
    words_without_smstart: usize,
}

impl Features {
    #[inline]
    pub(super) fn new(target: FeatureSet) -> Self {
        let settled = target.intersection(BASELINE);
        Self {
            settled,
            target,
            used: FeatureSet::EMPTY,
            scoped: Vec::new(),
            words_without_smstart: 0,
        }
    }

    #[inline]
    pub(super) fn reset(&mut self) {
        self.used = FeatureSet::EMPTY;
        self.scoped.clear();
        self.words_without_smstart = 0;
        self.settled = self.target.intersection(BASELINE);
    }

    /// Whether the fast path may use `feature`. The first use takes the slow one, to be recorded.
    #[inline(always)]
    pub fn has(&self, feature: Feature) -> bool {
        self.settled.contains(feature)
    }

    fn update(&mut self) {
        let free = self
            .target
            .intersection(BASELINE)
            .union(FeatureSet::of(&self.scoped));
        self.settled = free.union(self.used);
    }
}

impl Buffer {
    /// The features, for the fast path.
    #[inline(always)]
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// Whether the target or an open scope allows `feature`.
    #[inline]
    pub fn allows(&self, feature: Feature) -> bool {
        self.features.target.contains(feature) || self.features.has(feature)
    }

    /// Whether the code so far has an `smstart`, or data that looks like one. The search goes
    /// on where it stopped.
    pub fn may_have_smstart(&mut self) -> bool {
        // `smstart` is an alias of this, and its own row is compiled only with a cargo feature.
        let Encoding { mask, bits, .. } = MSR_P_STATE_IMM.encodings[0];
        const RUN: usize = 64;
        let searched = &mut self.features.words_without_smstart;
        let rest = self.words.get(*searched..self.filled).unwrap_or(&[]);
        // Without an exit in the middle of a run, the compiler compares several words at a time.
        let has_smstart = |run: &[[u8; 4]]| {
            let mut words = run.iter().copied().map(u32::from_le_bytes);
            (words.clone()).fold(false, |any, word| any | (word & mask == bits))
                && words.any(|word| streaming_switch(word) == Some(true))
        };
        let found = rest.chunks(RUN).position(has_smstart);
        *searched = found.map_or(self.filled, |runs| *searched + runs * RUN);
        found.is_some()
    }

    /// Records what an instruction needs, if that is allowed.
    #[must_use]
    pub fn require(&mut self, needs: Requirement) -> bool {
        let features = &mut self.features;
        if needs.alternative_in(features.settled).is_some() {
            return true;
        }
        let Some(all) = needs.alternative_in(features.settled.union(features.target)) else {
            return false;
        };
        for &feature in all {
            if !features.has(feature) {
                features.used = features.used.with(feature).intersection(features.target);
            }
        }
        features.used = features.used.difference(BASELINE);
        features.update();
        true
    }

    /// The feature of each open scope.
    pub fn scoped_features(&self) -> &[Feature] {
        &self.features.scoped
    }

    /// Allows what the scopes of `features` would, in place of what the open ones do.
    pub fn set_scoped_features(&mut self, features: &[Feature]) {
        if self.features.scoped != features {
            features.clone_into(&mut self.features.scoped);
            self.features.update();
        }
    }

    /// Allows `feature` without recording it.
    #[track_caller]
    pub fn begin_feature(&mut self, feature: Feature) -> Token {
        self.features.scoped.push(feature);
        self.features.update();
        self.open_scope("a feature scope")
    }

    /// Ends what [`begin_feature`](Self::begin_feature) began.
    #[track_caller]
    pub fn end_feature(&mut self, feature: Feature, token: Token) {
        if !self.close_scope(token) {
            return;
        }
        if let Some(index) = self
            .features
            .scoped
            .iter()
            .rposition(|&open| open == feature)
        {
            self.features.scoped.remove(index);
        }
        self.features.update();
    }
}
