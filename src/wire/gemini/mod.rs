//! Google's `generateContent`.

mod reply;
mod request;
mod stream;

pub(super) struct Gemini;
