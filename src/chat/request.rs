//! A request in its wire form, cut into pieces that rounds can share.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Body, Digest, Digester, History, Json, Model};

/// All of a request but its history. It holds no credentials and no base URL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head<Value = Json> {
    pub model: Model,
    pub method: String,
    /// Relative to the provider's base URL, with the query: `/chat/completions`.
    pub path: String,
    /// Only the headers that change what the model does, with lower-case names, sorted.
    pub headers: Vec<(String, String)>,
    /// The body's top-level fields in order, less the history.
    pub fields: Vec<(String, Value)>,
    /// The body field that holds the history: `messages`, `input` or `contents`.
    pub history_field: Option<String>,
    /// The whole body, when it is not a JSON object.
    pub other_body: Option<Body>,
}

impl Head {
    pub fn field(&self, name: &str) -> Option<&Json> {
        self.fields.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    fn digest(&self) -> Digest {
        let mut digester = Digester::default()
            .text(&self.model.provider)
            .text(&self.model.name)
            .text(self.model.protocol.name())
            .text(&self.method)
            .text(&self.path)
            .text(self.history_field.as_deref().unwrap_or_default())
            .text(self.other_body.as_ref().map_or("", Body::stored))
            .number(self.headers.len() as u64);
        for (name, value) in &self.headers {
            digester = digester.text(name).text(value);
        }
        for (name, value) in &self.fields {
            digester = digester.text(name).digest(value.digest());
        }
        digester.finish()
    }
}

impl<Value> Head<Value> {
    /// The same head with each field's value converted.
    pub fn try_map<New, E>(self, mut convert: impl FnMut(Value) -> Result<New, E>) -> Result<Head<New>, E> {
        let Self { model, method, path, headers, fields, history_field, other_body } = self;
        let fields = fields.into_iter().map(|(name, value)| Ok((name, convert(value)?)));
        let fields = fields.collect::<Result<_, E>>()?;
        Ok(Head { model, method, path, headers, fields, history_field, other_body })
    }
}

/// One question to a model. Cheap to clone; build one with [`crate::wire::Dialog`].
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    head: Arc<Head>,
    head_digest: Digest,
    pub history: History,
}

impl Request {
    pub fn new(head: Head, history: History) -> Self {
        Self { head_digest: head.digest(), head: Arc::new(head), history }
    }

    #[must_use]
    pub fn with_history(&self, history: History) -> Self {
        Self { head: Arc::clone(&self.head), head_digest: self.head_digest, history }
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn model(&self) -> &Model {
        &self.head.model
    }

    pub fn head_digest(&self) -> Digest {
        self.head_digest
    }

    /// Identifies the exact text of the whole request.
    pub fn digest(&self) -> Digest {
        self.head_digest.then(self.history.digest())
    }

    /// The bytes to send.
    pub fn body(&self) -> Vec<u8> {
        if let Some(body) = &self.head.other_body {
            return body.bytes().into_owned();
        }
        let mut body = Vec::with_capacity(4096);
        let open_field = |body: &mut Vec<u8>, name: &str| {
            body.push(if body.is_empty() { b'{' } else { b',' });
            body.extend_from_slice(Json::of(name).as_str().as_bytes());
            body.push(b':');
        };
        for (name, value) in &self.head.fields {
            open_field(&mut body, name);
            body.extend_from_slice(value.as_str().as_bytes());
        }
        if let Some(name) = &self.head.history_field {
            open_field(&mut body, name);
            body.push(b'[');
            for (index, item) in self.history.items().into_iter().enumerate() {
                if index > 0 {
                    body.push(b',');
                }
                body.extend_from_slice(item.as_str().as_bytes());
            }
            body.push(b']');
        }
        body.extend_from_slice(if body.is_empty() { b"{}" } else { b"}" });
        body
    }
}
