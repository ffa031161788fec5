//! Which edits to undo next, when to stop, and what to name. It runs nothing itself.
//!
//! The findings follow from the samples alone, whatever order they came in, so a replay of the stored ones
//! ends where the recording did.

use std::cmp::Reverse;

use super::belief::{Belief, Culprit, Edits, NoEdit, Sample};
use crate::score::Passes;

/// How sure it must be that some edit matters and, if one does, that every edit it names is guilty and
/// that it has missed none.
const SURE_OF_AN_EDIT: f64 = 0.98;
const SURE_OF_GUILT: f64 = 0.995;
const SURE_OF_WHOLE: f64 = 0.85;
/// How sure it must be to add a case to a cause that another case has shown.
const SURE_OF_KNOWN: f64 = 0.92;
const SURE_OF_ELSEWHERE: f64 = 0.93;
/// How sure it must be to leave a case that mostly passes, once another case has shown a cause.
const SURE_OF_NOISE: f64 = 0.8;
/// How many samples must have had every edit undone before the cause is said to lie elsewhere.
const LEAST_ALL_UNDONE: usize = 3;
/// Below this chance of the known causes, a case needs a search of its own.
const WORTH_CONFIRMING: f64 = 0.15;
/// With this many falls for each rise, few of the falls are noise.
const ONE_SIDED: usize = 3;

/// The most samples to take of a case, and of one that got better.
const MOST_SAMPLES: usize = 60;
const MOST_FOR_GAIN: usize = 10;
/// After this many searches that ran out of samples, no other begins.
const MOST_FRUITLESS: usize = 3;
/// About what it takes to add a case to a cause, and to be sure of an edit once halving has found it.
const TO_CONFIRM: usize = 2;
const TO_BE_SURE: usize = 6;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Change {
    #[default]
    Broke,
    /// It failed once, along with so many others that a cause of theirs is likely its own.
    FellWithOthers,
    /// It fails, and nothing has shown that this is more than noise.
    MayHaveBroken,
    /// It got better. It is only tested against the causes of other cases.
    Gained,
}

impl Change {
    /// For a failure that settling has not confirmed, from how many cases fell and rose. Noise goes both ways.
    pub fn unconfirmed(fell: usize, rose: usize) -> Self {
        if fell >= ONE_SIDED * (rose + 1) { Self::FellWithOthers } else { Self::MayHaveBroken }
    }

    fn no_edit(self, is_a_cause_known: bool) -> NoEdit {
        let (unrelated, noise) = match (self, is_a_cause_known) {
            (Self::Broke, false) => (0.2, 0.1),
            (Self::Broke | Self::FellWithOthers, true) => (0.04, 0.15),
            (Self::MayHaveBroken | Self::FellWithOthers, false) => (0.6, 0.25),
            (Self::MayHaveBroken, true) => (0.15, 0.25),
            (Self::Gained, _) => (0.6, 0.0),
        };
        NoEdit { unrelated, noise }
    }
}

/// A case whose outcome changed.
#[derive(Clone, Debug, Default)]
pub struct Suspect {
    /// The edits that reach it.
    pub edits: Vec<usize>,
    /// Not the failure that drew attention to it, nor the accepted pass: they were picked for their outcomes.
    pub samples: Vec<Sample>,
    /// How many of the samples are settling's.
    pub given: usize,
    pub change: Change,
    /// What an earlier search found for it, perhaps with the help of cases that are now filtered out.
    pub earlier: Option<Culprit>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    Named(Culprit),
    /// It mostly fails, whatever is undone.
    Elsewhere,
    /// It mostly passes, whatever is undone.
    Flaky,
    /// The samples ran out.
    Unclear,
    /// It wants a sample with these edits undone.
    Open {
        undo: Edits,
        /// No known cause fits it.
        is_search: bool,
    },
}

/// How far the search is with one case.
struct Progress {
    suspect: Suspect,
    /// It can give no more samples.
    is_stalled: bool,
    /// From its own samples alone.
    alone: Option<Finding>,
    /// In the light of [`Search::known`].
    informed: Option<Finding>,
}

pub struct Search {
    cases: Vec<Progress>,
    known: Vec<Culprit>,
}

impl Search {
    pub fn new(suspects: impl IntoIterator<Item = Suspect>) -> Self {
        let case = |suspect| Progress { suspect, is_stalled: false, alone: None, informed: None };
        Self { cases: suspects.into_iter().map(case).collect(), known: Vec::new() }
    }

    pub fn suspect(&self, case: usize) -> &Suspect {
        &self.cases[case].suspect
    }

    /// For adding samples.
    pub fn suspect_mut(&mut self, case: usize) -> &mut Suspect {
        let case = &mut self.cases[case];
        (case.alone, case.informed) = (None, None);
        &mut case.suspect
    }

    /// Asks for no more samples of the case.
    pub fn stall(&mut self, case: usize) {
        self.cases[case].is_stalled = true;
    }

    pub fn is_stalled(&self, case: usize) -> bool {
        self.cases[case].is_stalled
    }

    /// One for each case.
    pub fn findings(&mut self) -> Vec<Finding> {
        let mut known = Vec::new();
        for Progress { suspect, alone, .. } in self.cases.iter_mut().filter(|case| !case.suspect.is_gain()) {
            let named = match alone.get_or_insert_with(|| suspect.finding(&[])) {
                Finding::Named(culprit) => Some(&*culprit),
                _ => suspect.earlier.as_ref(),
            };
            known.extend(named.into_iter().flat_map(Culprit::causes));
            known.extend(named.cloned());
        }
        known.sort();
        known.dedup();
        if known != self.known {
            self.cases.iter_mut().for_each(|case| case.informed = None);
            self.known = known;
        }
        let finding = |case: &mut Progress| match &case.alone {
            Some(alone) if self.known.is_empty() || matches!(alone, Finding::Named(_)) => alone.clone(),
            _ => case.informed.get_or_insert_with(|| case.suspect.finding(&self.known)).clone(),
        };
        self.cases.iter_mut().map(finding).collect()
    }

    /// The next batch: cases, each with the edits to undo. It is empty when the search is over.
    ///
    /// Cases mostly share a cause, so one is searched while the others wait to be tested against what it shows.
    pub fn wanted(&mut self) -> Vec<(usize, Edits)> {
        let findings = self.findings();
        let count = |wanted: Finding| {
            let ended = findings.iter().zip(&self.cases).filter(|(_, case)| !case.suspect.is_gain());
            ended.filter(|(finding, _)| **finding == wanted).count()
        };
        // Waiting saves nothing where cases turn out to have no cause to share.
        let at_once =
            if count(Finding::Unclear) < MOST_FRUITLESS { 1 + count(Finding::Elsewhere) } else { 0 };
        let (mut wanted, mut searches) = (Vec::new(), Vec::new());
        for (at, finding) in findings.into_iter().enumerate().filter(|(at, _)| !self.cases[*at].is_stalled) {
            if let Finding::Open { undo, is_search } = finding {
                if is_search { &mut searches } else { &mut wanted }.push((at, undo));
            }
        }
        searches.sort_by_key(|(at, _)| Reverse(self.cases[*at].suspect.taken()));
        wanted.extend(searches.into_iter().take(at_once));
        wanted
    }
}

/// About how many more samples an open case takes.
pub fn samples_to_go(suspect: &Suspect, is_search: bool) -> usize {
    let whole = if is_search { suspect.edits.len().ilog2() as usize + TO_BE_SURE } else { 0 };
    whole.saturating_sub(suspect.taken()).max(TO_CONFIRM)
}

impl Culprit {
    /// Each set of edits that is enough to break the case.
    pub fn causes(&self) -> Vec<Self> {
        let alone = |edit: &usize| Self { edits: [*edit].into(), is_each: false };
        if self.is_each { self.edits.iter().map(alone).collect() } else { vec![self.clone()] }
    }

    /// The smallest sets of edits whose undoing repairs the case.
    fn repairs(&self) -> Vec<Edits> {
        if self.is_each {
            vec![self.edits.clone()]
        } else {
            self.edits.iter().map(|edit| [*edit].into()).collect()
        }
    }
}

impl Suspect {
    fn is_gain(&self) -> bool {
        self.change == Change::Gained
    }

    fn taken(&self) -> usize {
        self.samples.len().saturating_sub(self.given)
    }

    fn mostly_passes(&self) -> bool {
        self.samples.iter().map(|sample| sample.is_good).collect::<Passes>().rate() >= 0.5
    }

    fn finding(&self, known: &[Culprit]) -> Finding {
        if self.edits.is_empty() {
            return Finding::Elsewhere;
        }
        let belief = Belief::new(&self.edits, &self.samples, known, self.change.no_edit(!known.is_empty()));
        let ((culprit, chance), is_search) = (belief.best(), belief.known() < WORTH_CONFIRMING);
        if self.is_gain() && is_search {
            return Finding::Elsewhere;
        }
        let is_sure = match belief.is_best_known() {
            true => chance >= SURE_OF_KNOWN,
            false => {
                let related = 1.0 - belief.unrelated();
                related >= SURE_OF_AN_EDIT
                    && belief.all_guilty() >= related * SURE_OF_GUILT
                    && chance >= related * SURE_OF_WHOLE
            }
        };
        let to_leave =
            if !known.is_empty() && self.mostly_passes() { SURE_OF_NOISE } else { SURE_OF_ELSEWHERE };
        let undo = if is_sure {
            match self.unshown(&culprit, belief.is_best_known()) {
                Some(undo) => undo,
                None => return Finding::Named(culprit),
            }
        } else if belief.unrelated() < to_leave {
            belief.most_telling()
        } else if self.mostly_passes() {
            return Finding::Flaky;
        } else if self.samples.iter().filter(|sample| sample.undone.len() == self.edits.len()).count()
            >= LEAST_ALL_UNDONE
        {
            return Finding::Elsewhere;
        } else {
            self.edits.iter().copied().collect()
        };
        if self.taken() >= if self.is_gain() { MOST_FOR_GAIN } else { MOST_SAMPLES } {
            return Finding::Unclear;
        }
        Finding::Open { undo, is_search }
    }

    /// Odds are not enough. Some sample must pass with only the culprit undone, and for a new cause some
    /// sample must fail with only the culprit left in. This is the first of those that is still to be seen.
    fn unshown(&self, culprit: &Culprit, is_known: bool) -> Option<Edits> {
        let repairs = culprit.repairs().into_iter().map(|undone| Sample { undone, is_good: true });
        let breaks = culprit.causes().into_iter().filter(|_| !is_known).map(|cause| {
            let undone = self.edits.iter().copied().filter(|edit| !cause.edits.contains(edit)).collect();
            Sample { undone, is_good: false }
        });
        repairs.chain(breaks).find(|sample| !self.samples.contains(sample)).map(|sample| sample.undone)
    }
}
