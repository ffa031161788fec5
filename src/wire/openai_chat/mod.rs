//! OpenAI's Chat Completions, which most other vendors also speak.

mod reply;
mod request;
mod stream;

pub(super) use request::with_ids;

pub(super) struct OpenaiChat;
