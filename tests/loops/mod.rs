//! The built-in loops, their brakes and their policies, with a scripted model and the real binary.

mod brakes;
mod context;
mod examples;
mod nested;
mod recovery;
mod settings;
mod shop;
mod tool_loops;
mod user;
