//! Results and traces as text for people and programs.

pub mod text;
mod trace;

pub use trace::{trace_gap, trace_list, trace_round, trace_round_json, trace_timeline};
