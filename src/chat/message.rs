//! Messages as loops, checks and people see them, whatever the protocol.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Json, Protocol, is_default};

/// Who a message is from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    #[default]
    Assistant,
    /// Carries the results of the tool calls in the message before it.
    Tool,
}

/// One message of a conversation, in no particular protocol.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub parts: Vec<Part>,
    /// The provider's own form, sent back in place of `parts` when the protocol is the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub native: Option<Native>,
}

/// A turn as history items of one protocol, with its signatures and unknown blocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    pub protocol: Protocol,
    pub items: Vec<Json>,
}

/// A piece of a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    Text(String),
    /// A `data:` URL or a remote one.
    Image(String),
    Pdf {
        /// Empty where the protocol gives it none.
        name: String,
        base64: String,
    },
    Reasoning(String),
    Refusal(String),
    ToolCall(ToolCall),
    ToolResult(ToolResult),
    /// A block that has no neutral form, such as a server-side tool's.
    Other(Json),
}

/// A call that the model asks its client to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// May be empty, and may repeat within a conversation.
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always valid JSON.
    pub arguments: String,
}

/// What a tool gave for one call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    /// Empty where the protocol does not repeat it.
    pub name: String,
    pub content: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
}

/// What the model is told about a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSchema {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Json,
}

impl Part {
    /// The content of an image or a PDF.
    pub(crate) fn attachment(&self) -> Option<&str> {
        match self {
            Self::Image(content) | Self::Pdf { base64: content, .. } => Some(content),
            _ => None,
        }
    }

    pub fn tool_call(&self) -> Option<&ToolCall> {
        match self {
            Self::ToolCall(call) => Some(call),
            _ => None,
        }
    }
}

impl Message {
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self { role, parts, native: None }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::new(Role::User, vec![Part::Text(text.into())])
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self::new(Role::Assistant, vec![Part::Text(text.into())])
    }

    pub fn results(results: impl IntoIterator<Item = ToolResult>) -> Self {
        Self::new(Role::Tool, results.into_iter().map(Part::ToolResult).collect())
    }

    /// The visible text, without reasoning or refusals.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// Its images and PDFs.
    pub(crate) fn attachments(&self) -> impl Iterator<Item = &Part> + Clone {
        self.parts.iter().filter(|part| part.attachment().is_some())
    }

    pub(crate) fn has_attachments(&self) -> bool {
        self.attachments().next().is_some()
    }

    /// The user's message of `text`, after the images and PDFs of `earlier`.
    pub(crate) fn user_showing<'a>(earlier: impl IntoIterator<Item = &'a Self>, text: String) -> Self {
        let shown = earlier.into_iter().flat_map(Self::attachments).cloned();
        Self::new(Role::User, shown.chain([Part::Text(text)]).collect())
    }

    pub fn refusal(&self) -> Option<&str> {
        self.parts.iter().find_map(|part| match part {
            Part::Refusal(text) => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts.iter().filter_map(Part::tool_call)
    }

    pub fn tool_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.parts.iter().filter_map(|part| match part {
            Part::ToolResult(result) => Some(result),
            _ => None,
        })
    }
}

impl ToolCall {
    /// The arguments as JSON; none at all count as `{}`.
    pub fn parse_arguments(&self) -> Result<Value, serde_json::Error> {
        serde_json::from_str(if self.arguments.trim().is_empty() { "{}" } else { &self.arguments })
    }

    /// The arguments as JSON, or as a string when they are not valid.
    pub fn arguments_value(&self) -> Value {
        self.parse_arguments().unwrap_or_else(|_| self.arguments.as_str().into())
    }

    /// The result that answers this call.
    pub fn result(&self, content: impl Into<String>, is_error: bool) -> ToolResult {
        ToolResult { id: self.id.clone(), name: self.name.clone(), content: content.into(), is_error }
    }
}

/// The first `limit` characters, followed by `…` if there were more.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}
