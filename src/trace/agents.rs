//! The names of a trace's agents.

use super::{AgentName, Trace};
use crate::chat::{Digester, excerpt};

/// The request header in which a program names the agent that makes a call.
pub const AGENT_HEADER: &str = "x-evalharness-agent";
const LONGEST_NAME: usize = 80;

/// A name that a program or a span gave.
pub fn given_agent_name(name: &str) -> Option<AgentName> {
    Some(name.trim()).filter(|name| !name.is_empty()).map(|name| excerpt(name, LONGEST_NAME).into())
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
        let mut agents = self.rounds().filter_map(|round| round.agent.as_ref());
        agents.next().is_some_and(|first| agents.any(|agent| agent != first))
    }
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
