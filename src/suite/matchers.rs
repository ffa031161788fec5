//! Builds the checks that pair a selector with a matcher.

use serde_json::Value;

use super::expectation::{CheckEntry, Number, Range};
use super::loader::Loader;
use crate::check::{Bounds, Matcher, Relation, Selector, Source};
use crate::tool::tidy_path;
use crate::yaml::{Brief, Problem, Result, Span, Spanned};

impl<T: PartialOrd> Range<T> {
    pub fn bounds(self) -> Result<Bounds<T>> {
        match (&self.min, &self.max) {
            (None, None) => Err(Problem::new("a range needs a `min` or a `max`")),
            (Some(min), Some(max)) if min > max => Err(Problem::new("`min` is above `max`")),
            _ => Ok(Bounds { min: self.min, max: self.max }),
        }
    }
}

pub fn file_path(written: Spanned<String>) -> Result<Box<str>> {
    match tidy_path(&written) {
        Ok(path) if path.is_empty() => Err(written.span.problem("name a file in the workspace")),
        tidied => tidied.map(Into::into).map_err(|error| written.span.problem(error.to_string())),
    }
}

pub fn take_selector(loader: &mut Loader<'_>, entry: &mut CheckEntry) -> Result<Selector> {
    let source = match (entry.args_of.take(), entry.result_of.take(), entry.file.take()) {
        (None, None, None) => Source::Answer,
        (Some(tool), None, None) => Source::Arguments(tool.value.into()),
        (None, Some(tool), None) => Source::Result(tool.value.into()),
        (None, None, Some(path)) => Source::File(file_path(path)?),
        (Some(_), Some(tool), _) => {
            return Err(tool.span.problem("give `args_of` or `result_of`, not both"));
        }
        (.., Some(path)) => {
            return Err(path.span.problem("`file` does not go with `args_of` or `result_of`"));
        }
    };
    let path = entry.path.take().map(|path| loader.compiled.path(path)).transpose()?;
    Ok(Selector { source, path, every: std::mem::take(&mut entry.every) })
}

/// Takes the matchers out of `entry`, with the options that they use.
pub fn take_matchers(loader: &mut Loader<'_>, entry: &mut CheckEntry, span: Span) -> Result<Vec<Matcher>> {
    let mut matchers = Vec::new();
    let ignore_case = entry.ignore_case;
    let parts = [
        (Relation::Contains, entry.contains.take()),
        (Relation::StartsWith, entry.starts_with.take()),
        (Relation::EndsWith, entry.ends_with.take()),
    ];
    for (relation, written) in parts.into_iter().filter_map(|(relation, text)| Some((relation, text?))) {
        let (span, is_file) = (written.span, matches!(written.value, Brief::Full(_)));
        let text = loader.sources.text(written)?;
        let text = if is_file { text.trim() } else { &text };
        if text.is_empty() || (relation != Relation::Contains && text.trim().is_empty()) {
            return Err(span.problem("this text is empty, so every answer would match"));
        }
        matchers.push(Matcher::Text { relation, text: text.into(), ignore_case });
    }
    if let Some(wanted) = entry.equals.take() {
        matchers.push(match wanted.value {
            value @ (Value::Array(_) | Value::Object(_)) if !ignore_case => Matcher::Equals(value.into()),
            _ => Matcher::Text { relation: Relation::Equals, text: wanted.text.into(), ignore_case },
        });
    }
    if let Some(Spanned { span, value: source }) = entry.regex.take() {
        let source = if ignore_case { format!("(?i){source}") } else { source };
        matchers.push(Matcher::Regex(loader.compiled.pattern(&source, span)?));
    }
    entry.ignore_case &= matchers.is_empty();
    match entry.number.take() {
        Some(Brief::Short(Number(number))) => {
            matchers
                .push(Matcher::Near { number, within: entry.within.take().map_or(0.0, |within| within.0) });
        }
        Some(Brief::Full(range)) => {
            let Bounds { min, max } = range.bounds()?;
            matchers.push(Matcher::Between(Bounds { min: min.map(|min| min.0), max: max.map(|max| max.0) }));
        }
        None => {}
    }
    if let Some(wanted) = entry.json.take() {
        matchers.push(Matcher::Json(match wanted.value {
            Value::Bool(true) => None,
            value @ (Value::Array(_) | Value::Object(_)) => Some(value.into()),
            _ => return Err(span.problem("`json` takes `true`, a map or a list")),
        }));
    }
    if let Some(schema) = entry.json_schema.take() {
        let (span, schema) = (schema.span, Value::Object(loader.sources.schema(schema)?));
        matchers.push(Matcher::Schema(loader.compiled.validator(&schema, span)?));
    }
    Ok(matchers)
}
