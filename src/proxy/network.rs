//! One program's way to other hosts: the variables that lead it through the proxy, and where it may go.

use std::collections::BTreeSet;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, MutexGuard};

use hyper::StatusCode;
use url::Url;

use super::authority::Authority;
use super::hosts::{HostPattern, HostRule, Hosts, Visit};
use super::reply::Refusal;
use crate::upstream::{Environment, is_loopback};

/// The user name in the proxy's URL. The password is the address's own.
pub(super) const USER: &str = "evalharness";
const PROXY_VARIABLES: &[&str] = &["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"];
/// Some clients prefer these, so they are replaced where the user has set them.
const RARER_VARIABLES: &[&str] = &[
    "ALL_PROXY",
    "all_proxy",
    "WS_PROXY",
    "ws_proxy",
    "WSS_PROXY",
    "wss_proxy",
    "OPENAI_PROXY",
    "ANTHROPIC_PROXY",
];
const THIS_MACHINE: &[&str] = &["localhost", "127.0.0.1", "::1"];
/// Has Node read the others.
pub(super) const NODE_VARIABLE: &str = "NODE_USE_ENV_PROXY";

pub(super) struct Network {
    pub hosts: Hosts,
    /// A host that has no rule is refused.
    pub is_closed: bool,
    pub authority: Arc<Authority>,
    pub visits: Mutex<BTreeSet<Visit>>,
}

impl Network {
    /// Whether the program may need the public roots of trust.
    pub fn goes_out(&self) -> bool {
        !self.is_closed || self.hosts.with_rule(HostRule::Live).next().is_some()
    }

    /// Whether a connection that goes round the proxy may have to be blocked.
    pub fn needs_guard(&self) -> bool {
        self.is_closed && self.hosts.with_rule(HostRule::Live).all(|pattern| pattern.to_string() != "*")
    }

    /// `url` is the proxy's, with the address's password.
    pub fn variables(&self, url: &str, environment: &Environment) -> Vec<(String, String)> {
        let rarer = RARER_VARIABLES.iter().filter(|name| environment.get(name).is_some());
        // The user's own exceptions apply on the way out, since a replay has to see those hosts too.
        let is_direct = |name: &&str| {
            let mut ruled = self.hosts.iter().filter(|(_, rule)| *rule != HostRule::Live);
            !ruled.any(|(pattern, _)| pattern.name().trim_matches(['[', ']']) == *name)
        };
        let direct = THIS_MACHINE.iter().copied().filter(is_direct).collect::<Vec<_>>().join(",");
        let others = [("NO_PROXY", &*direct), ("no_proxy", &direct), (NODE_VARIABLE, "1")];
        let all = PROXY_VARIABLES.iter().chain(rarer).map(|name| (*name, url)).chain(others);
        all.map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// Decides on traffic that will not be read.
    pub fn admit(&self, url: &Url) -> Result<(), Refusal> {
        let host = HostPattern::of(url);
        let refused = |why| Err(Refusal::new(StatusCode::FORBIDDEN, format!("{host} is refused, {why}")));
        match self.hosts.rule(url) {
            Some(HostRule::Refuse) => refused("as its rule says"),
            Some(_) => Ok(()),
            None if is_loopback(url) => Ok(()),
            None if self.is_closed => {
                self.note(Visit::Refused(host.clone()));
                refused("since this is a replay")
            }
            None => {
                self.note(Visit::Passed(host));
                Ok(())
            }
        }
    }

    /// Decides on a replay's connection to another machine that does not come through the proxy. It may
    /// wait for a name server.
    pub fn admit_direct(&self, address: SocketAddr) -> bool {
        let is_at = |name: &str| {
            let found = (name.trim_matches(['[', ']']), 0).to_socket_addrs();
            found.is_ok_and(|mut found| found.any(|other| other.ip().to_canonical() == address.ip()))
        };
        let is_live = self.hosts.with_rule(HostRule::Live).any(|pattern| {
            let name = pattern.name();
            pattern.port().is_none_or(|port| port == address.port())
                && (name == "*" || !name.starts_with('*') && is_at(name))
        });
        if !is_live {
            self.note(Visit::Blocked(address.to_string()));
        }
        is_live
    }

    pub fn note(&self, visit: Visit) {
        self.visits().insert(visit);
    }

    pub fn visits(&self) -> MutexGuard<'_, BTreeSet<Visit>> {
        self.visits.lock().expect("a set does not panic")
    }
}
