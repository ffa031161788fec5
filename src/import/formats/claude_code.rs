//! Claude Code transcripts: an event a line, each naming the one before it.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::chat::{Digester, History, Message, Protocol, Role};
use crate::import::call::{Call, Pool, Run, ToolEvent};
use crate::import::message;
use crate::import::values::{conversation, instant};
use crate::trace::{AgentName, Gap, Place, given_agent_name};
use crate::wire::{self, lenient::Lenient};

/// How the text starts that Claude Code itself writes in the user's name.
const NOT_TYPED: &[&str] = &["<system-reminder>", "<local-command-", "<ide_", "[Request interrupted"];

pub(super) fn recognises(record: &Value) -> bool {
    // Some transcripts hold nothing but such lines.
    let is_bookkeeping = record["leafUuid"].is_string() || record["type"] == "file-history-snapshot";
    is_bookkeeping
        || record["type"].is_string() && record["uuid"].is_string() && conversation(record).is_some()
}

/// The lines of one file. A reply is split over several, and its results may come between them.
#[derive(Default)]
pub(super) struct Transcript {
    lines: Vec<Value>,
    seen: HashSet<String>,
    /// Each reply whole, by its id, with the time of its last line.
    replies: HashMap<String, (Value, Option<i64>)>,
    /// The results of each reply's calls, by the reply's id.
    results: HashMap<String, Vec<Value>>,
    askers: HashMap<String, String>,
}

/// Where the conversation stands after a line.
#[derive(Clone, Default)]
struct Point {
    run: usize,
    thread: History,
    time: Option<i64>,
    /// What the user has typed since the last reply.
    typed: Option<String>,
}

impl Transcript {
    pub fn read(&mut self, mut line: Value) -> Result<(), String> {
        if matches!(line["type"].text(), "user" | "assistant") && line["message"]["content"].is_null() {
            return Err("the message has no content".into());
        }
        if line["uuid"].is_null() || !self.seen.insert(line["uuid"].written()) {
            return Ok(());
        }
        // These repeat whole files and sub-agents' messages, and the model never sees them.
        line.object()
            .retain(|name, _| !matches!(name.as_str(), "toolUseResult" | "tool_use_result" | "data"));
        if line["type"] == "assistant" {
            self.add_to_reply(&mut line);
        } else if let Some(blocks) = line.pointer_mut("/message/content").and_then(Value::as_array_mut) {
            let asker = |block: &Value| self.askers.get(block["tool_use_id"].text()).cloned();
            let results: Vec<_> =
                blocks.iter().filter_map(|block| Some((asker(block)?, block.clone()))).collect();
            blocks.retain(|block| asker(block).is_none());
            for (reply, mut block) in results {
                *block.slot("timestamp") = line["timestamp"].clone();
                self.results.entry(reply).or_default().push(block);
            }
        }
        self.lines.push(line);
        Ok(())
    }

    fn add_to_reply(&mut self, line: &mut Value) {
        let mut piece = line.extract("message");
        let id = piece["id"].word().unwrap_or_else(|| line["uuid"].written());
        let blocks = piece.extract("content");
        for block in blocks.list().iter().filter(|block| block["type"] == "tool_use") {
            self.askers.insert(block["id"].written(), id.clone());
        }
        let (whole, end) = self.replies.entry(id.clone()).or_default();
        // Each line repeats the usage, and only the last has the full output count.
        whole.overlay(piece);
        whole.slot("content").array().extend_from_slice(blocks.list());
        *end = instant(&line["timestamp"]);
        *line.slot("reply") = id.into();
    }

    pub fn into_runs(mut self) -> Vec<Run> {
        let lines = std::mem::take(&mut self.lines);
        let lane = |line: &Value| {
            (line["isSidechain"] == true, line.either(&["agentId", "parent_tool_use_id"]).written())
        };
        let is_aside = |line: &Value| line["isSidechain"] == true || line["parent_tool_use_id"].is_string();
        // A sub-agent's own file holds nothing else.
        let has_main = !lines.iter().all(is_aside);
        let (mut runs, mut pool) = (Vec::<Run>::new(), Pool::default());
        let (mut points, mut after_replies) = (HashMap::<&str, Point>::new(), HashMap::<&str, Point>::new());
        let (mut latest, mut sessions) = (HashMap::<_, Point>::new(), HashMap::new());
        for line in &lines {
            let session = conversation(line);
            let is_root = line.get("parentUuid").is_some_and(Value::is_null);
            let before = points
                .get(line["parentUuid"].text())
                .or_else(|| latest.get(&(session.clone(), lane(line))).filter(|_| !is_root));
            let mut point = before.cloned().unwrap_or_else(|| {
                let run = *sessions.entry(session.clone()).or_insert(runs.len());
                if run == runs.len() {
                    let identity = Digester::default().text("claude-code").text(line["uuid"].text()).finish();
                    let (format, gaps) = ("claude-code", vec![Gap::SystemPrompt, Gap::ToolSchemas]);
                    runs.push(Run {
                        format,
                        identity,
                        conversation: session.clone(),
                        gaps,
                        ..Run::default()
                    });
                }
                Point { run, ..Point::default() }
            });
            let (run, is_main) = (&mut runs[point.run], !(has_main && is_aside(line)));
            let sub_agent = (!is_main).then(|| {
                let named = line.either(&["agentId", "parent_tool_use_id"]).text();
                given_agent_name(named).unwrap_or_else(|| "sub-agent".into())
            });
            run.attributes.add_fields(line, |name| matches!(name, "version" | "gitBranch"));
            match (line["type"].text(), line["reply"].text()) {
                ("assistant", id) => {
                    let reply = || self.add_reply(id, point.clone(), sub_agent, run, &mut pool);
                    point = after_replies.entry(id).or_insert_with(reply).clone();
                }
                ("user", _) => {
                    point.hear(line, &mut pool);
                    if is_main {
                        run.ending = point.typed.iter().map(Message::user).collect();
                    }
                }
                _ => {}
            }
            points.insert(line["uuid"].text(), point.clone());
            latest.insert((session, lane(line)), point);
        }
        runs
    }

    fn add_reply(
        &mut self,
        id: &str,
        mut point: Point,
        sub_agent: Option<AgentName>,
        run: &mut Run,
        pool: &mut Pool,
    ) -> Point {
        let is_main = sub_agent.is_none();
        let (body, end) = self.replies.remove(id).unwrap_or_default();
        let said = message::anthropic("assistant", &body["content"]);
        // Claude Code writes these itself, for an API error or when there is nothing to answer.
        if body["model"] == "<synthetic>" {
            if is_main {
                run.error = Some(said.text()).filter(|text| text.contains("Error"));
            }
            return point;
        }
        let mut reply = wire::decode_reply(Protocol::Anthropic, &body).unwrap_or_default();
        reply.message = Message::default();
        let model = body["model"].word();
        run.calls.push(Call {
            key: id.to_owned(),
            agent: Some(sub_agent.unwrap_or_else(|| "main".into())),
            start: point.time,
            end,
            provider: model.as_ref().filter(|name| name.starts_with("claude")).map(|_| "anthropic".into()),
            model,
            protocol: Some(Protocol::Anthropic),
            thread: point.thread.clone(),
            output: Some(said.clone()),
            reply,
            place: if is_main {
                point.typed.take().map_or(Place::Continues, Place::Opens)
            } else {
                Place::SubAgent
            },
            ..Call::default()
        });
        if is_main {
            (run.ending, run.error) = (Vec::new(), None);
        }
        pool.extend(&mut point.thread, &said);
        point.time = end;
        let mut blocks = self.results.remove(id).unwrap_or_default();
        let times: Vec<_> = blocks.iter_mut().map(|block| instant(&block.extract("timestamp"))).collect();
        if !blocks.is_empty() {
            let results = message::anthropic("user", &blocks.into());
            for (result, time) in results.tool_results().zip(times) {
                let call = said.tool_calls().find(|call| call.id == result.id).cloned().unwrap_or_default();
                let (is_error, result) = (result.is_error, Some(result.content.clone()));
                run.tools.push(ToolEvent {
                    call,
                    result,
                    is_error,
                    start: end.min(time),
                    end: time,
                    ..ToolEvent::default()
                });
                point.time = point.time.max(time);
            }
            pool.extend(&mut point.thread, &results);
        }
        point
    }
}

impl Point {
    fn hear(&mut self, line: &Value, pool: &mut Pool) {
        let blocks = &line["message"]["content"];
        if blocks.list().is_empty() {
            return;
        }
        let said = message::anthropic("user", blocks);
        pool.extend(&mut self.thread, &said);
        self.time = instant(&line["timestamp"]).or(self.time);
        let texts = blocks.list().iter().filter_map(|block| block.as_str().or(block["text"].as_str()));
        let typed: Vec<_> =
            texts.filter(|text| !NOT_TYPED.iter().any(|start| text.starts_with(start))).collect();
        let is_generated = line["isMeta"] == true || line["isCompactSummary"] == true;
        match typed.first() {
            // A local command such as /exit never reached the model as a question.
            None if said.text().starts_with("<local-command-stdout") => self.typed = None,
            Some(_) if said.role == Role::User && !is_generated => self.typed = Some(typed.join("\n")),
            _ => {}
        }
    }
}
