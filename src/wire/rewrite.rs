//! Changes one thing about a request and leaves the rest as it was.

use super::lenient::Lenient;
use super::parse::model_in_path;
use super::{Opening, codec_of};
use crate::chat::{Json, Model, Request};

/// The request with another model of its protocol in place of its own, and nothing else changed.
pub fn with_model(request: &Request, model: &Model) -> Request {
    let mut head = request.head().clone();
    if model.provider != head.model.provider && head.history_field.is_some() {
        // A path may be particular to its provider, as Azure's deployments are.
        let opening = Opening { stream: super::is_streamed(request), ..Opening::default() };
        let (path, body) = codec_of(model.protocol).open(model, &opening);
        head.path = path;
        if head.field("model").is_none() && body.get("model").is_some() {
            head.fields.insert(0, ("model".into(), Json::of(&model.name)));
        }
    } else if let Some((before, _, after)) = model_in_path(&head.path) {
        head.path = format!("{before}{}{after}", model.name.trim_start_matches("models/"));
    }
    if let Some((_, name)) = head.fields.iter_mut().find(|(field, _)| field == "model") {
        *name = Json::of(&model.name);
    }
    head.model = model.clone();
    Request::new(head, request.history.clone())
}

/// The same request with `system` in place of all that [`super::decode_request`] reads as its system prompt.
pub fn with_system(request: &Request, system: &str) -> Request {
    let codec = codec_of(request.model().protocol);
    let (fields, mut head) = (codec.layout().system, request.head().clone());
    let mut items = request.history.items();
    let is_system = |item: &&&Json| matches!(item.value()["role"].text(), "system" | "developer");
    let leading = items.iter().take_while(is_system).count();
    let replaced = items.drain(..leading).next();

    let mut encoded = codec.encode_system(system);
    if let Some(old) = replaced.filter(|_| fields.is_empty()) {
        encoded["role"] = old.value().extract("role");
    }
    let mut encoded = (!system.is_empty()).then(|| Json::of(&encoded));
    let is_system_field = |name: &String| fields.contains(&name.as_str());
    let position =
        head.fields.iter().position(|(name, _)| is_system_field(name)).unwrap_or(head.fields.len());
    head.fields.retain(|(name, _)| !is_system_field(name));
    if let Some(field) = fields.first()
        && let Some(value) = encoded.take()
    {
        head.fields.insert(position, ((*field).into(), value));
    }
    Request::new(head, encoded.into_iter().chain(items.into_iter().cloned()).collect())
}
