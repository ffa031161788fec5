//! Builds the checks that pair a selector with a matcher.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::Validator;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::expectation::{CheckEntry, Range};
use super::loader::Loader;
use super::patterns::Patterns;
use super::problem::{Problem, Result};
use super::sources::Payload;
use super::yaml::{Brief, Span, Spanned};
use crate::chat::{Digest, Json};
use crate::check::{Bounds, Matcher, Pattern, Relation, Selector, Source};
use crate::tool::tidy_path;

/// Past this many, a pattern that only one check has is built when it is used, and not kept.
const EAGER_PATTERNS: usize = 64;

/// What is costly to build, shared by all the checks that spell it the same.
#[derive(Default)]
pub struct Compiled {
    patterns: HashMap<Digest, Arc<Pattern>>,
    paths: HashMap<String, Arc<JsonPath>>,
    schemas: HashMap<Digest, Arc<Validator>>,
}

impl Compiled {
    fn pattern(&mut self, source: &str, span: Span, patterns: &Patterns) -> Result<Arc<Pattern>> {
        let key = Digest::of(source);
        let (pattern, is_shared) = match self.patterns.get(&key) {
            Some(known) => (Arc::clone(known), true),
            None => {
                let (pattern, example) = Pattern::new(source).map_err(|why| span.problem(why))?;
                patterns.refuse_masked(&example, span)?;
                (Arc::clone(self.patterns.entry(key).or_insert(pattern.into())), false)
            }
        };
        if is_shared || self.patterns.len() <= EAGER_PATTERNS {
            pattern.keep().map_err(|why| span.problem(why))?;
        }
        Ok(pattern)
    }

    fn path(&mut self, Spanned { span, value: written }: Spanned<String>) -> Result<Arc<JsonPath>> {
        if let Some(path) = self.paths.get(&written) {
            return Ok(Arc::clone(path));
        }
        // The parser's time doubles with each level of nested filters.
        if written.matches(['?', '(']).count() > 12 {
            return Err(span.problem("a JSONPath holds at most 12 filters and parentheses"));
        }
        let path = JsonPath::parse(&written).map_err(|error| {
            span.problem(format!("bad JSONPath ({error}); one looks like `$.items[0].price`"))
        })?;
        Ok(Arc::clone(self.paths.entry(written).or_insert(Arc::new(path))))
    }
}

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

impl Loader<'_> {
    pub fn selector(&mut self, entry: &mut CheckEntry) -> Result<Selector> {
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
        let path = entry.path.take().map(|path| self.compiled.path(path)).transpose()?;
        Ok(Selector { source, path, every: std::mem::take(&mut entry.every) })
    }

    /// Takes the matchers out of `entry`, with the options that they use.
    pub fn matchers(&mut self, entry: &mut CheckEntry, span: Span) -> Result<Vec<Matcher>> {
        let mut matchers = Vec::new();
        let ignore_case = entry.ignore_case;
        let parts = [
            (Relation::Contains, entry.contains.take()),
            (Relation::StartsWith, entry.starts_with.take()),
            (Relation::EndsWith, entry.ends_with.take()),
        ];
        for (relation, written) in parts.into_iter().filter_map(|(relation, text)| Some((relation, text?))) {
            let (span, is_file) = (written.span, matches!(written.value, Brief::Full(_)));
            let text = self.sources.text(written)?;
            let text = if is_file { text.trim() } else { &text };
            if text.is_empty() || (relation != Relation::Contains && text.trim().is_empty()) {
                return Err(span.problem("this text is empty, so every answer would match"));
            }
            self.patterns.refuse_masked(text, span)?;
            matchers.push(Matcher::Text { relation, text: text.into(), ignore_case });
        }
        if let Some(wanted) = entry.equals.take() {
            self.patterns.refuse_masked(&wanted.text, span)?;
            matchers.push(match wanted.value {
                value @ (Value::Array(_) | Value::Object(_)) if !ignore_case => Matcher::Equals(value.into()),
                _ => Matcher::Text { relation: Relation::Equals, text: wanted.text.into(), ignore_case },
            });
        }
        if let Some(Spanned { span, value: source }) = entry.regex.take() {
            let source = if ignore_case { format!("(?i){source}") } else { source };
            matchers.push(Matcher::Regex(self.compiled.pattern(&source, span, &self.patterns)?));
        }
        entry.ignore_case &= matchers.is_empty();
        match entry.number.take() {
            Some(Brief::Short(number)) => {
                matchers.push(Matcher::Near {
                    number,
                    within: entry.within.take().map_or(0.0, |within| within.0),
                });
            }
            Some(Brief::Full(range)) => matchers.push(Matcher::Between(range.bounds()?)),
            None => {}
        }
        if let Some(wanted) = entry.json.take() {
            self.patterns.refuse_masked(&wanted.text, span)?;
            matchers.push(Matcher::Json(match wanted.value {
                Value::Bool(true) => None,
                value @ (Value::Array(_) | Value::Object(_)) => Some(value.into()),
                _ => return Err(span.problem("`json` takes `true`, a map or a list")),
            }));
        }
        if let Some(schema) = entry.json_schema.take() {
            matchers.push(Matcher::Schema(self.validator(schema)?));
        }
        Ok(matchers)
    }

    fn validator(&mut self, written: Payload) -> Result<Arc<Validator>> {
        let span = written.span;
        let schema = Value::Object(self.sources.schema(written)?);
        let key = Json::of(&schema).digest();
        if let Some(known) = self.compiled.schemas.get(&key) {
            return Ok(Arc::clone(known));
        }
        let validator = jsonschema::options().should_validate_formats(true).build(&schema);
        let validator = validator.map_err(|error| span.problem(format!("bad JSON Schema: {error}")))?;
        Ok(Arc::clone(self.compiled.schemas.entry(key).or_insert(Arc::new(validator))))
    }
}
