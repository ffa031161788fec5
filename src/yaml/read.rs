//! A serde `Deserializer` over the tree, whose errors point at the value that caused them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Content, Node, Problem, Result, Style, suggest};

/// The only structures that a dataset may supply. Others could name a program or a file.
const DATA_STRUCTURES: &[&str] = &["Message", "MessageCall", "MessageFunction"];

impl Node {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        self.feed(std::marker::PhantomData)
    }

    fn feed<'de, S: DeserializeSeed<'de>>(&self, seed: S) -> Result<S::Value> {
        seed.deserialize(self).map_err(|problem| problem.or_at(self.span))
    }

    pub fn mismatch(&self, wanted: &str) -> Problem {
        let found = match &self.content {
            Content::List(_) => "a list".into(),
            Content::Map(_) if wanted == "text" => "a map (text that holds `: ` needs quotes)".into(),
            Content::Map(_) => "a map".into(),
            Content::Scalar(text, _) if text.is_empty() => "nothing".into(),
            Content::Scalar(text, _) => format!("`{}`", crate::chat::excerpt(text, 60)),
        };
        self.span.problem(format!("expected {wanted}, found {found}"))
    }

    fn number<T: FromStr>(&self, wanted: &str) -> Result<T> {
        self.text().trim().replace('_', "").parse().map_err(|_| self.mismatch(wanted))
    }

    /// What a dataset's value holds, read as JSON.
    fn data<'a, T: de::Deserialize<'a>>(&'a self) -> Option<T> {
        matches!(self.style()?, Style::Cell | Style::Json).then(|| serde_json::from_str(self.text()).ok())?
    }

    /// The list or the map that a dataset's value holds as JSON. Any other value stays as it is.
    pub fn unpacked(&self) -> Node {
        let (span, value) = (self.span, |json: &RawValue| Node::from_json(self.span, json));
        let entry = |(key, json): (String, &RawValue)| (Node::scalar(span, &key, Style::Filled), value(json));
        let unpacked = match self.text().trim_start().as_bytes().first() {
            Some(b'[') => {
                self.data().map(|items: Vec<&RawValue>| Node::list(span, items.into_iter().map(value)))
            }
            Some(b'{') => self.data().map(|all: BTreeMap<_, _>| Node::map(span, all.into_iter().map(entry))),
            _ => None,
        };
        unpacked.unwrap_or_else(|| self.clone())
    }

    fn shape(&self) -> &'static str {
        match self.content {
            Content::Map(_) => "map",
            Content::List(_) => "list",
            Content::Scalar(..) if self.data::<Vec<de::IgnoredAny>>().is_some() => "list",
            Content::Scalar(..) => "other",
        }
    }

    fn visit_entries<'de, V: Visitor<'de>>(&self, visitor: V) -> Result<V::Value> {
        match self.entries() {
            Some(entries) => visitor.visit_map(Entries(entries.iter(), None)),
            None if self.is_null() => visitor.visit_map(Entries([].iter(), None)),
            None => Err(self.mismatch("a map of keys and values")),
        }
    }
}

/// Yes or no, as people and spreadsheets write it.
pub fn flag(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown key `{key}`{}", suggest(key, known.iter().copied())))
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::new(format!("unknown value `{word}`{}", suggest(word, known.iter().copied())))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::new(format!("`{key}` is missing"))
    }
}

struct Items<I>(I);

impl<'de, 'a, I: ExactSizeIterator<Item = &'a Node>> de::SeqAccess<'de> for Items<I> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.0.next().map(|node| node.feed(seed)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

struct Entries<'a>(std::slice::Iter<'a, (Node, Node)>, Option<&'a Node>);

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some((key, value)) = self.0.next() else { return Ok(None) };
        self.1 = Some(value);
        key.feed(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.1.expect("serde asks for a key before its value").feed(seed)
    }
}

impl<'de> IntoDeserializer<'de, Problem> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

fn visit_json<'de, V: Visitor<'de>>(value: Value, visitor: V) -> Result<V::Value> {
    value.deserialize_any(visitor).map_err(de::Error::custom)
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Problem;

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visit_json(self.to_json(), visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(flag(self.text()).ok_or_else(|| self.mismatch("true or false"))?)
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let number = self.number("a whole number")?;
        let wanted = if number == 0 { "a number above zero" } else { "a smaller number" };
        visitor.visit_u64::<Problem>(number).map_err(|_| self.mismatch(wanted))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let number: f64 = self.number("a number")?;
        if number.is_finite() { visitor.visit_f64(number) } else { Err(self.mismatch("a number")) }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.style().is_some() { visitor.visit_str(self.text()) } else { Err(self.mismatch("text")) }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value> {
        match name {
            "$Fingerprint" => visitor.visit_newtype_struct(self.digest_without("name").0.into_deserializer()),
            "$MaybeFile" if !matches!(self.entries(), Some([(key, _)]) if key.text() == "file") => {
                visitor.visit_newtype_struct(().into_deserializer())
            }
            "$Authored" if self.style().is_some_and(Style::is_data) => {
                Err(Problem::new("a dataset cannot choose a program, file, address or model"))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Some(items) = self.items().or(self.is_null().then_some(&[])) {
            return visitor.visit_seq(Items(items.iter()));
        }
        visitor.visit_seq(Items(self.unpacked().items().ok_or_else(|| self.mismatch("a list"))?.iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.data() {
            Some(object @ Value::Object(_)) => visit_json(object, visitor),
            _ => self.visit_entries(visitor),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let span = self.span;
        match name {
            // Every field reads this same value.
            "$Each" => visitor.visit_seq(Items(std::iter::repeat_n(self, fields.len()))),
            "$Span" => {
                visitor.visit_seq(SeqDeserializer::new([span.file, span.line, span.column].into_iter()))
            }
            "$Literal" => {
                let value = self.data().unwrap_or_else(|| self.to_json());
                let text = if self.style().is_some() { self.text().to_owned() } else { value.to_string() };
                visit_json(json!([text, value]), visitor)
            }
            _ => match self.data::<BTreeMap<String, &RawValue>>() {
                None => self.visit_entries(visitor),
                Some(_) if DATA_STRUCTURES.contains(&name) => self.unpacked().visit_entries(visitor),
                Some(_) => Err(Problem::new(
                    "a dataset supplies values, not checks or settings: write the keys here",
                )),
            },
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        if name == "$Shape" {
            // The variant named after this value's shape reads it; `other` reads the rest.
            let shape = Some(self.shape()).filter(|shape| variants.contains(shape)).unwrap_or("other");
            return visitor
                .visit_enum(MapAccessDeserializer::new(MapDeserializer::new([(shape, self)].into_iter())));
        }
        self.style().ok_or_else(|| self.mismatch("a single value"))?;
        visitor.visit_enum(self.text().into_deserializer())
    }
}
