//! Messages in the form that people read and edit: that of a case's `history`.

use serde::{Deserialize, Serialize};

use crate::chat::{Message, Role, ToolCall, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct WrittenMessage {
    pub role: Role,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub tool_call_id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<EntryCall>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_error: bool,
    /// The number of the recorded message whose images, reasoning and other blocks go with this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attachments_of: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EntryCall {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub id: String,
    pub name: String,
    /// JSON text, as the model wrote it.
    pub arguments: String,
}

/// An entry for each of the message's tool results, then one for its words and calls, if it has any.
pub(super) fn entries(message: &Message) -> Vec<WrittenMessage> {
    let results = message.tool_results().map(|result| WrittenMessage {
        role: Role::Tool,
        tool_call_id: result.id.clone(),
        content: result.content.clone(),
        is_error: result.is_error,
        ..WrittenMessage::default()
    });
    let call = |call: &ToolCall| EntryCall {
        id: call.id.clone(),
        name: call.name.clone(),
        arguments: call.arguments.clone(),
    };
    let spoken = WrittenMessage {
        role: if message.role == Role::Tool { Role::User } else { message.role },
        content: message.refusal().map_or_else(|| message.text(), str::to_owned),
        tool_calls: message.tool_calls().map(call).collect(),
        ..WrittenMessage::default()
    };
    results.chain((!spoken.content.is_empty() || !spoken.tool_calls.is_empty()).then_some(spoken)).collect()
}
