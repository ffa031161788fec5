//! From trials to figures, a baseline and a verdict.

mod results;

pub use results::{CaseResult, Problem, Shard, Spending, Status, SuiteResult, Trial, VariantResult};
