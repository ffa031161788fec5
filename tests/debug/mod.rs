//! `list`, `show`, `diff`, `replay`, `fork` and `promote`, through the real binary.

mod appending;
mod diff;
#[cfg(unix)]
mod editing;
mod finding;
mod fork;
mod promote;
mod replay;
mod shop;
mod walkthrough;
