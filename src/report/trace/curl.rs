//! The shell line that sends a request's body, read from stdin, with curl.

use crate::chat::Request;
use crate::report::text::quoted;
use crate::upstream::{Endpoint, Environment, request_headers};

/// Keys appear only as references to variables. Without an endpoint, so does the address.
pub fn trace_curl(request: &Request, endpoint: Option<&Endpoint>, environment: &Environment) -> String {
    let head = request.head();
    let unknown = Endpoint { key_variables: vec!["API_KEY".into()], ..Endpoint::default() };
    let url = endpoint.and_then(|endpoint| endpoint.url(environment, &head.path).ok());
    let endpoint = endpoint.unwrap_or(&unknown);
    // An address can hold a credential of its own, before its host or in its query.
    let own_query = head.path.split_once('?').map(|(_, query)| query);
    let url =
        url.filter(|url| url.username().is_empty() && url.password().is_none() && url.query() == own_query);
    let address = url.map_or_else(
        || format!("\"$BASE_URL\"{}", quoted(&head.path)),
        |url| quoted(url.as_str()).into_owned(),
    );

    let usual = endpoint.key_variables.first().filter(|_| !endpoint.key_optional).map(String::as_str);
    let variable = endpoint.key(environment).map(|(variable, _)| variable).or(usual);
    let reference = format!("${}", variable.unwrap_or_default());
    let headers =
        request_headers(endpoint, variable.map(|variable| (variable, &*reference)), head).unwrap_or_default();
    let flags =
        headers.iter().map(|(name, value)| match format!("{name}: {}", value.to_str().unwrap_or_default()) {
            header if value.is_sensitive() => format!(" -H \"{header}\""),
            header => format!(" -H {}", quoted(&header)),
        });
    format!("curl {address}{} --data-binary @-", flags.collect::<String>())
}
