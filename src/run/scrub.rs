//! Applies a suite's masks to what was recorded before they were added.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::series;
use crate::chat::Digest;
use crate::check;
use crate::matching::{Masks, Rules};
use crate::store::{Found, Store, StoreError};
use crate::suite::Suite;
use crate::trace::{Source, Step, Trace};

/// Whether a played trace shows text that the suite's patterns cover.
pub(super) fn is_needed(suite: &Suite, rules: &Arc<Rules>, trace: &Trace) -> bool {
    let finds = |text: &str| suite.masks.iter().any(|(_, pattern)| pattern.is_match(text));
    let holds_match = |step: &Step| match step {
        Step::Tool(run) => finds(&run.result),
        step => step.model_call().and_then(|call| call.reply()).is_some_and(|reply| {
            finds(&reply.message.text()) || reply.message.tool_calls().any(|call| finds(&call.arguments))
        }),
    };
    let is_asked = || {
        trace.rounds().last().is_some_and(|round| {
            let fields = round.request.head().fields.iter().map(|(_, value)| value);
            fields.chain(round.request.history.items()).any(|json| finds(json.as_str()))
        })
    };
    // Masking takes much longer than searching, so it only confirms.
    !suite.masks.is_empty()
        && (trace.steps.iter().any(holds_match) || is_asked())
        && Masks::new(Arc::clone(rules)).trace(&mut trace.clone())
}

/// The traces in the suite's file that its masks change, masked and by id. `series` is by variant and case.
pub(super) fn scrubbed(
    suite: &Suite,
    rules: &Arc<Rules>,
    series: &[Vec<Digest>],
) -> Result<HashMap<String, Trace>, StoreError> {
    if suite.masks.is_empty() {
        return Ok(HashMap::new());
    }
    let store = Store::without_journals(&suite.traces_path)?;
    let cases = series.iter().flat_map(|series| series.iter().zip(&suite.cases));
    let cases: HashMap<_, _> = cases.map(|(series, case)| (series::of_judge(*series), case)).collect();
    let named: HashMap<_, _> = suite.cases.iter().map(|case| (&*case.name, case)).collect();
    // The recordings of a sample must agree on their placeholders, and its judge's questions quote them.
    let mut samples = BTreeMap::<_, Vec<Found>>::new();
    for found in store.all()? {
        let header = &found.summary.header;
        let sample = match header.key() {
            Some(key) if header.source == Source::Judge => (key.series, key.trial),
            Some(key) => (series::of_judge(key.series), key.trial),
            None => (Digest::of(&header.id), 0),
        };
        samples.entry(sample).or_default().push(found);
    }
    let mut changed = HashMap::new();
    for ((series, _), found) in samples {
        let traces = found.iter().map(|found| store.load_or_marker(found)).collect::<Result<Vec<_>, _>>()?;
        let (judges, agents): (Vec<_>, Vec<_>) =
            traces.into_iter().partition(|trace| trace.header.source == Source::Judge);
        let mut masks = Masks::new(Arc::clone(rules));
        let by_name = || named.get(found[0].summary.header.sample.as_ref()?.case.as_str());
        masks.watch(
            cases.get(&series).or_else(by_name).map(|case| check::probes(&case.checks)).unwrap_or_default(),
        );
        agents.iter().for_each(|trace| masks.expect(&trace.steps));
        for mut trace in agents.into_iter().chain(judges) {
            let is_listing = |step: &Step| matches!(step, Step::Masked(_));
            let own: Vec<Step> = trace.steps.iter().filter(|step| is_listing(step)).cloned().collect();
            if masks.trace(&mut trace) {
                // A judge is sent the agent's placeholders as they are, so it has no values to restore.
                if trace.header.source == Source::Judge {
                    trace.steps.retain(|step| !is_listing(step) || own.contains(step));
                }
                changed.insert(trace.id().to_owned(), trace);
            }
        }
    }
    Ok(changed)
}
