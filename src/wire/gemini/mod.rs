//! Google's `generateContent`.

mod reply;
mod request;
mod stream;

pub(super) use reply::billed_searches;
pub(super) use request::FOREIGN_SIGNATURE;

pub(super) struct Gemini;
