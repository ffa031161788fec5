//! Cuts another program's HTTP request into head and history, without building values.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::json;
use serde_json::value::RawValue;

use super::{PREVIOUS_FIELDS, codec_of, gemini_interactions};
use crate::chat::{Head, History, Json, Model, Protocol, Request};

const BEHAVIOUR_HEADERS: &[&str] = &["anthropic-beta", "anthropic-version", "openai-beta"];
const CREDENTIAL_PARAMETERS: &[&str] =
    &["key", "api_key", "api-key", "apikey", "access_token", "token", "subscription-key"];

/// The protocol whose conversation endpoint `path` is. `None` for an auxiliary call, such as one
/// for embeddings or a token count.
pub fn conversation_protocol(path: &str) -> Option<Protocol> {
    let route = route(path).trim_end_matches('/');
    match route.rsplit(['/', ':']).next()? {
        "completions" if route.ends_with("chat/completions") => Some(Protocol::OpenaiChat),
        "responses" => Some(Protocol::OpenaiResponses),
        "messages" if !route.contains("/threads/") => Some(Protocol::Anthropic),
        "rawPredict" | "streamRawPredict" if route.contains("/anthropic/") => Some(Protocol::Anthropic),
        "generateContent" | "streamGenerateContent" => Some(Protocol::Gemini),
        "interactions" => Some(Protocol::GeminiInteractions),
        _ => None,
    }
}

/// The protocol and the id of the stored reply that a call fetches, as a poll of a background reply does.
pub fn fetched_reply<'a>(method: &str, path: &'a str) -> Option<(Protocol, &'a str)> {
    let (endpoint, id) = route(path).rsplit_once('/').filter(|_| method == "GET")?;
    let is_stored =
        |protocol: &Protocol| matches!(protocol, Protocol::OpenaiResponses | Protocol::GeminiInteractions);
    Some((conversation_protocol(endpoint).filter(is_stored)?, id))
}

fn route(path: &str) -> &str {
    path.split_once('?').map_or(path, |(route, _)| route)
}

/// Splits a path around the model that it names: Gemini's, or an Azure deployment.
pub(super) fn model_in_path(path: &str) -> Option<(&str, &str, &str)> {
    let route = route(path);
    let gemini = || Some((route.rfind("/models/")? + "/models/".len(), route.rfind(':')?));
    let azure = || {
        let start = route.find("/deployments/")? + "/deployments/".len();
        Some((start, start + route[start..].find('/')?))
    };
    let (start, end) = gemini().or_else(azure)?;
    Some((&path[..start], path.get(start..end)?, &path[end..]))
}

/// Reads a request to `provider`. A conversation endpoint decides the protocol; `protocol` is for
/// auxiliary calls, which have no `history_field`. Credentials are left out.
pub fn parse_request<'a>(
    provider: &str,
    protocol: Protocol,
    method: &str,
    path: &str,
    headers: impl IntoIterator<Item = (&'a str, &'a str)>,
    body: &[u8],
) -> Request {
    let method = method.to_ascii_uppercase();
    let conversation = conversation_protocol(path).filter(|_| method == "POST");
    let kept = |(name, value): (&str, &str)| {
        let name = BEHAVIOUR_HEADERS.iter().find(|known| known.eq_ignore_ascii_case(name))?;
        Some(((*name).to_owned(), value.to_owned()))
    };
    let mut head = Head {
        model: Model::new(provider, "", conversation.unwrap_or(protocol)),
        method,
        path: without_credentials(path),
        headers: headers.into_iter().filter_map(kept).collect(),
        fields: Vec::new(),
        history_field: None,
        other_body: None,
    };
    head.headers.sort();
    let mut history = History::default();
    match serde_json::from_slice(body) {
        Ok(Fields(fields)) => {
            head.history_field = conversation.map(|protocol| codec_of(protocol).layout().history.to_owned());
            for (name, value) in fields {
                match head.history_field.as_ref() == Some(&name) {
                    true => history = split_history(head.model.protocol, value),
                    false => head.fields.push((name, value.into())),
                }
            }
        }
        Err(_) => head.other_body = Some(body.to_vec().into()),
    }
    let named = head.field("model").and_then(|name| serde_json::from_str::<String>(name.as_str()).ok());
    head.model.name = named.or_else(|| Some(model_in_path(path)?.1.to_owned())).unwrap_or_default();
    Request::new(head, history)
}

fn split_history(protocol: Protocol, history: &RawValue) -> History {
    if protocol == Protocol::GeminiInteractions
        && let Some(step) = gemini_interactions::as_step(history)
    {
        return History::from_iter([step]);
    }
    match serde_json::from_str::<Option<Vec<&RawValue>>>(history.get()) {
        Ok(items) => items.into_iter().flatten().map(Json::from).collect(),
        // A string is short for one user message.
        Err(_) if protocol == Protocol::OpenaiResponses && history.get().starts_with('"') => {
            History::from_iter([Json::of(&json!({"role": "user", "content": Json::from(history).value()}))])
        }
        Err(_) => History::from_iter([history.into()]),
    }
}

/// Whether a query parameter of this name holds a key.
fn is_credential_parameter(name: &str) -> bool {
    CREDENTIAL_PARAMETERS.iter().any(|known| known.eq_ignore_ascii_case(name))
}

fn without_credentials(path: &str) -> String {
    let Some((route, query)) = path.split_once('?') else { return path.to_owned() };
    let is_credential = |pair: &str| {
        let mut decoded = url::form_urlencoded::parse(pair.as_bytes());
        decoded.any(|(name, _)| is_credential_parameter(&name))
    };
    let kept: Vec<_> = query.split('&').filter(|pair| !pair.is_empty() && !is_credential(pair)).collect();
    if kept.is_empty() { route.to_owned() } else { format!("{route}?{}", kept.join("&")) }
}

/// The stored response whose conversation this request continues.
pub fn previous_response_id(request: &Request) -> Option<String> {
    let field = |name| request.head().field(name);
    let in_thread = || Some(field("thread")?.value()["previous_message_id"].as_str()?.to_owned());
    PREVIOUS_FIELDS
        .iter()
        .find_map(|name| serde_json::from_str(field(name)?.as_str()).ok())
        .or_else(in_thread)
}

/// An object's fields in order, each still text.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}
