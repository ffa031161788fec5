//! The part of a trace that a check looks at.

use std::borrow::Cow;

use super::Evidence;
use crate::chat::spoken;
use crate::trace::{Call, Ending, Gap, Outcome, Step, calls_in};

pub const NO_CONTENT: &str = "the trace does not hold the content of its messages";

pub struct Scope<'a> {
    pub evidence: Evidence<'a>,
    pub steps: &'a [Step],
    /// Its own steps, after all those that came before them.
    pub so_far: &'a [Step],
    /// Without the model's reasoning.
    pub answer: Cow<'a, str>,
    pub ending: Ending,
    /// `None` for the whole trace.
    turn: Option<usize>,
    /// The one agent that it is narrowed to.
    pub agent: Option<&'a str>,
    /// The steps that it was narrowed from. Empty if it was not.
    pub of_all_agents: &'a [Step],
    calls: Vec<Call<'a>>,
}

impl<'a> Scope<'a> {
    pub fn whole(evidence: Evidence<'a>, outcome: &'a Outcome) -> Self {
        let steps = &evidence.trace.steps;
        Self {
            evidence,
            steps,
            so_far: steps,
            answer: outcome.answer(),
            ending: outcome.ending,
            turn: None,
            agent: None,
            of_all_agents: &[],
            calls: calls_in(steps),
        }
    }

    /// One turn, counted from 0, if the run got that far.
    pub fn turn(&self, index: usize) -> Option<Self> {
        let is_turn = |(_, step): &(usize, &Step)| matches!(step, Step::Turn(_));
        let mut starts = self.steps.iter().enumerate().filter(is_turn).map(|(at, _)| at).skip(index);
        let (start, next) = (starts.next()?, starts.next());
        let so_far = &self.steps[..next.unwrap_or(self.steps.len())];
        let steps = &so_far[start..];
        let answer = steps.iter().find_map(|step| match step {
            Step::Answer(answer) => Some(spoken(answer)),
            _ => None,
        });
        let answer = answer.or_else(|| next.is_none().then(|| self.answer.clone())).unwrap_or_default();
        let ending = if next.is_none() { self.ending } else { Ending::Answered };
        Some(Self {
            evidence: self.evidence,
            steps,
            so_far,
            answer,
            ending,
            turn: Some(index),
            agent: None,
            of_all_agents: &[],
            calls: calls_in(steps),
        })
    }

    /// The whole of a finished trace, or the turn at `turn`.
    pub fn of(evidence: Evidence<'a>, turn: Option<usize>) -> Option<Self> {
        let whole = Self::whole(evidence, evidence.trace.outcome.as_ref()?);
        match turn {
            Some(index) => whole.turn(index),
            None => Some(whole),
        }
    }

    /// The same turn or trace, for all its agents, with the values that this run knows in place of their placeholders.
    pub fn revealed(&self) -> Self {
        let trace = self.evidence.verdicts.revealed(self.evidence.trace, self.evidence.hidden);
        Self::of(Evidence { trace, ..self.evidence }, self.turn).expect("revealing keeps every step")
    }

    /// One agent's `steps`, unless it has no round. Its answer is what it said last.
    pub fn of_agent<'b>(&'b self, name: &'b str, steps: &'b [Step]) -> Option<Scope<'b>> {
        let mut rounds = steps.iter().filter_map(Step::round);
        let last = rounds.clone().rfind(|round| round.replays()).or_else(|| rounds.next_back())?;
        let own = last
            .reply()
            .map_or_else(|| last.brake().unwrap_or(Ending::Unanswered).into(), Outcome::of_answer);
        Some(Scope {
            evidence: self.evidence,
            steps,
            so_far: self.so_far,
            answer: own.answer().into_owned().into(),
            ending: if own.ending == Ending::Answered { self.ending } else { own.ending },
            turn: self.turn,
            agent: Some(name),
            of_all_agents: if self.agent.is_some() { self.of_all_agents } else { self.steps },
            calls: calls_in(steps),
        })
    }

    pub fn has_content(&self) -> bool {
        !self.lacks(Gap::Content) && !self.lacks(Gap::Replies)
    }

    pub fn lacks(&self, gap: Gap) -> bool {
        self.evidence.trace.header.gaps.contains(&gap)
    }

    pub fn calls(&self) -> &[Call<'a>] {
        &self.calls
    }
}
