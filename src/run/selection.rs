//! Which cases a run takes.

use crate::chat::Digest;
use crate::score::Shard;
use crate::suite::Suite;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Part of `suite/case`.
    pub filter: Option<String>,
    /// This shard, from 1, and how many there are.
    pub shard: Option<(u32, u32)>,
}

impl Selection {
    /// The positions of the chosen cases. A case's shard follows from its name alone, so adding cases
    /// moves none.
    pub(super) fn choose(&self, suite: &Suite) -> (Vec<usize>, Option<Shard>) {
        let name = |position: &usize| &suite.cases[*position].name;
        let mut chosen: Vec<usize> = (0..suite.cases.len()).collect();
        if let Some(filter) = &self.filter {
            chosen.retain(|position| format!("{}/{}", suite.name, name(position)).contains(filter));
        }
        let shard = self.shard.map(|(index, count)| {
            let shard =
                Shard { index, count, selected: chosen.len(), filtered: chosen.len() < suite.cases.len() };
            chosen.retain(|position| {
                Digest::of(name(position).as_bytes()).0 % u128::from(count) == u128::from(index - 1)
            });
            shard
        });
        (chosen, shard)
    }
}
