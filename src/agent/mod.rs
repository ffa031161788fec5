//! The agents that a suite can describe.

mod spec;

pub use spec::{Agent, Kind, Loop, Task};
