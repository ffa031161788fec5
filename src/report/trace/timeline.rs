//! One trace from start to end, with a line for each thing that happened.

use std::collections::HashMap;
use std::io::{self, Write};

use anstyle::Style;

use super::calls::{self, FirstCalls};
use super::labels::{self, SEPARATOR, spent};
use crate::chat::{Model, Part, Prices, spoken};
use crate::report::text::{ACCENT, BAD, BOLD, DIM, WARN, duration, one_line, plural, safe};
use crate::trace::{AgentName, Call, Figures, ModelCall, Outcome, Purpose, Step, Trace, insert_steps};
use crate::wire;

/// The columns that a message may fill; `show --round` has the rest.
const WIDTH: usize = 100;
const PLAIN: Style = Style::new();

pub fn trace_timeline(trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    write(trace, true, out)
}

pub(super) fn write(trace: &Trace, with_ending: bool, out: &mut dyn Write) -> io::Result<()> {
    let cut = heading(trace, out)?;
    let calls = trace.calls_by_round();
    let mut steps = trace.steps.clone();
    // A library's trace has no turns, nor has one that is still being recorded.
    if !steps.iter().any(|step| matches!(step, Step::Turn(_))) {
        let marks = wire::turns(&steps).marks.into_iter();
        insert_steps(&mut steps, marks.filter(|(_, mark)| matches!(mark, Step::Turn(_))));
    }
    let mut timeline = Timeline {
        out,
        shows_agents: trace.has_several_agents(),
        model: trace.rounds().next().map(|round| round.request.model()),
        number: 0,
        input_tokens: HashMap::new(),
        said: String::new(),
        made: FirstCalls::default(),
        cut,
    };
    if !calls[0].is_empty() {
        writeln!(timeline.out, "\n{BOLD}before round 1{BOLD:#}")?;
        timeline.calls(&calls[0], None)?;
    }
    for step in &steps {
        timeline.step(step, &calls)?;
    }
    if with_ending {
        timeline.end(trace.outcome.as_ref())?;
    }
    let Timeline { out, cut: cut @ 1.., .. } = timeline else { return Ok(()) };
    writeln!(
        out,
        "\n{DIM}({} cut short; `show` has it all with --round N or --json){DIM:#}",
        plural(cut, "line")
    )
}

/// Returns how many attributes it cut short.
fn heading(trace: &Trace, out: &mut dyn Write) -> io::Result<u64> {
    let header = &trace.header;
    let about = [labels::subject(header), labels::started(header).unwrap_or_default()];
    write!(out, "{BOLD}trace {}{BOLD:#}", safe(&header.id))?;
    for part in about.iter().filter(|part| !part.is_empty()) {
        write!(out, "{SEPARATOR}{}", one_line(part, 2 * WIDTH))?;
    }
    let figures = Figures::of(&trace.steps, &Prices::default());
    let mut totals: Vec<_> = figures.models.iter().map(|used| one_line(&used.priced_as(), WIDTH)).collect();
    totals.dedup();
    totals.retain(|model| !model.is_empty());
    totals.extend([
        plural(figures.rounds.calls, "round"),
        plural(figures.tool_calls, "tool call"),
        spent(figures.spent()),
    ]);
    totals.extend(figures.latency_ms.map(duration));
    writeln!(out, "\n{}", totals.join(SEPARATOR))?;
    for agent in &figures.agents {
        writeln!(out, "  {}{DIM}: {}{DIM:#}", one_line(&agent.name, WIDTH), labels::agent_figures(agent))?;
    }
    if let Some(apart) = labels::counted_apart(figures.overhead) {
        writeln!(out, "{DIM}{apart}{DIM:#}")?;
    }
    let mut cut = 0;
    for (name, value) in &header.attributes {
        let value = value.value();
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        cut += u64::from(labels::is_cut(&value, WIDTH));
        writeln!(out, "{DIM}{}:{DIM:#} {}", one_line(name, WIDTH), one_line(&value, WIDTH))?;
    }
    header.gaps.iter().try_for_each(|&gap| writeln!(out, "{WARN}lacks{WARN:#} {}", labels::gap(gap)))?;
    Ok(cut)
}

struct Timeline<'a> {
    out: &'a mut dyn Write,
    shows_agents: bool,
    model: Option<&'a Model>,
    number: usize,
    /// The size of each agent's latest request.
    input_tokens: HashMap<&'a Option<AgentName>, Option<u64>>,
    /// The model's last words, so that they are not shown twice.
    said: String,
    made: FirstCalls<'a>,
    cut: u64,
}

impl<'a> Timeline<'a> {
    fn fitted(&mut self, text: &str) -> String {
        self.cut += u64::from(labels::is_cut(text, WIDTH));
        one_line(text, WIDTH)
    }

    fn line(&mut self, style: Style, label: &str, text: &str, remark: &str) -> io::Result<()> {
        let text = self.fitted(text);
        writeln!(self.out, "  {style}{label:<7}{style:#} {text}{remark}")
    }

    fn step(&mut self, step: &'a Step, calls: &[Vec<Call<'a>>]) -> io::Result<()> {
        match step {
            Step::Turn(input) => self.user(input),
            Step::Model(round) if round.purpose.is_round() => {
                self.round(round)?;
                self.calls(&calls[self.number], round.agent.as_deref())
            }
            Step::Model(call) if call.purpose == Purpose::Http && call.failure().is_none() => {
                writeln!(self.out, "  {DIM}{:<7} {}{DIM:#}", "asks", labels::figures(call, None))
            }
            Step::Model(round) => {
                let model = labels::undecoded(round).unwrap_or_else(|| round.request.model().to_string());
                let model = one_line(&model, WIDTH);
                let about =
                    [round.purpose.to_string().replace('_', " "), model, labels::figures(round, None)];
                writeln!(self.out, "\n{DIM}{}{DIM:#}", about.join(SEPARATOR))?;
                self.reply(round).map(drop)
            }
            Step::Approval(approval) => {
                let (style, label) = if approval.granted { (PLAIN, "granted") } else { (WARN, "denied") };
                self.line(style, label, &approval.question, &remark(DIM, &format!("by {}", approval.by)))
            }
            Step::Note(note) => self.line(WARN, "note", &format!("{}: {}", note.kind, note.text), ""),
            Step::Files(changes) => {
                let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
                self.line(DIM, "files", &paths.join(", "), &remark(DIM, &format!("{} changed", paths.len())))
            }
            Step::Answer(answer) => self.answer(answer),
            Step::ToolStart(_)
            | Step::Tool(_)
            | Step::ToolList(_)
            | Step::Masked(_)
            | Step::Verdict(_)
            | Step::Work { .. } => Ok(()),
        }
    }

    fn user(&mut self, input: &str) -> io::Result<()> {
        let input = self.fitted(input);
        writeln!(self.out, "\n{ACCENT}{:<9}{ACCENT:#} {input}", "user")
    }

    fn answer(&mut self, answer: &str) -> io::Result<()> {
        let answer = &*spoken(answer);
        if !labels::adds_to(answer, &self.said) {
            return Ok(());
        }
        answer.clone_into(&mut self.said);
        self.line(ACCENT, "answer", answer, "")
    }

    fn round(&mut self, round: &'a ModelCall) -> io::Result<()> {
        let model = round.request.model();
        self.number += 1;
        let mut about = Vec::from_iter(
            round.agent.as_deref().filter(|_| self.shows_agents).map(|name| one_line(name, WIDTH)),
        );
        // A planner's or a critic's context is not the agent's, so it shows no growth.
        let is_agent = round.purpose == Purpose::Agent;
        if !is_agent {
            about.push(round.purpose.to_string());
        }
        if self.model.replace(model) != Some(model) {
            about.push(one_line(&model.to_string(), WIDTH));
        }
        about.push(labels::figures(
            round,
            self.input_tokens.get(&round.agent).copied().flatten().filter(|_| is_agent),
        ));
        if is_agent && !round.was_declined() {
            self.input_tokens.insert(&round.agent, round.usage().map(|usage| usage.input));
        }
        let title = format!("round {}", self.number);
        writeln!(self.out, "\n{BOLD}{title:<9}{BOLD:#} {DIM}{}{DIM:#}", about.join(SEPARATOR))?;
        self.said = self.reply(round)?;
        Ok(())
    }

    /// Returns the text of the reply.
    fn reply(&mut self, round: &ModelCall) -> io::Result<String> {
        for attempt in &round.exchange.attempts {
            self.line(
                WARN,
                "retried",
                &attempt.failure.message,
                &remark(DIM, &duration(attempt.latency_ms)),
            )?;
        }
        let message = round.exchange.received().map(|reply| reply.message.with_reasoning_apart());
        for part in message.iter().flat_map(|message| &message.parts) {
            match part {
                Part::Reasoning(thought) if !thought.trim().is_empty() => {
                    self.line(DIM, "thought", thought, "")?
                }
                Part::Refusal(refusal) => self.line(BAD, "refusal", refusal, "")?,
                Part::Other(block) => self.line(DIM, "other", block.as_str(), "")?,
                Part::Image(url) => self.line(DIM, "image", url, "")?,
                Part::Pdf { name, base64 } => {
                    self.line(DIM, "file", &crate::report::text::pdf(name, base64), "")?
                }
                _ => {}
            }
        }
        let said = message.map(|message| message.text()).unwrap_or_default();
        if !said.trim().is_empty() {
            self.line(PLAIN, if round.reply().is_some() { "says" } else { "partial" }, &said, "")?;
        }
        if let Some(reason) = labels::unusual_stop(round) {
            self.line(WARN, "stop", reason, "")?;
        }
        for other in round.exchange.received().iter().flat_map(|reply| &reply.other_choices) {
            self.line(DIM, "or", &other.text(), "")?;
        }
        if round.streams_without_usage() {
            self.line(WARN, "usage", labels::NO_USAGE[0], &remark(DIM, labels::NO_USAGE[1]))?;
        }
        if let Err(failure) = &round.exchange.result {
            self.line(BAD, "error", &failure.message, "")?;
        }
        Ok(said)
    }

    fn calls(&mut self, calls: &[Call<'a>], agent: Option<&'a str>) -> io::Result<()> {
        for made @ &Call { call, run, .. } in calls {
            let repeat = self.made.add(agent, made).map(|first| remark(WARN, &calls::repeats(first)));
            let asked = format!("{} {}", call.name, calls::arguments(call));
            self.line(ACCENT, "calls", &asked, &repeat.unwrap_or_default())?;
            let Some(run) = run else {
                self.line(DIM, "result", "none recorded", "")?;
                continue;
            };
            let remarks: String = calls::remarks(run).map(|(style, text)| remark(style, &text)).collect();
            let (style, label) = if calls::has_failed(run) { (BAD, "error") } else { (DIM, "result") };
            self.line(style, label, &run.result, &remarks)?;
        }
        Ok(())
    }

    fn end(&mut self, outcome: Option<&Outcome>) -> io::Result<()> {
        let (style, ending) = labels::ending(outcome.map(|outcome| outcome.ending));
        writeln!(self.out, "\n{BOLD}{:<9}{BOLD:#} {style}{ending}{style:#}", "ending")?;
        let Some(outcome) = outcome else { return Ok(()) };
        self.answer(&outcome.output)?;
        for (label, text) in
            [("error", outcome.error.as_deref().unwrap_or_default()), ("stderr", &outcome.stderr)]
        {
            for (index, line) in text.lines().enumerate() {
                writeln!(
                    self.out,
                    "  {BAD}{:<7}{BAD:#} {}",
                    if index == 0 { label } else { "" },
                    safe(line)
                )?;
            }
        }
        Ok(())
    }
}

fn remark(style: Style, text: &str) -> String {
    format!("  {style}({}){style:#}", one_line(text, WIDTH))
}
