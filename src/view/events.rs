//! What happened between a trace's calls.

use serde::Serialize;

use crate::chat::{History, Request, Role, spoken};
use crate::report::trace_labels::adds_to;
use crate::report::trace_news::decoded;
use crate::trace::{Step, Trace};

#[derive(Serialize)]
pub struct Event {
    /// The page's style for it.
    kind: &'static str,
    label: String,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remark: Option<String>,
}

pub struct Events {
    /// Those before the first call, then those after each call.
    pub around_calls: Vec<Vec<Event>>,
    /// The trace's output, unless that was said last.
    pub answer: Option<String>,
}

impl Event {
    fn new(kind: &'static str, label: &str, text: &str) -> Self {
        Self { kind, label: label.replace('_', " "), text: text.into(), remark: None }
    }
}

impl Events {
    /// An input or an answer is left out if a round shows it.
    pub fn of(trace: &Trace) -> Self {
        let (mut around_calls, mut events, mut said) = (Vec::new(), Vec::new(), String::new());
        for (at, step) in trace.steps.iter().enumerate() {
            match step {
                Step::Model(call) => {
                    around_calls.push(std::mem::take(&mut events));
                    if call.purpose.is_round() {
                        let reply = call.exchange.received().map(|reply| &reply.message);
                        said = reply.map(|reply| reply.with_reasoning_apart().text()).unwrap_or_default();
                    }
                }
                Step::Turn(input) => {
                    let turn = trace.steps[at + 1..].iter().take_while(|step| !matches!(step, Step::Turn(_)));
                    let first = turn.filter_map(Step::round).next();
                    if !first.is_some_and(|round| ends_with_input(&round.request, input)) {
                        events.push(Event::new("user", "input", input));
                    }
                }
                Step::Answer(answer) if adds_to(&spoken(answer), &said) => {
                    said = spoken(answer).into_owned();
                    events.push(Event::new("assistant", "answer", &said));
                }
                Step::Note(note) => events.push(Event::new("caution", &note.kind, &note.text)),
                Step::Approval(approval) => events.push(Event {
                    remark: Some(format!("by {}", approval.by)),
                    ..Event::new(
                        "caution",
                        if approval.granted { "approved" } else { "denied" },
                        &approval.question,
                    )
                }),
                Step::Files(changes) => {
                    let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
                    events.push(Event::new("setting", "files", &paths.join("\n")));
                }
                Step::Answer(_)
                | Step::ToolStart(_)
                | Step::Tool(_)
                | Step::ToolList(_)
                | Step::Masked(_)
                | Step::Verdict(_)
                | Step::Work { .. } => {}
            }
        }
        around_calls.push(events);
        let output = trace.outcome.as_ref().map(|outcome| outcome.answer().into_owned());
        Self { around_calls, answer: output.filter(|output| adds_to(output, &said)) }
    }
}

/// Whether the messages after the request's last reply hold the input.
fn ends_with_input(request: &Request, input: &str) -> bool {
    let message = |item| decoded(request.model().protocol, item);
    let is_reply = |start: &History| {
        start
            .split_last()
            .is_some_and(|(item, _)| decoded(request.model().protocol, item).role == Role::Assistant)
    };
    let sent: String =
        request.history.since(is_reply).1.into_iter().map(|item| message(item).text()).collect();
    // An input of several parts is joined with line breaks that no message has.
    let [sent, input] = [&*sent, input].map(|text| text.split_whitespace().collect::<String>());
    sent.contains(&input)
}
