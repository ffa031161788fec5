//! What the names in a request mean to matching and masking.

/// Top-level body fields that do not change the answer, and so do not count in a match: they say
/// who asked, or steer the provider's logs and prompt cache.
pub const BOOKKEEPING_FIELDS: &[&str] = &[
    "user",
    "user_id",
    "safety_identifier",
    "metadata",
    "client_metadata",
    "labels",
    "request_id",
    "prompt_cache_key",
    "prompt_cache_retention",
];

/// The fields that name the stored reply whose conversation a request continues.
pub const PREVIOUS_FIELDS: &[&str] = &["previous_response_id", "previous_interaction_id"];

/// Whether the string under this key is an id or signature that must come back untouched.
pub fn is_opaque_key(key: &str) -> bool {
    matches!(
        key,
        "id" | "call_id"
            | "tool_call_id"
            | "tool_use_id"
            | "item_id"
            | "previous_response_id"
            | "previous_interaction_id"
            | "signature"
            | "thoughtSignature"
            | "thought_signature"
            | "encrypted_content"
            | "encrypted_index"
            // Redacted or encrypted reasoning, and inline media.
            | "data"
    )
}

/// Whether the value under this key is the user's own data, inside which no key is opaque.
///
/// This holds within a history item or a head field. The Responses protocol also uses `input`,
/// `output` and `response` at the top of a body, for items that do hold opaque keys.
pub fn is_payload_key(key: &str) -> bool {
    matches!(key, "arguments" | "args" | "input" | "output" | "response" | "metadata")
}

/// Whether a request's field of this name exists to carry a credential, as for a remote MCP server.
pub fn is_credential_key(key: &str) -> bool {
    matches!(
        key,
        "authorization"
            | "authorization_token"
            | "access_token"
            | "api_key"
            | "apiKey"
            | "apiKeyString"
            | "accessToken"
            | "encoded_api_key"
            | "connection_string"
            | "azure_ad_token"
            | "client_secret"
            | "aws_secret_access_key"
            | "aws_session_token"
    )
}

/// Whether the object under this key has credentials among its fields, under names of the user's choosing.
pub fn holds_credentials(key: &str) -> bool {
    matches!(key, "headers" | "extra_headers" | "authentication")
}
