//! What a finished search says of each case, with the lines and traces that show it.

use std::collections::HashMap;

use super::belief::Culprit;
use super::inquiry::{Case, Inquiry, Taken};
use super::search::{Change, Finding, samples_to_go};
use crate::experiment::{Alignment, Pair, Stage};
use crate::matching::Line;
use crate::run::{CaseAt, CaseEdit};
use crate::score::{Cause, Divergence, GuiltyEdit, Passes, Trial};
use crate::store::{Locator, Store, StoreError};
use crate::suite::{self, Suite, Variant};

/// A failing case for which no edit is named.
pub struct Unexplained {
    pub(crate) at: CaseAt,
    pub why: Why,
    pub difference: Option<FirstDifference>,
}

pub enum Why {
    /// The baseline has no recording of it.
    New,
    /// No edit reaches it, or none can be tested. This is the reason.
    Untested(String),
    /// The samples with every edit undone, which fare no better than the others.
    Elsewhere { undone: Passes, obstacle: Option<String> },
    /// All its later samples, most of which pass whatever is undone.
    Flaky(Passes),
    /// The samples with some edit undone, which no few edits explain.
    Unclear(Passes),
    /// It takes about this many more samples. The trial is the one that could not be had.
    Waiting { samples: usize, unmeasured: Option<Box<Trial>> },
}

/// Where a case parts from its accepted recording, edits aside.
pub struct FirstDifference {
    /// From 1.
    pub round: usize,
    pub subject: String,
    pub lines: Vec<Line>,
}

/// A case's causes, or why it has none.
type Conclusion = (Vec<Cause>, Option<Unexplained>);

/// One for each case of the inquiry.
pub(super) fn of(inquiry: &mut Inquiry, suite: &Suite, store: &Store) -> Result<Vec<Conclusion>, StoreError> {
    let findings = inquiry.search.findings();
    let Inquiry { cases, search } = &*inquiry;
    let traces = Traces {
        store,
        by_id: store.all()?.into_iter().map(|found| (found.summary.header.id, found.at)).collect(),
    };
    let mut sources = Sources { suite, variant: &suite.variants[cases[0].at.variant], known: HashMap::new() };
    let is_waiting = cases.iter().any(|case| case.unmeasured.is_some());
    let mut has_search = false;

    let mut concluded = Vec::new();
    for (at, (case, finding)) in cases.iter().zip(findings).enumerate() {
        let suspect = search.suspect(at);
        let undone = |least: usize| passes(case.usable().filter(|taken| taken.sample.undone.len() >= least));
        let obstacle = case.obstacle.clone();
        let why = match finding {
            Finding::Named(culprit) => {
                concluded.push((causes(case, &culprit, &mut sources, &traces)?, None));
                continue;
            }
            Finding::Open { is_search, .. }
                if case.unmeasured.is_some() || is_waiting && !search.is_stalled(at) =>
            {
                // Cases mostly share a cause, so only one search is counted.
                let is_search = is_search && !std::mem::replace(&mut has_search, true);
                Why::Waiting {
                    samples: samples_to_go(suspect, is_search),
                    unmeasured: case.unmeasured.clone().map(Box::new),
                }
            }
            _ if case.change == Change::Gained => {
                concluded.push((Vec::new(), None));
                continue;
            }
            _ if case.examined.recording.is_none() => Why::New,
            _ if suspect.edits.is_empty() || search.is_stalled(at) => {
                Why::Untested(obstacle.or(case.examined.objection.clone()).unwrap_or_default())
            }
            Finding::Elsewhere => Why::Elsewhere { undone: undone(suspect.edits.len()), obstacle },
            Finding::Flaky => Why::Flaky(passes(case.usable().skip(1))),
            Finding::Open { .. } | Finding::Unclear => Why::Unclear(undone(1)),
        };
        let difference = match why {
            Why::Untested(_) | Why::Elsewhere { .. } => first_difference(case, &traces)?,
            _ => None,
        };
        concluded.push((Vec::new(), Some(Unexplained { at: case.at, why, difference })));
    }
    Ok(concluded)
}

fn passes<'a>(taken: impl Iterator<Item = &'a Taken>) -> Passes {
    taken.map(|taken| taken.sample.is_good).collect()
}

fn causes(
    case: &Case,
    culprit: &Culprit,
    sources: &mut Sources<'_>,
    traces: &Traces<'_>,
) -> Result<Vec<Cause>, StoreError> {
    let without = case.usable().filter(|taken| culprit.is_undone_by(&taken.sample.undone));
    let mut causes = Vec::new();
    for cause in culprit.causes() {
        let with = case.usable().filter(|taken| !cause.is_undone_by(&taken.sample.undone));
        // The pair that differs in the fewest edits shows what this one does.
        let good = without.clone().filter(|taken| taken.sample.is_good);
        let good = good.min_by_key(|taken| (taken.sample.undone.len(), &taken.trace));
        let ids = good.and_then(|good| good.trace.clone()).zip(case.taken[0].trace.clone());
        let divergence = match ids.map(<[String; 2]>::from) {
            Some(ids) => traces
                .aligned(&ids)?
                .as_ref()
                .and_then(first_other_act)
                .map(|round| Divergence { round, traces: ids }),
            None => None,
        };
        causes.push(Cause {
            edits: cause.edits.iter().map(|number| sources.guilty(case, *number)).collect(),
            keys: case
                .keys()
                .filter(|(_, number)| cause.edits.contains(number))
                .map(|(key, _)| key)
                .collect(),
            with: passes(with),
            without: passes(without.clone()),
            is_gain: case.change == Change::Gained,
            divergence,
        });
    }
    Ok(causes)
}

fn round(pair: &Pair) -> Option<usize> {
    pair.b.as_ref().or(pair.a.as_ref()).map(|round| round.number)
}

/// The first round with other tool calls, or else with another reply.
fn first_other_act(alignment: &Alignment) -> Option<usize> {
    let has_other_reply = |pair: &&Pair| pair.changes.iter().any(|change| change.stage == Stage::Reply);
    let other_action = alignment.first_other_action.map(|at| &alignment.rounds[at]);
    round(other_action.or_else(|| alignment.rounds.iter().find(has_other_reply))?)
}

fn first_difference(case: &Case, traces: &Traces<'_>) -> Result<Option<FirstDifference>, StoreError> {
    if let Some(stale) = &case.examined.stale {
        let (subject, lines) = (stale.difference.subject.to_string(), stale.difference.lines.clone());
        return Ok(Some(FirstDifference { round: stale.round, subject, lines }));
    }
    let is_fair = |taken: &&Taken| !taken.sample.is_good && taken.sample.undone.len() == case.numbers.len();
    let failed = case.taken.iter().find(is_fair).and_then(|taken| taken.trace.clone());
    let Some(ids) = case.examined.recording.clone().zip(failed) else { return Ok(None) };
    let mut pairs = traces.aligned(&ids.into())?.into_iter().flat_map(|alignment| alignment.rounds);
    Ok(pairs.find_map(|pair| {
        let round = round(&pair)?;
        let change = pair.changes.into_iter().next()?;
        Some(FirstDifference { round, subject: change.subject.into(), lines: change.lines })
    }))
}

/// Finds guilty edits in the user's files.
struct Sources<'a> {
    suite: &'a Suite,
    variant: &'a Variant,
    /// By their numbers, each with the edit of the first case that had it.
    known: HashMap<usize, Vec<(CaseEdit, GuiltyEdit)>>,
}

impl Sources<'_> {
    /// Cases that fill in one line differently get the same edit, so that they are reported together.
    fn guilty(&mut self, case: &Case, number: usize) -> GuiltyEdit {
        let at = case.numbers.iter().position(|own| *own == number).expect("it is one of the case's edits");
        let own @ CaseEdit { edit, sites, key, .. } = &case.examined.edits[at];
        let (suite, known) = (self.suite, self.known.entry(number).or_default());
        let is_at =
            |place| suite::locate_again(suite, place, sites).is_some_and(|(again, _)| again == *place);
        let same = known
            .iter()
            .find(|(first, guilty)| first.key == *key || guilty.place.as_ref().is_some_and(is_at));
        if let Some((_, guilty)) = same {
            return guilty.clone();
        }
        let (place, last_line) = suite::locate(suite, self.variant, sites).unzip();
        let like = known.iter().find(|(first, _)| edit.is_like(&sites[0], &first.edit, &first.sites[0]));
        if let Some((_, guilty)) = like.filter(|_| place.is_none()) {
            return guilty.clone();
        }
        let written = place.as_ref().and_then(|place| suite::as_written(suite, place, edit));
        let guilty = GuiltyEdit {
            edit: written.unwrap_or_else(|| edit.clone()),
            sites: sites.clone(),
            place,
            last_line,
        };
        known.push((own.clone(), guilty.clone()));
        guilty
    }
}

struct Traces<'a> {
    store: &'a Store,
    by_id: HashMap<String, Locator>,
}

impl Traces<'_> {
    /// `None` if one is gone.
    fn aligned(&self, [a, b]: &[String; 2]) -> Result<Option<Alignment>, StoreError> {
        let load = |id| self.by_id.get(id).map_or(Ok(None), |at| self.store.load_if_intact(*at));
        Ok(load(a)?.zip(load(b)?).map(|(a, b)| Alignment::of(&a, &b)))
    }
}
