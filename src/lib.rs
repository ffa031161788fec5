#![doc = include_str!("../docs/library.md")]
// Much of the lower modules serves only the higher ones, which these builds leave out.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

/// Exports names that are no part of the API. With `internals`, tests and benchmarks can reach them.
macro_rules! internal_use {
    ($names:tt) => {
        #[cfg(feature = "internals")]
        pub use $names;
        #[cfg(not(feature = "internals"))]
        #[allow(unused_imports)]
        pub(crate) use $names;
    };
}

// The API.
pub mod chat;
pub mod matching;
#[cfg(feature = "suites")]
pub mod project;
pub mod provider;
#[cfg(feature = "suites")]
pub mod run;
#[cfg(feature = "suites")]
pub mod score;
#[cfg(feature = "suites")]
pub mod suite;
pub mod trace;
pub mod wire;

// Private, except to tests and benchmarks.
#[cfg(all(feature = "suites", not(feature = "internals")))]
mod agent;
#[cfg(feature = "internals")]
pub mod agent;
#[cfg(all(feature = "suites", not(feature = "internals")))]
mod check;
#[cfg(feature = "internals")]
pub mod check;
#[cfg(all(feature = "cli", not(feature = "internals")))]
mod experiment;
#[cfg(feature = "internals")]
pub mod experiment;
#[cfg(all(feature = "cli", not(feature = "internals")))]
mod import;
#[cfg(feature = "internals")]
pub mod import;
#[cfg(all(feature = "suites", not(feature = "internals")))]
mod proxy;
#[cfg(feature = "internals")]
pub mod proxy;
#[cfg(all(feature = "cli", not(feature = "internals")))]
mod report;
#[cfg(feature = "internals")]
pub mod report;
#[cfg(not(feature = "internals"))]
mod runtime;
#[cfg(feature = "internals")]
pub mod runtime;
#[cfg(not(feature = "internals"))]
mod store;
#[cfg(feature = "internals")]
pub mod store;
#[cfg(all(feature = "suites", not(feature = "internals")))]
mod tool;
#[cfg(feature = "internals")]
pub mod tool;
#[cfg(not(feature = "internals"))]
mod upstream;
#[cfg(feature = "internals")]
pub mod upstream;

// Private.
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod view;
#[cfg(feature = "suites")]
mod yaml;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main;
