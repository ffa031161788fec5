//! From trials to figures, a baseline and a verdict.

mod baseline;
mod comparison;
mod drift;
mod gate;
mod metrics;
mod results;
mod shards;
mod standing;
mod stats;
mod verdict;

pub use baseline::{Baseline, BaselineError, NotMeasured};
pub use comparison::{Comparison, Rank};
pub use drift::{Drift, Figure};
pub use gate::{SinceBaseline, VariantScore, VersionChange};
pub use metrics::{Counts, Metrics};
pub use results::{
    AcceptedAgent, CaseResult, CheckId, Problem, Shard, Spending, Status, SuiteResult, Trial, VariantResult,
    Want, Wanted,
};
pub(crate) use shards::ShardData;
pub use shards::{MergeError, merge};
pub use standing::{CaseScore, Regression, Standing};
pub use stats::Passes;
pub use verdict::{RunScore, SuiteScore, Verdict};
