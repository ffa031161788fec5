//! What a test runner shows as the reason that one test did not pass.

use super::phrases;
use super::summary::Summary;
use crate::score::RunScore;

/// `run` has that one test. The text may be styled.
pub fn test_failure(run: &RunScore) -> String {
    let mut lines = Vec::new();
    for block in Summary::unmeasured(run) {
        lines.push(format!("{} {}", block.label, block.heading));
        lines.extend(block.lines.iter().map(|line| format!("  {line}")));
    }
    if lines.is_empty() {
        let trials =
            run.suites.iter().flat_map(|suite| &suite.result.variants).flat_map(|variant| variant.trials());
        lines.extend(trials.flat_map(|trial| &trial.findings).map(phrases::finding));
    }
    lines.join("\n")
}
