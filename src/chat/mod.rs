//! Plain data of one model call: messages, request, reply, usage and price.

mod digest;
mod history;
mod json;
mod message;
mod model;
mod price;
mod reasoning;
mod reply;
mod request;
mod sent;
mod subset;
mod usage;

pub use json::Json;
pub(crate) use json::LongText;
pub(crate) use message::excerpt;
pub use message::{Message, Part, Role, ToolCall, ToolResult, ToolSchema};
pub use model::{Model, Protocol};
pub use price::Usd;
pub use reply::{Adapted, Attempt, Body, Exchange, Failure, FailureKind, Mend, Reply, Response, Stop};
pub use request::Request;
pub use usage::Usage;
internal_use!({
    digest::{Digest, Digester},
    history::History,
    message::Native,
    price::{Price, Prices, Rates},
    reasoning::spoken,
    request::Head,
    sent::{Addition, SentHistories},
    subset::holds,
    usage::Surcharges,
});

/// Lets serde leave out a field that holds its default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
