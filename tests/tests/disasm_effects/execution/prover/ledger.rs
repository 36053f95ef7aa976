//! The claims of one encoding, and which of them execution has confirmed.

use std::collections::BTreeSet;

use arm64_disasm::decode;

use crate::execution::claims::Claim;
use crate::execution::excuses::excuse;

#[derive(Default)]
pub struct Ledger {
    confirmed: Vec<Claim>,
    /// The others, each with the first word that made it.
    open: Vec<(Claim, u32)>,
}

impl Ledger {
    pub fn add(&mut self, claim: Claim, word: u32) {
        if !self.confirmed.contains(&claim) && !self.is_open(claim) {
            self.open.push((claim, word));
        }
    }

    pub fn confirm(&mut self, claim: Claim) {
        if self.is_open(claim) {
            self.open.retain(|&(other, _)| other != claim);
            self.confirmed.push(claim);
        }
    }

    pub fn is_open(&self, claim: Claim) -> bool {
        self.open.iter().any(|&(other, _)| other == claim)
    }

    /// The excuses for the claims that have not mattered, or else the first claim that has none.
    pub fn excuses(&self) -> Result<BTreeSet<&'static str>, (Claim, u32)> {
        let excused = |&(claim, word)| excuse(&decode(word).unwrap(), claim).ok_or((claim, word));
        self.open.iter().map(excused).collect()
    }
}
