//! Results and traces as text for people and programs.

pub mod text;
