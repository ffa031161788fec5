//! The names of a trace's agents, and each one's part.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{AgentName, Purpose, Step, Tally, Trace, add_known, calls_in};
use crate::chat::{Digester, Prices, Usage, Usd, excerpt};

/// The request header in which a program names the agent that makes a call.
pub const AGENT_HEADER: &str = "x-evalharness-agent";
const LONGEST_NAME: usize = 80;

/// A name that a program or a span gave.
pub fn given_agent_name(name: &str) -> Option<AgentName> {
    Some(name.trim()).filter(|name| !name.is_empty()).map(|name| excerpt(name, LONGEST_NAME).into())
}

/// The name in [`AGENT_HEADER`]. Most clients send only ASCII there, so it may be percent-encoded.
pub fn agent_name_in_header(value: &[u8]) -> Option<AgentName> {
    given_agent_name(&percent_encoding::percent_decode(value).decode_utf8_lossy())
}

/// A name for an agent that was given none. Of its prompt only the first sentence counts, less its
/// digits, since the rest often holds the date or what was retrieved for one question.
pub fn derived_agent_name<'a>(system: &str, tools: impl IntoIterator<Item = &'a str>) -> AgentName {
    let is_heading = |line: &str| line.starts_with('#') || line.starts_with('<') && line.ends_with('>');
    let line = system.lines().map(str::trim).find(|line| !line.is_empty() && !is_heading(line));
    let line = line.unwrap_or_default();
    let sentence = line.split(". ").next().unwrap_or(line).split(['。', '！']).next().unwrap_or(line);
    let words: String = sentence.chars().filter(|letter| letter.is_alphabetic()).collect();
    let mut tools: Vec<&str> = tools.into_iter().collect();
    tools.sort_unstable();
    let digest = tools.into_iter().fold(Digester::default().text(words), Digester::text).finish();
    format!("agent-{:.6}", digest.short()).into()
}

impl Trace {
    /// Whether its rounds are those of more than one agent. Only then are names shown.
    pub fn has_several_agents(&self) -> bool {
        has_several_agents(&self.steps)
    }
}

pub fn has_several_agents(steps: &[Step]) -> bool {
    let mut agents = steps.iter().filter_map(|step| step.round()?.agent.as_ref());
    agents.next().is_some_and(|first| agents.any(|agent| agent != first))
}

/// What one agent of a trace took.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentUse {
    pub name: AgentName,
    pub rounds: u64,
    pub tool_calls: u64,
    /// With its calls that are no rounds, where the program names it in them.
    pub usage: Option<Usage>,
    pub cost_usd: Option<Usd>,
}

impl AgentUse {
    /// In the order of their first calls.
    pub fn of(steps: &[Step], prices: &Prices) -> Vec<Self> {
        let (mut all, mut places, mut of_round) = (Vec::<Self>::new(), HashMap::new(), vec![None]);
        for call in steps.iter().filter_map(Step::model_call) {
            let place = call.agent.as_ref().map(|name| {
                *places.entry(name).or_insert_with(|| {
                    let Tally { usage, cost: cost_usd, .. } = Tally::default();
                    all.push(Self { name: name.clone(), rounds: 0, tool_calls: 0, usage, cost_usd });
                    all.len() - 1
                })
            });
            of_round.extend(call.purpose.is_round().then_some(place));
            if let Some(used) = place.map(|place| &mut all[place]) {
                used.rounds += u64::from(call.purpose.is_round());
                used.usage = add_known(used.usage, call.usage());
                used.cost_usd = add_known(used.cost_usd, call.priced(prices).1);
            }
        }
        calls_in(steps)
            .iter()
            .filter_map(|call| of_round[call.round])
            .for_each(|place| all[place].tool_calls += 1);
        all
    }

    /// None, unless the rounds are those of more than one agent.
    pub fn of_several(steps: &[Step], prices: &Prices) -> Vec<Self> {
        if has_several_agents(steps) { Self::of(steps, prices) } else { Vec::new() }
    }
}

/// The turns, with one agent's calls. A call that names no agent, or a tool that no round asked for, is
/// its own only if it is the only agent. A call to an unknown endpoint may be any agent's.
pub fn steps_of_agent(steps: &[Step], name: &str) -> Vec<Step> {
    let (mut is_own, is_alone) = (HashMap::new(), !has_several_agents(steps));
    let belongs = |step: &&Step| match step {
        Step::Model(call) => {
            let is_unclaimed =
                || call.purpose == Purpose::Auxiliary && (is_alone || call.unknown_endpoint().is_some());
            *is_own
                .entry(call.id)
                .or_insert(call.agent.as_deref().map_or_else(is_unclaimed, |own| own == name))
        }
        Step::Tool(run) => run.round.and_then(|id| is_own.get(&id).copied()).unwrap_or(is_alone),
        step => matches!(step, Step::Turn(_)),
    };
    steps.iter().filter(belongs).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_name_follows_the_role_and_the_tools_alone() {
        let name = derived_agent_name("You track parcels. Today is Monday.", ["find", "refund"]);
        assert_eq!(name, derived_agent_name("# Role\nYou track parcels.\nNotes: none", ["refund", "find"]));
        assert_ne!(name, derived_agent_name("You track parcels.", ["find"]));
        assert_ne!(name, derived_agent_name("You write titles.", ["find", "refund"]));
        assert_eq!(
            derived_agent_name("你是客服。今天周一", []),
            derived_agent_name("你是客服。今天周二", [])
        );
    }
}
