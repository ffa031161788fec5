//! A request as a document to edit. What the user leaves alone is sent as it was recorded.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::chat::{Json, Message, Part, Request, Role, ToolCall};
use crate::experiment::transcript::{self, WrittenMessage};
use crate::matching::meaning::preamble;
use crate::suite;
use crate::trace::{Fit, PendingCalls, Wanted};
use crate::wire::{self, Dialog};
use crate::yaml::Layout;

const INSTRUCTIONS: &str = "\
# Edit what the model is sent, then save and close. If you change nothing, nothing is sent.
# Each of an assistant's `tool_calls` needs a `tool` message after it.
";

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Content {
    #[serde(default)]
    system: String,
    messages: Vec<WrittenMessage>,
    /// The rest of the body, in the provider's own form.
    #[serde(default)]
    fields: Map<String, Value>,
}

pub struct Document {
    request: Request,
    content: Content,
    /// The recorded messages, each with the entries that show it.
    originals: Vec<(Message, Vec<WrittenMessage>)>,
}

fn is_attachment(part: &&Part) -> bool {
    matches!(part, Part::Image(_) | Part::Pdf { .. } | Part::Reasoning(_) | Part::Other(_))
}

impl Document {
    pub fn of(request: &Request) -> Self {
        let prompt = wire::decode_request(request);
        let shown = |(index, message): (usize, Message)| {
            let mut entries = transcript::entries(&message);
            let has_attachments = message.parts.iter().any(|part| is_attachment(&part));
            if entries.last().is_none_or(|last| has_attachments && last.role == Role::Tool) {
                let role = if message.role == Role::Tool { Role::User } else { message.role };
                entries.push(WrittenMessage { role, ..WrittenMessage::default() });
            }
            entries
                .last_mut()
                .into_iter()
                .for_each(|last| last.attachments_of = has_attachments.then_some(index + 1));
            (message, entries)
        };
        let originals: Vec<_> = prompt.messages.into_iter().enumerate().map(shown).collect();
        let without_system = wire::with_system(request, "");
        let fields = without_system.head().fields.iter().filter(|(name, _)| name != "model");
        let content = Content {
            system: prompt.system.unwrap_or_default(),
            messages: originals.iter().flat_map(|(_, entries)| entries.clone()).collect(),
            fields: fields.map(|(name, value)| (name.clone(), value.value())).collect(),
        };
        Self { request: request.clone(), content, originals }
    }

    pub fn text(&self) -> String {
        let Content { system, messages, fields } = &self.content;
        let parts = [("system", json!(system)), ("messages", json!(messages)), ("fields", json!(fields))];
        let parts = parts.map(|(key, value)| Layout::default().entry(key, &value, 0));
        format!("{INSTRUCTIONS}\n{}", parts.join("\n"))
    }

    /// The request that the edited `text` describes; `None` when it changes nothing or is empty.
    pub fn read(&self, origin: &str, text: &str) -> Result<Option<Request>, String> {
        let edited: Option<Content> = suite::read_yaml(origin, text).map_err(|error| error.to_string())?;
        let Some(edited) = edited.filter(|edited| *edited != self.content) else { return Ok(None) };
        let mut dialog =
            Dialog::resume(self.opening(&edited.fields).map_err(|why| format!("{origin}: {why}"))?);
        let messages = self.messages(&edited.messages).map_err(|why| format!("{origin}: {why}"))?;
        messages.iter().for_each(|message| dialog.push(message));
        Ok(Some(match edited.system == self.content.system {
            true => dialog.request().clone(),
            false => wire::with_system(dialog.request(), &edited.system),
        }))
    }

    /// The request with the edited fields and the recorded system prompt, and no other message.
    fn opening(&self, fields: &Map<String, Value>) -> Result<Request, String> {
        let (mut head, shown) = (self.request.head().clone(), &self.content.fields);
        head.fields.retain(|(name, _)| !shown.contains_key(name) || fields.contains_key(name));
        for (name, value) in fields.iter().filter(|(name, value)| shown.get(*name) != Some(value)) {
            let is_hidden = head.field(name).is_some() && !shown.contains_key(name);
            if is_hidden || head.history_field.as_ref() == Some(name) {
                return Err(format!("`fields` cannot set `{name}`; use `system`, `messages` or --model"));
            }
            head.fields.retain(|(known, _)| known != name);
            head.fields.push((name.clone(), Json::of(value)));
        }
        Ok(Request::new(head, preamble(&self.request).clone()))
    }

    fn messages(&self, entries: &[WrittenMessage]) -> Result<Vec<Message>, String> {
        let (mut messages, mut waiting) = (Vec::<Message>::new(), PendingCalls::default());
        // The entries that each message was built from, to find those that did not change.
        let mut spans = Vec::<std::ops::Range<usize>>::new();
        for (index, entry) in entries.iter().enumerate() {
            let in_place = |why: String| format!("message {}: {why}", index + 1);
            let parts = self.parts(entry, &mut waiting).map_err(in_place)?;
            match messages.last_mut().zip(spans.last_mut()) {
                Some((last, span)) if last.role == Role::Tool && entry.role == Role::Tool => {
                    last.parts.extend(parts);
                    span.end += 1;
                }
                _ => {
                    messages.push(Message::new(entry.role, parts));
                    spans.push(index..index + 1);
                }
            }
        }
        refuse_unanswered(&waiting)?;
        if messages.is_empty() {
            return Err("there are no `messages`".into());
        }
        let mut unused = self.originals.as_slice();
        for (message, span) in messages.iter_mut().zip(spans) {
            if let Some(found) = unused.iter().position(|(_, shown)| *shown == entries[span.clone()]) {
                *message = unused[found].0.clone();
                unused = &unused[found + 1..];
            }
        }
        Ok(messages)
    }

    fn parts(&self, entry: &WrittenMessage, waiting: &mut PendingCalls<()>) -> Result<Vec<Part>, String> {
        if entry.role != Role::Assistant && !entry.tool_calls.is_empty() {
            return Err("only an `assistant` message has `tool_calls`".into());
        }
        if entry.role == Role::Tool {
            let asked = waiting.take(Wanted { id: &entry.tool_call_id, ..Wanted::default() }, Fit::Unknown);
            // Some sources give a result another id than its call.
            let was_recorded = || self.content.messages.contains(entry);
            let asked =
                asked.or_else(|| was_recorded().then(|| waiting.take(Wanted::default(), Fit::Unknown))?);
            let (call, ()) = asked.ok_or("this result answers no call made before it")?;
            return Ok(vec![Part::ToolResult(call.result(&entry.content, entry.is_error))]);
        }
        refuse_unanswered(waiting)?;
        let mut parts = Vec::new();
        if let Some(number) = entry.attachments_of {
            let (source, _) = self
                .originals
                .get(number.wrapping_sub(1))
                .ok_or("`attachments_of` names no recorded message")?;
            parts.extend(source.parts.iter().filter(is_attachment).cloned());
        }
        parts.extend((!entry.content.is_empty()).then(|| Part::Text(entry.content.clone())));
        for call in &entry.tool_calls {
            let was_recorded = self.content.messages.iter().any(|shown| shown.tool_calls.contains(call));
            let call =
                ToolCall { id: call.id.clone(), name: call.name.clone(), arguments: call.arguments.clone() };
            if let (Err(error), false) = (call.parse_arguments(), was_recorded) {
                return Err(format!("the arguments of `{}` are not JSON: {error}", call.name));
            }
            parts.push(Part::ToolCall(call));
        }
        waiting.add(parts.iter().filter_map(Part::tool_call).map(|call| (call, ())));
        if parts.is_empty() && !self.content.messages.contains(entry) {
            return Err("it has no `content`".into());
        }
        Ok(parts)
    }
}

fn refuse_unanswered(waiting: &PendingCalls<()>) -> Result<(), String> {
    waiting.first().map_or(Ok(()), |call| {
        Err(format!("the call to `{}` before this point has no `tool` message with its result", call.name))
    })
}
