//! The `reflect` loop: write a draft, have it criticised, and rewrite it.

use super::conversation::Respond;
use super::loop_context::{LoopContext, as_sent_on};
use super::prompts::or_none;
use super::running_loop::RunningLoop;
use super::stall_detector::Plateau;
use super::{Prompt, Reflect, reply_parser, transcript};
use crate::chat::{Message, spoken};
use crate::runtime::Halt;
use crate::trace::{Ending, Outcome, Purpose};

pub(super) async fn turn(context: LoopContext<'_>, spec: &Reflect, input: &Message) -> Result<Outcome, Halt> {
    let mut writer = RunningLoop::new(LoopContext { spec: &spec.draft, ..context })?;
    let mut draft = writer.respond(Some(input)).await?;
    if draft.ending != Ending::Answered {
        return Ok(draft);
    }
    // From here on there is an answer to give, so a spent budget needs no last round.
    writer.context.wraps_up = false;
    match improve(context, spec, input, writer, &mut draft.output).await {
        Ok(ending) | Err(Halt::Brake(ending)) => Ok(Outcome { ending, ..draft }),
        Err(halt) => Err(halt),
    }
}

/// Keeps the answer to return in `draft`, even if it stops early.
async fn improve(
    context: LoopContext<'_>,
    spec: &Reflect,
    input: &Message,
    mut writer: RunningLoop<'_>,
    draft: &mut String,
) -> Result<Ending, Halt> {
    let (mut scores, mut best) = (Plateau::default(), draft.clone());
    for _ in 0..spec.max_rewrites {
        let shortfalls = match &spec.until {
            Some(standard) => Some(standard.shortfalls(context.runtime, draft).await.map_err(Halt::Error)?),
            None => None,
        };
        if shortfalls.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Ending::Answered);
        }
        let task = format!("{}\n{}", transcript::task(context.history, input), writer.findings());
        let review = review(&context, spec, task.trim_end(), draft).await?;
        let problems = match (is_approval(&spoken(&review)), shortfalls) {
            (true, None) => return Ok(Ending::Answered),
            (true, Some(shortfalls)) => shortfalls.join("\n"),
            (false, _) => review,
        };
        if reply_parser::score(&spoken(&problems)).is_some_and(|score| scores.rises(score)) {
            best.clone_from(draft);
        } else if scores.is_flat() {
            context.runtime.note("reflect", "the score stopped rising, so the best draft stands".into());
            *draft = best;
            return Ok(Ending::Answered);
        }
        let request = Message::user(context.prompt(Prompt::Rewrite, &[("problems", &problems)]));
        let rewritten = match &spec.rewrite {
            None => writer.respond(Some(&request)).await?,
            Some(spec) => {
                let asked =
                    Message::user_showing(context.history.iter().chain([input]), task.trim_end().into());
                let said = [asked, Message::assistant(or_none(draft))];
                let mut rewriter =
                    RunningLoop::new(LoopContext { spec, history: &said, wraps_up: false, ..context })?;
                rewriter.respond(Some(&request)).await?
            }
        };
        if rewritten.ending != Ending::Answered {
            return Ok(rewritten.ending);
        }
        *draft = rewritten.output;
    }
    Ok(Ending::Answered)
}

async fn review(context: &LoopContext<'_>, spec: &Reflect, task: &str, draft: &str) -> Result<String, Halt> {
    let system = context.prompt(Prompt::Critic, &[]);
    let question = context.prompt(Prompt::Review, &[("task", task), ("draft", draft)]);
    let round = context.consult(Purpose::Critic, &spec.critic, Some(&system), &question).await?;
    match (as_sent_on(&round), Outcome::of_answer(round.reply()).ending) {
        (said, ending) if spoken(&said).is_empty() && ending.is_brake() => Err(Halt::Brake(ending)),
        (said, _) => Ok(said),
    }
}

/// A critic that lists no problem leaves nothing to rewrite.
fn is_approval(review: &str) -> bool {
    review.is_empty()
        || ["approved", "通过"]
            .into_iter()
            .any(|word| reply_parser::label(review, [word].into_iter()).is_some())
}
