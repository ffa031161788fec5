//! Plan and execute: a planner lists steps, a small loop runs each, and a last round merges their results.

use serde_json::Value;

use super::conversation::Respond;
use super::loop_context::{LoopContext, MOST_UNUSABLE_REPLIES, as_sent_on, words};
use super::prompts::or_none;
use super::running_loop::RunningLoop;
use super::{Helper, Plan, Prompt, reply_parser, transcript};
use crate::chat::{Message, Stop, spoken};
use crate::runtime::Halt;
use crate::tool::repair;
use crate::trace::{Ending, Outcome, Purpose};

struct PlanRun<'a> {
    context: LoopContext<'a>,
    spec: &'a Plan,
    input: &'a Message,
    task: String,
    /// Each step that was tried, with what came of it.
    results: Vec<String>,
}

pub(super) async fn turn(context: LoopContext<'_>, spec: &Plan, input: &Message) -> Result<Outcome, Halt> {
    let task = transcript::task(context.history, input);
    let mut work = PlanRun { context, spec, input, task, results: Vec::new() };
    match work.carry_out().await {
        Err(halt) => {
            let ending = context.brake_to_wrap_up(halt)?;
            Ok(Outcome { ending, ..work.merge(Purpose::WrapUp).await? })
        }
        finished => finished,
    }
}

impl PlanRun<'_> {
    async fn carry_out(&mut self) -> Result<Outcome, Halt> {
        let (mut steps, mut failures) = (Vec::new(), 0);
        loop {
            let planned = match self.plan(&steps).await? {
                Ok(planned) => planned,
                Err(ending) => return Ok(ending.into()),
            };
            if self.spec.approve
                && !planned.is_empty()
                && planned != steps
                && !self.is_approved(&planned).await?
            {
                return Ok(Ending::Denied.into());
            }
            steps = planned;
            let (mut done, mut has_failed) = (0, false);
            while !steps.is_empty() && !has_failed && Some(done) != self.spec.replan_every {
                has_failed = !self.run(&steps.remove(0)).await?;
                done += 1;
            }
            failures += u64::from(has_failed);
            if failures > self.spec.max_replans {
                return Ok(Outcome { ending: Ending::NoProgress, ..self.merge(Purpose::Merge).await? });
            }
            if steps.is_empty() && !has_failed {
                return self.merge(Purpose::Merge).await;
            }
        }
    }

    /// The steps to take from here, or the ending of a planner that gives none that can be read.
    async fn plan(&self, remaining: &[String]) -> Result<Result<Vec<String>, Ending>, Halt> {
        let (context, max_steps) = (&self.context, self.spec.max_steps.to_string());
        let tools = transcript::tools(&LoopContext { spec: &self.spec.step, ..*context }.tools()?, false);
        let system = context.system_with(&context.prompt(Prompt::Planner, &[("tools", &tools)]));
        let prompt = if self.results.is_empty() { Prompt::Plan } else { Prompt::Replan };
        let question =
            self.fill(prompt, &[("max_steps", &max_steps), ("steps", or_none(&numbered(remaining)))]);
        let mut dialog = context.approach(&self.spec.planner, Some(&system), &question);
        for _ in 0..MOST_UNUSABLE_REPLIES {
            let round = context.ask(Purpose::Planner, dialog.request()).await?;
            let said = words(&round);
            if let Some((steps, was_repaired)) =
                read(&said).filter(|(steps, _)| steps.len() <= self.spec.max_steps)
            {
                if was_repaired {
                    context.runtime.note("repair", "the JSON of a plan was repaired".into());
                }
                return Ok(Ok(steps));
            }
            if matches!(round.reply().stop, Stop::CutOff | Stop::Refused) {
                return Ok(Err(Outcome::of_answer(round.reply()).ending));
            }
            dialog.push(&Message::assistant(or_none(&as_sent_on(&round))));
            dialog.push(&Message::user(context.prompt(Prompt::BadPlan, &[("max_steps", &max_steps)])));
        }
        Ok(Err(Ending::Unanswered))
    }

    async fn is_approved(&self, steps: &[String]) -> Result<bool, Halt> {
        self.context.runtime.tools().approve(&format!("Carry out this plan?\n{}", numbered(steps))).await
    }

    /// Whether the step succeeded. It sees the results of earlier steps, but not their rounds.
    async fn run(&mut self, step: &str) -> Result<bool, Halt> {
        let (spec, max_rounds) = (&self.spec.step, self.spec.step_rounds);
        let mut session = RunningLoop::new(LoopContext {
            spec,
            history: &[],
            wraps_up: false,
            max_rounds,
            ..self.context
        })?;
        let said = self.context.history.iter().chain([self.input]);
        let job = Message::user_showing(said, self.fill(Prompt::Step, &[("step", step)]));
        let result = session.respond(Some(&job)).await;
        let report = match &result {
            Ok(outcome) if !outcome.ending.is_brake() => outcome.output.clone(),
            Ok(Outcome { ending, .. }) | Err(Halt::Brake(ending)) => {
                format!("FAILED: stopped ({ending})\n{}", session.findings())
            }
            Err(_) => String::new(),
        };
        self.results.push(format!("{}. {step}\n{}", self.results.len() + 1, report.trim()));
        result.map(|_| !reply_parser::admits_failure(&spoken(&report)))
    }

    async fn merge(&self, purpose: Purpose) -> Result<Outcome, Halt> {
        let (context, mut question) = (&self.context, self.fill(Prompt::Merge, &[]));
        if purpose == Purpose::WrapUp {
            question.extend(["\n\n", &context.prompt(Prompt::WrapUp, &[])]);
        }
        let own = Helper { model: context.spec.model.clone(), params: context.spec.params.clone() };
        Ok(Outcome::of_answer(
            context.consult(purpose, &own, context.spec.system.as_deref(), &question).await?.reply(),
        ))
    }

    fn fill(&self, prompt: Prompt, more: &[(&str, &str)]) -> String {
        let results = self.results.join("\n");
        self.context
            .prompt(prompt, &[&[("task", self.task.as_str()), ("results", or_none(&results))], more].concat())
    }
}

fn numbered(steps: &[String]) -> String {
    steps.iter().zip(1..).map(|(step, number)| format!("{number}. {step}")).collect::<Vec<_>>().join("\n")
}

/// The steps of the first plan in the text, and whether its JSON needed repair.
fn read(mut text: &str) -> Option<(Vec<String>, bool)> {
    loop {
        let start = text.find(['{', '['])?;
        let json = reply_parser::bracketed(&text[start..])?;
        // Repair would make a list of text out of "[draft]" in a sentence.
        if let Some(plan) = repair(json).ok().filter(|plan| !plan.was_damaged || json.contains(['"', '\'']))
            && let Some(steps) = steps_in(&plan.value)
        {
            return Some((steps, plan.was_damaged));
        }
        text = &text[start + json.len()..];
    }
}

fn steps_in(plan: &Value) -> Option<Vec<String>> {
    if let Some(inner) = ["steps", "plan", "步骤"].iter().find_map(|key| plan.get(key)) {
        return steps_in(inner);
    }
    let step = |step: &Value| match step {
        Value::String(text) if !text.trim().is_empty() => Some(text.trim().to_owned()),
        // Models name the fields of a step as they please, and the step's agent reads JSON well enough.
        Value::Object(fields) if !fields.is_empty() => Some(step.to_string()),
        _ => None,
    };
    plan.as_array()?.iter().map(step).collect()
}
