//! Regular expressions, JSONPaths and schema validators, each built once for all the checks that use it.

use std::collections::HashMap;
use std::sync::Arc;

use jsonschema::Validator;
use serde_json::Value;
use serde_json_path::JsonPath;

use crate::chat::{Digest, Json};
use crate::check::Pattern;
use crate::yaml::{Result, Span, Spanned};

/// Past this many, a pattern that only one check has is built when it is used, and not kept.
const EAGER_PATTERNS: usize = 64;

#[derive(Default)]
pub struct Compiled {
    patterns: HashMap<Digest, Arc<Pattern>>,
    paths: HashMap<String, Arc<JsonPath>>,
    schemas: HashMap<Digest, Arc<Validator>>,
}

impl Compiled {
    pub fn pattern(&mut self, source: &str, span: Span) -> Result<Arc<Pattern>> {
        let key = Digest::of(source);
        let (pattern, is_shared) = match self.patterns.get(&key) {
            Some(known) => (Arc::clone(known), true),
            None => {
                let pattern = Pattern::new(source).map_err(|why| span.problem(why))?;
                (Arc::clone(self.patterns.entry(key).or_insert(pattern.into())), false)
            }
        };
        if is_shared || self.patterns.len() <= EAGER_PATTERNS {
            pattern.keep().map_err(|why| span.problem(why))?;
        }
        Ok(pattern)
    }

    pub fn path(&mut self, Spanned { span, value: written }: Spanned<String>) -> Result<Arc<JsonPath>> {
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

    pub fn validator(&mut self, schema: &Value, span: Span) -> Result<Arc<Validator>> {
        let key = Json::of(schema).digest();
        if let Some(known) = self.schemas.get(&key) {
            return Ok(Arc::clone(known));
        }
        let validator = jsonschema::options().should_validate_formats(true).build(schema);
        let validator = validator.map_err(|error| span.problem(format!("bad JSON Schema: {error}")))?;
        Ok(Arc::clone(self.schemas.entry(key).or_insert(Arc::new(validator))))
    }
}
