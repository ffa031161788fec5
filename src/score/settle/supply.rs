//! Hands the rules the samples that are bought, and notes those that are not.

use super::{Evidence, Terms};

/// The most extra samples that a variant of so many cases takes, on both sides together. With its
/// trials that is about five a case, and enough for a small suite to settle a case or two.
pub fn ceiling(cases: usize) -> usize {
    4 * cases + 30
}

/// What one case lacks. The counts are totals, and 0 where there are enough.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Need {
    /// The answer to whether the accepted agent can be run.
    pub proof: bool,
    /// Samples of the present agent, trials included.
    pub present: usize,
    pub reruns: usize,
}

impl Need {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            proof: self.proof || other.proof,
            present: self.present.max(other.present),
            reruns: self.reruns.max(other.reruns),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stock {
    Bought,
    Wanted,
    /// Past `confirm` or the ceiling.
    Unavailable,
}

pub(super) struct Supply<'a> {
    pub cases: &'a [Evidence],
    pub terms: &'a Terms,
    pub needs: Vec<Need>,
}

impl<'a> Supply<'a> {
    pub fn new(cases: &'a [Evidence], terms: &'a Terms) -> Self {
        Self { cases, terms, needs: vec![Need::default(); cases.len()] }
    }

    /// `None` while the answer is wanted.
    pub fn can_rerun(&mut self, at: usize) -> Option<bool> {
        let answer = self.cases[at].can_rerun.or(self.terms.is_closed.then_some(false));
        self.needs[at].proof |= answer.is_none();
        answer
    }

    /// Asks for the first `count` samples of the present agent.
    pub fn present(&mut self, at: usize, count: usize) -> Stock {
        let Evidence { present, trials, .. } = &self.cases[at];
        let stock = self.stock(count.saturating_sub(*trials), present.len() - trials);
        if stock == Stock::Wanted {
            self.needs[at].present = self.needs[at].present.max(count);
        }
        stock
    }

    /// Asks for the first `count` new samples of the accepted agent.
    pub fn reruns(&mut self, at: usize, count: usize) -> Stock {
        let stock = self.stock(count, self.cases[at].reruns.len());
        if stock == Stock::Wanted {
            self.needs[at].reruns = self.needs[at].reruns.max(count);
        }
        stock
    }

    /// Asks for `count` extra samples on each side that can be run.
    pub fn extra(&mut self, at: usize, count: usize) -> Stock {
        let Some(can_rerun) = self.can_rerun(at) else { return Stock::Wanted };
        let present = self.present(at, self.cases[at].trials + count);
        if can_rerun { present.max(self.reruns(at, count)) } else { present }
    }

    fn stock(&self, asked: usize, bought: usize) -> Stock {
        if self.terms.confirm.is_some_and(|most| asked > most) {
            Stock::Unavailable
        } else if asked <= bought {
            Stock::Bought
        } else if self.terms.is_closed {
            Stock::Unavailable
        } else {
            Stock::Wanted
        }
    }
}
