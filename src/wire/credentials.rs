//! Finds the credentials that a request carries, a gateway's as well as a vendor's.

use url::form_urlencoded;

const TELLING_WORDS: &[&str] = &["auth", "key", "token", "secret", "password", "cookie", "signature"];
/// These keys and tokens name a request or a page, and are often the application's own ids.
const HARMLESS_WORDS: &[&str] = &["idempotency", "cache", "page", "authority"];

/// Each credential among the headers and in the query, with the name that it goes by.
pub fn credentials<'a>(
    headers: impl Iterator<Item = (&'a str, &'a str)>,
    query: &'a str,
) -> Vec<(String, String)> {
    let parameters = form_urlencoded::parse(query.as_bytes());
    let all = headers.map(|(name, value)| (name.into(), value.into())).chain(parameters);
    let credentials = all.filter_map(|(name, value)| {
        let name = name.to_ascii_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let without_scheme = value.rsplit(' ').next()?;
        (has(TELLING_WORDS) && !has(HARMLESS_WORDS)).then(|| (name, without_scheme.to_owned()))
    });
    credentials.collect()
}
