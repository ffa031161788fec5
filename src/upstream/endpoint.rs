//! Where providers are and which variables hold their keys.

use std::time::Duration;

use regex::Regex;
use url::Url;

use super::Environment;
use super::vendors::{VENDORS, Vendor};
use crate::chat::{Failure, FailureKind, Model, Protocol};
use crate::matching::Masker;

/// Where one provider is, and how it takes its key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoint {
    pub name: String,
    pub protocol: Protocol,
    pub base_url: String,
    /// The first one that is set holds the key.
    pub key_variables: Vec<String>,
    /// Calls go out even when none of `key_variables` is set.
    pub key_optional: bool,
    /// The header that carries the bare key, where it is not the protocol's usual one.
    pub key_header: Option<String>,
    /// Variables that override `base_url` when `<NAME>_BASE_URL` is not set.
    pub url_variables: Vec<String>,
    /// The path to add to a base URL that has none.
    pub api_root: String,
    /// The longest that one attempt may take.
    pub timeout: Option<Duration>,
    /// The longest silence within a reply.
    pub stall_timeout: Option<Duration>,
    /// How often one call is tried again, where the kind of failure is not to decide.
    pub retries: Option<u32>,
}

impl Endpoint {
    /// The variables that override the address. The first one that is set wins.
    pub fn base_url_variables(&self) -> Vec<String> {
        let stem = self.name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        // LiteLLM and LangChain read the second.
        let own = [format!("{stem}_BASE_URL"), format!("{stem}_API_BASE")];
        let others = self.url_variables.iter().filter(|name| !own.contains(name)).cloned();
        [own[0].clone()].into_iter().chain(others).chain([own[1].clone()]).collect()
    }

    /// The addresses of the built-in provider of this name, wherever a suite has moved it.
    pub fn other_base_urls<'a>(&self) -> impl Iterator<Item = &'a str> {
        let vendor = VENDORS.iter().find(|vendor| vendor.name == self.name).into_iter();
        vendor.flat_map(|vendor| [&vendor.base_url].into_iter().chain(vendor.other_urls).copied())
    }

    /// The protocol to reach it in, for a request that is written in `asked`.
    pub fn protocol_for(&self, asked: Protocol) -> Protocol {
        match (self.name.as_str(), self.protocol, asked) {
            ("openai" | "azure", Protocol::OpenaiChat, Protocol::OpenaiResponses)
            | ("gemini", Protocol::Gemini, Protocol::GeminiInteractions) => asked,
            _ => self.protocol,
        }
    }

    /// The address in force, as it was written.
    fn resolved_base_url<'a>(&'a self, environment: &'a Environment) -> &'a str {
        self.base_url_variables().iter().find_map(|name| environment.get(name)).unwrap_or(&self.base_url)
    }

    /// The URL for a request's `path`, which may have a query. No path can change the host.
    pub fn url(&self, environment: &Environment, path: &str) -> Result<Url, Failure> {
        let base = Url::parse(self.resolved_base_url(environment)).ok();
        let mut url = base
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .ok_or_else(|| self.no_address(environment))?;
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let path = format!("/{}", path.trim_start_matches('/'));
        let root = match url.path().trim_end_matches('/') {
            "" if self.api_root.split('/').nth(1) != path.split('/').nth(1) => &self.api_root,
            written => written,
        };
        // SDKs differ on whether the base or the path holds `/v1`; it must not be doubled.
        let overlap =
            root.match_indices('/').find(|(start, _)| path.starts_with(&format!("{}/", &root[*start..])));
        let path = format!("{}{path}", &root[..overlap.map_or(root.len(), |(start, _)| start)]);
        let query = [url.query().unwrap_or_default(), query].join("&");
        url.set_path(&path);
        url.set_query(Some(query.trim_matches('&')).filter(|query| !query.is_empty()));
        Ok(url)
    }

    /// Does not quote the address, which may hold a password.
    fn no_address(&self, environment: &Environment) -> Failure {
        let variables = self.base_url_variables();
        let problem = match variables.iter().find(|name| environment.get(name).is_some()) {
            Some(name) => format!("{name} is not an http:// or https:// URL"),
            None if self.base_url.is_empty() => format!("no address; set {}", variables.join(" or ")),
            None => "its base_url is not an http:// or https:// URL".into(),
        };
        Failure::new(FailureKind::Unconfigured, format!("{}: {problem}", self.name))
    }

    /// The variable that holds the key, and the key.
    pub fn key<'a>(&'a self, environment: &'a Environment) -> Option<(&'a str, &'a str)> {
        self.key_variables.iter().find_map(|name| Some((name.as_str(), environment.get(name)?)))
    }
}

impl From<&Vendor> for Endpoint {
    fn from(vendor: &Vendor) -> Self {
        let owned = |names: &[&str]| names.iter().copied().map(String::from).collect();
        Self {
            name: vendor.name.into(),
            protocol: vendor.protocol,
            base_url: vendor.base_url.into(),
            key_variables: owned(vendor.keys),
            key_optional: vendor.local,
            key_header: vendor.key_header.map(String::from),
            url_variables: owned(vendor.url_variables),
            api_root: vendor.api_root.into(),
            ..Self::default()
        }
    }
}

/// The built-in providers (`Default`), with a suite's own on top.
#[derive(Clone, Debug, PartialEq)]
pub struct Endpoints(Vec<Endpoint>);

impl Default for Endpoints {
    fn default() -> Self {
        Self(VENDORS.iter().map(Endpoint::from).collect())
    }
}

impl Endpoints {
    /// Masks these providers' keys and the environment's other secrets, beside `patterns`.
    pub fn masker(&self, environment: &Environment, patterns: Vec<(String, Regex)>) -> Masker {
        Masker::of_environment(environment.iter(), &self.key_variables().collect::<Vec<_>>(), patterns)
    }

    pub fn get(&self, name: &str) -> Option<&Endpoint> {
        self.0.iter().find(|endpoint| endpoint.name == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Endpoint> {
        self.0.iter()
    }

    /// Adds a provider, or replaces the one of that name.
    pub fn insert(&mut self, endpoint: Endpoint) {
        match self.0.iter_mut().find(|known| known.name == endpoint.name) {
            Some(known) => *known = endpoint,
            None => self.0.push(endpoint),
        }
    }

    /// Reads `provider/model`. The error is a sentence for the user.
    pub fn model(&self, written: &str) -> Result<Model, String> {
        let written = written.trim();
        let Some((provider, name)) = written.split_once('/').filter(|(provider, _)| !provider.is_empty())
        else {
            let name = written.trim_start_matches('/');
            let example = self
                .maker(name)
                .map_or("openai/gpt-4o-mini".into(), |maker| format!("{}/{name}", maker.name));
            return Err(format!("`{written}` names no provider; write provider/model, as in `{example}`"));
        };
        let same_letters = || self.iter().find(|endpoint| endpoint.name.eq_ignore_ascii_case(provider));
        let endpoint = self.get(provider).or_else(same_letters).ok_or_else(|| self.unknown(provider))?;
        if name.is_empty() {
            return Err(format!("`{written}` names no model; write provider/model"));
        }
        Ok(Model::new(&endpoint.name, name, endpoint.protocol))
    }

    /// The built-in provider whose family of models has this name.
    pub fn maker(&self, model: &str) -> Option<&Endpoint> {
        let makes =
            |vendor: &&Vendor| vendor.families.iter().any(|family| model.to_lowercase().starts_with(family));
        self.get(VENDORS.iter().find(makes)?.name)
    }

    pub(super) fn unknown(&self, provider: &str) -> String {
        let names = || self.iter().map(|endpoint| endpoint.name.as_str());
        let nearest = names().map(|name| (strsim::damerau_levenshtein(name, provider), name)).min();
        match nearest.filter(|(distance, _)| *distance <= provider.len() / 3) {
            Some((_, name)) => format!("unknown provider `{provider}`; did you mean `{name}`?"),
            None => format!(
                "unknown provider `{provider}`; declare it under `providers`, or use one of {}",
                names().collect::<Vec<_>>().join(", ")
            ),
        }
    }

    /// Every variable that may hold a provider's key.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|endpoint| &endpoint.key_variables).map(String::as_str)
    }
}
