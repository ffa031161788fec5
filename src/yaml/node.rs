//! The tree. Clones share their content, so aliases and inherited values cost nothing.

use std::rc::Rc;

use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::Span;
use crate::chat::{Digest, Digester};

#[derive(Clone, Debug)]
pub struct Node {
    pub span: Span,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// It keeps its text, so that `007` and `1.10` stay as written wherever text is wanted.
    Scalar(Rc<str>, Style),
    List(Rc<[Node]>),
    /// Every key is a scalar.
    Map(Rc<[(Node, Node)]>),
}

/// What a scalar may stand for besides its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Unquoted: null, a boolean or a number, if it looks like one.
    Plain,
    Quoted,
    /// Text that holds something from a dataset.
    Filled,
    /// A table's cell, which has no type: text, unless something else is wanted.
    Cell,
    /// A dataset's JSON value other than a string.
    Json,
}

impl Style {
    pub fn is_data(self) -> bool {
        !matches!(self, Self::Plain | Self::Quoted)
    }
}

impl Node {
    pub fn scalar(span: Span, text: &str, style: Style) -> Self {
        Self { span, content: Content::Scalar(text.into(), style) }
    }

    pub fn list(span: Span, items: impl IntoIterator<Item = Node>) -> Self {
        Self { span, content: Content::List(items.into_iter().collect()) }
    }

    pub fn map(span: Span, entries: impl IntoIterator<Item = (Node, Node)>) -> Self {
        Self { span, content: Content::Map(entries.into_iter().collect()) }
    }

    pub fn from_json(span: Span, json: &RawValue) -> Self {
        let text = json.get().starts_with('"').then(|| serde_json::from_str::<String>(json.get()));
        match text {
            Some(Ok(text)) => Self::scalar(span, &text, Style::Filled),
            _ => Self::scalar(span, json.get(), Style::Json),
        }
    }

    /// A scalar's text; empty for anything else.
    pub fn text(&self) -> &str {
        match &self.content {
            Content::Scalar(text, _) => text,
            _ => "",
        }
    }

    pub fn style(&self) -> Option<Style> {
        match self.content {
            Content::Scalar(_, style) => Some(style),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.style(), Some(Style::Plain | Style::Json))
            && matches!(self.text(), "" | "~" | "null" | "Null" | "NULL")
    }

    pub fn items(&self) -> Option<&[Node]> {
        match &self.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn entries(&self) -> Option<&[(Node, Node)]> {
        match &self.content {
            Content::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?.iter().find(|(name, _)| name.text() == key).map(|(_, value)| value)
    }

    /// Removes an entry of a map, and gives its value unless that is null.
    pub fn take(&mut self, key: &str) -> Option<Node> {
        let value = self.get(key)?.clone();
        *self = Self::map(self.span, self.entries()?.iter().filter(|(name, _)| name.text() != key).cloned());
        Some(value).filter(|value| !value.is_null())
    }

    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(entries) => {
                entries.iter().map(|(key, value)| (key.text(), value.to_json())).collect()
            }
            Content::Scalar(..) if self.is_null() => Value::Null,
            Content::Scalar(text, Style::Plain) => match &**text {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                text => number(text).map_or_else(|| text.into(), Value::Number),
            },
            Content::Scalar(text, Style::Json) => {
                serde_json::from_str(text).unwrap_or_else(|_| (**text).into())
            }
            Content::Scalar(text, _) => (**text).into(),
        }
    }

    /// Stands for the content, whatever its layout and comments.
    pub fn digest(&self) -> Digest {
        let start = Digester::default();
        match &self.content {
            Content::Scalar(text, _) => Digest::of(&**text),
            Content::List(items) => items.iter().fold(start, |all, item| all.digest(item.digest())).finish(),
            Content::Map(entries) => digest_of_entries(entries.iter()),
        }
    }

    /// The digest that it would have without this key.
    pub fn digest_without(&self, key: &str) -> Digest {
        match &self.content {
            Content::Map(entries) => digest_of_entries(entries.iter().filter(|(own, _)| own.text() != key)),
            _ => self.digest(),
        }
    }
}

fn digest_of_entries<'a>(entries: impl Iterator<Item = &'a (Node, Node)>) -> Digest {
    Digest(entries.map(|(key, value)| key.digest().then(value.digest()).0).fold(1, u128::wrapping_add))
}

/// Leading zeros, or more digits than an integer holds, mark an id and not a number.
fn number(text: &str) -> Option<Number> {
    if text.starts_with('.') || text.starts_with("-.") {
        return Number::from_f64(text.parse().ok()?);
    }
    let number: Number = text.parse().ok()?;
    (!number.is_f64() || text.contains(['.', 'e', 'E'])).then_some(number)
}
