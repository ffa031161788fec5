//! The proxy through the real binary and real sockets. The test plays the user's program.

#![cfg(unix)]

pub mod program;

mod conversations;
mod corpus;
mod handover;
mod recording;
mod replaying;
mod safety;
mod streams;
mod trials;
