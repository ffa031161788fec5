//! `accept`.

use std::collections::HashMap;

use super::exit::{Exit, INCOMPLETE, Refusal};
use super::output::{print, write_file};
use super::suites::{Suites, read_baseline};
use crate::report::text::{plural, safe};
use crate::report::{self, Format};
use crate::score::{Baseline, RunScore, Status, SuiteResult};
use crate::store;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalharness accept\n  evalharness accept suites/parcel.yaml --filter change-address"
)]
pub(super) struct Args {
    #[command(flatten)]
    suites: Suites,
}

pub(super) fn run(args: &Args) -> Exit {
    let (mut suites, mut known) = (Vec::new(), HashMap::new());
    for suite in args.suites.load()? {
        // A baseline must not rest on recordings that git does not see.
        store::recover(&suite.traces_path)?;
        known.insert(suite.path.clone(), (suite.baseline_path.clone(), read_baseline(&suite)?));
        // With no baseline to differ from, no confirming samples are wanted.
        suites.push((suite, None));
    }
    let run = args.suites.run(suites, &args.suites.options()?)?;
    let accept = |(result, _): &(SuiteResult, _)| Baseline::accept(known[&result.path].1.as_ref(), result);
    let baselines = match run.suites.iter().map(accept).collect::<Result<Vec<_>, _>>() {
        Ok(baselines) => baselines,
        Err(not_measured) => {
            let mut score = RunScore::new(run.suites, run.spending, false);
            score.flags = args.suites.flags();
            print(|out| report::write(Format::Table, &score, out))?;
            return Err(Refusal { code: INCOMPLETE, message: not_measured.to_string() });
        }
    };
    for ((result, _), baseline) in run.suites.iter().zip(baselines) {
        let (path, previous) = &known[&result.path];
        let text = baseline.to_string();
        let is_new = previous.as_ref().is_none_or(|previous| previous.to_string() != text);
        if is_new {
            write_file(path, |out| out.write_all(text.as_bytes()))?;
        }
        let trials = || result.variants.iter().flat_map(|variant| variant.trials());
        let passed = trials().filter(|trial| trial.status == Status::Pass).count();
        let (verb, trials) =
            (if is_new { "Accepted" } else { "Unchanged" }, plural(trials().count() as u64, "trial"));
        print(|out| {
            writeln!(out, "{verb} {}: {passed} of {trials} passed", safe(&path.display().to_string()))
        })?;
    }
    Ok(0)
}
