//! How `blame` keeps its probes and findings in a suite's trace file.
//!
//! A case's causes are the answer of a trace with no steps. Its key comes from the case's trials and checks,
//! so a run finds it without any search, and only while it is about what that run played.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::series;
use super::suite_run::SuiteRun;
use crate::chat::{Digest, Json};
use crate::matching::{Masks, Rules};
use crate::score::{Baseline, CaseResult, Cause, SuiteResult};
use crate::store::StoreError;
use crate::suite::{self, Suite};
use crate::trace::{Header, Key, Outcome, Sample, Source, Trace, new_trace_id, now_ms};

const ATTRIBUTE: &str = "evalharness.blame";

/// What each trace of `blame` says of itself.
#[derive(Serialize, Deserialize)]
pub struct Label {
    /// The id of the accepted recording that its edits are counted from.
    pub accepted: String,
    /// For a probe, the keys of the edits that it keeps.
    pub kept: Option<BTreeSet<Digest>>,
}

impl Label {
    pub fn of(header: &Header) -> Option<Self> {
        serde_json::from_str(header.attributes.get(ATTRIBUTE)?.as_str()).ok()
    }

    pub(super) fn header(&self) -> Header {
        let attributes = [(ATTRIBUTE.to_owned(), Json::of(self))].into();
        Header { source: Source::Blame, attributes, ..Header::default() }
    }
}

fn key(case: &CaseResult) -> Key {
    let ids = case.trials.iter().map(|trial| trial.trace.as_deref().unwrap_or_default());
    Key { series: series::of_causes(ids, case.checks_digest()), trial: 1, generation: 0 }
}

/// The trace that holds the case's causes.
pub fn record(
    suite: &Suite,
    rules: &Arc<Rules>,
    variant: &str,
    case: &CaseResult,
    accepted: String,
) -> Trace {
    let mut sample = Sample {
        series: key(case).series,
        trial: 1,
        suite: suite.name.clone(),
        variant: variant.into(),
        case: case.name.to_string(),
        ..Sample::default()
    };
    Masks::new(Arc::clone(rules)).string(&mut sample.case);
    let header = Label { accepted, kept: None }.header();
    Trace {
        header: Header { id: new_trace_id(), started_ms: Some(now_ms()), sample: Some(sample), ..header },
        steps: Vec::new(),
        outcome: Some(Outcome { output: Json::of(&case.causes).as_str().into(), ..Outcome::default() }),
    }
}

/// Gives each case the causes that are stored for its trials.
pub(super) fn attach(
    suite_run: &SuiteRun,
    result: &mut SuiteResult,
    baseline: &Baseline,
) -> Result<(), StoreError> {
    let (samples, is_alone) = (&suite_run.samples, result.variants.len() == 1);
    let latest = |case: &CaseResult| samples.branches(key(case)).next();
    let mut places = Vec::new();
    for variant in &mut result.variants {
        if !variant.cases.iter().any(|case| case.first_failure().is_some() && latest(case).is_some()) {
            continue;
        }
        for case in &mut variant.cases {
            let Some(trace) =
                latest(case).map(|at| samples.store().load_if_intact(at)).transpose()?.flatten()
            else {
                continue;
            };
            let accepted = baseline.trace_of(is_alone, &variant.name, case, 1);
            if Label::of(&trace.header).is_some_and(|label| Some(&*label.accepted) == accepted) {
                let causes = trace
                    .outcome
                    .and_then(|outcome| serde_json::from_str::<Vec<Cause>>(&outcome.output).ok());
                case.causes = causes.unwrap_or_default();
            }
            // Lines may have been added above it since.
            for guilty in case.causes.iter_mut().flat_map(|cause| &mut cause.edits) {
                let known = places.iter().position(|(earlier, _)| earlier == guilty).unwrap_or_else(|| {
                    let again = |place| suite::locate_again(&suite_run.suite, place, &guilty.sites);
                    places.push((guilty.clone(), guilty.place.as_ref().and_then(again)));
                    places.len() - 1
                });
                (guilty.place, guilty.last_line) = places[known].1.clone().unzip();
            }
        }
    }
    Ok(())
}
