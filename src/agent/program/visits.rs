//! What a trial's report says of the hosts that its program tried to reach outside the recording.

use std::sync::Arc;

use crate::matching::{Difference, Subject};
use crate::proxy::Visit;
use crate::runtime::{Halt, Runtime, Stale};
use crate::trace::{Outcome, Step, Tally};

/// Notes each visit. A program that was denied one and then ended otherwise than its recording did has
/// not been measured. One that ended the same way did without it, as with telemetry.
pub(super) fn account_for(
    visits: &[Visit],
    ran: Result<Outcome, Halt>,
    runtime: &Runtime,
) -> Result<Outcome, Halt> {
    for visit in visits {
        let kind = if visit.was_denied() { "refused-host" } else { "unrecorded-host" };
        runtime.note(kind, visit.describe(setting));
    }
    let outcome = ran?;
    if runtime.is_live() || !visits.iter().any(Visit::was_denied) {
        return Ok(outcome);
    }
    if runtime.ends_as_recorded(&outcome).ok_or(Halt::Missing(None))? {
        return Ok(outcome);
    }
    let subject = Subject::Other("what the program could reach".into());
    Err(Halt::Stale(Stale {
        round: runtime.with_steps(|steps| steps.iter().filter_map(Step::round).count().max(1)),
        difference: Arc::new(Difference { subject, lines: Vec::new(), volatile_hint: None }),
        remaining: Tally::default(),
    }))
}

/// How a suite gives a host a rule.
pub fn setting(host: &str, rule: &str) -> String {
    let quote = if host.starts_with('[') { "'" } else { "" };
    format!("`hosts: {{ {quote}{host}{quote}: {rule} }}` under `agent`")
}
