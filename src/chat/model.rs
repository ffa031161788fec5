//! Which model is asked, and in which protocol.

use std::borrow::Cow;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The form that requests and replies take on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Protocol {
    #[default]
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
    GeminiInteractions,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenaiChat => "openai-chat",
            Self::OpenaiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::GeminiInteractions => "gemini-interactions",
        }
    }

    /// Whether one reply may take several items of a history.
    pub(crate) fn splits_replies(self) -> bool {
        matches!(self, Self::OpenaiResponses | Self::Gemini | Self::GeminiInteractions)
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A model at a provider, written `provider/name`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Model {
    /// Empty when the source of an imported trace does not say.
    pub provider: String,
    /// Empty for a call that names no model.
    pub name: String,
    pub protocol: Protocol,
}

impl Model {
    pub fn new(provider: impl Into<String>, name: impl Into<String>, protocol: Protocol) -> Self {
        Self { provider: provider.into(), name: name.into(), protocol }
    }

    /// `provider/name`, in one allocation, since every call's price is looked up by it.
    pub(crate) fn full_name(&self) -> String {
        [self.provider.as_str(), if self.provider.is_empty() { "" } else { "/" }, &self.name].concat()
    }

    /// The model as it is priced: at a special service tier, that is `name@tier`.
    pub fn at_tier(&self, tier: Option<&str>) -> Cow<'_, Self> {
        tier.map_or(Cow::Borrowed(self), |tier| {
            Cow::Owned(Self { name: format!("{}@{tier}", self.name), ..self.clone() })
        })
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.full_name())
    }
}
