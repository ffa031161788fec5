//! JSON kept as text, so that what we do not understand survives and is never parsed twice.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Digest;

/// One JSON value as a single line of text. Cheap to clone and to compare.
#[derive(Clone)]
pub struct Json {
    text: Arc<str>,
    digest: Digest,
}

impl Json {
    /// # Panics
    /// If `value` cannot be JSON, as with a map whose keys are not strings.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self::trusted(&serde_json::to_string(value).expect("the value can be written as JSON"))
    }

    pub fn parse(text: &str) -> Result<Self, serde_json::Error> {
        serde_json::from_str::<&RawValue>(text).map(Self::from)
    }

    /// Wraps text that the caller knows to be one line of valid JSON.
    pub(crate) fn trusted(text: &str) -> Self {
        Self { text: text.into(), digest: Digest::of(text) }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Identifies the exact text: key order and spacing count.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The parsed value. What `Value` cannot hold (a lone surrogate, very deep nesting) comes back
    /// as a string of the text, so two different texts never collapse into one value.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|_| Value::from(self.as_str()))
    }
}

/// A long text, such as a tool's result, to be written as JSON. It gives the same bytes as the plain
/// `&str`, whose escaping would be the largest part of a replay.
pub(crate) struct LongText<'a>(pub &'a str);

impl Serialize for LongText<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let escaped = json_escape_simd::escape(self.0);
        // SAFETY: `escape` gives one JSON string, in quotes. Parsing it again would undo the gain.
        unsafe { RawValue::from_string_unchecked(escaped) }.serialize(serializer)
    }
}

impl From<&RawValue> for Json {
    fn from(raw: &RawValue) -> Self {
        let text = raw.get();
        if memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_none() {
            return Self::trusted(text);
        }
        // A line end inside JSON is always spacing between tokens.
        Self::trusted(&text.split(['\n', '\r']).map(str::trim_ascii).collect::<String>())
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::trusted("null")
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Json {}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return serializer.serialize_str(&self.text);
        }
        serde_json::from_str::<&RawValue>(&self.text).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text;

        impl de::Visitor<'_> for Text {
            type Value = Json;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("JSON text")
            }

            fn visit_str<E>(self, text: &str) -> Result<Json, E> {
                Ok(Json::trusted(text))
            }
        }

        if deserializer.is_human_readable() {
            Box::<RawValue>::deserialize(deserializer).map(|raw| Self::from(&*raw))
        } else {
            deserializer.deserialize_str(Text)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Any other spelling would make stored recordings differ from new requests.
    #[test]
    fn a_long_text_is_written_as_serde_json_writes_it() {
        let mut rng = fastrand::Rng::with_seed(21);
        let letters: Vec<char> = ('\0'..='\u{a0}').chain("\"\"\\\\退款🙂\u{2028}\u{feff}".chars()).collect();
        for length in (0..300).chain([4095, 4096, 4097, 70_000]) {
            for one_in in [1, 4, 100] {
                let letter =
                    |_| if rng.usize(..one_in) == 0 { letters[rng.usize(..letters.len())] } else { 'a' };
                let text: String = (0..length).map(letter).collect();
                assert_eq!(Json::of(&LongText(&text)).as_str(), Json::of(&text).as_str());
            }
        }
    }
}
