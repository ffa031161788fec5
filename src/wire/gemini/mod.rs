//! Google's `generateContent`.

mod reply;
mod request;
mod stream;

pub(super) use reply::billed_searches;

pub(super) struct Gemini;
