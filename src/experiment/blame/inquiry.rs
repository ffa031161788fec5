//! One variant's changed cases: turns the search's wishes into probes, and their trials into its samples.

use std::collections::HashMap;
use std::sync::Arc;

use super::belief::{Culprit, Edits, Sample};
use super::search::{Change, Search, Suspect};
use crate::chat::Digest;
use crate::run::{CaseAt, CaseEdit, Examined, Obstacle, Probe};
use crate::score::{CaseResult, CaseScore, Regression, Status, Trial, VariantResult, VariantScore};

/// More of the present agent's samples than this say nothing new.
const MOST_GIVEN: usize = 32;

pub(super) struct Inquiry {
    pub cases: Vec<Case>,
    pub search: Search,
}

pub(super) struct Case {
    pub at: CaseAt,
    pub change: Change,
    pub examined: Examined,
    /// The number of each of its edits.
    pub numbers: Vec<usize>,
    /// The edits that cannot be undone.
    stuck: Edits,
    /// If it was accepted as failing: the checks that it fails now and did not.
    new_failures: Vec<Arc<str>>,
    /// The first is the trial that drew attention to it.
    pub taken: Vec<Taken>,
    pub obstacle: Option<String>,
    /// The probe that it waits for, which is not recorded or ended in an error.
    pub unmeasured: Option<Trial>,
}

pub(super) struct Taken {
    pub sample: Sample,
    pub trace: Option<String>,
    /// Its number among the probes that undo the same edits. The run's own trials have none.
    number: Option<u32>,
    /// The run took it.
    pub is_given: bool,
}

impl Inquiry {
    pub fn new(
        changed: impl Iterator<Item = ((CaseAt, Change), Examined)>,
        variant: &VariantResult,
        score: &VariantScore,
    ) -> Self {
        let (mut edits, mut by_key) = (Vec::new(), HashMap::new());
        let (mut cases, mut suspects) = (Vec::new(), Vec::new());
        for ((at, change), examined) in changed {
            let numbers = number(&examined.edits, &mut edits, &mut by_key);
            let result = &variant.cases[at.case];
            let case = Case::new(at, change, examined, numbers, result, &score.cases[at.case]);
            suspects.push(Suspect { earlier: case.earlier(result), ..case.suspect() });
            cases.push(case);
        }
        Self { cases, search: Search::new(suspects) }
    }

    /// The stored probes that the run has not played, each with its case.
    pub fn stored(&self) -> Vec<(usize, Probe)> {
        let cases = self.cases.iter().enumerate().filter(|(_, case)| !case.numbers.is_empty());
        let all =
            cases.flat_map(|(at, case)| case.examined.stored.iter().map(move |probe| (at, probe.clone())));
        all.filter(|(at, probe)| !self.cases[*at].has(&self.cases[*at].undone_by(probe), probe.number))
            .collect()
    }

    /// The next batch, each probe with its case.
    pub fn wanted(&mut self) -> Vec<(usize, Probe)> {
        self.search.wanted().into_iter().map(|(at, undo)| (at, self.cases[at].next_probe(&undo))).collect()
    }

    /// `is_asked` is false for a stored probe, which the search may be able to do without.
    pub fn take(&mut self, at: usize, probe: &Probe, done: Result<Trial, Obstacle>, is_asked: bool) {
        let case = &mut self.cases[at];
        let is_stalled = match done {
            Ok(trial) if trial.status.is_measured() => {
                case.add(case.undone_by(probe), &trial, Some(probe.number), false);
                false
            }
            Ok(trial) => {
                case.unmeasured = is_asked.then_some(trial);
                true
            }
            Err(Obstacle { reason, edit }) => {
                case.obstacle = Some(reason);
                let own = case.examined.edits.iter().position(|own| Some(&own.edit) == edit.as_ref());
                !own.is_some_and(|own| case.stuck.insert(case.numbers[own]))
            }
        };
        let suspect = self.search.suspect_mut(at);
        *suspect = Suspect { earlier: suspect.earlier.take(), ..case.suspect() };
        if is_stalled && is_asked {
            self.search.stall(at);
        }
    }
}

/// Gives each of a case's edits the number that it has in other cases, or else a new one. A shared number
/// only steers the search: each case is tested, and reported, with its own edit.
fn number(own: &[CaseEdit], all: &mut Vec<CaseEdit>, by_key: &mut HashMap<Digest, usize>) -> Vec<usize> {
    let same: Vec<_> = own.iter().map(|edit| by_key.get(&edit.key).copied()).collect();
    let mut used: Edits = same.iter().flatten().copied().collect();
    let number = |(edit, same): (&CaseEdit, Option<usize>)| {
        same.unwrap_or_else(|| {
            let nearness = |at: usize| {
                Some((edit.edit.resemblance(&edit.sites[0], &all[at].edit, &all[at].sites[0])?, at))
            };
            let nearest = (0..all.len()).filter(|at| !used.contains(at)).filter_map(nearness).max();
            let number = nearest.map_or(all.len(), |(_, at)| at);
            if number == all.len() {
                by_key.insert(edit.key, number);
                all.push(edit.clone());
            }
            used.insert(number);
            number
        })
    };
    own.iter().zip(same).map(number).collect()
}

impl Case {
    fn new(
        at: CaseAt,
        change: Change,
        examined: Examined,
        numbers: Vec<usize>,
        result: &CaseResult,
        score: &CaseScore,
    ) -> Self {
        let stuck = examined.edits.iter().zip(&numbers).filter(|(edit, _)| edit.is_stuck);
        let stuck: Edits = stuck.map(|(_, number)| *number).collect();
        let obstacle = (!stuck.is_empty()).then(|| {
            "its model speaks another protocol now, so the other edits cannot be undone by themselves".into()
        });
        let has_failed_before = score.regression() == Some(Regression::NewCheck)
            || score.before.is_some_and(|before| before.passes == 0);
        let new_failures = if has_failed_before { score.new_failures.clone() } else { Vec::new() };
        let mut case = Self {
            at,
            change,
            examined,
            numbers,
            stuck,
            new_failures,
            taken: Vec::new(),
            obstacle,
            unmeasured: None,
        };
        let mut present: Vec<_> = result.samples().filter(|trial| trial.status.is_measured()).collect();
        let first = present.iter().position(|trial| !case.is_good(trial)).unwrap_or(0);
        present[..=first].rotate_right(1);
        present.into_iter().take(MOST_GIVEN).for_each(|trial| case.add(Edits::new(), trial, None, true));
        for rerun in result.reruns.iter().filter(|rerun| rerun.status.is_measured()) {
            case.add(case.numbers.iter().copied().collect(), rerun, Some(rerun.number), true);
        }
        case
    }

    /// Whether it went as the accepted agent's did.
    fn is_good(&self, trial: &Trial) -> bool {
        match self.change {
            Change::Gained => trial.status == Status::Fail,
            _ if self.new_failures.is_empty() => trial.status == Status::Pass,
            _ => !trial.failed_checks().any(|check| self.new_failures.contains(check)),
        }
    }

    fn add(&mut self, undone: Edits, trial: &Trial, number: Option<u32>, is_given: bool) {
        let sample = Sample { undone, is_good: self.is_good(trial) };
        self.taken.push(Taken { sample, trace: trial.trace.clone(), number, is_given });
    }

    fn has(&self, undone: &Edits, number: u32) -> bool {
        self.taken.iter().any(|taken| taken.number == Some(number) && taken.sample.undone == *undone)
    }

    /// Each edit's key in this case, and its number.
    pub fn keys(&self) -> impl Iterator<Item = (Digest, usize)> {
        self.examined.edits.iter().map(|edit| edit.key).zip(self.numbers.iter().copied())
    }

    fn undone_by(&self, probe: &Probe) -> Edits {
        self.keys().filter(|(key, _)| !probe.kept.contains(key)).map(|(_, number)| number).collect()
    }

    fn next_probe(&self, undo: &Edits) -> Probe {
        let kept = self.keys().filter(|(_, number)| !undo.contains(number)).map(|(key, _)| key).collect();
        Probe { kept, number: (1..).find(|number| !self.has(undo, *number)).expect("few are taken") }
    }

    /// The samples that left every stuck edit in place.
    pub fn usable(&self) -> impl Iterator<Item = &Taken> + Clone {
        self.taken.iter().filter(|taken| taken.sample.undone.is_disjoint(&self.stuck))
    }

    fn suspect(&self) -> Suspect {
        let fair = self.usable().skip(1);
        Suspect {
            edits: self.numbers.iter().copied().filter(|edit| !self.stuck.contains(edit)).collect(),
            given: fair.clone().filter(|taken| taken.is_given).count(),
            samples: fair.map(|taken| taken.sample.clone()).collect(),
            change: self.change,
            earlier: None,
        }
    }

    /// What its stored causes name.
    fn earlier(&self, result: &CaseResult) -> Option<Culprit> {
        let keys = result.causes.iter().flat_map(|cause| &cause.keys);
        let numbers = keys.map(|stored| self.keys().find(|(key, _)| key == stored).map(|(_, number)| number));
        let edits: Edits = numbers.collect::<Option<_>>()?;
        (!edits.is_empty()).then_some(Culprit { edits, is_each: result.causes.len() > 1 })
    }
}
