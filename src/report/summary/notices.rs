//! What a reader should know of a suite although it fails no gate.

use std::collections::BTreeMap;

use super::{Block, grouped, is_overview};
use crate::report::phrases::{self, name, plural, some_of};
use crate::report::text::{ACCENT, DIM, GOOD, WARN, one_line, safe};
use crate::report::{settling, weakening};
use crate::score::{
    CaseResult, CaseScore, Passes, RunScore, SinceBaseline, Standing, Status, SuiteScore, Trial,
    VariantResult, VariantScore, Verdict,
};
use crate::trace::{Ending, Note};

const LINES: usize = 10;
/// Kinds of note that only tell how a loop went about its work.
const ROUTINE: [&str; 7] = ["route", "hint", "repair", "reflect", "summary", "progress", "user"];

pub fn add(run: &RunScore, suite: &SuiteScore, blocks: &mut Vec<Block>) {
    blocks.extend(skipped(suite));
    let mut worth_accepting = !suite.removed_variants.is_empty();
    for (variant, score) in suite.variants() {
        let notices = VariantNotices {
            subject: phrases::subject(suite, variant),
            variant,
            score,
            is_overview: is_overview(run),
        };
        blocks.extend(notices.notes(&phrases::command("run", run, suite)));
        if !notices.is_overview || score.verdict != Verdict::Pass {
            blocks.extend(notices.brakes());
        }
        if run.gate {
            blocks.extend(notices.tolerated());
        } else {
            blocks.extend(notices.flaky_by_name());
        }
        if let Some(since) = &score.baseline {
            let before = blocks.len();
            blocks.extend(notices.to_accept(since));
            blocks.extend(notices.weakened(since));
            worth_accepting |= blocks.len() > before;
            blocks.extend(notices.cleared(since));
            blocks.extend(notices.changed(since));
        } else {
            worth_accepting |= run.gate && score.counts.total() > 0;
        }
    }
    let suite_name = name(&suite.result.name);
    if !suite.removed_variants.is_empty() {
        let heading = format!("{suite_name}: the baseline also has {}", some_of(&suite.removed_variants));
        blocks.push(Block::new("REMOVED", ACCENT, heading));
    }
    if worth_accepting && suite.scores.iter().all(|score| score.verdict == Verdict::Pass) {
        let lead =
            if suite.baseline.is_some() { "to update the baseline" } else { "no baseline yet; to write it" };
        let heading = format!("{suite_name}: {lead}: {}", phrases::command("accept", run, suite));
        blocks.push(Block::new("HINT", DIM, heading));
    }
}

/// One line for the failures that the baselines of several suites accept.
pub fn known_across(run: &RunScore) -> Option<Block> {
    let counts = run.suites.iter().map(|suite| {
        let cases = suite.variants().flat_map(|(variant, score)| variant.cases.iter().zip(&score.cases));
        (&suite.result.name, cases.filter(|case| is_known(*case)).count())
    });
    let counts: Vec<_> = counts.filter(|(_, count)| *count > 0).collect();
    let total = plural(counts.iter().map(|(_, count)| count).sum(), "case");
    let each = some_of(counts.iter().map(|(suite, count)| format!("{suite} {count}")));
    (is_overview(run) && !counts.is_empty())
        .then(|| Block::new("KNOWN", DIM, format!("{total} failing as in the baseline: {each}")))
}

/// A skip belongs to the case, so it is said once for all variants.
fn skipped(suite: &SuiteScore) -> Option<Block> {
    let cases = suite.result.variants.first()?.cases.iter();
    let reasons = grouped(cases.filter_map(|case| Some((case.skip.as_deref()?, &case.name))));
    let count: usize = reasons.iter().map(|(_, cases)| cases.len()).sum();
    let heading = format!("{}: {}", name(&suite.result.name), plural(count, "case"));
    let line = |(reason, cases)| format!("{}: {}", some_of::<&_>(cases), one_line(reason, 160));
    (count > 0).then(|| Block::new("SKIPPED", WARN, heading).list(reasons, 5 * LINES, line))
}

struct VariantNotices<'a> {
    subject: String,
    variant: &'a VariantResult,
    score: &'a VariantScore,
    is_overview: bool,
}

type ScoredCase<'a> = (&'a CaseResult, &'a CaseScore);

impl<'a> VariantNotices<'a> {
    fn cases(&self, wanted: impl Fn(ScoredCase<'_>) -> bool) -> Vec<ScoredCase<'a>> {
        self.variant.cases.iter().zip(&self.score.cases).filter(|case| wanted(*case)).collect()
    }

    fn notes(&self, command: &str) -> Vec<Block> {
        let notes = self.variant.cases.iter().flat_map(|case| {
            case.trials
                .iter()
                .flat_map(move |trial| trial.notes.iter().map(move |note| (&note.kind, (case, trial, note))))
        });
        let block = |(kind, notes): (&String, Vec<(&CaseResult, &Trial, &Note)>)| {
            let mut trials: Vec<&Trial> = notes.iter().map(|(_, trial, _)| *trial).collect();
            trials.dedup_by(|one, other| std::ptr::eq(*one, *other));
            let heading = format!("{}: {}", self.subject, note_heading(kind, &trials));
            if self.is_overview && matches!(kind.as_str(), "fault" | "fallback") {
                return Block::new("NOTE", ACCENT, heading);
            }
            let texts = grouped(notes.iter().map(|(case, _, note)| (&note.text, &case.name)));
            let holds_diff = matches!(kind.as_str(), "live-tool" | "rerecorded-tool");
            let mut block = Block::new("NOTE", ACCENT, heading).list(texts, LINES, |(text, mut cases)| {
                cases.dedup();
                let who = if let [case] = cases[..] { name(case) } else { plural(cases.len(), "case") };
                match holds_diff {
                    true => format!("{who}: {}", safe(text)),
                    false => format!("{who}: {}", one_line(text, 300)),
                }
            });
            block.lines = block.lines.iter().flat_map(|item| item.lines()).map(Into::into).collect();
            // A stale trial's own block gives the command.
            if kind == "live-tool" && trials.iter().all(|trial| trial.status != Status::Stale) {
                block.lines.push(format!("To record it: {command} --record --live-tools"));
            }
            block
        };
        let notes = notes.filter(|(kind, _)| !(self.is_overview && ROUTINE.contains(&kind.as_str())));
        // A stale trial's own block names its hosts.
        let notes =
            notes.filter(|(kind, (_, trial, _))| *kind != "refused-host" || trial.status != Status::Stale);
        grouped(notes).into_iter().map(block).collect()
    }

    fn brakes(&self) -> Option<Block> {
        let mut counts = BTreeMap::<Ending, usize>::new();
        let endings =
            self.variant.trials().filter(|trial| trial.status.is_measured()).filter_map(|trial| trial.ending);
        for ending in endings.filter(|ending| ending.is_brake()) {
            *counts.entry(ending).or_default() += 1;
        }
        let parts: Vec<_> = counts
            .iter()
            .map(|(ending, count)| format!("{} by `{ending}`", plural(*count, "trial")))
            .collect();
        (!parts.is_empty())
            .then(|| Block::new("STOPPED", WARN, format!("{}: {}", self.subject, parts.join(", "))))
    }

    /// Failures that the gate lets through, a line each.
    fn tolerated(&self) -> impl Iterator<Item = Block> {
        let fell = self.score.baseline.as_ref().is_some_and(|since| since.fall_p.is_some());
        let known = self.cases(|case| is_known(case) && !self.is_overview);
        let lower = self.cases(|(_, score)| score.standing == Standing::Lower && !fell);
        let flaky = self.cases(|(case, score)| match score.standing {
            Standing::Lower | Standing::Regressed(_) | Standing::Unmeasured => false,
            standing => standing == Standing::Flaky || is_mixed(case),
        });
        let lists = [
            ("KNOWN", DIM, "failing as in the baseline", known),
            ("FLAKY", WARN, "passing on some samples only", flaky),
            ("LOWER", WARN, "passing less often, within noise", lower),
            (
                "DRIFTED",
                WARN,
                "no longer passing, whatever the prompt",
                self.cases(|(_, score)| score.standing == Standing::Drifted),
            ),
        ];
        lists.into_iter().filter(|(.., cases)| !cases.is_empty()).map(|(label, style, what, cases)| {
            let heading = format!("{}: {} {what}", self.subject, plural(cases.len(), "case"));
            match self.is_overview {
                true => {
                    let names = some_of(cases.iter().map(|(case, _)| &case.name));
                    Block::new(label, style, format!("{heading}: {names}"))
                }
                false => Block::new(label, style, heading).list(cases, LINES, briefly),
            }
        })
    }

    fn flaky_by_name(&self) -> Option<Block> {
        let flaky = self.cases(|(case, _)| is_mixed(case));
        let names = some_of(flaky.iter().map(|(case, _)| &case.name));
        (!flaky.is_empty()).then(|| Block::new("FLAKY", WARN, format!("{}: {names}", self.subject)))
    }

    fn to_accept(&self, since: &SinceBaseline) -> Vec<Block> {
        let names = |cases: Vec<ScoredCase<'_>>| some_of(cases.iter().map(|(case, _)| &case.name));
        let renamed = self.variant.cases.iter().zip(&self.score.cases).filter_map(|(case, score)| {
            Some(format!("{} → {}", one_line(score.renamed_from.as_ref()?, 34), one_line(&case.name, 34)))
        });
        let is_new =
            |(_, score): ScoredCase<'_>| score.before.is_none() && score.standing == Standing::Passed;
        let lists = [
            ("IMPROVED", GOOD, names(self.cases(|(_, score)| score.standing == Standing::Improved))),
            ("NEW", ACCENT, names(self.cases(is_new))),
            ("RENAMED", ACCENT, some_of(renamed)),
            ("REMOVED", ACCENT, some_of(&since.removed)),
        ];
        let block = |(label, style, names)| Block::new(label, style, format!("{}: {names}", self.subject));
        lists.into_iter().filter(|(.., names)| !names.is_empty()).map(block).collect()
    }

    fn weakened(&self, since: &SinceBaseline) -> Option<Block> {
        let heading = format!("{}: the gate may be weaker than in the baseline", self.subject);
        let block =
            Block::new("WEAKER", WARN, heading).list(weakening::weakened(since), 5 * LINES, |line| line);
        (!block.lines.is_empty()).then_some(block)
    }

    fn cleared(&self, since: &SinceBaseline) -> impl Iterator<Item = Block> {
        // A rise that was never put to the test is not known to be noise.
        let sentences =
            if self.score.verdict == Verdict::Pass { settling::cleared(since) } else { Vec::new() };
        sentences
            .into_iter()
            .map(|sentence| Block::new("NOTE", ACCENT, format!("{}: {sentence}", self.subject)))
    }

    fn changed(&self, since: &SinceBaseline) -> Option<Block> {
        let mut parts: Vec<String> = Vec::new();
        for &what in &since.changed {
            parts.push(match (what, &self.variant.prompt_file) {
                ("prompt", Some(file)) => format!("the prompt ({})", name(file)),
                ("volatile", _) => "`volatile`".into(),
                ("model", _) => {
                    format!("the model ({} → {})", name(&since.variant), name(&self.variant.name))
                }
                _ => format!("the {what}"),
            });
        }
        let only = if parts.is_empty() { "only " } else { "" };
        parts.extend(since.versions.iter().map(|change| {
            let (before, after) = (some_of(&change.before), some_of(&change.after));
            format!("{only}the reported version of {} ({before} → {after})", name(&change.model))
        }));
        let heading = format!("{}, since the baseline: {}", self.subject, parts.join(", "));
        (!parts.is_empty()).then(|| Block::new("CHANGED", ACCENT, heading))
    }
}

fn is_known((case, score): ScoredCase<'_>) -> bool {
    score.standing == Standing::KnownFailure && !is_mixed(case)
}

fn is_mixed(case: &CaseResult) -> bool {
    case.passes().is_some_and(Passes::is_mixed)
}

fn briefly((case, score): ScoredCase<'_>) -> String {
    let learnt = score.learnt.as_ref().and_then(|learnt| settling::learnt(case, score, learnt));
    let passes = case.passes().filter(|passes| passes.trials > 1).map(|now| match score.before {
        Some(before) if before != now => format!(" ({before} → {now})"),
        _ => format!(" ({now})"),
    });
    let passes = learnt.map(|sentence| format!(" ({sentence})")).or(passes);
    let findings = || case.trials.iter().flat_map(|trial| &trial.findings);
    let finding =
        findings().find(|finding| score.new_failures.contains(&finding.check)).or(findings().next());
    let expected =
        finding.map(|finding| format!("{DIM}: expected {}{DIM:#}", one_line(&finding.expected, 80)));
    format!("{}{}{}", name(&case.name), passes.unwrap_or_default(), expected.unwrap_or_default())
}

fn note_heading(kind: &str, trials: &[&Trial]) -> String {
    let count = plural(trials.len(), "trial");
    match kind {
        "live-tool" => format!("a live tool differs from its recording in {count}"),
        "rerecorded-tool" => format!("a tool's new result was recorded in {count}"),
        "unwrapped-tool" => format!("a tool runs for real, even in a replay, in {count}"),
        "unrecorded-host" => format!("the program reached a host that is not recorded in {count}"),
        "refused-host" => format!("the program was refused a host in {count}"),
        "ignored-result" => format!("`volatile` ignores a tool's output in {count}"),
        "workspace" => format!("the workspace could not be read in {count}"),
        "unplayed" => format!("recorded rounds were not used in {count}"),
        "identical-requests" => format!("identical requests were sent at once in {count}"),
        "lost-sample" => format!("the program went on after a call failed in {count}"),
        "unknown-endpoint" => format!("rounds and tool calls may have gone unseen in {count}"),
        "unused-swap" => format!("a model swap changed nothing in {count}"),
        "adapted" => format!("a model did not get its request as written in {count}"),
        "timeout" => format!("the program ran out of time in {count}"),
        "fallback" => format!("a fallback answered in {count}"),
        "repair" => format!("a reply was repaired in {count}"),
        "route" => format!("a route was chosen in {count}"),
        "hint" => format!("the model was given a hint in {count}"),
        "reflect" => format!("revising stopped early in {count}"),
        "summary" => format!("a summary failed in {count}"),
        "progress" => format!("a progress score was missing in {count}"),
        "user" => format!("the simulated user ran out of turns in {count}"),
        "fault" => {
            let measured = || trials.iter().filter(|trial| trial.status.is_measured());
            let is_stopped = |trial: &&&Trial| trial.ending.is_some_and(Ending::is_brake);
            let stopped = measured().filter(is_stopped).count();
            let recovered =
                measured().filter(|trial| !is_stopped(trial) && trial.status == Status::Pass).count();
            let wrong = measured().count() - stopped - recovered;
            let wrong =
                if wrong > 0 { format!(", {wrong} answered but failed a check") } else { String::new() };
            format!("a fault was injected in {count}: {recovered} recovered, {stopped} stopped early{wrong}")
        }
        other => format!("{} in {count}", name(other)),
    }
}
