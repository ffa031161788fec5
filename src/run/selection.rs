//! Which cases a run takes.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::RunError;
use crate::chat::{Digest, Digester, excerpt};
use crate::matching::Rules;
use crate::score::Shard;
use crate::suite::{self, Suite};
use crate::upstream::Environment;
use crate::yaml::suggest;

/// Which cases to run. By default, all.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Part of `suite/case`.
    pub filter: Option<String>,
    /// If there are any, only the cases that have one of them.
    pub tags: Vec<String>,
    /// This shard, from 1, and how many there are.
    pub shard: Option<(u32, u32)>,
    /// Only the cases that failed in their latest recording.
    pub failed: bool,
}

/// A suite, and which of its cases run.
#[derive(Clone)]
pub(super) struct Chosen {
    pub suite: Arc<Suite>,
    pub rules: Arc<Rules>,
    pub positions: Vec<usize>,
    pub shard: Option<Shard>,
}

impl Chosen {
    /// Stands for each chosen case of each variant.
    pub fn names(&self) -> HashSet<Digest> {
        let variants = self.suite.variants.iter().map(|variant| Digester::default().text(&variant.name));
        let cases = |variant: Digester| {
            self.positions.iter().map(move |at| variant.text(&*self.suite.cases[*at].name).finish())
        };
        variants.flat_map(cases).collect()
    }
}

pub(super) fn rules_of(suite: &Suite, environment: &Environment) -> Arc<Rules> {
    let masker = suite::masker(Some(suite), &suite.endpoints, environment);
    Arc::new(Rules::ignoring(masker, suite.volatile.clone()))
}

impl Selection {
    /// A run of nothing is a mistake, except in a shard, which may be empty by chance.
    pub(super) fn refuse_empty<'a>(
        &self,
        chosen: impl Iterator<Item = &'a Chosen> + Clone,
    ) -> Result<(), RunError> {
        // A misspelt tag beside a right one would leave its cases out in silence.
        let known =
            || chosen.clone().flat_map(|one| &one.suite.cases).flat_map(|case| &case.tags).map(|tag| &**tag);
        if let Some(tag) = self.tags.iter().find(|tag| !known().any(|known| known == tag.as_str())) {
            let hint = suggest(tag, known().collect::<BTreeSet<_>>());
            return Err(RunError::Fatal(format!("no case has the tag `{tag}`{}", excerpt(&hint, 400))));
        }
        let mut cases =
            chosen.flat_map(|one| one.positions.iter().map(|at| &one.suite.cases[*at])).peekable();
        let is_none_chosen = cases.peek().is_none();
        if self.shard.is_some() || cases.any(|case| case.skip.is_none()) {
            return Ok(());
        }
        Err(RunError::Fatal(match &self.filter {
            Some(filter) if is_none_chosen && !self.tags.is_empty() => {
                format!("nothing to run: no case matches both --tag and --filter {filter}")
            }
            Some(filter) if is_none_chosen => format!("nothing to run: no case matches --filter {filter}"),
            _ => "nothing to run: every selected case is skipped".into(),
        }))
    }

    /// A case's shard follows from its name alone, so adding cases
    /// moves none.
    pub(super) fn choose(&self, mut suite: Suite, environment: &Environment) -> Chosen {
        let rules = rules_of(&suite, environment);
        suite::mask_names(&mut suite, &rules);
        let name = |position: &usize| &suite.cases[*position].name;
        let mut chosen: Vec<usize> = (0..suite.cases.len()).collect();
        if let Some(filter) = &self.filter {
            chosen.retain(|position| format!("{}/{}", suite.name, name(position)).contains(filter));
        }
        if !self.tags.is_empty() {
            let is_wanted = |tag: &Arc<str>| self.tags.iter().any(|wanted| *wanted == **tag);
            chosen.retain(|position| suite.cases[*position].tags.iter().any(is_wanted));
        }
        let shard = self.shard.map(|(index, count)| {
            let shard =
                Shard { index, count, selected: chosen.len(), filtered: chosen.len() < suite.cases.len() };
            chosen.retain(|position| {
                Digest::of(name(position).as_bytes()).0 % u128::from(count) == u128::from(index - 1)
            });
            shard
        });
        Chosen { suite: Arc::new(suite), rules, positions: chosen, shard }
    }
}
