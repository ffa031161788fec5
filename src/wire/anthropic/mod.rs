//! Anthropic's Messages.

mod reply;
mod request;
mod stream;

pub(super) struct Anthropic;
