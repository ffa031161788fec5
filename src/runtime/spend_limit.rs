//! What a run has bought, what it is buying, and whether it may buy more.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Halt;
use crate::chat::{Failure, Model, Prices, Reply, Request, Usage, Usd};
use crate::matching::meaning::counted_params;
use crate::trace::{ModelCall, Tally, now_ms};
use crate::upstream::quote;
use crate::wire;

/// A Chinese character is about three bytes and one token. English takes more bytes, so this errs high.
const BYTES_PER_TOKEN: u64 = 3;

/// What a request with no limit of its own may be answered with.
const LONGEST_ANSWER: u64 = 128_000;

#[derive(Default)]
pub struct SpendLimit {
    cap: Option<Usd>,
    /// Once cancelled, nothing new is started. Calls under way finish and are kept.
    closed: CancellationToken,
    spent: watch::Sender<Spent>,
    under_way: watch::Sender<usize>,
    /// Calls that wait for room get it in the order that they came.
    queue: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Spent {
    bought: Tally,
    /// What is known to be spent, with an estimate for each attempt that may have been billed.
    counted: Usd,
    /// The estimate of each call under way.
    reserved: Vec<(Model, Usd)>,
    /// The dearest answer of each model so far.
    dearest: HashMap<Model, Usd>,
    has_answer: bool,
    has_unpriced_reply: bool,
    was_capped: bool,
}

/// Counts a live call or tool as under way until it is dropped.
pub(super) struct UnderWay(Arc<SpendLimit>);

/// Room under the cap for one call, until it is paid or dropped.
pub(super) struct Reservation<'a> {
    limit: &'a SpendLimit,
    reserved: Option<(Model, Usd)>,
    pub has_waited: bool,
}

fn stopped() -> Halt {
    Halt::Missing(Some("the run was stopped".into()))
}

impl SpendLimit {
    pub fn new(cap: Option<Usd>, closed: CancellationToken) -> Self {
        Self { cap, closed, ..Self::default() }
    }

    pub fn is_capped(&self) -> bool {
        self.cap.is_some()
    }

    /// What was bought, and whether the cap stopped a call.
    pub fn spent(&self) -> (Tally, bool) {
        let spent = self.spent.borrow();
        (spent.bought, spent.was_capped)
    }

    /// What was bought since this was last called.
    pub fn take_bought(&self) -> Tally {
        let mut bought = Tally::default();
        self.spent.send_modify(|spent| bought = std::mem::take(&mut spent.bought));
        bought
    }

    /// Whether any call that was bought has been answered.
    pub fn has_answer(&self) -> bool {
        self.spent.borrow().has_answer
    }

    /// Waits for the calls that would be lost if the process ended now, and says so if there are any.
    pub async fn wait_for_calls(&self, tell: impl Fn(String)) {
        let mut under_way = self.under_way.subscribe();
        let calls = match *under_way.borrow() {
            0 => return,
            1 => "1 call".to_owned(),
            count => format!("{count} calls"),
        };
        tell(format!(
            "waiting for {calls} under way, so that nothing is paid for or run twice; Ctrl-C again drops them"
        ));
        _ = under_way.wait_for(|count| *count == 0).await;
    }

    pub(super) fn start(self: &Arc<Self>) -> Result<UnderWay, Halt> {
        // Counted first, so that whoever closes the run and then counts cannot miss it.
        self.under_way.send_modify(|count| *count += 1);
        let under_way = UnderWay(Arc::clone(self));
        if self.closed.is_cancelled() { Err(stopped()) } else { Ok(under_way) }
    }

    /// Waits for `work`, unless the run is stopped first.
    pub(super) async fn while_open<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.closed.run_until_cancelled(work).await.ok_or_else(stopped)
    }

    /// Waits until the call fits under the cap beside those under way. One that may not fit goes alone,
    /// so the cap is passed by at most one call.
    pub(super) async fn reserve(&self, request: &Request, prices: &Prices) -> Result<Reservation<'_>, Halt> {
        let Some(cap) = self.cap else {
            return Ok(Reservation { limit: self, reserved: None, has_waited: false });
        };
        let (model, most) = (request.model(), most_cost(request, prices));
        let (mut changes, mut has_waited) = (self.spent.subscribe(), self.queue.try_lock().is_err());
        let _turn = self.while_open(self.queue.lock()).await?;
        loop {
            let mut decided = None;
            self.spent.send_if_modified(|spent| {
                decided = spent.reserve(cap, model, most);
                false
            });
            if let Some(estimate) = decided {
                return Ok(Reservation {
                    limit: self,
                    reserved: Some((model.clone(), estimate?)),
                    has_waited,
                });
            }
            has_waited = true;
            _ = self.while_open(changes.changed()).await?;
        }
    }
}

impl Spent {
    /// `None` while it has to wait.
    fn reserve(&mut self, cap: Usd, model: &Model, most: Usd) -> Option<Result<Usd, Halt>> {
        if self.counted >= cap || self.has_unpriced_reply {
            self.was_capped = true;
            return Some(Err(Halt::Missing(Some(match self.counted >= cap {
                true => format!("--max-spend {cap} was reached"),
                false => "--max-spend cannot be enforced: a reply had no usage or no price".into(),
            }))));
        }
        // A provider may add tokens of its own, which shows only once the model has answered.
        let dearest = self.dearest.get(model);
        let is_first_under_way = dearest.is_none() && self.reserved.iter().any(|(other, _)| other == model);
        let estimate = most.max(dearest.copied().unwrap_or_default());
        let at_most = self.reserved.iter().fold(self.counted + estimate, |sum, (_, other)| sum + *other);
        (self.reserved.is_empty() || at_most <= cap && !is_first_under_way).then(|| {
            self.reserved.push((model.clone(), estimate));
            Ok(estimate)
        })
    }

    fn count(&mut self, call: &ModelCall, prices: &Prices, is_capped: bool) {
        let model = call.request.model();
        let rates = call.priced(prices).0;
        let of_attempt = |failure: &Failure| {
            let usage = failure.partial.as_ref().and_then(|reply| reply.usage);
            Tally { calls: 1, usage, cost: rates.zip(usage).map(|(rates, usage)| rates.cost(usage)) }
        };
        let attempts = call.exchange.attempts.iter().map(|attempt| &attempt.failure);
        let billed = attempts.filter(|failure| !failure.is_unbilled).map(of_attempt);
        let last = Some(Tally::of(call, prices)).filter(|_| !call.never_arrived());
        if let (Some(cost), Some(_)) = (last.and_then(|last| last.cost), call.reply()) {
            let dearest = self.dearest.entry(model.clone()).or_default();
            *dearest = cost.max(*dearest);
        }
        for tally in billed.chain(last) {
            let estimate = || {
                self.dearest.get(model).copied().unwrap_or_default().max(input_cost(&call.request, prices))
            };
            let counted = tally.cost.or_else(|| is_capped.then(estimate));
            (self.bought, self.counted) = (self.bought + tally, self.counted + counted.unwrap_or_default());
        }
        self.has_answer |= call.replays();
        self.has_unpriced_reply |=
            last.is_some_and(|last| last.cost.is_none()) && call.reply().is_some() && !call.is_free();
    }
}

impl Reservation<'_> {
    pub fn pay(self, call: &ModelCall, prices: &Prices) {
        self.limit.spent.send_modify(|spent| spent.count(call, prices, self.limit.is_capped()));
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let Some(own) = &self.reserved else { return };
        self.limit.spent.send_modify(|spent| {
            let index = spent.reserved.iter().position(|other| other == own);
            index.map(|index| spent.reserved.swap_remove(index));
        });
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        self.0.under_way.send_modify(|count| *count -= 1);
    }
}

fn cost_of(model: &Model, input: u64, output: u64, prices: &Prices) -> Option<Usd> {
    let reply = Reply { usage: Some(Usage { input, output, ..Usage::default() }), ..Reply::default() };
    quote(model, &reply, prices, now_ms()).cost
}

fn input_tokens(request: &Request) -> u64 {
    request.body().len() as u64 / BYTES_PER_TOKEN
}

fn input_cost(request: &Request, prices: &Prices) -> Usd {
    cost_of(request.model(), input_tokens(request), 0, prices).unwrap_or_default()
}

/// With the longest answer that the request allows.
fn most_cost(request: &Request, prices: &Prices) -> Usd {
    let params = counted_params(wire::decode_request(&request.with_history(Default::default())).params);
    let number = |name: &str| params.get(name)?.as_u64();
    let output = number("max_tokens").unwrap_or(LONGEST_ANSWER).saturating_mul(number("n").unwrap_or(1));
    let output = if request.head().history_field.is_some() { output } else { 0 };
    cost_of(request.model(), input_tokens(request), output, prices).unwrap_or_default()
}

/// Refuses a model on which a dollar limit could not be kept.
pub fn check_priced(model: &Model, prices: &Prices) -> Result<(), Halt> {
    cost_of(model, 0, 0, prices).map(drop).ok_or_else(|| unpriced(model))
}

pub(super) fn unpriced(model: &Model) -> Halt {
    Halt::Fatal(format!(
        "{model} has no price, so a dollar limit on it cannot be enforced. Add one to the suite:\n\
         prices:\n  {model}: {{ input: 0.10, output: 0.40 }}  # USD per million tokens"
    ))
}
