//! Addresses, keys, prices and HTTP behaviour. Every server here is scripted and on loopback.

#[path = "../support/mod.rs"]
mod support;

mod corpus;
mod http;
mod settings;
