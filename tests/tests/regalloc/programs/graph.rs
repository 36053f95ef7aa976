//! Where each value of a random function is first set, so that not all are live from its start.

use std::collections::{BTreeSet, HashMap};

/// What a first writing of the function has shown. Block 0 is the entry, and the last is the exit.
#[derive(Default)]
pub struct Graph {
    pub edges: BTreeSet<(usize, usize)>,
    /// For each value, the blocks and steps that use it, in order.
    pub uses: HashMap<usize, Vec<(usize, usize)>>,
}

/// What the second writing adds.
#[derive(Default)]
pub struct Additions {
    /// The blocks that count down, and leave when the count is used up. Each cycle has one.
    pub loop_heads: BTreeSet<usize>,
    /// The values to set before a block's step.
    pub first_set: HashMap<(usize, usize), BTreeSet<usize>>,
}

impl Graph {
    /// Each value is set in the last block that all paths to its uses pass.
    pub fn additions(mut self, exit: usize) -> Additions {
        let backward = self.edges.iter().filter(|(from, to)| to <= from);
        let loop_heads = BTreeSet::from_iter(backward.map(|&(_, to)| to));
        (self.edges).extend(loop_heads.iter().map(|&head| (head, exit)));

        // A bit for each dominator. A block that no path reaches keeps them all.
        let mut dominators = vec![u64::MAX; exit + 1];
        dominators[0] = 1;
        for _ in 0..exit {
            for &(from, to) in &self.edges {
                dominators[to] &= dominators[from] | 1 << to;
            }
        }
        let mut first_set = HashMap::<_, BTreeSet<_>>::new();
        for (value, mut uses) in self.uses {
            uses.retain(|&(block, _)| dominators[block] != u64::MAX);
            let Some(&first) = uses.first() else {
                continue;
            };
            let common = (uses.iter()).fold(u64::MAX, |all, &(block, _)| all & dominators[block]);
            let last = dominators.iter().position(|&set| set == common).unwrap();
            let is_local = uses.iter().all(|&(block, _)| block == first.0);
            let place = if is_local { first } else { (last, 0) };
            first_set.entry(place).or_default().insert(value);
        }
        Additions {
            loop_heads,
            first_set,
        }
    }
}
