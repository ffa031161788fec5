//! From trials to figures, a baseline and a verdict.

mod accept;
mod baseline;
mod cause;
mod comparison;
mod drift;
mod gate;
mod graded;
mod matched;
mod metrics;
mod results;
mod settle;
mod settling;
mod shards;
mod standing;
mod stats;
mod tags;
mod verdict;
mod weakening;

pub use baseline::{Baseline, BaselineError};
pub use gate::VariantScore;
pub use metrics::{Counts, Metrics};
pub use results::{CaseResult, Spending, Status, SuiteResult, Trial, VariantResult};
pub(crate) use shards::ShardData;
pub use standing::{CaseScore, Standing};
pub use verdict::{RunScore, SuiteScore, Verdict};
internal_use!({
    accept::NotMeasured,
    cause::{Cause, Divergence, GuiltyEdit},
    comparison::{Comparison, Rank, Separation},
    drift::{Drift, Figure, MeanChange},
    gate::{SinceBaseline, VersionChange},
    graded::{ScoreChange, ScoreMean, ScoreRank},
    tags::TagScore,
    results::{AcceptedAgent, CheckId, Problem, Shard, Want, Wanted},
    settling::{ceiling, stored_samples, wanted},
    shards::{MergeError, merge},
    standing::{Learnt, Regression},
    stats::{Chances, Passes, rounded},
    verdict::LostSuite,
    weakening::Weakening,
});
