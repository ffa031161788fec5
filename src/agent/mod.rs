//! The agents that a suite can describe.

mod conversation;
pub mod program;
mod spec;
mod tools;

pub use spec::{Agent, Kind, Loop, Task};

use self::conversation::converse;
use crate::runtime::{Halt, Runtime};
use crate::trace::Outcome;

/// Runs the agent on the task. A brake is an outcome; any other halt leaves the trial unmeasured.
pub async fn run(agent: &Agent, task: &Task, runtime: &Runtime) -> Result<Outcome, Halt> {
    runtime.equip().await?;
    let result = match &agent.kind {
        Kind::Loop(spec) => converse(&mut tools::Session::new(spec, task, runtime), task, runtime).await,
        Kind::Program(_) => Err(Halt::Fatal("this agent is a program, which runs only in a suite".into())),
    };
    match result {
        Err(Halt::Brake(ending)) => Ok(Outcome { ending, ..Outcome::default() }),
        result => result,
    }
}
