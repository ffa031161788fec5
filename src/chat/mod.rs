//! Plain data of one model call: messages, request, reply, usage and price.

mod digest;
mod history;
mod json;
mod message;
mod model;
mod price;
mod reply;
mod request;
mod sent;
mod subset;
mod usage;

pub use digest::{Digest, Digester};
pub use history::History;
pub use json::Json;
pub(crate) use message::excerpt;
pub use message::{Message, Native, Part, Role, ToolCall, ToolResult, ToolSchema, spoken};
pub use model::{Model, Protocol};
pub use price::{Price, Prices, Rates, Usd};
pub use reply::{Attempt, Body, Exchange, Failure, FailureKind, Reply, Response, Stop};
pub use request::{Head, Request};
pub use sent::{Addition, SentHistories};
pub use subset::holds;
pub use usage::{Surcharges, Usage};

/// Lets serde leave out a field that holds its default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
