//! Pass, fail or error, and the words for each.

use crate::chat::excerpt;

/// A pass holds the score of a test that gives one.
pub type Verdict = Result<Option<f64>, Miss>;

/// A test that did not come out as wanted.
pub struct Miss {
    pub expected: String,
    pub actual: String,
    pub is_error: bool,
    pub score: Option<f64>,
}

pub fn score_of(verdict: &Verdict) -> Option<f64> {
    verdict.as_ref().map_or_else(|miss| miss.score, |score| *score)
}

impl Miss {
    pub fn failure(expected: String, actual: impl Into<String>) -> Self {
        Self { expected, actual: actual.into(), is_error: false, score: None }
    }

    pub fn error(expected: String, cause: impl Into<String>) -> Self {
        Self { expected, actual: cause.into(), is_error: true, score: None }
    }
}

/// A statement about a trace that can be true or false. Its words are built only for a miss.
pub trait Claim {
    /// An error says why there is no telling.
    fn holds(&self) -> Result<bool, String>;

    /// The statement, or its opposite when it is not `wanted`.
    fn expected(&self, wanted: bool) -> String;

    fn actual(&self, wanted: bool) -> String;

    /// Why coming out as `wanted` proves nothing.
    fn unproven(&self, _wanted: bool) -> Option<String> {
        None
    }

    fn verdict(&self, wanted: bool) -> Verdict {
        match self.holds() {
            Ok(holds) if holds == wanted => {
                self.unproven(wanted).map_or(Ok(None), |cause| Err(Miss::error(self.expected(wanted), cause)))
            }
            Ok(_) => Err(Miss::failure(self.expected(wanted), self.actual(wanted))),
            Err(cause) => Err(Miss::error(self.expected(wanted), cause)),
        }
    }
}

/// Text on one line, in quotes. Unlike `{:?}`, it leaves the combining marks of Thai or Hindi alone.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(excerpt(text, 400)).to_string()
}

/// The first few items, and how many more there are.
pub fn listed(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(8).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
