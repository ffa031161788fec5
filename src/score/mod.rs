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

pub use baseline::{Baseline, BaselineError};
pub use gate::VariantScore;
pub use metrics::{Counts, Metrics};
pub use results::{CaseResult, Spending, Status, SuiteResult, Trial, VariantResult};
pub(crate) use shards::ShardData;
pub use standing::{CaseScore, Standing};
pub use verdict::{RunScore, SuiteScore, Verdict};
internal_use!({
    baseline::NotMeasured,
    comparison::{Comparison, Rank},
    drift::{Drift, Figure},
    gate::{SinceBaseline, VersionChange},
    results::{AcceptedAgent, CheckId, Problem, Shard, Want, Wanted},
    shards::{MergeError, merge},
    standing::Regression,
    stats::Passes,
});
