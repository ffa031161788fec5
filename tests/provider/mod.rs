//! Addresses, keys, prices and HTTP behaviour. Every server here is scripted and on loopback.

mod corpus;
mod http;
mod settings;
