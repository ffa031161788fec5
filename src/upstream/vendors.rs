//! The built-in providers.

use crate::chat::Protocol;

pub(super) struct Vendor {
    pub name: &'static str,
    pub protocol: Protocol,
    pub base_url: &'static str,
    /// Its addresses in other regions, where a program may go by itself. `*` stands for any name.
    pub other_urls: &'static [&'static str],
    /// What the vendor's SDKs read besides `<NAME>_BASE_URL`.
    pub url_variables: &'static [&'static str],
    /// The path that the vendor's SDK adds to a bare host.
    pub api_root: &'static str,
    pub keys: &'static [&'static str],
    pub key_header: Option<&'static str>,
    /// Usually the user's own server, which needs no key and has no list price.
    pub local: bool,
    /// The vendor's id in the price catalogue.
    pub catalogue: Option<&'static str>,
    /// How the names of its own models start, to suggest a provider that was left out.
    pub families: &'static [&'static str],
}

const fn hosted(name: &'static str, base_url: &'static str, keys: &'static [&'static str]) -> Vendor {
    Vendor {
        name,
        protocol: Protocol::OpenaiChat,
        base_url,
        other_urls: &[],
        url_variables: &[],
        api_root: "",
        keys,
        key_header: None,
        local: false,
        catalogue: Some(name),
        families: &[],
    }
}

const fn local(name: &'static str, base_url: &'static str, keys: &'static [&'static str]) -> Vendor {
    Vendor { local: true, catalogue: None, api_root: "/v1", ..hosted(name, base_url, keys) }
}

const OPENAI: Vendor = Vendor {
    other_urls: &["https://*.api.openai.com/v1"],
    url_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    families: &["gpt-", "o1", "o3", "o4"],
    ..hosted("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
};

const AZURE: Vendor = Vendor {
    other_urls: &["https://*.openai.azure.com"],
    url_variables: &["AZURE_BASE_URL", "AZURE_OPENAI_ENDPOINT"],
    api_root: "/openai/v1",
    key_header: Some("api-key"),
    ..hosted("azure", "", &["AZURE_OPENAI_API_KEY"])
};

pub(super) const VENDORS: &[Vendor] = &[
    OPENAI,
    Vendor { name: "openai-responses", protocol: Protocol::OpenaiResponses, ..OPENAI },
    AZURE,
    Vendor { name: "azure-responses", protocol: Protocol::OpenaiResponses, ..AZURE },
    Vendor {
        protocol: Protocol::Anthropic,
        families: &["claude"],
        ..hosted("anthropic", "https://api.anthropic.com", &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
    },
    Vendor {
        protocol: Protocol::Gemini,
        url_variables: &["GOOGLE_GEMINI_BASE_URL"],
        catalogue: Some("google"),
        families: &["gemini"],
        ..hosted("gemini", "https://generativelanguage.googleapis.com", &["GOOGLE_API_KEY", "GEMINI_API_KEY"])
    },
    Vendor {
        families: &["deepseek"],
        ..hosted("deepseek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"])
    },
    Vendor {
        other_urls: &["https://dashscope-intl.aliyuncs.com/compatible-mode/v1"],
        url_variables: &["DASHSCOPE_BASE_URL"],
        catalogue: None,
        families: &["qwen", "qwq"],
        ..hosted("qwen", "https://dashscope.aliyuncs.com/compatible-mode/v1", &["DASHSCOPE_API_KEY"])
    },
    Vendor {
        other_urls: &["https://api.moonshot.cn/v1"],
        url_variables: &["MOONSHOT_BASE_URL"],
        catalogue: Some("moonshotai"),
        families: &["kimi", "moonshot"],
        ..hosted("kimi", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"])
    },
    Vendor {
        other_urls: &["https://open.bigmodel.cn/api/paas/v4"],
        url_variables: &["ZAI_BASE_URL"],
        catalogue: Some("zai"),
        families: &["glm"],
        ..hosted("glm", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY", "ZHIPU_API_KEY"])
    },
    Vendor {
        url_variables: &["ARK_BASE_URL"],
        catalogue: None,
        families: &["doubao"],
        ..hosted("doubao", "https://ark.cn-beijing.volces.com/api/v3", &["ARK_API_KEY"])
    },
    hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    Vendor { api_root: "/openai/v1", ..hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]) },
    Vendor {
        other_urls: &["https://codestral.mistral.ai/v1"],
        api_root: "/v1",
        families: &["mistral", "ministral", "magistral", "codestral"],
        ..hosted("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"])
    },
    Vendor {
        catalogue: Some("x-ai"),
        families: &["grok"],
        ..hosted("xai", "https://api.x.ai/v1", &["XAI_API_KEY"])
    },
    Vendor {
        other_urls: &["https://api.together.ai/v1"],
        api_root: "/v1",
        ..hosted("together", "https://api.together.xyz/v1", &["TOGETHER_API_KEY"])
    },
    local("ollama", "http://localhost:11434/v1", &["OLLAMA_API_KEY"]),
    local("llamacpp", "http://127.0.0.1:9931/v1", &["LLAMA_API_KEY"]),
    local("vllm", "http://localhost:8000/v1", &["VLLM_API_KEY"]),
];
