//! Asks one recorded round again. No tool runs, the parent is only read, and no sample is bought twice.

mod document;
mod results;
mod sample;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use tokio_util::sync::CancellationToken;

pub use document::Document;
pub use sample::ForkSample;

use self::sample::Sampling;
use super::{Action, ActionKind, ExperimentError, resend};
use crate::chat::{Digester, Prices, Request, Usage, Usd};
use crate::matching::{Masks, Rules};
use crate::run::{self, Batch, Control, RunError, Sampler};
use crate::runtime::{Halt, Services, check_priced};
use crate::store::{Recorder, Samples, Store};
use crate::suite::{self, Suite};
use crate::trace::{AgentName, Gap, Key, ModelCall, Parent, Purpose, Source, Trace, now_ms};
use crate::upstream::{Endpoints, Environment, HttpProvider};
use crate::wire;

/// A question that is ready to be sent, with the trace that it comes from.
pub struct Fork {
    parent: Trace,
    number: usize,
    purpose: Purpose,
    agent: Option<AgentName>,
    recorded: Action,
    request: Request,
    gaps: Vec<Gap>,
    /// What did not come along to the model that is asked.
    losses: Vec<String>,
    rules: Arc<Rules>,
    prices: Arc<Prices>,
    provider: Arc<HttpProvider>,
}

#[derive(Clone, Default)]
pub struct ForkOptions {
    pub samples: usize,
    /// Samples at once.
    pub jobs: usize,
    /// Go on with recorded tool results, until a sample has bought this many rounds.
    pub rounds: Option<u64>,
    pub max_spend: Option<Usd>,
    /// Buy new samples, even where this fork has stored ones.
    pub rerecord: bool,
    /// Cancel it to start nothing new; calls under way finish and are kept.
    pub stop: CancellationToken,
    /// Cancel it to drop the calls under way as well.
    pub abort: CancellationToken,
}

#[derive(Debug, Serialize)]
pub struct Forked {
    pub parent: Parent,
    pub model: String,
    /// What the parent did in that round.
    pub recorded: Action,
    pub samples: Vec<ForkSample>,
    /// The largest first.
    pub groups: Vec<Group>,
    /// What the model was not given as the round had it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub adapted: Vec<String>,
    pub samples_wanted: usize,
    /// How many of the samples an earlier fork had bought.
    pub samples_replayed: usize,
    /// Why some samples are missing or unfinished.
    pub stopped: Option<String>,
    pub live_calls: u64,
    pub usage: Option<Usage>,
    pub cost_usd: Option<Usd>,
}

/// The samples that did the same kind of thing with the same tools.
#[derive(Debug, Serialize)]
pub struct Group {
    pub kind: ActionKind,
    pub tools: Vec<String>,
    pub as_recorded: bool,
    /// Indices into `samples`.
    pub samples: Vec<usize>,
}

impl Fork {
    /// Round `number` of `parent`, for `model` if one is given. Providers, prices and masks are those of
    /// `suite`, or else the built-in ones. It fails if the request could not be sent.
    pub fn new(
        parent: Trace,
        number: usize,
        model: Option<&str>,
        suite: Option<Suite>,
        environment: Environment,
    ) -> Result<Self, ExperimentError> {
        let round = Arc::clone(parent.round(number)?);
        let request = resend::whole_request(&parent, &round)?;
        let (mut endpoints, prices) = suite
            .as_ref()
            .map(|suite| (suite.endpoints.clone(), Arc::clone(&suite.prices)))
            .unwrap_or_default();
        let own = resend::own_model(&parent, &round, &endpoints);
        let model = match (model, own) {
            (Some(written), own) => {
                let mut model = resend::typed_model(written, &mut endpoints, &environment)?;
                // A provider that speaks several protocols goes on in the one that it was asked in.
                model.protocol = own
                    .filter(|own| own.provider == model.provider)
                    .map_or(model.protocol, |own| own.protocol);
                model
            }
            (None, Some(own)) => own,
            (None, None) => return Err(needs_model(&request).into()),
        };
        let rules = Arc::new(Rules::new(suite::masker(suite.as_ref(), &endpoints, &environment), Vec::new()));
        let provider = Arc::new(HttpProvider::new(endpoints, environment));
        let wire::Moved { request, losses, .. } = resend::moved(&parent, &round, &request, &model);
        let request = resend::addressed(&request, &model)?;
        provider.check(&model).map_err(|failure| failure.message)?;
        let recorded = Action::of(&round, &parent.calls_by_round()[number]);
        let gaps = parent.header.gaps.clone();
        Ok(Self {
            parent,
            number,
            purpose: round.purpose,
            agent: round.agent.clone(),
            recorded,
            request,
            gaps,
            losses,
            rules,
            prices,
            provider,
        })
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    pub fn set_request(&mut self, request: Request) {
        self.request = request;
    }

    pub fn set_system(&mut self, system: &str) {
        self.request = wire::with_system(&self.request, system);
        self.gaps.retain(|gap| *gap != Gap::SystemPrompt);
    }

    /// What the question lacks that the recorded model may have had.
    pub fn gaps(&self) -> impl Iterator<Item = Gap> {
        self.gaps.iter().copied().filter(|gap| matches!(gap, Gap::SystemPrompt | Gap::ToolSchemas))
    }

    /// Refuses options that could not be kept.
    pub fn check(&self, options: &ForkOptions) -> Result<(), ExperimentError> {
        if options.max_spend.is_some() {
            check_priced(self.request.model(), &self.prices)
                .map_err(|halt| format!("{halt}\nand name that suite with --suite."))?;
        }
        let native = self
            .parent
            .rounds()
            .filter_map(|round| round.reply())
            .flat_map(|reply| reply.message.tool_calls());
        if options.rounds.is_some() && native.count() == 0 && !self.parent.calls().is_empty() {
            return Err("--continue follows native tool calls, and this agent reads its actions from text"
                .to_owned()
                .into());
        }
        Ok(())
    }

    fn check_secrets(&self) -> Result<(), String> {
        let mut masks = Masks::new(Arc::clone(&self.rules));
        masks.expect(&self.parent.steps);
        // An import in format 1 did not list its masks.
        if masks.is_empty() && matches!(self.parent.header.source, Source::Import(_)) {
            masks.expect_unlisted(&String::from_utf8_lossy(&self.request.body()));
        }
        masks.restore_request(&self.request).map(drop).map_err(|lost| {
            format!(
                "the request holds {}, and the environment does not have the value that it masks; set that variable, or replace the placeholder with --edit",
                lost.placeholder
            )
        })
    }

    /// Plays the samples that the trace file at `path` holds, and buys the rest into it. Each is on disk
    /// as it is bought. `tell` gets what the user should read at once.
    pub async fn run(
        self,
        options: &ForkOptions,
        path: &Path,
        tell: fn(String),
    ) -> Result<Forked, ExperimentError> {
        self.check(options)?;
        self.check_secrets()?;
        let control = Control::new(options.max_spend, &options.stop, &options.abort, tell);
        let services = Arc::new(Services {
            provider: Some(Arc::clone(&self.provider) as _),
            prices: Arc::clone(&self.prices),
            spend_limit: Arc::clone(&control.spend_limit),
            ..Services::default()
        });
        let series = Digester::default().text("fork").text(self.parent.id()).number(self.number as u64);
        let series = series.digest(self.request.digest()).finish();
        let _claim = run::claim(path, &HashSet::from([series]), &options.stop, || {
            tell("another process is asking this fork; waiting for it".into())
        })
        .await?;
        let recorder = Arc::new(Recorder::open(path)?);
        let stored = Arc::new(Samples::read(Store::open(path)?)?);
        let generation = stored.generation(series);
        let generation = if options.rerecord { now_ms().max(generation + 1) } else { generation };
        let (parent, model, recorded) = (
            Parent { id: self.parent.id().to_owned(), round: self.number },
            self.request.model().to_string(),
            self.recorded.clone(),
        );
        let mut adapted = self.losses.clone();
        let sampling = Arc::new(Sampling {
            fork: self,
            rounds: options.rounds,
            services: Arc::clone(&services),
            stored,
            recorder: Arc::clone(&recorder),
        });
        let mut sampler =
            ForkSampler { wanted: options.samples, workers: options.jobs, ..Default::default() };
        let outcome = run::schedule(&mut sampler, &control, move |trial| {
            let sampling = Arc::clone(&sampling);
            async move { sampling.sample(Key { series, trial, generation }).await }
        })
        .await;
        recorder.close()?;
        let ForkSampler { samples, mut stopped, .. } = sampler;
        match outcome {
            Err(RunError::Interrupted) => stopped = Some("it was interrupted".to_owned()),
            outcome => outcome?,
        }
        let bought = services.spend_limit.spent().0;
        adapted.extend(samples.iter().flat_map(|sample| sample.losses.iter().cloned()));
        adapted.sort();
        adapted.dedup();
        Ok(Forked {
            adapted,
            parent,
            model,
            groups: groups(&samples, &recorded),
            recorded,
            samples_replayed: samples.iter().filter(|sample| sample.was_replayed).count(),
            samples,
            samples_wanted: options.samples,
            stopped,
            live_calls: bought.calls,
            usage: bought.usage,
            cost_usd: bought.cost,
        })
    }
}

/// Asks for every sample in one batch.
#[derive(Default)]
struct ForkSampler {
    wanted: usize,
    workers: usize,
    samples: Vec<ForkSample>,
    stopped: Option<String>,
}

impl Sampler for ForkSampler {
    type Job = u32;
    type Done = (Option<ForkSample>, Option<Halt>);

    fn next_batch(&mut self) -> Batch<u32> {
        let jobs = (1..).take(std::mem::take(&mut self.wanted)).collect();
        Batch { jobs, workers: self.workers, stride: 1 }
    }

    fn take(&mut self, _: u32, (sample, halt): Self::Done) {
        self.samples.extend(sample);
        self.stopped = self.stopped.take().or(halt.map(|halt| halt.to_string()));
    }
}

impl Forked {
    /// Whether every sample was bought and ran to an ending other than an error.
    pub fn is_complete(&self) -> bool {
        self.stopped.is_none() && self.samples.iter().all(|sample| sample.error.is_none())
    }
}

#[derive(serde::Serialize)]
pub struct ForkRefusal {
    reason: String,
    /// Whether `--model` gets past it.
    needs_model: bool,
}

/// For each of the trace's exchanges, why `fork` would refuse it with no flag but `--round`.
pub fn fork_refusals(trace: &Trace) -> Vec<Option<ForkRefusal>> {
    let calls: Vec<&ModelCall> = trace.exchanges().map(|call| &**call).collect();
    // Other traces may have a suite, with providers of its own.
    let has_no_suite = matches!(trace.header.source, Source::Proxy | Source::Library | Source::Import(_));
    let built_in = has_no_suite.then(Endpoints::default);
    let check = |round: &ModelCall| {
        let held =
            resend::check_content(trace, round).and_then(|()| wire::continued_calls(&round.request, &calls));
        held.map_err(|reason| ForkRefusal { reason, needs_model: false })?;
        match &built_in {
            Some(endpoints) if resend::own_model(trace, round, endpoints).is_none() => {
                Err(ForkRefusal { reason: needs_model(&round.request), needs_model: true })
            }
            _ => Ok(()),
        }
    };
    calls.iter().map(|round| check(round).err()).collect()
}

fn needs_model(request: &Request) -> String {
    let model = request.model();
    let why = match model.provider.as_str() {
        _ if model.name.is_empty() => "the trace does not say which model it asked".to_owned(),
        "" => format!("the trace does not say which provider served {}", model.name),
        provider => format!("the trace's provider `{provider}` is not one that is set up here"),
    };
    format!("{why}; give --model provider/name")
}

fn groups(samples: &[ForkSample], recorded: &Action) -> Vec<Group> {
    let mut order: Vec<usize> = (0..samples.len()).collect();
    let outline = |index: &usize| samples[*index].action.outline();
    order.sort_by_key(outline);
    let group = |members: &[usize]| {
        let (kind, tools) = outline(&members[0]);
        let as_recorded = outline(&members[0]) == recorded.outline();
        Group {
            kind,
            tools: tools.into_iter().map(str::to_owned).collect(),
            as_recorded,
            samples: members.to_vec(),
        }
    };
    let mut groups: Vec<Group> = order.chunk_by(|a, b| outline(a) == outline(b)).map(group).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.samples.len()));
    groups
}
