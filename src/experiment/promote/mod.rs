//! Turns traces into a regression case.

mod case;
mod case_source;
mod files;
mod new_suite;
mod personal_data;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use personal_data::{Personal, Replacement};

use self::case::{CaseDraft, Declared};
use self::case_source::CaseSource;
use self::files::Files;
use self::personal_data::Anonymiser;
use super::ExperimentError;
use crate::chat::Message;
use crate::matching::{Keys, Masks, Rules};
use crate::run::{Pick, TrialRunner};
use crate::runtime::Halt;
use crate::suite::{self, Overrides, Suite};
use crate::trace::{Gap, ModelCall, Source, Step, Trace};
use crate::upstream::{Endpoints, Environment};
use crate::yaml;

const LONGEST_QUOTE: usize = 80;

pub struct PromoteOptions<'a> {
    /// The suite's file, which need not exist.
    pub to: &'a Path,
    /// Make a one-round case of this round, counted across the traces.
    pub round: Option<usize>,
    pub name: Option<&'a str>,
    /// A new suite's model, in place of the trace's.
    pub model: Option<&'a str>,
    /// The suite that recorded the trace, for a new suite's provider and price.
    pub source: Option<&'a Suite>,
    pub keep_personal: bool,
    /// Its secrets are kept out of the suite.
    pub environment: &'a Environment,
}

/// A suite's new text, which is known to load. Write it and its files, then [`Self::record`].
pub struct Promotion {
    pub text: String,
    /// The images and PDFs that the new case names.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    pub case: String,
    pub is_new_suite: bool,
    pub replacements: Vec<Replacement>,
    pub warnings: Vec<String>,
    path: PathBuf,
    /// The rounds to make a recording from, or why there are none.
    rounds: Result<Vec<ModelCall>, &'static str>,
}

impl Promotion {
    /// `traces` are one trace, or one conversation's with the oldest first. No file changes.
    pub fn draft(mut traces: Vec<Trace>, options: &PromoteOptions<'_>) -> Result<Self, ExperimentError> {
        let path = options.to;
        let in_file = |why: String| format!("{}: {why}", path.display());
        let existing = read_existing(path).map_err(in_file)?;
        if existing.is_some() && options.model.is_some() {
            return Err(
                in_file("this suite exists and has its own model; --model is for a new one".into()).into()
            );
        }
        let mut anonymiser = Anonymiser::default();
        if !options.keep_personal {
            traces = traces.into_iter().map(|trace| anonymiser.trace(trace)).collect::<Result<_, _>>()?;
        }
        let before = existing.as_ref().and_then(|_| suite::load(path, &Overrides::default()).ok());
        // A trace may be older than a rule that finds one of its secrets.
        let masker = suite::masker(before.as_ref(), &Endpoints::default(), options.environment);
        let mut masks = Masks::new(Arc::new(Rules::new(masker, Vec::new())));
        traces.iter_mut().for_each(|trace| _ = masks.trace(trace));
        let (observed, default_name, origin) = choose(&traces, options.round)?;
        let name = options.name.map_or(default_name, |name| name.trim().to_owned());
        let is_rebuilt = traces.iter().any(|trace| trace.header.gaps.contains(&Gap::WireForm));

        let mut warnings = Vec::new();
        let (text, declared) = match &existing {
            None => {
                let suite = new_suite::describe(&observed, is_rebuilt, options.model, options.source)?;
                warnings = suite.warnings;
                (suite.text, Declared { tools: suite.tools, is_program: false })
            }
            Some(text) => {
                if before.iter().flat_map(|suite| &suite.cases).any(|case| *case.name == name) {
                    return Err(in_file(format!(
                        "there is already a case named `{name}`; give another with --name"
                    ))
                    .into());
                }
                (text.clone(), declared_tools(path, text)?)
            }
        };
        let with_case = |files: &mut Files| {
            let case = CaseDraft::of(&observed, &name, &origin, &declared, files);
            yaml::append_item(&text, "cases", &case).map(|text| (text, case)).map_err(in_file)
        };
        let (whole, _) = with_case(&mut Files { are_inline: true, ..Files::default() })?;
        verify(path, &whole, before.as_ref(), &observed, &name)?;
        let mut files = Files::default();
        let (text, case) = with_case(&mut files)?;
        warnings.extend(case.warnings);
        // A built-in loop adds its own messages again.
        let is_programs =
            traces.iter().all(|trace| matches!(trace.header.source, Source::Import(_) | Source::Proxy));
        if let Some(lost) = observed.lost_words().filter(|_| is_programs) {
            let words = yaml::flow(&crate::chat::excerpt(&lost, LONGEST_QUOTE).as_ref().into());
            warnings.push(format!(
                "the case lacks what the model was sent beside the user's turns, such as {words}"
            ));
        }
        let lacks = |gap| traces.iter().any(|trace| trace.header.gaps.contains(&gap));
        if lacks(Gap::Inputs) || lacks(Gap::Replies) {
            warnings.push(
                "the trace lacks a part of its messages, which `show` names, and so may the case".into(),
            );
        }

        let rounds = match existing {
            Some(_) => Err("it runs this suite's own agent"),
            None if is_rebuilt => Err("the trace does not hold the exact requests"),
            None if lacks(Gap::Replies) => Err("the trace does not hold every reply"),
            None => Ok(observed.rounds),
        };
        let mut replacements = anonymiser.into_replacements();
        replacements.retain(|replacement| rounds.is_ok() || text.contains(&replacement.stand_in));
        Ok(Self {
            text,
            files: files
                .contents
                .into_iter()
                .map(|(file, bytes)| (path.with_file_name(file), bytes))
                .collect(),
            case: name,
            is_new_suite: existing.is_none(),
            replacements,
            warnings,
            path: path.to_owned(),
            rounds,
        })
    }

    /// Gives the written suite its recording, as far as the trace answers what the suite asks. Returns
    /// why the case still needs `--record`, if it does.
    pub async fn record(&mut self) -> Result<Option<String>, ExperimentError> {
        let rounds = match &mut self.rounds {
            Ok(rounds) => std::mem::take(rounds),
            Err(why) => return Ok(Some((*why).to_owned())),
        };
        // A failed call is left out: the agent sent it again, or it ended the run unmeasured.
        let steps = rounds.into_iter().filter(ModelCall::replays).map(|round| Step::Model(Arc::new(round)));
        let source = Trace { steps: steps.collect(), ..Trace::default() };
        let (suite, only) =
            (suite::load(&self.path, &Overrides::default())?, Pick { variant: 0, case: 0, trial: 1 });
        let (trace, halt) = TrialRunner::adopt(suite, only, source.clone()).await?;
        let mut keys = Keys::new(Arc::default());
        let mut pairs = source.exchanges().zip(trace.exchanges());
        if pairs.any(|(old, new)| keys.request(&old.request) != keys.request(&new.request)) {
            self.warnings.push("the suite sends the trace's messages, tools and parameters in a different form than its program did; `run --rerecord` records it again".into());
        }
        let why = halt.map(|halt| match halt {
            Halt::Stale(stale) => format!(
                "in round {} the suite's request differs from the trace's in {}",
                stale.round, stale.difference.subject
            ),
            Halt::Missing(None) => "the trace ends before the suite's agent does".into(),
            halt => halt.to_string(),
        });
        Ok(why.or(trace.outcome.as_ref().and_then(|outcome| outcome.error.clone())))
    }
}

/// `None` for a file that is absent or blank.
fn read_existing(path: &Path) -> Result<Option<String>, String> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(Some(text).filter(|text| !text.trim_start_matches('\u{feff}').trim().is_empty())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == ErrorKind::InvalidData => {
            Err("a case can be added only to UTF-8 text; save it as UTF-8".into())
        }
        Err(error) => Err(error.to_string()),
    }
}

/// The incident, a name for its case, and where it comes from in words.
fn choose(traces: &[Trace], round: Option<usize>) -> Result<(CaseSource, String, String), ExperimentError> {
    let short =
        |trace: &Trace| trace.id().chars().filter(char::is_ascii_alphanumeric).take(12).collect::<String>();
    let (first, later) = traces.split_first().ok_or_else(|| "there is no trace to promote".to_owned())?;
    let Some(mut number) = round else {
        let more = if later.is_empty() { "" } else { " and the rest of its conversation" };
        let id = short(first);
        return Ok((CaseSource::of_traces(traces)?, format!("trace-{id}"), format!("trace {id}{more}")));
    };
    let mut trace = first;
    for next in later {
        let held = trace.rounds().count();
        if number > held {
            (trace, number) = (next, number - held);
        } else {
            break;
        }
    }
    let id = short(trace);
    Ok((
        CaseSource::of_round(trace, number)?,
        format!("trace-{id}-round-{number}"),
        format!("round {number} of trace {id}"),
    ))
}

/// Loads `text` as if it were the file at `path`.
fn load_draft(path: &Path, text: &str) -> Result<Suite, String> {
    suite::check_path(path).map_err(|error| error.to_string())?;
    let absolute = std::path::absolute(path).map_err(|error| error.to_string())?;
    // A new suite names no other file, so it can be tried before its folder exists.
    let folder =
        absolute.parent().filter(|folder| folder.is_dir()).map_or_else(std::env::temp_dir, Path::to_owned);
    let draft = tempfile::Builder::new().prefix(".promote-").suffix(".yaml").tempfile_in(folder);
    let draft = draft.and_then(|mut draft| draft.write_all(text.as_bytes()).map(|()| draft));
    let draft = draft.map_err(|error| format!("{}: cannot write beside it: {error}", path.display()))?;
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    suite::load(draft.path(), &Overrides::default())
        .map_err(|error| error.to_string().replace(&name(draft.path()), &name(path)))
}

/// The tools that every case of the suite has.
fn declared_tools(path: &Path, text: &str) -> Result<Declared, ExperimentError> {
    let with_probe =
        yaml::append_item(text, "cases", &CaseDraft::probe()).and_then(|text| load_draft(path, &text));
    // The file's own mistake, if it has one, is the better message.
    let suite = with_probe.map_err(|why| {
        suite::load(path, &Overrides::default()).err().map_or(why, |error| error.to_string())
    })?;
    let has_loops = suite.variants.iter().any(|variant| variant.agent.program().is_none());
    let tools = suite.cases.last().map(|probe| probe.tools.schemas().to_vec()).unwrap_or_default();
    Ok(Declared { tools, is_program: !has_loops })
}

/// The text must load, with the old cases as they were and the new one as it happened.
fn verify(
    path: &Path,
    text: &str,
    before: Option<&Suite>,
    observed: &CaseSource,
    name: &str,
) -> Result<(), String> {
    let left_alone =
        |why: &str| format!("{} was left as it is, because with the new case {why}", path.display());
    let after = load_draft(path, text).map_err(|why| left_alone(&format!("it would not load:\n{why}")))?;
    let (added, kept) = after.cases.split_last().ok_or_else(|| left_alone("it would have no cases"))?;
    let content = |case: &suite::Case| {
        (
            case.name.clone(),
            case.task.clone(),
            case.setup,
            case.checks.iter().map(|check| check.digest).collect::<Vec<_>>(),
        )
    };
    let are_kept = before.is_none_or(|before| before.cases.iter().map(content).eq(kept.iter().map(content)));
    // Beside an image, a text of nothing but space is left out.
    let words = |text: String| text.split_whitespace().collect::<String>();
    let are_same = |(read, said): (Message, &Message)| match said.has_attachments() {
        true => words(read.text()) == words(said.text()),
        false => read == Message::user(said.text()),
    };
    let is_as_said = added.task.turns.len() == observed.turns.len()
        && added.task.messages().zip(&observed.turns).all(are_same);
    match are_kept && *added.name == *name && is_as_said {
        true => Ok(()),
        false => Err(left_alone(
            "some case would not read as it should; promote into a new suite and copy the case over",
        )),
    }
}
