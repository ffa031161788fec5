//! What becomes of a program's traffic to the hosts that are no model providers.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use url::{Host, Url};

use crate::upstream::is_loopback;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HostRule {
    /// Its exchanges are recorded, with their credentials masked, and replayed.
    Record,
    /// It is reached for real, in a replay too.
    Live,
    /// It is never reached, and the report does not mention it.
    Refuse,
}

/// A host, `*.` and a domain, or `*`, each with a port or for any.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostPattern {
    name: String,
    port: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hosts(BTreeMap<HostPattern, HostRule>);

impl HostPattern {
    /// The error is a sentence for the user.
    pub fn parse(written: &str) -> Result<Self, String> {
        let wrong = || {
            format!("`{written}` is no host; write it as shop.example, shop.example:8443 or *.shop.example")
        };
        let (name, port) = match written.rsplit_once(':').filter(|_| !written.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| wrong())?)),
            None => (written, None),
        };
        if name == "*" {
            return Ok(Self { name: name.into(), port });
        }
        let (star, domain) = name.strip_prefix("*.").map_or(("", name), |domain| ("*.", domain));
        let host = Host::parse(domain).ok().filter(|_| !domain.contains(['*', ','])).ok_or_else(wrong)?;
        Ok(Self { name: format!("{star}{}", host.to_string().trim_end_matches('.')), port })
    }

    /// The URL's host, with its port unless that is one of the web's own.
    pub fn of(url: &Url) -> Self {
        let port = url.port_or_known_default().filter(|port| ![80, 443].contains(port));
        Self { name: host_of(url).into(), port }
    }

    /// No wildcard covers this machine, which stays open unless it is named.
    pub(super) fn covers(&self, url: &Url) -> bool {
        let is_named = match self.name.strip_prefix('*') {
            Some(ending) => host_of(url).ends_with(ending) && !is_loopback(url),
            None => host_of(url) == self.name,
        };
        is_named && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn port(&self) -> Option<u16> {
        self.port
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

pub(super) fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}

impl Hosts {
    /// The rule of the narrowest pattern that covers the URL.
    pub(super) fn rule(&self, url: &Url) -> Option<HostRule> {
        let covering = self.0.iter().filter(|(pattern, _)| pattern.covers(url));
        let narrowness = |it: &HostPattern| (!it.name.starts_with('*'), it.name.len(), it.port.is_some());
        covering.max_by_key(|(pattern, _)| narrowness(pattern)).map(|(_, rule)| *rule)
    }

    /// The `live` ones as `host:port`, with `*` for any text.
    pub fn live_places(&self) -> impl Iterator<Item = String> {
        self.with_rule(HostRule::Live).map(|HostPattern { name, port }| {
            format!("{}:{}", name.trim_matches(['[', ']']), port.map_or("*".into(), |port| port.to_string()))
        })
    }

    pub(super) fn with_rule(&self, wanted: HostRule) -> impl Iterator<Item = &HostPattern> {
        self.0.iter().filter(move |(_, rule)| **rule == wanted).map(|(pattern, _)| pattern)
    }

    pub fn iter(&self) -> impl Iterator<Item = (HostPattern, HostRule)> {
        self.0.iter().map(|(pattern, rule)| (pattern.clone(), *rule))
    }
}

/// A later rule for a pattern replaces an earlier one.
impl FromIterator<(HostPattern, HostRule)> for Hosts {
    fn from_iter<I: IntoIterator<Item = (HostPattern, HostRule)>>(rules: I) -> Self {
        Self(rules.into_iter().collect())
    }
}

/// Something that a program tried to reach, and that its trace does not show.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visit {
    /// It has no rule, and was let through unread.
    Passed(HostPattern),
    /// It has no rule, and this is a replay.
    Refused(HostPattern),
    /// A replay's program connected to this host and port without the proxy.
    Blocked(String),
    /// The program broke off the TLS handshake.
    Distrusted(HostPattern),
}

impl Visit {
    /// Whether the program went without something that it may have had when it was recorded.
    pub fn was_denied(&self) -> bool {
        !matches!(self, Self::Passed(_))
    }

    /// What happened and what to do. `setting` words how a host is given a rule.
    pub fn describe(&self, setting: impl Fn(&str, &str) -> String) -> String {
        let to_record = |host: &HostPattern| setting(&host.to_string(), "record");
        match self {
            Self::Passed(host) => {
                format!(
                    "{host} was reached, and a replay will refuse it; unless only wrapped tools use it, add {} and record again",
                    to_record(host)
                )
            }
            Self::Refused(host) => format!("{host} was refused; to record it, add {}", to_record(host)),
            Self::Blocked(address) => format!(
                "a connection to {address} bypassed the proxy and was blocked; have the client read \
                 HTTPS_PROXY, or allow its host with {}",
                setting(address, "live")
            ),
            Self::Distrusted(host) => format!(
                "a client of {host} did not accept this run's certificate; have it trust the file that \
                 SSL_CERT_FILE names"
            ),
        }
    }
}
