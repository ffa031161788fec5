//! Google's Interactions API, in which a history is a list of steps.

mod reply;
mod request;
mod stream;

pub(super) use request::as_step;

pub(super) struct GeminiInteractions;
