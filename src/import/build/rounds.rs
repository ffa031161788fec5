//! Makes each call a round: its request rebuilt where need be, timed and priced.

use std::collections::HashMap;

use serde_json::{Map, Value};

use crate::chat::{
    Body, Digest, Digester, Exchange, Failure, FailureKind, Json, Prices, Reply, Request, Response, Stop,
    ToolSchema,
};
use crate::import::call::{Call, unshared};
use crate::import::model;
use crate::import::values::NANOS_PER_MS;
use crate::trace::{AgentName, ModelCall, StepId, now_ms};
use crate::upstream::quote;
use crate::wire::{self, Dialog, Opening};

/// Exporters that do not know how long something took give it no length.
pub(super) fn latency_ms(start: Option<i64>, end: Option<i64>) -> Option<u64> {
    since_ms(start, end.filter(|_| end != start))
}

pub(super) fn since_ms(start: Option<i64>, time: Option<i64>) -> Option<u64> {
    u64::try_from(time?.checked_sub(start?)?).ok().map(|nanos| nanos / NANOS_PER_MS as u64)
}

/// Each dialog under its opening and the thread that it has reached, so a round costs only what it adds.
#[derive(Default)]
pub(super) struct Dialogs {
    reached: HashMap<(Digest, Digest), Dialog>,
    /// By the system prompt and the tools.
    agents: HashMap<[Option<Digest>; 2], AgentName>,
}

impl Dialogs {
    pub fn round(&mut self, id: StepId, call: &Call, began: Option<i64>) -> ModelCall {
        let (request, mut exchange) =
            call.wire.as_deref().cloned().unwrap_or_else(|| (self.request(call), exchange(call)));
        exchange.latency_ms = latency_ms(call.start, call.end);
        let time = call.start.or(call.end);
        let at_ms = time.or(began).map_or_else(now_ms, |nanos| nanos / NANOS_PER_MS);
        let billable = exchange.received().filter(|reply| reply.usage.is_some() || reply.billed.is_some());
        let price = billable
            .map(|reply| quote(request.model(), reply, &Prices::default(), at_ms))
            .unwrap_or_default();
        ModelCall {
            id,
            purpose: call.purpose,
            agent: call.agent.clone().or_else(|| self.derived_agent(call, &request)),
            at_ms: since_ms(began, time),
            end_ms: since_ms(began, call.end.filter(|_| exchange.latency_ms.is_some())),
            connection: None,
            request,
            exchange,
            rates: price.rates,
            cost: price.cost,
        }
    }

    fn derived_agent(&mut self, call: &Call, request: &Request) -> Option<AgentName> {
        let name = || wire::agent_name(request);
        let key = [&call.system, &call.tools].map(|piece| piece.as_ref().map(Json::digest));
        match call.wire {
            _ if !call.purpose.is_round() => None,
            Some(_) => Some(name()),
            None => Some(self.agents.entry(key).or_insert_with(name).clone()),
        }
    }

    fn request(&mut self, call: &Call) -> Request {
        let model = model::of(call);
        let pieces = [&call.system, &call.tools, &call.params]
            .map(|piece| piece.as_ref().map(Json::digest).unwrap_or_default());
        let named = Digester::default().text(model.to_string()).text(model.protocol.name());
        let opening = pieces.into_iter().fold(named, Digester::digest).finish();
        let (start, added) = call.thread.since(|start| self.reached.contains_key(&(opening, start.digest())));
        let mut dialog = self.reached.remove(&(opening, start.digest())).unwrap_or_else(|| {
            let system: Option<String> = call.system.as_ref().map(unshared);
            let tools: Vec<ToolSchema> = call.tools.as_ref().map(unshared).unwrap_or_default();
            let params: Option<Map<String, Value>> = call.params.as_ref().map(unshared);
            Dialog::new(
                &model,
                &Opening {
                    system: system.as_deref(),
                    tools: &tools,
                    params: params.as_ref(),
                    ..Opening::default()
                },
            )
        });
        added.into_iter().for_each(|message| dialog.push(&unshared(message)));
        let request = dialog.request().clone();
        self.reached.insert((opening, call.thread.digest()), dialog);
        request
    }
}

fn exchange(call: &Call) -> Exchange {
    let message = call.output.clone().unwrap_or_default();
    let reason = call.reply.stop_reason.as_deref().unwrap_or_default().to_ascii_lowercase();
    let unusual = crate::wire::stop::known(&reason.replace('-', "_"));
    let unusual = unusual.filter(|stop| matches!(stop, Stop::CutOff | Stop::Refused));
    let stop = match reason.as_str() {
        _ if call.reply.stop != Stop::Finished => call.reply.stop,
        _ if unusual.is_some() => unusual.unwrap_or_default(),
        _ if message.refusal().is_some() => Stop::Refused,
        _ if message.tool_calls().next().is_some() => Stop::ToolCalls,
        "tool_call" | "tool_calls" | "tool_use" if call.output.is_none() => Stop::ToolCalls,
        _ => Stop::Finished,
    };
    // Each source has its own words for stopping, and a provider's SDK would not know them.
    let reply = Reply { message, stop, stop_reason: None, ..call.reply.clone() };
    let Some(error) = &call.error else { return reply.into() };
    let partial =
        Some(Box::new(reply)).filter(|reply| reply.usage.is_some() || !reply.message.parts.is_empty());
    let refusal = |status| Response::new(status, "text/plain", Body::Text(error.clone()));
    let response = call.status.filter(|status| *status >= 400).map(refusal);
    let kind = if response.is_some() { FailureKind::Rejected } else { FailureKind::Incomplete };
    Exchange { response, ..Failure { partial, ..Failure::new(kind, error) }.into() }
}
