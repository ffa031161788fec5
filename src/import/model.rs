//! Names a call's model in our terms.

use std::sync::LazyLock;

use super::call::Call;
use crate::chat::{Model, Protocol};
use crate::upstream::Endpoints;

static BUILT_IN: LazyLock<Endpoints> = LazyLock::new(Endpoints::default);

/// The built-in provider at a host. A local server could be anyone's.
pub(super) fn provider_at(host: &str, protocol: Protocol) -> Option<String> {
    let is_there = |base_url: &str| {
        base_url.strip_prefix("https://").and_then(|rest| rest.split('/').next()) == Some(host)
    };
    let listed =
        BUILT_IN.iter().find(|endpoint| is_there(&endpoint.base_url)).map(|endpoint| endpoint.name.as_str());
    Some(speaking(listed.or(host.ends_with(".openai.azure.com").then_some("azure"))?, protocol))
}

/// OpenAI's two protocols are two providers here.
fn speaking(provider: &str, protocol: Protocol) -> String {
    match (provider, protocol) {
        ("openai" | "azure", Protocol::OpenaiResponses) => format!("{provider}-responses"),
        _ => provider.to_owned(),
    }
}

fn provider_named(written: &str) -> String {
    let written = written.to_ascii_lowercase();
    let name = match written.as_str() {
        // An agent framework, which may call any model.
        "gcp.vertex.agent" | "langchain" => "",
        "google" | "gcp.gemini" | "gcp.gen_ai" | "google_genai" | "google.generative-ai" => "gemini",
        "mistral_ai" | "mistralai" => "mistral",
        "x_ai" => "xai",
        name if name.starts_with("az.") || name.starts_with("azure.") || name == "azure_openai" => "azure",
        name if name.contains("bedrock") => "aws",
        name => name
            .split_once('.')
            .map(|(start, _)| start)
            .filter(|start| BUILT_IN.get(start).is_some())
            .unwrap_or(name),
    };
    name.to_owned()
}

/// The provider stays empty when the source does not say: a name alone does not tell who served it.
pub(super) fn of(call: &Call) -> Model {
    let mut name = call.model.as_ref().or(call.reply.model.as_ref()).map_or("", String::as_str);
    // Vertex AI names a model by its whole path.
    name =
        name.rsplit_once("/models/").filter(|_| name.starts_with("projects/")).map_or(name, |(_, own)| own);
    let at_host = call.host.as_ref().and_then(|host| provider_at(host, Protocol::OpenaiChat));
    let mut provider = at_host.or_else(|| call.provider.as_deref().map(provider_named)).unwrap_or_default();
    if let Some((prefix, rest)) = name.split_once('/').filter(|(prefix, _)| BUILT_IN.get(prefix).is_some())
        && (provider.is_empty() || provider == prefix)
        && prefix != "openrouter"
    {
        (provider, name) = (prefix.to_owned(), rest);
    }
    let protocol = match (BUILT_IN.get(&provider).map(|endpoint| endpoint.protocol), call.protocol) {
        (Some(Protocol::OpenaiChat), Some(seen @ Protocol::OpenaiResponses)) | (None, Some(seen)) => seen,
        (Some(own), _) => own,
        (None, None) if name.starts_with("claude") => Protocol::Anthropic,
        (None, None) if name.starts_with("gemini") => Protocol::Gemini,
        (None, None) => Protocol::OpenaiChat,
    };
    Model::new(speaking(&provider, protocol), name, protocol)
}
