//! Tells from a setting's name and value whether it is a secret.

use std::sync::LazyLock;

use regex::Regex;

use crate::matching::placeholder::START;

/// Shorter values are stand-ins such as `not-needed`, which also occur as plain words.
const SHORTEST_SECRET: usize = 12;
/// A value that mixes letters with digits or signs is no plain word, so it may be shorter.
const SHORTEST_PASSWORD: usize = 8;

/// A word that ends in one of these names a secret, as `PGPASSWORD` does.
const SECRET_ENDINGS: &[&str] = &[
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
];
/// These name a secret, and also things that are not.
const SECRET_WORDS: &[&str] = &[
    "key",
    "keys",
    "pass",
    "pwd",
    "pw",
    "pat",
    "sk",
    "auth",
    "authorization",
    "credential",
    "credentials",
    "creds",
    "sig",
    "signature",
    "tokens",
    "secrets",
    "cookie",
];
/// Before such a word, these make it something else: `CACHE_KEY`, `next_page_token`.
const HARMLESS_BEFORE: &[&str] = &[
    "public",
    "publishable",
    "cache",
    "idempotency",
    "continuation",
    "sort",
    "partition",
    "object",
    "issue",
    "eos",
    "bos",
    "pad",
    "stop",
];
/// So do these, but a variable such as `FB_PAGE_TOKEN` pages through nothing.
const PAGING: &[&str] = &["page", "next", "prev", "previous"];
/// At the end of a name, these make it a fact about a secret: `API_KEY_FILE`.
const HARMLESS_LAST: &[&str] = &[
    "file",
    "path",
    "dir",
    "sock",
    "url",
    "uri",
    "endpoint",
    "host",
    "domain",
    "id",
    "name",
    "user",
    "username",
    "email",
    "type",
    "mode",
    "method",
    "provider",
    "encoding",
    "prefix",
    "env",
    "var",
    "model",
    "version",
    "region",
    "scope",
    "scopes",
    "audience",
    "issuer",
    "algorithm",
    "arn",
    "command",
];

/// `dbPassword2` has the words `db` and `password`.
fn words(name: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("[A-Z]+[a-z]*|[a-z]+").expect("the pattern is valid"));
    WORD.find_iter(name).map(|word| word.as_str().to_ascii_lowercase()).collect()
}

fn ends_like_secret(word: &str) -> bool {
    SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

pub fn is_secret_name(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    // Most names hold none of the words, and are not worth splitting.
    if !SECRET_ENDINGS.iter().chain(SECRET_WORDS).any(|word| lower.contains(word)) {
        return false;
    }
    let words = words(name);
    let is_among = |index: usize, list: &[&str]| list.contains(&words[index].as_str());
    let pages =
        |index: usize| is_among(index, PAGING) && (name != name.to_uppercase() || is_among(0, PAGING));
    // Vault's `SECRET_ID` is the secret itself.
    let is_fact = |last: usize| is_among(last, HARMLESS_LAST) && !lower.ends_with("secret_id");
    (0..words.len()).any(|index| {
        let word = &words[index];
        let is_qualified = index > 0
            && (is_among(index - 1, HARMLESS_BEFORE) || pages(index - 1))
            && !is_password_word(word);
        (ends_like_secret(word)
            || is_among(index, SECRET_WORDS)
            || word.ends_with("key")
            || word.ends_with("pass"))
            && !is_qualified
            && !is_fact(words.len() - 1)
    })
}

fn is_password_word(word: &str) -> bool {
    ["password", "passwd", "passphrase", "secret"].iter().any(|ending| word.ends_with(ending))
}

/// Whether a name of this form holds nothing but secrets, as `DB_PASS` does and `PRIMARY_KEY` does not.
pub(super) fn is_certain_name(name: &str) -> bool {
    let words = words(name);
    let is_qualified_key =
        |pair: &[String]| pair[1] == "key" && ["api", "secret", "access", "private"].contains(&&*pair[0]);
    words.last().is_some_and(|last| ends_like_secret(last) || ["pass", "pwd", "pw", "pat"].contains(&&**last))
        || words.windows(2).any(is_qualified_key)
}

pub fn can_be_secret(value: &str) -> bool {
    let is_mixed = value.contains(char::is_alphabetic)
        && value.contains(|letter: char| !letter.is_alphabetic() && !"-_ .".contains(letter));
    let shortest = if is_mixed { SHORTEST_PASSWORD } else { SHORTEST_SECRET };
    value.chars().nth(shortest - 1).is_some() && !value.contains(START)
}

pub(super) fn is_secret(name: &str, value: &str) -> bool {
    if !can_be_secret(value) || !is_secret_name(name) || is_stand_in(value) {
        return false;
    }
    // The shell's working folder.
    if name == "PWD" && std::path::Path::new(value).is_absolute() {
        return false;
    }
    match is_certain_name(name) {
        // A password may start with `/`, so only a path with a folder in it is taken for one.
        true => !(is_path(value) && value[1..].contains(['/', '\\', '.']) && !value.contains('+')),
        false => {
            is_scrambled(value) && !is_path(value) && !value.contains("://") && !value.starts_with("arn:")
        }
    }
}

/// Whether digits and letters, or small letters and capitals, alternate as they seldom do in a name.
pub fn is_scrambled(value: &str) -> bool {
    let pairs = || value.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    let humps = pairs().filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()).count();
    pairs().filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count() >= 3
        || humps >= 4 && humps * 6 >= value.len()
}

/// What an example writes where a secret would go.
pub(super) fn is_stand_in(value: &str) -> bool {
    const WHOLE: &[&str] = &["password", "passwd", "pass", "pwd", "secret", "mypassword", "mysecretpassword"];
    let lower = value.to_ascii_lowercase();
    !is_scrambled(value)
        && (WHOLE.contains(&lower.as_str())
            || ["your", "changeme", "placeholder"].iter().any(|start| lower.starts_with(start)))
}

/// Base64 may start with `/` too, but not with a word and another `/`.
fn is_path(value: &str) -> bool {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:[~.]/|\.\./|[A-Za-z]:[\\/]|/[A-Z.]?[a-z_-]{3,}[0-9]*(?:/|\.[a-z]+$|$))")
            .expect("the pattern is valid")
    });
    PATH.is_match(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_may_mean_something_else_needs_a_value_that_looks_random() {
        let random = "Hq7x2Lm9Vb4nZt6w";
        for name in
            ["OPENAI_PROJECT_KEY", "OPENAIKEY", "DBPASS", "API_TOKENS", "SESSION_COOKIE", "AUTH_HEADER"]
        {
            assert!(is_secret(name, random), "{name}");
        }
        for (name, value) in
            [("CACHE_PASSWORD", "correct-horse-battery"), ("Y_PASSWORD", "/correct-horse-battery")]
        {
            assert!(is_secret(name, value), "{name}");
        }
        let ordinary = [
            ("POLICY_KEY", "refunds-allowed-v1"),
            ("S3_KEY", "reports/2026/q1.csv"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "config/sa.json"),
            ("BUILDKITE_STEP_KEY", "agent-evaluation"),
            ("PRIMARY_KEY", "CustomerNumber"),
            ("KEY_TOPIC", "退款政策"),
            ("STRIPE_API_KEY", "your_api_key_here"),
            ("DB_PASSWORD", "/run/secrets/db"),
        ];
        for (name, value) in ordinary {
            assert!(!is_secret(name, value), "{name}");
        }
    }
}
