//! What a message holds: text, or a list of text, images and PDFs.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::attachments::{self, is_address, is_attachment};
use super::loader::Loader;
use crate::chat::Part;
use crate::wire::content;
use crate::wire::lenient::Lenient;
use crate::yaml::{Node, Result, Style};

/// The kinds of content part that hold something other than text, in any protocol.
const MEDIA: &[&str] = &[
    "image",
    "image_url",
    "input_image",
    "inlineData",
    "inline_data",
    "fileData",
    "file_data",
    "file",
    "input_file",
    "document",
    "input_audio",
    "audio_url",
    "video_url",
];

/// Stands in a struct for a message that [`read_input`] takes from the tree.
#[derive(Deserialize, JsonSchema)]
#[schemars(
    description = "Text, `{ file: path }`, `{ image: path }`, or a list of these. A `file` is text or a PDF.",
    extend("type" = ["string", "number", "boolean", "object", "array"])
)]
pub struct Content(#[schemars(with = "Value")] IgnoredAny);

/// The key and the value of `{ image: … }` or `{ file: … }`.
fn reference(node: &Node) -> Option<(&str, &Node)> {
    match node.entries()? {
        [(key, source)] if matches!(key.text(), "image" | "file") && source.style().is_some() => {
            Some((key.text(), source))
        }
        _ => None,
    }
}

/// The items of a list, or else the value itself. A cell that stands in a list is only ever text.
fn items(node: &Node) -> Vec<Node> {
    let whole = node.unpacked();
    let item = |item: &Node| if item.style() == Some(Style::Json) { item.unpacked() } else { item.clone() };
    whole.items().unwrap_or(std::slice::from_ref(&whole)).iter().map(item).collect()
}

/// Whether it names an image or a PDF. A row's own map may have such a key and mean something else.
pub fn names_attachment(node: &Node) -> bool {
    let is_authored = node.style().is_none();
    items(node).iter().filter_map(reference).any(|(key, source)| {
        is_attachment(source.text()) || key == "image" && (is_authored || is_address(source.text()))
    })
}

/// Whether it is an image or a PDF as some protocol writes one.
pub fn is_wire_attachment(item: &Value) -> bool {
    item.either(&["inlineData", "inline_data"]).is_object()
        || item["type"].is_string()
            && item.either(&["mimeType", "mime_type"]).is_string()
            && item["data"].is_string()
        || matches!(content::decode(item)[..], [Part::Image(_) | Part::Pdf { .. }])
}

/// Whether a message of `history` is written as parts. A lone map is data, unless it is plainly an attachment.
pub fn is_parts(node: &Node) -> bool {
    let value = node.unpacked().to_json();
    let is_part = |item: &Value| {
        let is_text = item["type"].is_string() && matches!(content::decode(item)[..], [Part::Text(_)]);
        let is_media = |kind: &&str| item["type"] == *kind || item.get(kind).is_some();
        let holds_media = |kind: &&str| item["type"] == *kind && item[*kind].is_object();
        let is_captioned = item["text"].is_string() && item["image"].as_str().is_some_and(is_attachment);
        is_wire_attachment(item)
            || MEDIA.iter().any(holds_media)
            || is_captioned
            || value.is_array() && (is_text || MEDIA.iter().any(is_media))
    };
    names_attachment(node) || value.list().iter().any(is_part)
}

/// The parts of an `input` or a turn. A row's value is text, unless it is a list that plainly has more.
pub fn read_input(loader: &mut Loader<'_>, node: &Node) -> Result<Vec<Arc<Part>>> {
    if node
        .items()
        .is_some_and(|items| items.iter().all(|item| item.style().is_some_and(|style| style != Style::Json)))
    {
        return Err(node.span.problem(
            "expected text, found a list; several messages are `turns`, and an image is `{ image: path }`",
        ));
    }
    let has_media = || {
        let is_media =
            |item: &Value| is_wire_attachment(item) || MEDIA.iter().any(|kind| item["type"] == *kind);
        let whole = node.unpacked();
        whole.style().is_none()
            && (names_attachment(node)
                || whole.items().is_some() && whole.to_json().list().iter().any(is_media))
    };
    if node.items().is_some() || reference(node).is_some() || node.style().is_some() && has_media() {
        return read_parts(loader, node);
    }
    Ok(vec![Part::Text(loader.sources.text(node.read()?)?).into()])
}

pub fn read_parts(loader: &mut Loader<'_>, node: &Node) -> Result<Vec<Arc<Part>>> {
    let mut parts = Vec::new();
    for item in &items(node) {
        let is_text = |key, source: &Node| {
            key == "file" && !is_attachment(source.text()) && !source.style().is_some_and(Style::is_data)
        };
        match reference(item) {
            Some((key, source)) if !is_text(key, source) => {
                parts.push(attachments::read(&mut loader.attachments, loader.sources, source)?)
            }
            None if item.style().is_none() => parts.extend(wire_part(item)?.map(Arc::new)),
            _ => parts.push(Part::Text(loader.sources.text(item.read()?)?).into()),
        }
    }
    let texts =
        parts.iter().map(|part| if let Part::Text(text) = &**part { Some(text.as_str()) } else { None });
    match texts.collect::<Option<Vec<_>>>() {
        // Some protocols would run the texts together.
        Some(texts) if texts.len() > 1 => Ok(vec![Part::Text(texts.join("\n\n")).into()]),
        Some(_) => Ok(parts),
        None => {
            parts.retain(|part| !matches!(&**part, Part::Text(text) if text.trim().is_empty()));
            Ok(parts)
        }
    }
}

/// A part as a protocol writes it; `None` for empty text.
fn wire_part(item: &Node) -> Result<Option<Part>> {
    let is_data = |url| content::split_data_url(url).is_some_and(|(kind, _)| kind.starts_with("image/"));
    let part = content::decode(&item.to_json()).pop().filter(|_| item.entries().is_some());
    match &part {
        Some(Part::Image(url)) if !is_address(url) && !is_data(url) => Err(item.span.problem(
            "an image's `url` starts with `https://` or `data:image/png;base64,`; a file is `{ image: path }`",
        )),
        Some(Part::Text(_)) | None if item.get("text").is_some() && MEDIA.iter().any(|kind| item.get(kind).is_some_and(|value| !value.is_null())) => {
            Err(item.span.problem("text and an image or a file are two parts, as in `[text, { image: path }]`"))
        }
        Some(Part::Text(_) | Part::Image(_) | Part::Pdf { .. }) => Ok(part),
        None if item.get("text").is_some() => Ok(None),
        _ => Err(item.span.problem(
            "a part of a message is text, `{ image: path }`, `{ file: path }`, or one of those as OpenAI writes it",
        )),
    }
}
