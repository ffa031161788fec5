//! The rounds that a replay played, and where it stopped.

use std::io::{self, Write};

use super::timeline;
use crate::experiment::Replay;
use crate::report::text::{WARN, diff_lines, one_line, plural, safe};
use crate::runtime::Halt;

pub fn trace_replay(replay: &Replay, out: &mut dyn Write) -> io::Result<()> {
    timeline::write(&replay.played, replay.played.outcome.is_some(), out)?;
    let rounds =
        format!("{} of {}", replay.played.rounds().count(), plural(replay.recorded_rounds as u64, "round"));
    match &replay.suite {
        Some(suite) => {
            writeln!(out, "\nReplayed {rounds} with the agent of {}.", safe(&suite.to_string_lossy()))?
        }
        None => writeln!(
            out,
            "\nStepped through {rounds}. No suite has this trace's agent; to run your own against it, add `-- CMD`."
        )?,
    }
    match &replay.halt {
        None => Ok(()),
        Some(Halt::Stale(stale)) => {
            let subject = one_line(&stale.difference.subject.to_string(), 200);
            writeln!(out, "{WARN}STALE{WARN:#} from round {}: {subject} changed", stale.round)?;
            diff_lines(&stale.difference.lines).iter().try_for_each(|line| writeln!(out, "  {line}"))
        }
        Some(halt) => writeln!(out, "{WARN}STOPPED{WARN:#} {}", one_line(&halt.to_string(), 600)),
    }
}
