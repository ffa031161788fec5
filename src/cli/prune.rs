//! `prune`.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use super::exit::{Exit, note};
use super::keys::Keys;
use super::output::print;
use super::suites::without_report;
use crate::project::{Suites, TraceFiles, Unused, replaced_tests};
use crate::report::text::{count, plural, safe, table};
use crate::store::StoreError;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  evalharness prune                  Show what would go\n  evalharness prune --yes --model local/granite-3.3-2b"
)]
pub(super) struct Args {
    /// Suite files, or folders of them [default: suites, and the recordings of test files]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Also keep this model's recordings; repeat it for several
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// Keep this many samples per case, where the suite takes fewer
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    trials: Option<u32>,
    /// Drop them without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    keys: Keys,
}

pub(super) fn run(args: &Args) -> Exit {
    let (default, is_default) = ([PathBuf::from("suites")], args.paths.is_empty());
    let mut plans = if is_default { replaced_tests(&TraceFiles::around("")?)? } else { Vec::new() };
    let has_tests = !plans.is_empty();
    if !has_tests || default[0].exists() {
        let suites = Suites::at(if is_default { &default[..] } else { &args.paths });
        let suites = suites.models(&args.models).trials(args.trials).env_files(&args.keys.env_file);
        plans.extend(without_report(suites, Suites::unused)?);
    }
    if has_tests {
        note(
            "of a test's recordings, this drops only those that `rerecord` replaced; for deleted and edited \
             tests, run `pytest --evalharness=prune` or `EVALHARNESS=prune npx vitest run`",
        );
    }
    plans.retain(|plan| !plan.traces.is_empty());
    if plans.is_empty() {
        let why = if has_tests { "" } else { ": every recording is in use" };
        print(|out| writeln!(out, "Nothing to prune{why}."))?;
        return Ok(0);
    }
    print(|out| plans.iter().try_for_each(|plan| describe(plan, out)))?;
    if !args.yes && !is_confirmed()? {
        print(|out| writeln!(out, "Nothing was dropped. To drop them, add --yes."))?;
        return Ok(0);
    }
    for plan in plans {
        let done = remove(plan)?;
        print(|out| writeln!(out, "{done}"))?;
    }
    Ok(0)
}

/// Says what it dropped.
pub(super) fn remove(plan: Unused) -> Result<String, StoreError> {
    let (path, dropped) = (plan.path.clone(), plural(plan.traces.len() as u64, "trace"));
    let kilobytes = || count(fs::metadata(&path).map_or(0, |file| file.len() / 1000));
    let before = kilobytes();
    plan.remove()?;
    Ok(format!(
        "Dropped {dropped} from {}: {before} KB, now {} KB.",
        safe(&path.display().to_string()),
        kilobytes()
    ))
}

fn describe(plan: &Unused, out: &mut dyn Write) -> io::Result<()> {
    let mut groups = BTreeMap::<_, (u64, u64)>::new();
    for (summary, sample) in
        plan.traces.iter().filter_map(|summary| Some((summary, summary.header.sample.as_ref()?)))
    {
        let (traces, rounds) = groups.entry((&sample.variant, &sample.case)).or_default();
        (*traces, *rounds) = (*traces + 1, *rounds + summary.rounds.calls);
    }
    let mut rows = table(["variant", "case", "unused traces", "rounds"], &[2, 3]);
    for ((variant, case), (traces, rounds)) in groups {
        rows.add_row([safe(variant).into_owned(), safe(case).into_owned(), count(traces), count(rounds)]);
    }
    let (path, unused) = (plan.path.display().to_string(), plural(plan.traces.len() as u64, "trace"));
    writeln!(
        out,
        "{}: {unused} that neither the suite nor its baseline uses; {} to keep\n{}\n",
        safe(&path),
        plan.kept,
        rows.trim_fmt()
    )
}

fn is_confirmed() -> io::Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    write!(io::stderr(), "Drop them? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
