//! Picks the values that a matcher tests.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;
use serde_json_path::JsonPath;

use super::matcher::Found;
use super::scope::Scope;
use super::verdict::{Claim, listed, quoted};
use super::{Matcher, file};
use crate::chat::{ToolCall, excerpt};
use crate::trace::{Ending, NO_RESULT, NOT_APPROVED, ToolOrigin, ToolRun};

#[derive(Clone, Debug, Default)]
pub struct Selector {
    pub source: Source,
    pub path: Option<Arc<JsonPath>>,
    /// Every value must match, where one would otherwise do.
    pub every: bool,
}

#[derive(Clone, Debug, Default)]
pub enum Source {
    #[default]
    Answer,
    /// Those of each call to the named tool.
    Arguments(Box<str>),
    Result(Box<str>),
    /// The text at this path in the workspace.
    File(Box<str>),
}

pub struct Matches<'a> {
    selector: &'a Selector,
    matcher: &'a Matcher,
    found: Vec<Found<'a>>,
    /// Why a source gave no value.
    lacking: Vec<String>,
    /// Whether a call has a result that the trace does not hold.
    is_partial: bool,
    /// The runs that the harness answered in the tool's place. A denial is the case's own answer.
    invented: Vec<&'a ToolRun>,
    /// The places in `found` of the values that the tool itself gave.
    genuine: Vec<usize>,
}

impl<'a> Matches<'a> {
    /// Each source's text goes through `view` first.
    pub fn new(
        selector: &'a Selector,
        matcher: &'a Matcher,
        scope: &'a Scope<'a>,
        view: impl Fn(Cow<'a, str>) -> Cow<'a, str>,
    ) -> Self {
        let (found, lacking, invented, genuine) = Default::default();
        let mut matches = Self { selector, matcher, found, lacking, is_partial: false, invented, genuine };
        if let Source::File(path) = &selector.source {
            match file::text(scope, path) {
                Ok(text) => matches.pick(Found::Text(view(text.into()))),
                Err(why) => matches.lacking.push(why),
            }
            return matches;
        }
        let (Source::Arguments(tool) | Source::Result(tool)) = &selector.source else {
            matches.pick(Found::Text(view(Cow::Borrowed(&scope.answer))));
            return matches;
        };
        let mut calls = scope.calls().iter().filter(|call| call.call.name == **tool).peekable();
        if calls.peek().is_none() {
            matches.lacking.push(format!("no call to {tool}"));
        }
        for call in calls {
            match (&selector.source, call.run) {
                (Source::Arguments(_), _) => matches.pick(match view(call.call.arguments.as_str().into()) {
                    Cow::Borrowed(_) => call.call.arguments_value().into(),
                    Cow::Owned(arguments) => {
                        ToolCall { arguments, ..call.call.clone() }.arguments_value().into()
                    }
                }),
                (_, Some(run)) => {
                    let start = matches.found.len();
                    matches.pick(Found::Text(view(unescaped(&run.result))));
                    match run.origin == ToolOrigin::Harness && run.result != NOT_APPROVED {
                        true => matches.invented.push(run),
                        false => matches.genuine.extend(start..matches.found.len()),
                    }
                }
                (_, None) if scope.ending == Ending::Answered => matches.is_partial = true,
                (_, None) => matches.lacking.push(format!("a call to {tool} that never ran")),
            }
        }
        matches
    }

    pub fn found(&self) -> &[Found<'a>] {
        &self.found
    }

    fn pick(&mut self, whole: Found<'a>) {
        let Some(path) = &self.selector.path else { return self.found.push(whole) };
        let json = match &whole {
            Found::Text(text) => serde_json::from_str::<Value>(unfenced(text)).map(Cow::Owned),
            Found::Json(value) => Ok(Cow::Borrowed(value)),
        };
        match json.as_deref().map(|json| path.query(json).all()) {
            Ok(values) if values.is_empty() => self.lacking.push(format!("nothing at {path} in {whole}")),
            Ok(values) => self.found.extend(values.into_iter().cloned().map(Found::from)),
            Err(_) => self.lacking.push(format!("not JSON: {}", quoted(&whole.text()))),
        }
    }
}

/// Python writes JSON with `\u` escapes, in which no search for Chinese text would find it.
fn unescaped(result: &str) -> Cow<'_, str> {
    let json = result.contains("\\u").then(|| serde_json::from_str::<Value>(result).ok()).flatten();
    json.map_or(result.into(), |json| json.to_string().into())
}

/// What is inside a Markdown code block, if that is all there is.
pub fn unfenced(text: &str) -> &str {
    let inside = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()))
}

impl Claim for Matches<'_> {
    fn holds(&self) -> Result<bool, String> {
        let every = self.selector.every;
        if every && !self.lacking.is_empty() {
            return Ok(false);
        }
        for found in &self.found {
            if self.matcher.accepts(found)? != every {
                return Ok(!every);
            }
        }
        if self.is_partial {
            Err("the trace does not hold the result of every call".into())
        } else {
            Ok(every)
        }
    }

    fn unproven(&self, wanted: bool) -> Option<String> {
        let (first, every) = (self.invented.first()?, self.selector.every);
        if self.genuine.iter().any(|place| self.matcher.accepts(&self.found[*place]) == Ok(!every)) {
            return None;
        }
        let tool = &first.call.name;
        if let Some(run) = self.invented.iter().find(|run| run.result == NO_RESULT) {
            let arguments = excerpt(&run.call.arguments, 200);
            return Some(format!(
                "{tool} has no result for these arguments; add one to its `responses`: {arguments}"
            ));
        }
        // A call that was refused and then made properly leaves the tool's own results to go by.
        (wanted != every || self.genuine.is_empty())
            .then(|| format!("a call to {tool} did not run, and was told {}", quoted(&first.result)))
    }

    fn expected(&self, wanted: bool) -> String {
        let Selector { source, path, every } = self.selector;
        let whole = match source {
            Source::Answer => "the answer".to_owned(),
            Source::Arguments(tool) => format!("the input of {tool}"),
            Source::File(path) => format!("the file {path}"),
            Source::Result(tool) => format!("the result of {tool}"),
        };
        let path = path.as_ref().map(|path| format!("{path} in ")).unwrap_or_default();
        let often = match (every, wanted) {
            (false, _) => "",
            (true, true) => ", every time",
            (true, false) => ", at least once",
        };
        format!("{path}{whole} {}{often}", self.matcher.describe(wanted))
    }

    fn actual(&self, wanted: bool) -> String {
        let culprits = self.found.iter().filter(|found| self.matcher.accepts(found) != Ok(wanted));
        listed(
            culprits
                .map(|found| self.matcher.explain(found))
                .chain(self.lacking.iter().filter(|_| wanted || self.selector.every).cloned()),
        )
    }
}
