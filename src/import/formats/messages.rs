//! Plain message lists, in which each assistant message stands for a model call.

use std::collections::HashMap;

use serde_json::Value;

use crate::chat::{Digest, Digester, Message, Protocol, Role, excerpt};
use crate::import::call::{Call, Pool, Run};
use crate::import::values::{charge, conversation, decimal, embedded, instant};
use crate::import::{message, usage};
use crate::trace::{Gap, Note, pairs_in};
use crate::wire::lenient::Lenient;

const LISTS: &[&str] = &["messages", "traj", "history", "conversations", "conversation", "contents", "input"];
/// The fields beside a list that are part of a request or a response, and so no attributes.
const CALL_FIELDS: &[&str] = &[
    "system",
    "instructions",
    "system_instruction",
    "systemInstruction",
    "tools",
    "functions",
    "tool_choice",
    "request",
    "response",
    "metadata",
    "model",
    "stream",
    "stop",
    "temperature",
    "top_p",
    "max_tokens",
];
/// With these, tau-bench's simulated user ends the chat. Nobody is meant to answer.
const FAREWELLS: &[&str] = &["###STOP###", "###TRANSFER###", "###OUT-OF-SCOPE###"];
/// A total cost may be this many times its parts' sum, since each was rounded.
const ROUNDING: f64 = 1.02;

pub(super) fn recognises(record: &Value) -> bool {
    list_name(record).is_some() || record.get(0).is_some_and(message::is_message)
}

/// Whether the record is one message of a bare list. Once a list `has_begun`, less is enough to tell.
pub(super) fn is_element(record: &Value, has_begun: bool) -> bool {
    // Events and spans also have a `type` such as `user` or `tool`.
    let is_event = || !record.either(&["message", "uuid", "traceId", "trace_id"]).is_null();
    let has_role = record["role"].is_string();
    message::is_message(record) && (has_role || !is_event())
        || has_begun && (has_role || record["call_id"].is_string() || record["type"] == "reasoning")
}

/// A log's row as a request body: it may hold the body under `request`, or its list as JSON text.
pub(super) fn unpacked(record: &Value) -> Option<Value> {
    let request = embedded(&record["request"]);
    let body = embedded(request.get("body").unwrap_or(&request)).into_owned();
    let (name, list) = LISTS.iter().find_map(|name| {
        let list = embedded(body.get(name).or(record.get(name))?);
        list.as_array()?.iter().any(message::is_message).then(|| (*name, list.into_owned()))
    })?;
    let mut unpacked = record.clone();
    unpacked.overlay(body);
    *unpacked.slot(name) = list;
    Some(unpacked)
}

fn list_name(record: &Value) -> Option<&'static str> {
    LISTS
        .iter()
        .copied()
        .find(|name| record[*name].as_array().is_some_and(|list| list.iter().any(message::is_message)))
}

/// A list has no id but its content, so equal lists in one file are told apart by their turn.
#[derive(Default)]
pub(super) struct Lists {
    copies: HashMap<Digest, u64>,
}

impl Lists {
    /// `about` is the rest of the document that holds the record, if there is one.
    pub fn read(&mut self, record: &Value, about: &Value) -> Result<Run, String> {
        let values = list_name(record).map_or(record, |name| &record[name]).list();
        if let Some((place, why)) =
            values.iter().enumerate().find_map(|(at, value)| Some((at, fault(value)?)))
        {
            return Err(format!("message {} {why}", place + 1));
        }
        let content = Digest::of(record.to_string());
        let copy = self.copies.entry(content).and_modify(|copies| *copies += 1).or_default();
        let mut run = Run {
            format: "messages",
            identity: Digester::default().digest(content).number(*copy).finish(),
            conversation: conversation(record).or_else(|| conversation(&record["metadata"])),
            ..Run::default()
        };
        run.attributes.add_fields(record, |name| !CALL_FIELDS.contains(&name) && !LISTS.contains(&name));
        run.attributes.add_fields(&record["metadata"], |_| true);
        run.attributes.add("reward", &record["reward_info"]["reward"]);
        let (mut pool, mut next) = (Pool::default(), Call::default());
        next.read_settings(record, &mut pool);
        // tau2-bench names its agent once for the file, and keeps no system prompt.
        let agent = &about["info"]["agent_info"];
        if agent.is_object() {
            next.model = agent["llm"].word();
            next.read_settings(&agent["llm_args"], &mut pool);
            run.gaps.push(Gap::SystemPrompt);
        }
        let is_anthropic = values.iter().flat_map(|value| value["content"].list()).any(|block| {
            matches!(block["type"].text(), "tool_use" | "tool_result") || block["signature"].is_string()
        });
        next.protocol = is_anthropic.then_some(Protocol::Anthropic);
        let turns = turns(values, is_anthropic);
        let all: Vec<Message> = turns.iter().map(|(.., said)| said.clone()).collect();
        if pairs_in(&all).iter().any(|(call, _)| call.is_none()) {
            run.doubts.push((Gap::Replies, "a tool's result follows no call that import can read".into()));
        }
        run.doubts.extend(
            reply_beside(record).map(|name| (Gap::Replies, format!("the field `{name}` is not read"))),
        );
        for (place, value, said) in turns {
            // A greeting that comes before any question is canned.
            let is_asked = !next.thread.is_empty() || said.tool_calls().next().is_some();
            if said.role == Role::Assistant && is_asked {
                run.calls.push(answering(&next, place, value, &said));
                run.ending.clear();
            } else {
                run.ending.push(said.clone());
            }
            next.hear(&said, &mut pool);
            next.start = instant(&value["timestamp"]);
        }
        // A logged request may have its response beside it.
        let response = record.get("choices").map_or(&record["response"], |_| record);
        let response = response.get("body").unwrap_or(response);
        if embedded(response).is_object() {
            next.read_output(response, &mut pool);
            run.calls.push(Call { key: "response".into(), ..next });
            run.ending.clear();
        }
        run.doubts.extend(wrong_total(record, values, &run.calls).map(|why| (Gap::Totals, why)));
        let farewell = run.ending.pop_if(|last| {
            last.role == Role::User && FAREWELLS.iter().any(|mark| last.text().contains(mark))
        });
        run.notes.extend(farewell.map(|last| Note { kind: "user left".into(), text: last.text() }));
        Ok(run)
    }
}

/// Why an element of a list cannot be read. With an unknown role, nobody can say how many rounds there were.
fn fault(value: &Value) -> Option<String> {
    let is_typed = value["type"].is_string() && value.either(&["role", "content", "text"]).is_null();
    match message::speaker(value) {
        _ if !value.is_object() => Some("is not an object".into()),
        _ if message::has_role(value) || message::is_item(value) || is_typed => None,
        "" if value["parts"].is_array() => None,
        "" => Some("has no role".into()),
        role => Some(format!("has the role `{}`, which import does not know", excerpt(role, 40))),
    }
}

/// Says which of the record's own totals its rounds disagree with. A log's may be those of its last call.
fn wrong_total(record: &Value, values: &[Value], calls: &[Call]) -> Option<String> {
    let places = [record, &record["metadata"]];
    let tokens = || {
        let claimed = places.iter().find_map(|place| {
            let stated = place.either(&["usage", "usage_metadata", "token_usage", "total_usage"]);
            usage::total(&embedded(stated)).or(place["total_tokens"].number().filter(|total| *total > 0))
        })?;
        let each: Vec<u64> =
            calls.iter().map(|call| Some(call.reply.usage?.total())).collect::<Option<_>>()?;
        let held = each.iter().copied().fold(0, u64::saturating_add);
        (claimed != held && claimed != *each.last()?)
            .then(|| format!("the list counts {claimed} tokens, and its messages {held}"))
    };
    let cost = || {
        let names = ["agent_cost", "total_cost", "total_cost_usd", "cost"];
        let claimed = places.iter().find_map(|place| decimal(place.either(&names)))?;
        let held: f64 = values.iter().filter_map(|value| decimal(&message::unwrapped(value)["cost"])).sum();
        (held > 0.0 && claimed > held * ROUNDING)
            .then(|| format!("the list costs ${claimed}, and its messages ${held:.6}"))
    };
    tokens().or_else(cost)
}

/// A field that holds a reply apart from the list, as in files for fine-tuning.
fn reply_beside(record: &Value) -> Option<&'static str> {
    let names = ["chosen", "rejected", "preferred_output", "completion", "output", "response"];
    names.into_iter().find(|name| {
        let is_read = *name == "response" && embedded(&record[*name]).is_object();
        !is_read && record[*name].list().iter().any(|said| said.word().is_some() || said.is_object())
    })
}

/// Each message with its place in the list. The items of one reply become one message.
fn turns(values: &[Value], is_anthropic: bool) -> Vec<(usize, &Value, Message)> {
    let mut turns: Vec<(usize, &Value, Message)> = Vec::new();
    // tau2-bench's simulated user has tools of its own, which the agent never sees.
    let is_users_own = |value: &Value| {
        value["requestor"] == "user" || value["role"] == "user" && !value["tool_calls"].list().is_empty()
    };
    for (place, value) in values.iter().enumerate().filter(|(_, value)| !is_users_own(value)) {
        let mut said = match value["role"].text() {
            role @ ("user" | "assistant") if is_anthropic => message::anthropic(role, &value["content"]),
            _ => message::decode(value, Role::User),
        };
        match turns.last_mut() {
            Some((_, earlier, last))
                if (last.role, said.role) == (Role::Assistant, Role::Assistant)
                    && last.native.is_none()
                    && !(message::is_message(earlier) && message::is_message(value)) =>
            {
                last.parts.append(&mut said.parts);
            }
            _ => turns.push((place, value, said)),
        }
    }
    turns
}

fn answering(asked: &Call, place: usize, value: &Value, said: &Message) -> Call {
    let mut call = Call { key: place.to_string(), output: Some(said.clone()), ..asked.clone() };
    let fields = message::unwrapped(value);
    call.end = instant(&value["timestamp"]);
    call.reply.usage = usage::read(fields.either(&["usage", "usage_metadata"]));
    call.reply.billed = charge(&fields["cost"]);
    call.reply.model = fields["model"].word().or_else(|| fields["response_metadata"]["model_name"].word());
    call.reply.stop_reason = fields.either(&["finish_reason", "stop_reason"]).word();
    call
}
