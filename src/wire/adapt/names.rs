//! Gives tools names that a vendor takes, and gives their own names back to the calls in its reply.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::chat::{Digest, Json, Part, Reply};
use crate::wire::decode_tools;
use crate::wire::draft::Draft;

/// The fields that lead to a tool's name in any protocol. Arguments, results and schemas are not among them.
const HOLDERS: &[&str] = &[
    "tools",
    "functions",
    "function",
    "custom",
    "functionDeclarations",
    "function_declarations",
    "tool_choice",
    "allowed_tools",
    "generation_config",
    "toolConfig",
    "functionCallingConfig",
    "allowedFunctionNames",
    "tool_calls",
    "content",
    "parts",
    "function_call",
    "functionCall",
    "function_response",
    "functionResponse",
];

/// The tools' own names, by the names that were sent.
#[derive(Default)]
pub(super) struct Names(HashMap<String, String>);

impl Names {
    pub fn make_plain(draft: &mut Draft<'_>, limit: usize) -> Self {
        let declared = ["tools", "functions"].into_iter().flat_map(|field| decode_tools(&draft.body[field]));
        let declared: Vec<String> = declared.map(|tool| tool.name).collect();
        let mut taken: HashSet<String> = declared.iter().cloned().collect();
        let mut sent = HashMap::new();
        for name in declared.iter().filter(|name| name.len() > limit || !name.chars().all(is_plain)) {
            let mut plain = name.replace(|letter| !is_plain(letter), "_");
            if plain.len() > limit || !name.is_ascii() || taken.contains(&plain) {
                let mark = format!("_{:08x}", Digest::of(name).0 as u32);
                plain.truncate(limit - mark.len());
                plain.push_str(&mark);
            }
            taken.insert(plain.clone());
            sent.insert(name.clone(), plain);
        }
        if !sent.is_empty() {
            rename(&mut draft.body, &sent);
            draft.items().iter_mut().for_each(|item| rename(item, &sent));
        }
        Self(sent.into_iter().map(|(own, plain)| (plain, own)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn restore(&self, reply: &mut Reply) {
        let messages = std::iter::once(&mut reply.message).chain(&mut reply.other_choices);
        for message in messages.filter(|message| message.tool_calls().any(|it| self.0.contains_key(&it.name)))
        {
            for part in &mut message.parts {
                if let Part::ToolCall(call) = part
                    && let Some(own) = self.0.get(&call.name)
                {
                    call.name.clone_from(own);
                }
            }
            for item in message.native.iter_mut().flat_map(|native| &mut native.items) {
                let mut value = item.value();
                rename(&mut value, &self.0);
                *item = Json::of(&value);
            }
        }
    }
}

pub(super) fn is_plain(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

fn rename(holder: &mut Value, names: &HashMap<String, String>) {
    let replace = |name: &mut Value| {
        if let Some(new) = name.as_str().and_then(|name| names.get(name)) {
            *name = new.as_str().into();
        }
    };
    for (field, value) in holder.as_object_mut().into_iter().flatten() {
        match value {
            _ if field == "name" => replace(value),
            _ if !HOLDERS.contains(&field.as_str()) => {}
            Value::Array(list) if matches!(field.as_str(), "tools" | "allowedFunctionNames") => {
                for entry in list {
                    replace(entry);
                    rename(entry, names);
                }
            }
            Value::Array(list) => list.iter_mut().for_each(|entry| rename(entry, names)),
            _ => rename(value, names),
        }
    }
}
