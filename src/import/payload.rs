//! A call's input and output as frameworks log them: a provider's body, a list of messages, or text.

use serde_json::{Map, Value};

use super::call::{Call, Pool, counted, unshared};
use super::message;
use super::values::{decimal, embedded};
use crate::chat::{Message, Protocol, Reply, Role, Usage};
use crate::wire;
use crate::wire::lenient::Lenient;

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

impl Call {
    pub fn read_input(&mut self, input: &Value, pool: &mut Pool) {
        let input = embedded(input);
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
        if self.thread.is_empty() {
            message::decode_all(values, Role::User).iter().for_each(|message| self.hear(message, pool));
        }
    }

    /// Adds a message to the input. Those of the system that come first make the system prompt.
    pub fn hear(&mut self, message: &Message, pool: &mut Pool) {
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
        let mut found = Self::default();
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
        found.reply.usage = usage(output.either(&["usage_metadata", "usage"])).or(found.reply.usage);
        self.complete_from(found);
    }

    fn read_framework_output(&mut self, output: &Value, written: &Value) {
        let listed = output.either(&["generations", "choices", "messages", "outputs", "output"]);
        let listed = if listed.is_null() || message::is_message(output) { output } else { listed };
        let values = listed.get(0).filter(|batch| batch.is_array()).unwrap_or(listed).list();
        let Some(first) = values.first() else { return };
        // Gemini's SDK keeps the message under `content`.
        let values = if first["content"]["parts"].is_array() { first["content"].list() } else { values };
        // Entries that each have a reason for stopping are alternatives, not pieces of one reply.
        let values = if values.get(1).is_some_and(|second| second.get("finish_reason").is_some()) {
            &values[..1]
        } else {
            values
        };
        let has_shape = |value: &Value| {
            value.is_string() && !written.is_string()
                || ["role", "parts", "message", "kwargs", "tool_calls", "call_id"]
                    .iter()
                    .any(|name| value.get(name).is_some())
                || !written.is_string() && ["content", "text"].iter().any(|name| value.get(name).is_some())
        };
        if !values.iter().any(has_shape) {
            // A structured answer, or plain text.
            self.output = (output.as_object().is_none_or(|fields| !fields.is_empty()))
                .then(|| Message::assistant(written.written()));
            return;
        }
        let said = message::decode_all(values, Role::Assistant)
            .into_iter()
            .filter(|said| said.role == Role::Assistant);
        self.output = Some(Message::new(Role::Assistant, said.flat_map(|said| said.parts).collect()));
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
        self.reply.usage = places
            .iter()
            .find_map(|place| usage(place.either(&["usage_metadata", "token_usage", "tokenUsage", "usage"])));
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

/// A usage object of any provider, or LangChain's.
pub(super) fn usage(usage: &Value) -> Option<Usage> {
    let has = |name: &str| usage.get(name).is_some();
    if has("input_tokens") && (has("cache_read_input_tokens") || has("cache_creation_input_tokens")) {
        return wire::decode_usage(Protocol::Anthropic, usage);
    }
    if has("input_token_details") || has("promptTokens") || has("inputTokens") {
        return counted(Usage {
            input: usage.either(&["input_tokens", "promptTokens", "inputTokens"]).count(),
            cache_read: usage["input_token_details"]["cache_read"].count(),
            cache_write: usage["input_token_details"]["cache_creation"].count(),
            output: usage.either(&["output_tokens", "completionTokens", "outputTokens"]).count(),
            reasoning: usage["output_token_details"]["reasoning"].count(),
        });
    }
    wire::decode_usage(Protocol::OpenaiChat, usage).or_else(|| wire::decode_usage(Protocol::Gemini, usage))
}
