//! The images and PDFs of a promoted case, as files beside its suite.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::chat::{Digest, Message, Part};
use crate::suite::extension_of;
use crate::wire::content::{self, PDF};

/// No suite is looked for in a folder whose name starts with `_`.
const FOLDER: &str = "_files";

#[derive(Default)]
pub(super) struct Files {
    /// The case is to hold them itself, so that it loads before any is written.
    pub are_inline: bool,
    /// By their path from the suite's folder.
    pub contents: BTreeMap<String, Vec<u8>>,
}

impl Files {
    /// What a case writes for a message: its text, or a list of its parts.
    pub fn content(&mut self, message: &Message) -> Value {
        if !message.has_attachments() {
            return message.text().into();
        }
        let part = |part: &Part| match part {
            Part::Text(text) => Some(json!(text)),
            Part::Image(url) if is_kept(part) => {
                let path = content::split_data_url(url).and_then(|(_, base64)| self.add("", base64));
                Some(json!({ "image": path.as_ref().unwrap_or(url) }))
            }
            Part::Pdf { name, base64 } => Some(
                json!({ "file": self.add(name, base64).unwrap_or_else(|| content::data_url(PDF, base64)) }),
            ),
            _ => None,
        };
        let parts: Vec<Value> = message.parts.iter().filter_map(part).collect();
        if parts.iter().all(Value::is_string) { message.text().into() } else { parts.into() }
    }

    /// Its path, unless it has to stay in the case. A model is told a PDF's name, so a plain one is kept.
    fn add(&mut self, name: &str, base64: &str) -> Option<String> {
        let bytes = BASE64_STANDARD.decode(base64).ok().filter(|_| !self.are_inline)?;
        let (extension, id) = (extension_of(&bytes)?, Digest::of(&bytes).short());
        let is_plain = name.len() <= 100
            && name.starts_with(char::is_alphanumeric)
            && name.to_lowercase().ends_with(".pdf")
            && name.chars().all(|letter| letter.is_alphanumeric() || " ._-()".contains(letter));
        let path =
            if is_plain { format!("{FOLDER}/{id}/{name}") } else { format!("{FOLDER}/{id}.{extension}") };
        self.contents.insert(path.clone(), bytes);
        Some(path)
    }
}

/// Whether a case can hold it. Any other address in a trace would be read as a path on this machine.
pub(super) fn is_kept(part: &Part) -> bool {
    match part {
        Part::Image(url) => {
            ["https://", "http://"].iter().any(|scheme| url.starts_with(scheme))
                || content::split_data_url(url).is_some_and(|(kind, _)| kind.starts_with("image/"))
        }
        other => other.attachment().is_some(),
    }
}
