//! Match keys, diffs and masks through the library.

mod folders;
mod keys;
mod masks;
mod pairing;
mod rewrite;
mod volatile;

use evalharness::chat::{Head, Json, Request};
use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// A chat request from the JSON text of its fields and messages.
fn request(fields: &[(&str, &str)], messages: &[&str]) -> Request {
    let json = |text: &&str| Json::parse(text).unwrap();
    let fields = fields.iter().map(|(name, value)| (name.to_string(), json(value))).collect();
    let head = Head { fields, history_field: Some("messages".into()), ..Head::default() };
    Request::new(head, messages.iter().map(json).collect())
}

fn saying(role: &str, text: &str) -> Request {
    request(&[], &[&serde_json::json!({"role": role, "content": text}).to_string()])
}
