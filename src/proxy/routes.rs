//! Which variables send a program here, and where each of them pointed before.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::OnceLock;

use url::{Position, Url};

use super::Swap;
use super::hosts::{HostPattern, host_of};
use crate::chat::{Failure, Protocol};
use crate::matching::placeholder;
use crate::upstream::{Endpoint, Endpoints, Environment, is_loopback};
use crate::wire;

const VERSION: &str = "/v1";
/// Holds the address's own URL, under which the tool endpoint is.
pub(super) const URL_VARIABLE: &str = "EVALHARNESS_URL";

/// What an address stands in front of.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    pub endpoints: &'a Endpoints,
    pub environment: &'a Environment,
    pub swaps: &'a [Swap],
    /// Nothing will be bought, so the program is given no real key.
    pub offline: bool,
}

pub(super) struct Route {
    /// The first part of its path on the proxy.
    segment: String,
    pub endpoint: Endpoint,
    /// The variable that moves it from the endpoint's own address, if one does.
    moved_by: Environment,
    /// The user's key, for a call that a swap sends here: the variable and its value.
    pub key: Option<(String, String)>,
}

impl Route {
    pub fn url(&self, path: &str) -> Result<Url, Failure> {
        let mut url = self.endpoint.url(&self.moved_by, path)?;
        // Ollama's own API stands beside its OpenAI-compatible one, not under it.
        if self.endpoint.name == "ollama" && path.starts_with("/api/") {
            url.set_path(&url.path().replacen("/v1/api/", "/api/", 1));
        }
        Ok(url)
    }

    /// Its address today, and the one that a program may have in its code.
    fn bases(&self) -> impl Iterator<Item = Url> {
        let written = self.moved_by.iter().map(|(_, url)| url).chain([self.endpoint.base_url.as_str()]);
        written.chain(self.endpoint.other_base_urls()).filter_map(|url| Url::parse(url.trim()).ok())
    }

    /// What its SDKs expect a base URL to end in. Azure's take a bare host.
    fn suffix(&self) -> &'static str {
        let is_openai = matches!(self.endpoint.protocol, Protocol::OpenaiChat | Protocol::OpenaiResponses);
        if is_openai && self.endpoint.key_header.is_none() { VERSION } else { "" }
    }

    /// A path as it is recorded: relative to the provider's base URL, wherever that is today.
    fn relative(&self, path: &str) -> String {
        // Some Anthropic clients take the version to be part of the base URL.
        if self.endpoint.protocol == Protocol::Anthropic && path.starts_with("/messages") {
            return format!("{VERSION}{path}");
        }
        path.strip_prefix(self.suffix()).filter(|rest| rest.starts_with('/')).unwrap_or(path).to_owned()
    }
}

/// A URL at a provider's host.
pub(super) struct Found {
    pub route: usize,
    /// As it is recorded.
    pub path: String,
    pub is_under_base: bool,
}

pub(super) struct Routes {
    routes: Vec<Route>,
    /// Each route's hosts, with the path of its base URL there. They are worked out on first use.
    hosts: OnceLock<Vec<(usize, HostPattern, String)>>,
    pub swaps: Vec<Swap>,
    pub variables: Vec<(String, String)>,
    /// The variables that already pointed at this proxy, and so count as unset.
    pub ignored: Vec<String>,
}

impl Routes {
    /// `base` is the address's own URL, on the server bound to `bound`.
    pub fn new(setup: &Setup<'_>, base: &str, bound: SocketAddr) -> Self {
        let (routes, hosts, variables, ignored) = Default::default();
        let mut all = Self { routes, hosts, swaps: setup.swaps.to_vec(), variables, ignored };
        for endpoint in setup.endpoints.iter() {
            all.add(endpoint, setup.environment, base, bound);
        }
        all.variables.push((URL_VARIABLE.into(), base.into()));
        all.variables.extend(no_proxy(setup.environment, bound));
        let offline = setup.offline.then(|| setup.endpoints.offline_keys(setup.environment));
        for name in idle_keys(setup).into_iter().chain(offline.into_iter().flatten()) {
            all.set(name, placeholder(name));
        }
        all
    }

    fn add(&mut self, endpoint: &Endpoint, environment: &Environment, base: &str, bound: SocketAddr) {
        let names = endpoint.base_url_variables();
        let before = |name: &str| environment.get(name).filter(|url| !points_at(url, bound));
        let route = |segment: &str, variable: Option<&String>| Route {
            segment: url::form_urlencoded::byte_serialize(segment.as_bytes()).collect(),
            endpoint: endpoint.clone(),
            moved_by: variable.and_then(|name| Some((name, before(name)?))).into_iter().collect(),
            key: endpoint.key(environment).map(|(name, key)| (name.into(), key.into())),
        };
        let in_force = names.iter().find(|name| before(name).is_some());
        let main = route(&endpoint.name, in_force);
        // Programs take a variable such as Azure's as the sign to use that provider.
        let has_address = in_force.is_some() || !endpoint.base_url.is_empty();
        for name in names.iter().filter(|_| has_address) {
            if environment.get(name) != before(name) && !self.ignored.contains(name) {
                self.ignored.push(name.clone());
            }
            let points_elsewhere =
                before(name).is_some_and(|url| Some(url) != in_force.and_then(|n| before(n)));
            let own = points_elsewhere.then(|| route(name, Some(name)));
            let target = own.as_ref().unwrap_or(&main);
            self.set(name, format!("{base}/{}{}", target.segment, target.suffix()));
            self.routes.extend(own);
        }
        self.routes.push(main);
    }

    /// Providers may share a variable; the first has it.
    fn set(&mut self, name: &str, value: String) {
        if !self.variables.iter().any(|(known, _)| known == name) {
            self.variables.push((name.to_owned(), value));
        }
    }

    pub fn get(&self, index: usize) -> &Route {
        &self.routes[index]
    }

    pub fn of_provider(&self, name: &str) -> Option<usize> {
        self.routes.iter().rposition(|route| route.endpoint.name == name)
    }

    /// The provider at a URL's host. Of several there, it is the one with the longest base that fits.
    pub fn at(&self, url: &Url) -> Option<Found> {
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let hosts = self.hosts.get_or_init(|| {
            let bases = self.routes.iter().enumerate();
            let bases = bases.flat_map(|(index, route)| route.bases().map(move |base| (index, base)));
            let place = |(index, base): (usize, Url)| {
                let host = format!("{}:{}", host_of(&base), base.port_or_known_default()?);
                Some((index, HostPattern::parse(&host).ok()?, base.path().trim_end_matches('/').to_owned()))
            };
            bases.filter_map(place).collect()
        });
        let here = hosts.iter().filter(|(_, host, _)| host.covers(url));
        let here =
            here.map(|(route, _, base)| (*route, path.strip_prefix(base).filter(|it| it.starts_with('/'))));
        let (route, rest) = here.min_by_key(|(_, rest)| rest.map_or(usize::MAX, str::len))?;
        // A port on this machine may serve anything, whatever server usually has it.
        if is_loopback(url) && wire::conversation_protocol(path).is_none() {
            return None;
        }
        Some(Found {
            route,
            path: self.get(route).relative(rest.unwrap_or(path)),
            is_under_base: rest.is_some(),
        })
    }

    /// The route that a path is on, and the path from there.
    pub fn resolve(&self, path: &str) -> Option<(usize, String)> {
        let (segment, rest) = first_segment(path);
        if let Some(index) = self.routes.iter().position(|route| route.segment == segment) {
            return Some((index, self.get(index).relative(rest)));
        }
        // A client that was given the bare address means the vendor whose protocol it speaks.
        let vendor = match (wire::conversation_protocol(path), segment) {
            (Some(Protocol::Gemini | Protocol::GeminiInteractions), _) | (None, "v1beta") => "gemini",
            _ if path.starts_with("/v1/messages") => "anthropic",
            (Some(Protocol::OpenaiChat | Protocol::OpenaiResponses), _) | (None, "v1")
                if matches!(segment, "v1" | "chat" | "responses") =>
            {
                "openai"
            }
            _ => return None,
        };
        self.of_provider(vendor).map(|index| (index, self.get(index).relative(path)))
    }
}

/// `/a/b?c` as `a` and `/b?c`.
pub(super) fn first_segment(path: &str) -> (&str, &str) {
    let path = path.strip_prefix('/').unwrap_or(path);
    path.split_at(path.find(['/', '?']).unwrap_or(path.len()))
}

/// The address that a host names without a lookup.
pub(super) fn ip_of(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// Where a program on this machine finds a server that is bound to `bound`.
pub(super) fn reachable(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}

pub(super) fn points_at(url: &str, bound: SocketAddr) -> bool {
    Url::parse(url).is_ok_and(|url| {
        let is_here = url.host_str().and_then(ip_of) == Some(bound.ip())
            || is_loopback(&url) && (bound.ip().is_loopback() || bound.ip().is_unspecified());
        is_here && url.port_or_known_default() == Some(bound.port())
    })
}

/// Keeps a system proxy from coming between the program and this one. Clients differ in the case they read.
fn no_proxy(environment: &Environment, bound: SocketAddr) -> [(String, String); 2] {
    let host = reachable(bound).ip();
    ["NO_PROXY", "no_proxy"].map(|name| {
        let before = [name, "no_proxy", "NO_PROXY"].into_iter().find_map(|name| environment.get(name));
        let value = match before {
            Some("*") => "*".to_owned(),
            Some(hosts) => format!("{hosts},{host}"),
            None => host.to_string(),
        };
        (name.to_owned(), value)
    })
}

/// When every model is swapped, the key variables that an SDK would refuse to start without, although
/// its calls go elsewhere.
fn idle_keys<'a>(setup: &Setup<'a>) -> Vec<&'a str> {
    let target = setup.swaps.iter().find(|swap| swap.old.is_none());
    let target = target.and_then(|swap| setup.endpoints.get(&swap.new.provider));
    let is_idle = |endpoint: &&Endpoint| {
        target.is_some_and(|target| target.key_variables != endpoint.key_variables)
            && endpoint.key(setup.environment).is_none()
    };
    let endpoints = setup.endpoints.iter().filter(is_idle);
    endpoints.flat_map(|endpoint| &endpoint.key_variables).map(String::as_str).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(variables: &[(&str, &str)]) -> Routes {
        let (endpoints, environment) = (Endpoints::default(), variables.iter().copied().collect());
        let setup = Setup { endpoints: &endpoints, environment: &environment, swaps: &[], offline: false };
        Routes::new(&setup, "http://127.0.0.1:7000", "127.0.0.1:7000".parse().unwrap())
    }

    /// Where a client that appends `path` to the variable is forwarded to. Nothing is sent.
    fn destination(routes: &Routes, variable: &str, path: &str) -> String {
        let (_, base) = routes.variables.iter().find(|(name, _)| name == variable).unwrap();
        let path = format!("{}{path}", base.trim_start_matches("http://127.0.0.1:7000"));
        let (route, path) = routes.resolve(&path).unwrap();
        routes.get(route).url(&path).unwrap().into()
    }

    #[test]
    fn each_sdk_reaches_its_vendor_whichever_side_holds_the_version() {
        let routes = routes(&[]);
        for (variable, path, vendor) in [
            ("OPENAI_BASE_URL", "/responses", "https://api.openai.com/v1/responses"),
            (
                "ANTHROPIC_BASE_URL",
                "/v1/messages?beta=true",
                "https://api.anthropic.com/v1/messages?beta=true",
            ),
            ("ANTHROPIC_BASE_URL", "/messages", "https://api.anthropic.com/v1/messages"),
            ("GROQ_BASE_URL", "/openai/v1/models", "https://api.groq.com/openai/v1/models"),
            ("GROQ_BASE_URL", "/models", "https://api.groq.com/openai/v1/models"),
            ("OLLAMA_BASE_URL", "/api/tags", "http://localhost:11434/api/tags"),
            ("OLLAMA_BASE_URL", "/v1/models", "http://localhost:11434/v1/models"),
            ("MISTRAL_BASE_URL", "/v1/models", "https://api.mistral.ai/v1/models"),
            (
                "GOOGLE_GEMINI_BASE_URL",
                "/v1beta/models",
                "https://generativelanguage.googleapis.com/v1beta/models",
            ),
        ] {
            assert_eq!(destination(&routes, variable, path), vendor);
        }
        assert!(routes.variables.iter().all(|(name, _)| name != "AZURE_OPENAI_ENDPOINT"));
    }

    #[test]
    fn a_vendors_own_address_is_recorded_as_its_base_url_is() {
        let routes = routes(&[("OPENAI_BASE_URL", "https://gateway.test/llm/v1")]);
        let found = |url: &str| {
            let found = routes.at(&url.parse().unwrap())?;
            Some(format!("{} {}", routes.get(found.route).endpoint.name, found.path))
        };
        for (url, recorded) in [
            ("https://api.openai.com/v1/responses", "openai /responses"),
            ("https://gateway.test/llm/v1/responses", "openai /responses"),
            ("https://api.anthropic.com/v1/messages?beta=true", "anthropic /v1/messages?beta=true"),
            ("https://api.mistral.ai/v1/chat/completions", "mistral /chat/completions"),
            ("https://api.deepseek.com/v1/chat/completions", "deepseek /chat/completions"),
            ("https://api.moonshot.cn/v1/chat/completions", "kimi /chat/completions"),
            ("https://acme.openai.azure.com/openai/v1/responses", "azure /openai/v1/responses"),
        ] {
            assert_eq!(found(url).as_deref(), Some(recorded));
        }
        for other in ["https://api.openai.com.test/v1/models", "http://localhost:8000/v1/orders"] {
            assert_eq!(found(other), None);
        }
    }

    #[test]
    fn each_variable_forwards_to_where_it_pointed_but_never_here() {
        let routes = routes(&[
            ("OPENAI_BASE_URL", "http://127.0.0.1:1/a"),
            ("OPENAI_API_BASE", "http://127.0.0.1:2/b"),
            ("ANTHROPIC_BASE_URL", "http://localhost:7000/anthropic"),
        ]);
        assert_eq!(destination(&routes, "OPENAI_BASE_URL", "/models"), "http://127.0.0.1:1/a/models");
        assert_eq!(destination(&routes, "OPENAI_API_BASE", "/models"), "http://127.0.0.1:2/b/models");
        assert_eq!(destination(&routes, "ANTHROPIC_BASE_URL", "/v1/x"), "https://api.anthropic.com/v1/x");
        assert_eq!(routes.ignored, ["ANTHROPIC_BASE_URL"]);
    }
}
