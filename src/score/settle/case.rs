//! Whether one case broke.
//!
//! The rule reads only that case and the baseline, so a shard or a filter settles it in the same way.
//! It starts from as many trials as were accepted, so raising `trials` cannot undo a red verdict.

use super::supply::{Stock, Supply};
use super::{Evidence, Sample};
use crate::score::stats::{Chances, Passes, Stratum, p_of_one_fall};

/// Shared among the cases. Fisher's test on a few samples raises far fewer false alarms than this.
const FISHER_ALARMS: f64 = 0.015;
/// Shared among the cases, and smaller for a long record, which can come out in many more ways.
const RECORD_ALARMS: f64 = 0.02;
/// The most samples of one case: on each side, and where the present agent is the only side.
const MOST_ON_EACH_SIDE: usize = 16;
const MOST_ON_ONE_SIDE: usize = 30;
/// A shorter record is thin evidence, however often the case fails now.
const FIRM_RECORD: usize = 3;
/// One pass clears most doubts, so the present agent is sampled this often before the accepted one.
const HEAD_START: usize = 3;

/// How often real agents pass their cases, as fitted to published reruns.
const NOISY: Chances = Chances(0.32, 0.30);
/// These three only choose what to sample, so a wrong guess costs samples and raises no false alarm.
const ANY: Chances = Chances(0.5, 0.5);
const SOUND: Chances = Chances(3.0, 0.5);
const BROKEN: Chances = Chances(0.3, 9.0);

/// What counts as a good sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Question {
    Passes,
    /// For a case that was accepted as failing.
    FailsNothingNew,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CaseFinding {
    /// Nothing needed a closer look.
    Steady,
    /// More samples showed noise.
    Noise,
    /// It fails now, and its record shows that it often did.
    OftenFailed,
    /// The accepted agent fails it too.
    Drifted,
    InDoubt(Question),
    Broken {
        question: Question,
        /// No sample cleared it, but little shows that it used to pass reliably.
        is_thin: bool,
    },
}

pub(super) fn settle(at: usize, supply: &mut Supply<'_>) -> CaseFinding {
    let case = &supply.cases[at];
    if case.is_decided {
        return CaseFinding::Steady;
    }
    let finding = Inquiry { at, case, question: Question::Passes }.settle(supply);
    let is_open = matches!(finding, CaseFinding::InDoubt(_) | CaseFinding::Broken { .. });
    if is_open || case.accepted.iter().all(|sample| sample.passed) {
        return finding;
    }
    match (Inquiry { at, case, question: Question::FailsNothingNew }).settle(supply) {
        open @ (CaseFinding::InDoubt(_) | CaseFinding::Broken { .. }) => open,
        _ => finding,
    }
}

struct Inquiry<'a> {
    at: usize,
    case: &'a Evidence,
    question: Question,
}

impl Inquiry<'_> {
    fn count(&self, samples: &[Sample]) -> Passes {
        let is_good = |sample: &Sample| match self.question {
            Question::Passes => sample.passed,
            Question::FailsNothingNew => sample.fails_nothing_new,
        };
        samples.iter().map(is_good).collect()
    }

    fn now(&self, samples: usize) -> Passes {
        self.count(&self.case.present[..samples])
    }

    /// The outcomes of the baseline's run and of those before it.
    fn record(&self) -> Passes {
        let accepted = self.count(&self.case.accepted);
        match self.question {
            Question::Passes => accepted + self.case.earlier + self.case.extra,
            Question::FailsNothingNew => accepted,
        }
    }

    fn broken(&self, is_thin: bool) -> CaseFinding {
        CaseFinding::Broken { question: self.question, is_thin }
    }

    fn settle(&self, supply: &mut Supply<'_>) -> CaseFinding {
        let (trials, record) = (self.case.trials, self.record());
        let first = trials.min(self.case.accepted.len());
        if record.passes == 0 || self.now(trials).passes == trials {
            return CaseFinding::Steady;
        }
        let can_rerun = if supply.terms.confirm.is_some() { Some(false) } else { supply.can_rerun(self.at) };
        let mut from = |start| match can_rerun {
            None => CaseFinding::InDoubt(self.question),
            Some(true) => self.against_reruns(start, supply),
            Some(false) => self.against_record(start, supply),
        };
        match from(first) {
            open @ (CaseFinding::InDoubt(_) | CaseFinding::Broken { .. }) => open,
            _ if first < trials => from(trials),
            finding => finding,
        }
    }

    /// Samples both agents for as long as a break explains the outcomes better than noise does.
    fn against_reruns(&self, start: usize, supply: &mut Supply<'_>) -> CaseFinding {
        let (mut samples, mut reruns) = (start, 0);
        loop {
            let (now, fresh) = (self.now(samples), self.count(&self.case.reruns[..reruns]));
            let before = self.count(&self.case.accepted) + fresh;
            let is_clear = is_beyond_noise(before, now, supply.terms.cases);
            // The baseline's passes alone cannot tell a broken agent from a model that has drifted.
            if is_clear && fresh.passes >= 2 {
                return self.broken(false);
            }
            // The more cases there are, the likelier it is that a suspect is only flaky.
            let odds = if reruns == 0 { 1.0 } else { (supply.terms.cases as f64 / 16.0).clamp(1.0, 8.0) };
            let is_suspect = is_clear
                || [before, self.record() + fresh].into_iter().any(|old| odds_of_break(old, now) > odds);
            let stock = if !is_suspect || (fresh.passes == 0 && reruns >= 3) {
                None
            } else if samples.max(reruns) >= start + MOST_ON_EACH_SIDE {
                Some(Stock::Unavailable)
            } else if !is_clear && (samples < HEAD_START || samples <= before.trials.min(start + reruns)) {
                samples += 1;
                Some(supply.present(self.at, samples))
            } else {
                reruns += 1;
                Some(supply.reruns(self.at, reruns))
            };
            return match stock {
                Some(Stock::Bought) => continue,
                Some(Stock::Wanted) => CaseFinding::InDoubt(self.question),
                Some(Stock::Unavailable) if now.passes == 0 && 2 * before.passes > before.trials => {
                    self.broken(true)
                }
                _ if now.passes == 0 && fresh.passes == 0 && fresh.trials > 0 => CaseFinding::Drifted,
                _ if (samples, reruns) == (start, 0) => CaseFinding::Steady,
                _ => CaseFinding::Noise,
            };
        }
    }

    /// Samples the present agent until it passes, or has failed too often for its record.
    fn against_record(&self, start: usize, supply: &mut Supply<'_>) -> CaseFinding {
        let (record, terms) = (self.record(), supply.terms);
        if is_beyond_noise(record, self.now(start), terms.cases) {
            return self.broken(false);
        }
        if self.now(start).passes > 0 {
            return CaseFinding::Steady;
        }
        let limit = RECORD_ALARMS / (terms.cases * record.trials.pow(2)) as f64;
        let is_unlikely = |failures: &usize| {
            record.orders() * NOISY.of(record + Passes { passes: 0, trials: *failures }) <= limit
        };
        let enough = (start + 1..=start.max(MOST_ON_ONE_SIDE)).find(is_unlikely);
        let accepted = self.count(&self.case.accepted);
        let has_passed_lately = accepted.passes == accepted.trials || self.case.extra.passes > 0;
        // In a noisy suite some case that seldom passes has always just done so. In a quiet one it was fixed.
        let is_trusted = has_passed_lately && (terms.is_quiet || terms.confirm.is_some());
        if enough.is_none() && !is_trusted && 2 * record.passes <= record.trials {
            return CaseFinding::OftenFailed;
        }
        let last = terms.confirm.map_or(enough.unwrap_or(MOST_ON_ONE_SIDE), |extra| start + extra);
        for samples in start + 1..=last {
            match supply.present(self.at, samples) {
                Stock::Bought if self.now(samples).passes > 0 => return CaseFinding::Noise,
                Stock::Bought => {}
                Stock::Unavailable => return self.broken(true),
                Stock::Wanted => {
                    // After several failures the next will most likely fail too, so they need not wait in turn.
                    if terms.confirm.is_none() && samples > 2 * HEAD_START {
                        supply.present(self.at, last.min(samples + 3));
                    }
                    return CaseFinding::InDoubt(self.question);
                }
            }
        }
        self.broken(record.trials < FIRM_RECORD || enough.is_none_or(|enough| enough > last))
    }
}

fn is_beyond_noise(before: Passes, after: Passes, cases: usize) -> bool {
    p_of_one_fall(Stratum { before, after }) <= FISHER_ALARMS / cases.max(3) as f64
}

fn odds_of_break(before: Passes, now: Passes) -> f64 {
    SOUND.of(before) * BROKEN.of(now) / ANY.of(before + now)
}
