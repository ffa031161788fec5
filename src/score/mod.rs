//! From trials to figures, a baseline and a verdict.

mod results;

pub use results::{CaseResult, Problem, Spending, Status, SuiteResult, Trial, VariantResult};
