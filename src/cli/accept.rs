//! `accept`.

use std::io::{self, Write};

use super::exit::{Exit, INCOMPLETE, Refusal};
use super::output::print;
use super::suites::{SuiteFlags, without_report};
use crate::project::{Accepted, ProjectError};
use crate::report::text::{plural, safe};
use crate::report::{self, Format, weakening};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalharness accept\n  evalharness accept suites/parcel.yaml --filter change-address"
)]
pub(super) struct Args {
    #[command(flatten)]
    suites: SuiteFlags,
}

pub(super) fn run(args: &Args) -> Exit {
    let outcome = without_report(args.suites.chosen(), async |suites| match suites.accept().await {
        Err(ProjectError::NotMeasured { cause, score }) => Ok(Err((cause, score))),
        accepted => accepted.map(Ok),
    })?;
    let accepted = match outcome {
        Ok(accepted) => accepted,
        Err((cause, score)) => {
            print(|out| report::write(Format::Table, &score, out))?;
            return Err(Refusal { code: INCOMPLETE, message: cause.to_string() });
        }
    };
    print(|out| accepted.iter().try_for_each(|accepted| describe(accepted, out)))?;
    Ok(0)
}

pub(super) fn describe(accepted: &Accepted, out: &mut dyn Write) -> io::Result<()> {
    let Accepted { path, changed, passed, trials, score } = accepted;
    let (verb, trials) = (if *changed { "Accepted" } else { "Unchanged" }, plural(*trials as u64, "trial"));
    writeln!(out, "{verb} {}: {passed} of {trials} passed", safe(&path.display().to_string()))?;
    let lowered = if *changed { weakening::lowered(score) } else { Vec::new() };
    if !lowered.is_empty() {
        writeln!(out, "These results are worse than in the old baseline:")?;
    }
    lowered.iter().try_for_each(|line| writeln!(out, "  · {line}"))
}
