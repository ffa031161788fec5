//! The agents that a suite can describe.

mod action_parser;
mod calls;
mod conversation;
mod fallback;
mod loop_context;
mod loops;
mod memory;
mod plan;
pub mod program;
mod prompts;
mod reflect;
mod reply_parser;
mod router;
mod running_loop;
mod spec;
mod stall_detector;
mod text;
mod tools;
mod transcript;
mod user;

pub use loops::{
    ContextPolicy, DraftCheck, Helper, Loop, Plan, ProgressCheck, Reflect, Route, Router, Style,
    SummaryPolicy,
};
pub use prompts::{Prompt, Prompts};
pub(crate) use reply_parser::bare as bare_label;
pub use spec::{Agent, Attached, Kind, Task};
pub use user::SimulatedUser;

use self::conversation::converse;
use self::loop_context::LoopContext;
use self::running_loop::RunningLoop;
use crate::runtime::{Halt, Runtime};
use crate::trace::Outcome;

/// Runs the agent on the task. A brake is an outcome; any other halt leaves the trial unmeasured.
pub async fn run(agent: &Agent, task: &Task, runtime: &Runtime) -> Result<Outcome, Halt> {
    runtime.tools().prepare().await?;
    let result = match &agent.kind {
        Kind::Loop(spec) => {
            let (history, one_round) = (task.history.as_slice(), task.one_round);
            let context = LoopContext {
                runtime,
                spec,
                history,
                one_round,
                wraps_up: spec.wrap_up,
                max_rounds: u64::MAX,
            };
            converse(&mut RunningLoop::new(context)?, task, runtime).await
        }
        Kind::Program(_) => Err(Halt::Fatal("this agent is a program, which runs only in a suite".into())),
    };
    match result {
        Err(Halt::Brake(ending)) => Ok(ending.into()),
        result => result,
    }
}
