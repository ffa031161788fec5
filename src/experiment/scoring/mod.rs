//! Runs a list of checks over stored traces. No agent runs, and only judges can cost anything.

mod judges;
mod labels;
mod table;

use std::collections::HashSet;
use std::num::NonZero;
use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use labels::{NO_VALUE, attribute_values};
pub use table::{Row, ScoredTrace, Table};

use self::judges::Judges;
use self::table::Tables;
use super::ExperimentError;
use crate::chat::{Digest, Message, Usd};
use crate::check::{self, Check, Checked, Evidence, FINISHES, Finding, Test, Verdicts};
use crate::matching::{Hidden, Rules};
use crate::run::{self, Batch, Control, Sampler};
use crate::runtime::{Services, check_priced};
use crate::store::{Archive, Condition, Locator, Query, Recorder, Samples, Store};
use crate::suite::CheckList;
use crate::trace::{Figures, Gap, Tally, Trace, user_words};
use crate::upstream::{Environment, HttpProvider};
use crate::wire;

/// Results are held for this many traces at a time.
const BATCH: usize = 4096;
/// Neighbours share a pack, so a worker that only reads takes several at once.
const READING_STRIDE: usize = 64;
const RECORDING_JOBS: usize = 4;

#[derive(Default)]
pub struct ScoreOptions {
    pub query: Query,
    /// Score only this many. The same traces are chosen each time, and a larger sample holds a smaller.
    pub sample: Option<usize>,
    pub by: Option<String>,
    /// The attribute that holds people's labels. With a test, the traces that meet it are the good ones.
    pub against: Option<Condition>,
    pub record: bool,
    pub max_spend: Option<Usd>,
    pub jobs: Option<usize>,
    pub environment: Environment,
    pub stop: CancellationToken,
    pub abort: CancellationToken,
}

pub struct Scored {
    pub tables: Tables,
    /// How many traces the sample was drawn from.
    pub matched: usize,
    /// Those whose label says neither good nor bad.
    pub unlabelled: u64,
    /// What was paid to judges just now.
    pub bought: Tally,
    /// Why some trace files may not have been read whole.
    pub left_out: Vec<String>,
}

/// What the jobs share.
struct Scorer {
    archive: Archive,
    /// Each trace's store, place and id.
    places: Vec<(usize, Locator, String)>,
    checks: Vec<Arc<Check>>,
    reads_history: bool,
    by: Option<String>,
    against: Option<Condition>,
    /// The ids that meet `against`, if it has a test.
    good: HashSet<String>,
    judges: Judges,
}

/// Gives each trace's results to `each`, in the order of the files. Verdicts are kept in `verdict_file`.
pub async fn score(
    list: CheckList,
    archive: Archive,
    verdict_file: &Path,
    options: ScoreOptions,
    tell: fn(String),
    each: &mut dyn FnMut(&ScoredTrace),
) -> Result<Scored, ExperimentError> {
    let CheckList { checks, endpoints, prices, masks } = list;
    let masker = endpoints.masker(&options.environment, masks);
    let (places, matched, good) = select(&archive, &options)?;

    let models: Vec<_> = checks.iter().flat_map(|check| check.judge_models()).collect();
    let buys = options.record && !models.is_empty();
    let provider = buys.then(|| Arc::new(HttpProvider::new(endpoints, options.environment.clone())));
    if buys && options.max_spend.is_some() {
        models.iter().try_for_each(|model| check_priced(model, &prices)).map_err(|halt| halt.to_string())?;
    }
    let control = Control::new(options.max_spend, &options.stop, &options.abort, tell);
    let (wanted, waiting) =
        (HashSet::from([Digest::of("verdicts")]), "another process is asking judges; waiting");
    let _claim = match buys {
        true => Some(run::claim(verdict_file, &wanted, &options.stop, || tell(waiting.into())).await?),
        false => None,
    };
    let recorder = buys.then(|| Recorder::open(verdict_file)).transpose()?.map(Arc::new);
    let store = if models.is_empty() { Store::empty(verdict_file) } else { Store::open(verdict_file)? };
    let judges = Judges {
        stored: Arc::new(Samples::read(store)?),
        recorder: recorder.clone(),
        rules: Arc::new(Rules::new(masker, Vec::new())),
        services: Arc::new(Services {
            provider: provider.map(|provider| provider as _),
            environment: options.environment,
            prices,
            spend_limit: Arc::clone(&control.spend_limit),
            ..Services::default()
        }),
        bought: Default::default(),
        fatal: Default::default(),
    };

    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    let mut progress = Progress {
        waiting: 0..places.len(),
        workers: options.jobs.unwrap_or_else(|| if buys { RECORDING_JOBS } else { cores() }),
        stride: if buys || checks.iter().any(|check| check.starts_programs()) { 1 } else { READING_STRIDE },
        tables: Tables::new(&checks),
        labelled: 0,
        each,
    };
    let (left_out, has_labels) = (archive.left_out(), options.against.is_some());
    let (reads_history, by, against) =
        (checks.iter().any(|check| reads_history(check)), options.by, options.against);
    let scorer = Arc::new(Scorer { archive, places, checks, reads_history, by, against, good, judges });
    // The files close with the last job, since Windows will not replace one that is open.
    let outcome = run::schedule(&mut progress, &control, move |index| {
        let scorer = Arc::clone(&scorer);
        async move { scorer.score(index).await }
    })
    .await;
    recorder.map(|recorder| recorder.close()).transpose()?;
    outcome?;
    let Progress { mut tables, labelled, .. } = progress;
    tables.finish();
    let unlabelled = if has_labels { tables.whole.all.traces() - labelled } else { 0 };
    Ok(Scored { tables, matched, unlabelled, bought: control.spend_limit.spent().0, left_out })
}

type Selection = (Vec<(usize, Locator, String)>, usize, HashSet<String>);

/// The traces to score, how many matched, and the ids of those that a test of their label finds good.
fn select(archive: &Archive, options: &ScoreOptions) -> Result<Selection, ExperimentError> {
    let mut query = Query { without_judges: true, ..options.query.clone() };
    query.attributes.extend(options.against.iter().map(|label| Condition::has(&label.name)));
    let mut places = archive.places(&query)?;
    if archive.stores().len() > 1 {
        let mut seen = HashSet::new();
        places.retain(|(.., id)| seen.insert(Digest::of(id)));
    }
    let matched = places.len();
    if matched == 0 {
        return Err(match &options.against {
            _ if archive.is_empty() => crate::project::LookupError::Empty.to_string(),
            Some(label) => format!("no trace that matches has the attribute `{}`", label.name),
            None => "no trace matches these filters".to_owned(),
        }
        .into());
    }
    if let Some(size) = options.sample {
        places.sort_by_cached_key(|(.., id)| Digest::of(id));
        places.truncate(size);
        places.sort_unstable();
    }
    let mut good = HashSet::new();
    if let Some(test) = options.against.as_ref().filter(|label| label.has_test()) {
        let query = Query { attributes: vec![test.clone()], ..Query::default() };
        good.extend(archive.places(&query)?.into_iter().map(|(.., id)| id));
    }
    Ok((places, matched, good))
}

fn reads_history(check: &Check) -> bool {
    let mut reads = false;
    check.test.visit(true, &mut |test, _| reads |= matches!(test, Test::Grounded(_) | Test::Judge(_)));
    reads
}

/// What the first request holds beside the user's last message. A trace may begin in the middle of a chat.
fn history(trace: &Trace) -> Vec<Message> {
    let Some(first) = trace.rounds().next() else { return Vec::new() };
    let mut messages = wire::decode_request(&first.request).messages;
    if let Some(question) = messages.iter().rposition(|message| user_words(message).is_some()) {
        messages.remove(question);
    }
    messages
}

impl Scorer {
    async fn score(&self, index: usize) -> Result<ScoredTrace, String> {
        let (store, at, id) = &self.places[index];
        let loaded = self.archive.stores()[*store].load_if_intact(*at).map_err(|error| error.to_string())?;
        let trace = loaded.unwrap_or_else(|| Trace::lost(Default::default(), None));
        let Judges { rules, services, fatal, .. } = &self.judges;
        let hidden = Hidden::of_recording(rules, &trace);
        let evidence = Evidence {
            trace: &trace,
            history: &if self.reads_history { history(&trace) } else { Vec::new() },
            attached: None,
            files: None,
            prices: &services.prices,
            judge: &self.judges,
            environment: &services.environment,
            rules,
            hidden: &hidden,
            verdicts: &Verdicts::default(),
        };
        let Checked { results, mut findings } = check::evaluate(&self.checks, evidence).await;
        if let Some(message) = fatal.lock().expect("nothing panics here").clone() {
            return Err(message);
        }
        // A run that broke off has one finding, which stands for every check.
        if let Some(broken) = findings.first_mut().filter(|first| first.is_error && *first.check == *FINISHES)
        {
            let cause = trace.outcome.as_ref().and_then(|outcome| outcome.error.as_deref());
            match cause {
                _ if trace.header.is_lost => broken.actual = "the trace is lost to damage".into(),
                Some(cause) => broken.actual = format!("{}: {cause}", broken.actual),
                None => {}
            }
            let broken = broken.clone();
            findings.extend(
                self.checks.iter().map(|check| Finding { check: check.name.clone(), ..broken.clone() }),
            );
        }
        for text in findings.iter_mut().flat_map(|finding| [&mut finding.expected, &mut finding.actual]) {
            hidden.masks(rules).string(text);
        }
        let label = |label: &Condition| match label.has_test() {
            true => Some(self.good.contains(id)),
            false => labels::label(&trace, &label.name),
        };
        Ok(ScoredTrace {
            id: id.clone(),
            status: table::status_of(&findings),
            cost_usd: Figures::of(&trace.steps, &services.prices)
                .spent()
                .cost
                .filter(|_| !trace.header.is_lost),
            groups: self.by.as_ref().map(|key| labels::groups(&trace, key)).unwrap_or_default(),
            label: self.against.as_ref().and_then(label),
            findings,
            scores: results.into_iter().filter_map(|result| Some((result.name, result.score?))).collect(),
            has_content: !trace.header.gaps.contains(&Gap::Content),
        })
    }
}

struct Progress<'a> {
    waiting: std::ops::Range<usize>,
    workers: usize,
    stride: usize,
    tables: Tables,
    labelled: u64,
    each: &'a mut dyn FnMut(&ScoredTrace),
}

impl Sampler for Progress<'_> {
    type Job = usize;
    type Done = ScoredTrace;

    fn next_batch(&mut self) -> Batch<usize> {
        Batch {
            jobs: self.waiting.by_ref().take(BATCH).collect(),
            workers: self.workers,
            stride: self.stride,
        }
    }

    fn take(&mut self, _: usize, trace: ScoredTrace) {
        self.tables.add(&trace);
        self.labelled += u64::from(trace.label.is_some());
        (self.each)(&trace);
    }
}
