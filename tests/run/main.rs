//! `run`, `accept`, `list` and `show`, through the real binary against a scripted model.

#[path = "../support/mod.rs"]
mod support;

mod url_tools;
