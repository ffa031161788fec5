//! Content identity. Digests are stored, so the algorithm (XXH3-128) is part of the trace format.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use xxhash_rust::xxh3::xxh3_128;

/// A 128-bit fingerprint of some content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest(pub u128);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(xxh3_128(bytes.as_ref()))
    }

    /// The digest of this content followed by `next`.
    #[must_use]
    pub fn then(self, next: Digest) -> Self {
        Self::of([self.0.to_le_bytes(), next.0.to_le_bytes()].as_flattened())
    }

    /// Twelve hex digits, for people to read and type.
    pub fn short(self) -> String {
        format!("{:012x}", self.0 >> 80)
    }
}

/// Digests a sequence of values, keeping their boundaries.
#[derive(Clone, Copy, Default)]
#[must_use]
pub struct Digester(Digest);

impl Digester {
    pub fn text(self, text: impl AsRef<[u8]>) -> Self {
        self.digest(Digest::of(text))
    }

    pub fn number(self, number: u64) -> Self {
        self.digest(Digest(number.into()))
    }

    pub fn digest(self, digest: Digest) -> Self {
        Self(self.0.then(digest))
    }

    pub fn finish(self) -> Digest {
        self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = std::num::ParseIntError;

    fn from_str(hex: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(hex, 16).map(Self)
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            serializer.serialize_u128(self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
        } else {
            u128::deserialize(deserializer).map(Self)
        }
    }
}
