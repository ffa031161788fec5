//! The four codecs, through the library's public face.

mod corpus;
mod made_up;
mod properties;
mod rules;
mod translation;

use evalharness::chat::{Model, Protocol};

const PROTOCOLS: [Protocol; 5] = [
    Protocol::OpenaiChat,
    Protocol::OpenaiResponses,
    Protocol::Anthropic,
    Protocol::Gemini,
    Protocol::GeminiInteractions,
];

fn model(protocol: Protocol) -> Model {
    Model::new("vendor", "small", protocol)
}
