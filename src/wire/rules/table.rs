//! The vendors' rules, each under its source. A path is that of a file in a Python package:
//! anthropic 2.25.0, google-genai 3.12.0, groq 1.7.0, litellm 1.115.1, mistralai 3.14.0, openai 3.77.0,
//! pydantic-ai-slim 2.85.0 or together 3.7.0.
//!
//! Rules are applied from the top, so those that settle whether a model thinks come first.

use super::Models::{All, Generations, Named};
use super::Rule::*;
use super::{At, Models, Row, Rule};
use crate::chat::Protocol;

const OPENAI: At = At::Providers(&["openai", "azure"]);
const ANTHROPIC: At = At::Protocol(Protocol::Anthropic);
const GEMINI: At = At::Protocol(Protocol::Gemini);
const DEEPSEEK: At = At::Providers(&["deepseek"]);
const KIMI: At = At::Providers(&["kimi"]);
const QWEN: At = At::Providers(&["qwen"]);
const DOUBAO: At = At::Providers(&["doubao"]);
const MISTRAL: At = At::Providers(&["mistral"]);
const GROQ: At = At::Providers(&["groq"]);
const XAI: At = At::Providers(&["xai"]);

const NEWEST: u8 = u8::MAX;
const O_SERIES: Models = Named(&["o1", "o3", "o4"]);
const OPENAI_SAMPLING: Rule =
    RefusesWhileThinking(&["temperature", "top_p", "presence_penalty", "frequency_penalty", "logit_bias"]);
const CLAUDE_SAMPLING: &[&str] = &["temperature", "top_p", "top_k"];

const fn row(at: At, models: Models, rules: &'static [Rule]) -> Row {
    Row { at, models, except: &[], rules }
}

const fn except(names: &'static [&'static str], row: Row) -> Row {
    Row { except: names, ..row }
}

#[rustfmt::skip]
pub(super) const ROWS: &[Row] = &[
    // openai/types/chat/completion_create_params.py
    row(OPENAI, All, &[Renames("max_tokens", "max_completion_tokens"), TakesOnly(&[
        "audio", "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs", "metadata",
        "modalities", "moderation", "n", "prediction", "presence_penalty", "prompt_cache_key",
        "prompt_cache_options", "prompt_cache_retention", "safety_identifier", "service_tier", "store",
        "stream_options", "top_logprobs", "user", "verbosity", "web_search_options",
    ])]),
    // openai/types/shared_params/function_definition.py; https://github.com/vercel/ai/issues/5171
    row(OPENAI, Named(&["gpt-", "o1", "o3", "o4"]), &[PlainToolNames(64), ShortIds]),
    // pydantic_ai/profiles/openai.py
    row(OPENAI, Named(&["gpt-3", "gpt-4", "gpt-5-chat"]), &[Efforts(&[])]),
    row(OPENAI, O_SERIES, &[Efforts(&["low", "medium", "high"])]),
    row(OPENAI, O_SERIES, &[ThinksByDefault, OPENAI_SAMPLING, EncryptsReasoning]),
    except(&["gpt-5-chat"], row(OPENAI, Generations("gpt-", 50..51), &[
        ThinksByDefault, Efforts(&["minimal", "low", "medium", "high"]),
    ])),
    row(OPENAI, Generations("gpt-", 55..NEWEST), &[ThinksByDefault]),
    row(OPENAI, Generations("gpt-", 56..NEWEST), &[Efforts(&["none", "low", "medium", "high", "xhigh", "max"])]),
    row(OPENAI, Named(&["gpt-6-astra", "gpt-6.1-sol", "gpt-6.2", "gpt-6.3"]), &[
        Efforts(&["low", "medium", "high", "xhigh", "max"]),
    ]),
    except(&["gpt-5-chat"], row(OPENAI, Generations("gpt-", 50..NEWEST), &[OPENAI_SAMPLING, EncryptsReasoning])),

    // litellm/llms/anthropic/chat/transformation.py; anthropic/types/tool_choice_auto_param.py
    row(ANTHROPIC, All, &[PlainToolNames(128), ParallelInToolChoice]),
    // pydantic_ai/profiles/anthropic.py
    row(ANTHROPIC, Generations("claude-", 0..37), &[Efforts(&[])]),
    except(&["claude-fable", "claude-mythos"], row(ANTHROPIC, Generations("claude-", 46..51), &[NoEffortIsDisabled])),
    row(ANTHROPIC, Named(&["claude-opus-4-5"]), &[NoEffortIsDisabled, Efforts(&["low", "medium", "high"])]),
    except(&["claude-opus-4-5"], row(ANTHROPIC, Generations("claude-", 37..46), &[Budgets(&[
        ("none", 0), ("minimal", 1024), ("low", 2048), ("medium", 10_000), ("high", 16_384), ("xhigh", 32_768),
    ])])),
    row(ANTHROPIC, Generations("claude-", 46..47), &[Efforts(&["low", "medium", "high", "max"])]),
    row(ANTHROPIC, Generations("claude-", 47..NEWEST), &[
        NoBudget, Efforts(&["low", "medium", "high", "xhigh", "max"]), Refuses(CLAUDE_SAMPLING),
    ]),
    row(ANTHROPIC, Generations("claude-", 50..NEWEST), &[ThinksByDefault]),
    row(ANTHROPIC, Named(&["claude-fable-5", "claude-mythos-5"]), &[AlwaysThinks]),
    except(&["claude-haiku"], row(ANTHROPIC, Generations("claude-", 51..NEWEST), &[AlwaysThinks, NoForcedTool])),
    // The same, and `last_assistant_with_tool_calls_has_no_thinking_blocks` in litellm/utils.py
    row(ANTHROPIC, Named(&["claude-"]), &[BudgetHasConditions, RefusesWhileThinking(CLAUDE_SAMPLING)]),
    row(ANTHROPIC, Generations("claude-", 45..47), &[TemperatureOrTopP]),

    // pydantic_ai/profiles/google.py, and pydantic_ai/models/google.py
    row(GEMINI, Generations("gemini-", 0..30), &[NoFormatWithTools]),
    row(GEMINI, Generations("gemini-", 0..25), &[Efforts(&[])]),
    row(GEMINI, Named(&["gemini-2.5-pro"]), &[Efforts(&["minimal", "low", "medium", "high"])]),
    row(GEMINI, Generations("gemini-", 25..30), &[Budgets(&[
        ("none", 0), ("minimal", 512), ("low", 2048), ("medium", 8192), ("high", 24_576),
    ])]),
    row(GEMINI, Generations("gemini-", 25..NEWEST), &[ThinksByDefault]),
    row(GEMINI, Generations("gemini-", 30..NEWEST), &[SignedCalls]),
    row(GEMINI, Named(&["gemini-3-pro"]), &[Efforts(&["low", "high"])]),
    row(GEMINI, Named(&["gemini-3.1-pro"]), &[Efforts(&["low", "medium", "high"])]),
    row(GEMINI, Generations("gemini-", 30..37), &[Efforts(&["minimal", "low", "medium", "high"])]),
    row(GEMINI, Generations("gemini-", 37..40), &[Efforts(&["low", "medium", "high"])]),
    row(GEMINI, Generations("gemini-", 40..NEWEST), &[Efforts(&["low", "medium", "high", "xhigh"])]),

    // pydantic_ai/providers/deepseek.py; litellm/llms/deepseek/chat/transformation.py
    row(DEEPSEEK, Named(&["deepseek-v4", "deepseek-flash", "deepseek-reasoner"]), &[ThinksByDefault]),
    row(DEEPSEEK, All, &[NoEffortIsDisabled, ReasoningOnCalls, NoForcedToolWhileThinking, NoSchema]),

    // pydantic_ai/providers/moonshotai.py; litellm/llms/moonshot/chat/transformation.py
    row(KIMI, Named(&["kimi-k2.5", "kimi-k2.6"]), &[NoEffortIsDisabled]),
    row(KIMI, Named(&["kimi-k2.7"]), &[Efforts(&[])]),
    row(KIMI, Named(&["kimi-k3"]), &[Efforts(&["low", "high", "max"])]),
    row(KIMI, Named(&["kimi-k2.5", "kimi-k2.6", "kimi-k2.7", "kimi-k3"]), &[
        ThinksByDefault, ReasoningOnCalls, Refuses(&["temperature"]),
    ]),
    row(KIMI, Named(&["kimi-k3"]), &[Refuses(&["top_p"]), NoNamedTool]),
    except(&["kimi-k3"], row(KIMI, All, &[NoForcedTool])),

    // https://github.com/cloudwego/eino/issues/994; https://github.com/langchain4j/langchain4j/issues/3974;
    // https://github.com/apmantza/pi-free/pull/45. Which models think unasked is left to their rejections.
    row(QWEN, All, &[NoEffortIsFlag, NoForcedToolWhileThinking, OnlyMaxTokens]),

    // https://github.com/anomalyco/models.dev/pull/5564; litellm/llms/volcengine/chat/transformation.py
    except(&["doubao-seed-character"], row(DOUBAO, Named(&["doubao-seed"]), &[ThinksByDefault])),
    row(DOUBAO, Named(&["doubao-seed"]), &[NoEffortIsDisabled]),
    row(DOUBAO, All, &[OnlyMaxTokens]),

    // mistralai/client/models/{chatcompletionrequest,assistantmessage,toolmessage}.py
    row(MISTRAL, All, &[
        Renames("seed", "random_seed"),
        Refuses(&["stream_options"]),
        TakesOnly(&[
            "frequency_penalty", "logprobs", "metadata", "n", "prediction", "presence_penalty",
            "prompt_cache_key", "top_k", "top_logprobs",
        ]),
        MessageFields(&["role", "content", "name", "prefix", "tool_calls", "tool_call_id"]),
    ]),
    // pydantic_ai/models/mistral.py; litellm/llms/mistral/common_utils.py
    row(MISTRAL, All, &[AssistantAfterResults, NineCharacterIds]),

    // groq/types/chat/{completion_create_params,chat_completion_assistant_message_param}.py,
    // and groq/types/shared_params/function_definition.py
    row(GROQ, All, &[
        TakesOnly(&[
            "frequency_penalty", "function_call", "functions", "logit_bias", "logprobs", "metadata", "n",
            "presence_penalty", "store", "stream_options", "top_logprobs", "user",
        ]),
        MessageFields(&["role", "content", "name", "reasoning", "function_call", "tool_calls", "tool_call_id"]),
        PlainToolNames(64),
    ]),

    // litellm/llms/xai/chat/transformation.py
    row(XAI, Named(&["grok-3-mini", "grok-4", "grok-code-fast"]), &[Refuses(&["stop"])]),
    row(XAI, Named(&["grok-4", "grok-code-fast"]), &[Refuses(&["frequency_penalty"])]),

    // pydantic_ai/providers/{deepseek,zai,ollama,openrouter}.py; litellm/llms/moonshot/chat/transformation.py;
    // together/types/chat/completion_create_params.py; mistralai/client/models/chatcompletionrequest.py
    row(At::Providers(&["deepseek", "glm", "ollama", "openrouter", "kimi", "together", "mistral"]), All, &[
        OnlyMaxTokens,
    ]),
];
