//! OpenAI's Responses.

mod reply;
mod request;
mod stream;

pub(super) struct OpenaiResponses;
