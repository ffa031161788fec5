//! A call's input and output as frameworks log them: a provider's body, a list of messages, or text.

use serde_json::{Map, Value};

use super::call::{Call, Pool, ToolEvent, unshared};
use super::values::{decimal, embedded};
use super::{message, usage};
use crate::chat::{Message, Protocol, Reply, Role};
use crate::trace::pairs_in;
use crate::wire::lenient::Lenient;
use crate::wire::{self, content};

/// The parameters that carry over to a rebuilt request, each with the names that it is logged under.
const NUMBERS: &[&[&str]] = &[
    &["temperature"],
    &["top_p", "topP"],
    &["top_k", "topK"],
    &["max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens"],
    &["seed"],
    &["frequency_penalty"],
    &["presence_penalty"],
];
const SETTINGS: &[&[&str]] =
    &[&["stop", "stop_sequences"], &["reasoning_effort"], &["tool_choice"], &["response_format"]];
/// The fields of a logged request that hold no messages.
const NOT_MESSAGES: &[&str] = &["model", "system", "instructions", "tools", "functions", "config", "stop"];
/// Text that holds one of these is some library's whole response, and no answer.
const RESPONSE_MARKS: &[&str] = &[
    "\"tool_calls\":",
    "\"toolCalls\":",
    "\"function_call\":",
    "\"functionCall\":",
    "\"finish_reason\":",
    "\"stop_reason\":",
    "'tool_calls': [",
    "tool_calls=[",
    "finish_reason='",
    "stop_reason='",
];

const CUT_OFF: &str = "JSON that was cut off";

/// Whether it began as messages in JSON, and is still text. Exporters and stores cut long values short.
fn is_cut_off(value: &Value) -> bool {
    let keys =
        ["role", "parts", "messages", "contents", "choices", "candidates", "generations", "toolCallId"];
    let text = value.text();
    text.trim_start().starts_with(['{', '[']) && keys.iter().any(|key| text.contains(&format!("\"{key}\":")))
}

impl Call {
    pub fn read_input(&mut self, input: &Value, pool: &mut Pool) {
        let input = embedded(input);
        if is_cut_off(&input) {
            self.unread_input = Some(CUT_OFF.into());
            return;
        }
        self.read_settings(&input, pool);
        self.read_settings(input.either(&["config", "generationConfig"]), pool);
        let listed = input.either(&["messages", "contents", "input", "prompts", "prompt"]);
        let listed = if listed.is_null() && !input.is_object() || message::is_message(&input) {
            &input
        } else {
            listed
        };
        // LangChain sends a batch of one history.
        let values = match listed.list() {
            [Value::Array(batch)] if !batch.first().is_some_and(Value::is_string) => batch,
            values => values,
        };
        // Langfuse appends each tool's definition as if it were a message.
        let is_definition =
            |value: &Value| value["role"] == "tool" && value["content"]["function"]["name"].is_string();
        let (values, definitions) = values
            .split_at(values.iter().rposition(|value| !is_definition(value)).map_or(0, |last| last + 1));
        self.read_tools(&definitions.iter().map(|value| value["content"].clone()).collect(), pool);
        if !self.thread.is_empty() {
            return;
        }
        let (messages, unknown_role) = message::decode_all(values, Role::User);
        messages.iter().for_each(|message| self.hear(message, pool));
        self.is_flat = values.iter().all(Value::is_string);
        let mut fields = input.as_object().filter(|_| listed.is_null()).into_iter().flatten();
        let unknown_field = fields.find(|(name, value)| {
            !NOT_MESSAGES.contains(&name.as_str())
                && (value.is_string() || value.is_array() || value.is_object())
        });
        let unread = match (unknown_role, unknown_field) {
            (Some(role), _) => format!("the role `{role}`"),
            (_, Some((name, _))) => format!("the field `{name}`"),
            _ if pairs_in(&messages).iter().any(|(call, _)| call.is_none()) => {
                "a result without its call".into()
            }
            _ => return,
        };
        self.unread_input.get_or_insert(unread.into());
    }

    /// Adds a message to the input. Those of the system that come first make the system prompt.
    pub fn hear(&mut self, message: &Message, pool: &mut Pool) {
        if self.unread_input.is_none() && message.native.is_none() {
            self.unread_input = message::unknown_part(message, |_| false).map(Into::into);
        }
        if message.role != Role::System || !self.thread.is_empty() {
            return pool.extend(&mut self.thread, message);
        }
        let (earlier, text) = (self.system.as_ref().map(unshared::<String>), message.text());
        match earlier {
            Some(earlier) if earlier == text => {}
            Some(earlier) => self.system = Some(pool.share(&format!("{earlier}\n\n{text}"))),
            None => self.system = Some(pool.share(&text)),
        }
    }

    /// Takes the model, system prompt, tools and parameters that it does not yet have.
    pub fn read_settings(&mut self, fields: &Value, pool: &mut Pool) {
        let fields = embedded(fields);
        self.model = self.model.take().or_else(|| fields.either(&["model", "model_name"]).word());
        let choices = fields.either(&["n", "candidate_count", "candidateCount"]);
        self.has_choices |= choices.count().max(fields["choice"]["count"].count()) > 1;
        self.read_system(
            fields.either(&["system", "instructions", "system_instruction", "systemInstruction"]),
            pool,
        );
        self.read_tools(fields.either(&["tools", "functions"]), pool);
        let numbers = NUMBERS.iter().filter_map(|names| {
            let number = decimal(fields.either(names))?;
            Some((
                names[0].to_owned(),
                if number.fract() == 0.0 { (number as i64).into() } else { number.into() },
            ))
        });
        let settings =
            SETTINGS.iter().map(|names| (names[0].to_owned(), embedded(fields.either(names)).into_owned()));
        let params: Map<String, Value> =
            numbers.chain(settings.filter(|(_, value)| !value.list().is_empty())).collect();
        if self.params.is_none() && !params.is_empty() {
            self.params = Some(pool.share(&params));
        }
    }

    pub fn read_system(&mut self, system: &Value, pool: &mut Pool) {
        let blocks = system.get("parts").unwrap_or(system).list().iter();
        let texts: Vec<_> = blocks
            .filter_map(|block| block.as_str().or(block.either(&["text", "content"]).as_str()))
            .collect();
        if self.system.is_none() && !texts.is_empty() {
            self.system = Some(pool.share(&texts.join("\n\n")));
        }
    }

    pub fn read_tools(&mut self, tools: &Value, pool: &mut Pool) {
        if self.tools.is_some() {
            return;
        }
        let plain = |tool: &Value| {
            let mut tool = embedded(tool["tool"].get("json_schema").unwrap_or(tool)).into_owned();
            let schema = embedded(tool.either(&["parameters", "inputSchema", "input_schema"])).into_owned();
            *tool.slot("parameters") = schema;
            tool
        };
        let schemas = wire::decode_tools(&embedded(tools).list().iter().map(plain).collect());
        self.tools = (!schemas.is_empty()).then(|| pool.share(&schemas));
    }

    pub fn read_output(&mut self, written: &Value, pool: &mut Pool) {
        let output = embedded(written);
        if is_cut_off(&output) {
            self.unread_output = Some(CUT_OFF.into());
            return;
        }
        self.note_hidden_rounds(&output);
        let mut found = Self { has_choices: self.has_choices, ..Self::default() };
        if let Some((protocol, mut reply)) = provider_reply(&output) {
            // A Responses body repeats its request's instructions and tools.
            found.read_settings(&output, pool);
            reply.message.native = None;
            found.output = Some(std::mem::take(&mut reply.message));
            self.reply.surcharges = reply.surcharges.clone();
            (found.protocol, found.reply) = (Some(protocol), reply);
        } else {
            found.read_framework_output(&output, written);
        }
        // Where a provider's body and a framework both count, the framework may only have estimated.
        if found.protocol.is_some() && found.reply.usage.is_some() {
            self.reply.usage = None;
        }
        found.reply.usage = usage::read(output.either(&["usage_metadata", "usage"])).or(found.reply.usage);
        self.complete_from(found);
    }

    /// Takes the reply from the provider's own body if that has blocks which messages leave out or rename.
    pub fn prefer_body(&mut self, body: &Value, pool: &mut Pool) {
        let has_blocks = |(_, reply): (_, Reply)| message::unknown_part(&reply.message, |_| false).is_some();
        if provider_reply(body).is_some_and(has_blocks) {
            (self.output, self.unread_output) = (None, None);
            self.read_output(body, pool);
        }
    }

    /// Google's SDK can run a whole tool loop within one call, and counts only its last round.
    pub fn note_hidden_rounds(&mut self, response: &Value) {
        self.hides_rounds |= response["automatic_function_calling_history"].list().len() > 1;
    }

    fn read_framework_output(&mut self, output: &Value, written: &Value) {
        if let Some(blocks) = message::written_blocks(output) {
            self.output = Some(Message::new(Role::Assistant, message::parts(&blocks)));
            return;
        }
        self.has_choices |= !output.either(&["generations", "choices"]).is_null();
        let listed = output.either(&["generations", "choices", "messages", "outputs", "output"]);
        let listed = if listed.is_null() || message::is_message(output) { output } else { listed };
        let values = listed.get(0).filter(|batch| batch.is_array()).unwrap_or(listed).list();
        let Some(first) = values.first() else { return };
        // Gemini's SDK keeps the message under `content`.
        let values = if first["content"]["parts"].is_array() { first["content"].list() } else { values };
        let values = self.first_choice(values);
        let has_shape = |value: &Value| {
            let has = |names: &[&str]| !value.either(names).is_null();
            message::has_role(value)
                || message::written_calls(value).is_some()
                || has(&["tool_calls", "toolCalls", "call_id"])
                || value["parts"].is_array()
                || value.either(&["message", "kwargs"]).get("content").is_some()
                || !written.is_string() && (value.is_string() || has(&["content", "text"]))
        };
        let shaped = if values.iter().any(has_shape) { values } else { &[] };
        let (mut messages, unknown_role) = message::decode_all(shaped, Role::Assistant);
        // Some log the whole history, and the reply is what the model said last.
        let is_reply = |said: &Message| said.role == Role::Assistant;
        let Some(last) = messages.iter().rposition(is_reply) else {
            // A structured answer, or plain text.
            let text = written.written();
            if RESPONSE_MARKS.iter().any(|mark| text.contains(mark)) {
                self.unread_output = Some("a response in an unknown shape".into());
            }
            self.output =
                output.as_object().is_none_or(|fields| !fields.is_empty()).then(|| Message::assistant(text));
            return;
        };
        let start = messages[..last].iter().rposition(|said| !is_reply(said)).map_or(0, |other| other + 1);
        let parts = messages.drain(start..=last).flat_map(|said| said.parts).collect();
        self.output = Some(Message::new(Role::Assistant, parts));
        self.unread_output =
            self.unread_output.take().or(unknown_role.map(|role| format!("the role `{role}`")));
        let first = if start == 0 { first } else { values.last().unwrap_or(first) };
        let fields = message::unwrapped(first);
        let places = [
            fields,
            &fields["response_metadata"],
            first,
            &first["generation_info"],
            output.either(&["llm_output", "llmOutput"]),
        ];
        let word = |names: &[&str]| places.iter().find_map(|place| place.either(names).word());
        self.reply.stop_reason = word(&["finish_reason", "stop_reason", "finishReason"]);
        self.reply.model = word(&["model_name", "model"]);
        self.reply.usage = places.iter().find_map(|place| {
            usage::read(place.either(&["usage_metadata", "token_usage", "tokenUsage", "usage"]))
        });
    }

    /// Several entries that each have a reason for stopping are alternatives, or the items of one reply.
    fn first_choice<'a>(&mut self, values: &'a [Value]) -> &'a [Value] {
        if values.get(1).is_none_or(|second| second.get("finish_reason").is_none()) {
            return values;
        }
        let entries: Vec<_> = values.iter().map(|value| message::decode(value, Role::Assistant)).collect();
        let texts = entries.iter().filter(|entry| !entry.text().is_empty()).count();
        let has_calls = entries.iter().any(|entry| entry.tool_calls().next().is_some());
        if !self.has_choices && (texts <= 1 || has_calls) {
            return values;
        }
        if !self.has_choices {
            self.unread_output = Some("several messages, of which the first is kept".into());
        }
        &values[..1]
    }
}

impl ToolEvent {
    /// Takes the arguments out of what a decorator or a callback logs around them.
    pub fn read_arguments(&mut self, written: &Value) {
        let logged = embedded(written);
        let inner = match () {
            () if logged["args"].as_array().is_some_and(Vec::is_empty) => &logged["kwargs"],
            () if logged["input_str"].is_string() => logged.either(&["inputs", "input_str"]),
            () => written,
        };
        if !written.is_null() {
            self.call.arguments = if inner.is_null() { written } else { inner }.written();
        }
    }

    /// LangChain logs the whole message that carries a result.
    pub fn read_result(&mut self, written: &Value) {
        let logged = embedded(written);
        let fields = message::unwrapped(logged.get("output").unwrap_or(&logged));
        if let Some(id) = fields["tool_call_id"].word() {
            (self.call.id, self.result) = (id, Some(content::flatten(&fields["content"])));
            self.is_error |= fields["status"] == "error";
        } else if !written.is_null() {
            self.result = Some(content::flatten(written));
        }
    }
}

fn provider_reply(body: &Value) -> Option<(Protocol, Reply)> {
    let protocol = match () {
        () if body["choices"][0]["message"].is_object() => Protocol::OpenaiChat,
        () if body["object"] == "response" => Protocol::OpenaiResponses,
        () if body["candidates"].is_array() => Protocol::Gemini,
        () if body["type"] == "message" && body.get("stop_reason").is_some() => Protocol::Anthropic,
        () => return None,
    };
    Some((protocol, wire::decode_reply(protocol, body)?))
}
