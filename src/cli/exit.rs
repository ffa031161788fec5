//! How a command ends.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};

use super::job_log::escaped;
use crate::report::text::safe;

const BAD_INPUT: u8 = 2;
pub(super) const INCOMPLETE: u8 = 3;
pub(super) const INTERRUPTED: u8 = 130;

/// The exit code, or why the command could not do its job.
pub(super) type Exit = Result<u8, Refusal>;

pub(super) struct Refusal {
    pub code: u8,
    pub message: String,
}

impl<E: Display> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self { code: BAD_INPUT, message: error.to_string() }
    }
}

pub(super) fn report(exit: Exit) -> ExitCode {
    ExitCode::from(exit.unwrap_or_else(|refusal| {
        let label = if refusal.code == INTERRUPTED { "interrupted" } else { "error" };
        tell(label, AnsiColor::Red, &refusal.message);
        refusal.code
    }))
}

/// Says something on stderr that is not the command's result.
pub(super) fn note(message: &str) {
    tell("note", AnsiColor::Yellow, message);
}

/// A line that only `-v` shows.
pub(super) fn detail(message: &str) {
    tell("call", AnsiColor::Cyan, message);
}

/// Tells of a failure that the command goes on after.
pub(super) fn complain(message: &str) {
    tell("error", AnsiColor::Red, message);
}

fn tell(label: &str, colour: AnsiColor, message: &str) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let lines: Vec<_> = message.trim_end().split('\n').map(safe).collect();
    // If stderr is closed, the failure to write cannot be reported either.
    _ = writeln!(escaped(anstream::stderr().lock()), "{style}{label}:{style:#} {}", lines.join("\n"));
}
