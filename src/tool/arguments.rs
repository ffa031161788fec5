//! Checks a call's arguments against the tool's schema.
//!
//! The model reads the complaints, so they are part of what is recorded. That is why they are worded
//! here, where no new version of the validator can change them.

use std::sync::OnceLock;

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{ValidationError, Validator};
use serde_json::Value;

use crate::chat::ToolSchema;

pub const COMPLAINT_START: &str = "The arguments do not fit";
const MAX_COMPLAINTS: usize = 8;

/// One schema's validator. It is built on first use, as that takes longer than a whole small replay.
#[derive(Debug, Default)]
pub struct Arguments {
    /// Where the schema is written.
    place: String,
    validator: OnceLock<Result<Validator, BadSchema>>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadSchema(String);

impl Arguments {
    pub fn written_at(place: String) -> Self {
        Self { place, validator: OnceLock::new() }
    }

    pub fn compile(&self, tool: &ToolSchema) -> Result<&Validator, BadSchema> {
        let build = || {
            let built = jsonschema::options().should_validate_formats(false).build(&tool.parameters.value());
            built.map_err(|error| {
                let Self { place, .. } = self;
                let (name, inside) = (&tool.name, error.instance_path());
                BadSchema(format!(
                    "{place}: the parameters of `{name}` are not a valid JSON Schema: at #{inside}: {error}"
                ))
            })
        };
        self.validator.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// What to tell the model, if the arguments do not fit.
    pub fn complaint(&self, tool: &ToolSchema, arguments: &Value) -> Result<Option<String>, BadSchema> {
        let validator = self.compile(tool)?;
        if validator.is_valid(arguments) {
            return Ok(None);
        }
        let schema = tool.parameters.value();
        let mut complaints: Vec<_> =
            validator.iter_errors(arguments).map(|error| word(&error, &schema)).collect();
        complaints.sort();
        complaints.dedup();
        complaints.truncate(MAX_COMPLAINTS);
        Ok(Some(format!(
            "{COMPLAINT_START} `{}`: {}. Correct them and call it again.",
            tool.name,
            complaints.join("; ")
        )))
    }
}

fn word(error: &ValidationError<'_>, schema: &Value) -> String {
    let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
    let inside = |name: &str| if path.is_empty() { format!("`{name}`") } else { format!("`{path}.{name}`") };
    let subject = if path.is_empty() { "the arguments".to_owned() } else { format!("`{path}`") };
    let keyword = error.kind().keyword();
    match (error.kind(), schema.pointer(error.schema_path().as_str())) {
        (Kind::Required { property }, _) => {
            format!("{} is required", inside(property.as_str().unwrap_or_default()))
        }
        (Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected }, _) => {
            let mut names: Vec<_> = unexpected.iter().map(|name| inside(name)).collect();
            names.sort();
            format!("there is no parameter {}", names.join(" or "))
        }
        (Kind::Enum { options }, _) => format!("{subject} must be one of {options}"),
        (Kind::Type { .. }, Some(wanted)) => format!("{subject} must be of type {wanted}"),
        (Kind::FalseSchema, _) => format!("{subject} must be left out"),
        (_, Some(rule)) => format!("{subject} must satisfy \"{keyword}\": {rule}"),
        (_, None) => format!("{subject} must satisfy its \"{keyword}\" rule"),
    }
}
