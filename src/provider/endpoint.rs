//! Where providers are and which variables hold their keys.

use std::collections::BTreeMap;

use crate::chat::{Model, Protocol};

/// The process's variables, with those of `--env-file` beneath them.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        todo!()
    }

    /// An empty value counts as unset.
    pub fn get(&self, _name: &str) -> Option<&str> {
        todo!()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Endpoint {
    pub name: String,
    pub protocol: Protocol,
    pub base_url: String,
    /// The first one that is set holds the key.
    pub key_variables: Vec<String>,
}

/// The built-in providers (`Default`), with a suite's own on top.
#[derive(Clone, Debug, Default)]
pub struct Endpoints(Vec<Endpoint>);

impl Endpoints {
    pub fn get(&self, name: &str) -> Option<&Endpoint> {
        self.0.iter().find(|endpoint| endpoint.name == name)
    }

    /// Adds a provider, or replaces the one of that name.
    pub fn insert(&mut self, _endpoint: Endpoint) {
        todo!()
    }

    /// Reads `provider/model`. The error is a sentence for the user.
    pub fn model(&self, _written: &str) -> Result<Model, String> {
        todo!()
    }

    /// Every variable that may hold a provider's key.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|endpoint| &endpoint.key_variables).map(String::as_str)
    }
}
