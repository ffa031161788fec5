//! `agent.command` through the real binary. The agents are shell scripts, and the model is scripted.
#![cfg(unix)]

mod client;
pub mod shop;

mod agents;
mod canary;
#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
pub mod internet;
#[cfg(target_os = "linux")]
mod latency;
mod limits;
mod masking;
mod mcp;
mod models;
mod one_shot;
mod overlap;
mod settings;
mod starts;
mod tools;
mod translation;
mod unseen;
mod volatile;
mod workers;
mod workspace;
