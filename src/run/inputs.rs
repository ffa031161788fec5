//! Puts each case's input in the results, as a page shows it.

use std::sync::Arc;

use super::suite_run::SuiteRun;
use crate::matching::Masks;
use crate::score::SuiteResult;

const MOST_CHARACTERS: usize = 4_000;

pub(super) fn attach(suite_run: &SuiteRun, result: &mut SuiteResult) {
    for case in result.variants.iter_mut().take(1).flat_map(|first| &mut first.cases) {
        let mut input = suite_run.suite.cases[case.position].task.input();
        // It is masked before it is cut, so that no half of a secret is left.
        if suite_run.rules.masker().finds(&input) {
            Masks::new(Arc::clone(&suite_run.rules)).string(&mut input);
        }
        case.input = match input.char_indices().nth(MOST_CHARACTERS) {
            Some((end, _)) => format!(
                "{}… ({} more characters are in the trace)",
                &input[..end],
                input[end..].chars().count()
            ),
            None => input,
        };
    }
}
