//! Masks what was recorded before it was known to be secret, by a new `mask` or a new variable.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::suite_run::SuiteRun;
use super::{Event, series, trial, verdicts};
use crate::chat::{Body, Digest, SentHistories};
use crate::check::{self, NoJudge, Verdicts};
use crate::matching::{Hidden, Masks, Rules};
use crate::store::{self, Found, Recorder, Samples, Store, StoreError};
use crate::suite::{self, Case};
use crate::trace::{Source, Step, Trace};

/// Whether a played trace shows a variable's secret or a match of a pattern. Every replayed trial asks.
pub(super) fn is_needed(rules: &Arc<Rules>, trace: &Trace) -> bool {
    let finds = |text: &str| rules.masker().finds_plainly(text);
    let is_asked = || {
        trace.rounds().last().is_some_and(|round| {
            let fields = round.request.head().fields.iter().map(|(_, value)| value);
            fields.chain(round.request.history.items()).any(|json| finds(json.as_str()))
        })
    };
    // The last request repeats the rest. Masking takes much longer than searching, so it only confirms.
    !rules.masker().is_empty()
        && (is_asked()
            || trace.rounds().last().and_then(|round| round.reply()).is_some_and(|reply| {
                finds(&reply.message.text()) || reply.message.tool_calls().any(|call| finds(&call.arguments))
            }))
        && Masks::new(Arc::clone(rules)).trace(&mut trace.clone())
}

/// Whether masking may change the trace. It is much quicker than masking.
fn may_change(rules: &Rules, trace: &Trace) -> bool {
    let (masker, mut sent) = (rules.masker(), SentHistories::default());
    let mut said = trace.steps.iter().flat_map(Hidden::texts);
    let printed = trace
        .outcome
        .iter()
        .flat_map(|outcome| [&outcome.output, &outcome.stderr].into_iter().chain(&outcome.error));
    said.any(|text| masker.finds(&text))
        || printed.chain(trace.header.sample.iter().map(|sample| &sample.case)).any(|text| masker.finds(text))
        || trace.exchanges().any(|call| {
            let fields = call.request.head().fields.iter().map(|(_, value)| value);
            let body = call.exchange.response.as_ref().map(|response| &response.body);
            fields.chain(sent.add(&call.request.history).items).any(|json| masker.finds(json.as_str()))
                || matches!(body, Some(Body::Text(text)) if masker.finds(text))
        })
}

/// In a run that records, masks every trace in the suite's file.
pub(super) async fn apply(suite_run: &mut SuiteRun) -> Result<(), StoreError> {
    let Some(recorder) = suite_run.recorder() else { return Ok(()) };
    let scrubbed = scrubbed(suite_run, &recorder).await?;
    let (path, count) = (&suite_run.suite.traces_path, scrubbed.len());
    if count > 0 {
        // Windows will not replace a file that is open.
        suite_run.samples = Arc::new(Samples::read(Store::empty(path))?);
        recorder.close()?;
        store::replace(path, scrubbed)?;
        suite_run.samples = Arc::new(Samples::read(Store::open(path)?)?);
        (suite_run.observer)(Event::Notice(format!(
            "masked {count} earlier recording{} in {}; older commits of that file still hold the text",
            if count == 1 { "" } else { "s" },
            suite::shown(path).display()
        )));
    }
    Ok(())
}

/// The traces that masking changes, masked and by id. The verdicts on what they lose are recorded.
async fn scrubbed(suite_run: &SuiteRun, recorder: &Recorder) -> Result<HashMap<String, Trace>, StoreError> {
    let (suite, rules) = (&suite_run.suite, &suite_run.rules);
    let store = Store::without_journals(&suite.traces_path)?;
    let cases = suite_run.series.iter().flat_map(|series| series.iter().zip(&suite.cases));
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
    let mut samples = Vec::from_iter(samples);
    samples.sort_by_key(|(_, found)| found[0].at);
    let mut changed = HashMap::new();
    for ((series, _), found) in samples {
        let mut traces =
            found.iter().map(|found| store.load_or_marker(found)).collect::<Result<Vec<_>, _>>()?;
        if !traces.iter().any(|trace| may_change(rules, trace)) {
            continue;
        }
        traces.sort_by_key(|trace| trace.header.source == Source::Judge);
        let by_name = || named.get(found[0].summary.header.sample.as_ref()?.case.as_str());
        let case = cases.get(&series).or_else(by_name);
        let mut masks = Masks::new(Arc::clone(rules));
        traces.iter().for_each(|trace| masks.expect(&trace.steps));
        let earlier: HashSet<String> = traces.iter().flat_map(listed).cloned().collect();
        for old in &traces {
            let mut new = old.clone();
            if !masks.trace(&mut new) {
                continue;
            }
            // It was sent the values that are masked only now. Of the others, its own list tells.
            let own: HashSet<_> = listed(old).collect();
            new.steps.retain(|step| {
                !matches!(step, Step::Masked(masked)
                    if old.header.source == Source::Judge && earlier.contains(&masked.placeholder) && !own.contains(&masked.placeholder))
            });
            if let Some(case) = case.filter(|_| old.header.source != Source::Judge) {
                keep_verdicts(suite_run, recorder, case, old, &new).await?;
            }
            changed.insert(new.id().to_owned(), new);
        }
    }
    Ok(changed)
}

fn listed(trace: &Trace) -> impl Iterator<Item = &String> {
    trace.steps.iter().filter_map(|step| match step {
        Step::Masked(masked) => Some(&masked.placeholder),
        _ => None,
    })
}

async fn keep_verdicts(
    suite_run: &SuiteRun,
    recorder: &Recorder,
    case: &Case,
    old: &Trace,
    new: &Trace,
) -> Result<(), StoreError> {
    let recorded = |test| verdicts::find(&suite_run.samples, old, test);
    let (known, reached) = (Verdicts::new(&recorded), Verdicts::default());
    let [was_hidden, hidden] = [old, new].map(|trace| Hidden::of_recording(&suite_run.rules, trace));
    let before = trial::evidence(suite_run, case, old, &NoJudge, &was_hidden, &known);
    let after = trial::evidence(suite_run, case, new, &NoJudge, &hidden, &reached);
    check::carry_over(&case.checks, before, after).await;
    verdicts::keep(recorder, &suite_run.samples, new, reached.take())
}
