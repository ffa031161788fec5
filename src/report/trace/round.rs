//! All that one round sent and received.

use std::io::{self, Write};

use anstyle::Style;

use super::context::RoundInContext;
use super::labels::{self, SEPARATOR};
use super::news::{Fate, Novelty, SettingEdits};
use crate::chat::{Message, Part, Request, Role};
use crate::report::text::{ACCENT, BAD, BOLD, DIM, WARN, count, diff_line, duration, one_line, safe};
use crate::trace::{Call, ModelCall, Purpose, Trace};
use crate::wire::{self, Prompt};

const TITLE_WIDTH: usize = 200;

/// Round `number`, from 1, uncut. One that the trace lacks is an `InvalidInput` error, worded for the user.
pub fn trace_round(trace: &Trace, number: usize, out: &mut dyn Write) -> io::Result<()> {
    let context = RoundInContext::of(trace, number)?;
    let round = context.round;
    let mut about = vec![format!("trace {}", trace.id()), round.request.model().to_string()];
    about.extend((round.purpose != Purpose::Agent).then(|| round.purpose.to_string()));
    let about = one_line(&about.join(SEPARATOR), TITLE_WIDTH);
    writeln!(out, "{BOLD}round {number} of {}{BOLD:#}{SEPARATOR}{about}", context.total)?;
    let input_before =
        context.follows.and_then(|(_, earlier)| earlier.reply()?.usage).map(|usage| usage.input);
    writeln!(out, "{}", labels::figures(round, input_before))?;
    for &gap in &trace.header.gaps {
        writeln!(out, "{WARN}lacks{WARN:#} {}", labels::gap(gap))?;
    }
    sent(&context, number == 1, out)?;
    received(round, out)?;
    if !context.calls.is_empty() {
        rule("tool results", out)?;
    }
    for Call { call, run, .. } in &context.calls {
        match run {
            Some(run) => part(&Part::ToolResult(call.result(&run.result, run.is_error)), "tool", out)?,
            None => {
                block(DIM, &format!("no result is recorded for {}", named(&call.name, &call.id)), "", out)?
            }
        }
    }
    Ok(())
}

fn sent(context: &RoundInContext<'_>, is_first: bool, out: &mut dyn Write) -> io::Result<()> {
    let (prompt, request) = (&context.prompt, &context.round.request);
    let head = request.head();
    rule(format!("sent: {} {}", head.method, head.path).trim_end_matches([' ', ':']), out)?;
    if let Some(adapted) = &context.round.exchange.adapted {
        block(
            WARN,
            &format!("{}; --raw shows the result", labels::adapted(adapted)),
            &adapted.losses.join("\n"),
            out,
        )?;
    }
    let before = context.follows.map(|(since, earlier)| (since, settings(&earlier.request)));
    let edited = context.follows.map(|(_, earlier)| SettingEdits::between(&earlier.request, request));
    let SettingEdits { system, tools } = edited.unwrap_or_default();
    let edited = [Vec::new(), Vec::new(), tools, system];
    for (at, (title, text)) in settings(request).iter().enumerate() {
        match &before {
            Some((since, before)) if before[at].1 != *text => {
                block(WARN, &format!("{title} (changed since round {since})"), text, out)?;
                edited[at].iter().try_for_each(|line| writeln!(out, "{}", diff_line(line)))?;
            }
            _ if text.is_empty() => {}
            _ => block(ACCENT, title, text, out)?,
        }
    }
    if let Some(body) = &head.other_body {
        block(ACCENT, "body", &labels::body(body), out)?;
    }
    let (resent, new) = prompt.messages.split_at(context.resent);
    resent.iter().try_for_each(|sent| message(sent, out))?;
    edits(context, out)?;
    if !is_first && !prompt.messages.is_empty() {
        rule(
            if new.is_empty() { "no message is new in this round" } else { "sent, and new in this round" },
            out,
        )?;
    }
    new.iter().try_for_each(|sent| message(sent, out))
}

/// All that a request holds beside its messages, each with its title.
fn settings(request: &Request) -> [(&'static str, String); 4] {
    let Prompt { params, stream, tools, system, .. } = wire::decode_request(request);
    let params = params.iter().map(|(name, value)| format!("{name}: {value}\n"));
    let tools =
        tools.iter().map(|tool| format!("{}: {}\n  {}\n", tool.name, tool.description, tool.parameters));
    [
        ("headers", labels::headers(request.head())),
        ("parameters", params.chain(stream.then(|| "stream: true".to_owned())).collect()),
        ("tools", tools.collect()),
        ("system", system.unwrap_or_default()),
    ]
}

/// What the program did to the messages that it had sent before.
fn edits(context: &RoundInContext<'_>, out: &mut dyn Write) -> io::Result<()> {
    let Some((since, _)) = context.follows else { return Ok(()) };
    for same in context.edits.chunk_by(|(one, _), (next, _)| one.fate == next.fate) {
        let fate = match same[0].0.fate {
            Fate::New | Fate::Echo => "put in among those",
            Fate::Changed => "changed among those",
            Fate::Moved => "moved among those",
            Fate::Gone => "no longer sent",
        };
        rule(&format!("{fate}, since round {since}"), out)?;
        for (Novelty { lines, .. }, edited) in same {
            if lines.is_empty() {
                message(edited, out)?;
            } else {
                writeln!(out, "{ACCENT}{}{ACCENT:#}", role_name(edited.role))?;
                lines.iter().try_for_each(|line| writeln!(out, "  {}", diff_line(line)))?;
            }
        }
    }
    Ok(())
}

fn received(round: &ModelCall, out: &mut dyn Write) -> io::Result<()> {
    let exchange = &round.exchange;
    let about =
        exchange.received().map(|reply| [&reply.model, &reply.stop_reason]).into_iter().flatten().flatten();
    let about = about.map(String::as_str).collect::<Vec<_>>().join(SEPARATOR);
    rule(&if about.is_empty() { "received".to_owned() } else { format!("received: {about}") }, out)?;
    for (index, attempt) in exchange.attempts.iter().enumerate() {
        let title = format!("attempt {} failed after {}", index + 1, duration(attempt.latency_ms));
        block(WARN, &title, &attempt.failure.message, out)?;
    }
    if let Some(reply) = exchange.received() {
        message(&reply.message, out)?;
        for other in &reply.other_choices {
            rule("another choice", out)?;
            message(other, out)?;
        }
    }
    if let Some(reason) = labels::unusual_stop(round) {
        block(WARN, reason, "", out)?;
    }
    if let Err(failure) = &exchange.result {
        block(BAD, "error", &failure.message, out)?;
        if let Some(response) = labels::unread_response(round) {
            block(BAD, &format!("HTTP {}", response.status), &labels::body(&response.body), out)?;
        }
    }
    Ok(())
}

fn role_name(role: Role) -> &'static str {
    match role {
        Role::System => "system",
        Role::User => "user",
        Role::Assistant => "assistant",
        Role::Tool => "tool",
    }
}

fn message(message: &Message, out: &mut dyn Write) -> io::Result<()> {
    let role = role_name(message.role);
    let message = message.with_reasoning_apart();
    if message.parts.is_empty() {
        return block(ACCENT, &format!("{role} (empty)"), "", out);
    }
    message.parts.iter().try_for_each(|each| part(each, role, out))
}

fn part(part: &Part, role: &str, out: &mut dyn Write) -> io::Result<()> {
    match part {
        Part::Text(text) => block(ACCENT, role, text, out),
        Part::Reasoning(text) => block(DIM, &format!("{role} thinks"), text, out),
        Part::Refusal(text) => block(BAD, &format!("{role} refuses"), text, out),
        Part::Other(json) => block(DIM, &format!("{role} block"), json.as_str(), out),
        Part::Image(url) => {
            let inline = url.split_once(',').filter(|_| url.starts_with("data:"));
            let shown =
                inline.map(|(kind, data)| format!("{kind},… ({} characters)", count(data.len() as u64)));
            block(ACCENT, &format!("{role} image"), shown.as_ref().unwrap_or(url), out)
        }
        Part::Pdf { name, base64 } => {
            block(ACCENT, &format!("{role} file"), &crate::report::text::pdf(name, base64), out)
        }
        Part::ToolCall(call) => {
            block(ACCENT, &format!("{role} calls {}", named(&call.name, &call.id)), &call.arguments, out)
        }
        Part::ToolResult(result) => {
            let (style, what) = if result.is_error { (BAD, "error") } else { (ACCENT, "result") };
            block(style, &format!("tool {what} {}", named(&result.name, &result.id)), &result.content, out)
        }
    }
}

fn named(name: &str, id: &str) -> String {
    if id.is_empty() { name.to_owned() } else { format!("{name} [{id}]") }
}

fn rule(title: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "\n{BOLD}── {} ──{BOLD:#}", one_line(title, TITLE_WIDTH))
}

/// The text is indented, so that none of it can pass for a title.
fn block(style: Style, title: &str, text: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{style}{}{style:#}", one_line(title, TITLE_WIDTH))?;
    safe(text).lines().try_for_each(|line| writeln!(out, "{}{line}", if line.is_empty() { "" } else { "  " }))
}
