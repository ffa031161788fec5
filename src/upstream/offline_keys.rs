//! Every variable that could hand a program a provider's key.

use super::{Endpoints, Environment};
use crate::matching::is_secret_name;

/// The names that LiteLLM, LangChain and the AI SDK have for the built-in providers' keys. A client
/// refuses to start without its own.
const OTHER_NAMES: &[&str] = &[
    "AZURE_API_KEY",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "TOGETHER_AI_API_KEY",
    "TOGETHERAI_API_KEY",
    "VOLCENGINE_API_KEY",
    "ZHIPUAI_API_KEY",
];

/// Words that mark a secret as one that buys from a model, beside the providers' own names.
#[rustfmt::skip]
const SELLERS: &[&str] = &[
    "AI", "AI21", "ANYSCALE", "ARK", "BAICHUAN", "BASETEN", "BEDROCK", "CEREBRAS", "CLAUDE", "CO", "CODESTRAL",
    "CODEX", "COHERE", "DASHSCOPE", "DEEPINFRA", "FIREWORKS", "GENAI", "GROK", "HF", "HUGGING", "HUGGINGFACE",
    "HUGGINGFACEHUB", "HUNYUAN", "JINA", "LITELLM", "LLM", "MINIMAX", "MODEL", "MOONSHOT", "NEBIUS", "NOVITA",
    "NVIDIA", "OR", "PALM", "PERPLEXITY", "PERPLEXITYAI", "PORTKEY", "PPLX", "QIANFAN", "REPLICATE", "SAMBANOVA",
    "SILICONFLOW", "VERTEX", "VERTEXAI", "VOYAGE", "WATSONX", "ZAI", "ZHIPU",
];

/// Anything shorter may be a setting, such as the number in `LLM_MAX_TOKENS`.
const SHORTEST_KEY: usize = 16;

impl Endpoints {
    /// The variables that get a placeholder when nothing is to be bought: each known name of a key, any
    /// secret that is named after a seller of models, and any copy of those under another name.
    pub fn offline_keys<'a>(&'a self, environment: &'a Environment) -> Vec<&'a str> {
        // Azure's name is also on the keys of its storage and its other services.
        let is_seller = |word: &str| {
            SELLERS.contains(&word) || word != "AZURE" && self.get(&word.to_ascii_lowercase()).is_some()
        };
        let long = || environment.iter().filter(|(_, value)| value.len() >= SHORTEST_KEY);
        let of_sellers = long()
            .map(|(name, _)| name)
            .filter(|name| is_secret_name(name) && name.to_ascii_uppercase().split('_').any(is_seller));
        let mut names: Vec<&str> =
            self.key_variables().chain(OTHER_NAMES.iter().copied()).chain(of_sellers).collect();
        let keys: Vec<&str> = names.iter().filter_map(|name| environment.get(name)).collect();
        names.extend(long().filter(|(_, value)| keys.contains(&value.trim())).map(|(name, _)| name));
        names
    }
}
