//! Record, replay and score LLM agent loops.
//!
//! Each module imports only from those listed before it in the source.
//!
#![doc = include_str!("../docs/library.md")]

pub mod chat;
pub mod trace;

mod yaml;

pub mod wire;

pub mod matching;

pub mod store;

pub mod upstream;

pub mod tool;

pub mod import;

pub mod runtime;

pub mod provider;

pub mod proxy;

pub mod agent;

pub mod check;

pub mod suite;

pub mod score;

pub mod run;

pub mod project;

pub mod experiment;

pub mod report;

pub mod view;

#[doc(hidden)]
pub mod cli;
