//! Puts each case's input in the results, as a page shows it.

use std::sync::Arc;

use super::Pick;
use super::job::Job;
use super::suite_run::SuiteRun;
use crate::matching::Masks;
use crate::score::SuiteResult;

const MOST_CHARACTERS: usize = 4_000;

pub(super) fn attach(suite_run: &SuiteRun, result: &mut SuiteResult) {
    for chosen in 0..result.variants.first().map_or(0, |first| first.cases.len()) {
        let mut input = suite_run.suite.cases[result.variants[0].cases[chosen].position].task.input();
        let mut masks = Masks::new(Arc::clone(&suite_run.rules));
        // The recording knows the secrets whose variables are not set here, as in CI.
        let recordings = suite_run.recordings(Job::of(Pick { variant: 0, case: chosen, trial: 1 }));
        if let Some(recorded) = recordings.first().and_then(|at| suite_run.samples.store().load(*at).ok()) {
            masks.expect(&recorded.steps);
        }
        // It is masked before it is cut, so that no half of a secret is left.
        masks.string(&mut input);
        for case in result.variants.iter_mut().map(|variant| &mut variant.cases[chosen]) {
            case.place = case.place.masked(&mut masks);
        }
        result.variants[0].cases[chosen].input = match input.char_indices().nth(MOST_CHARACTERS) {
            Some((end, _)) => format!(
                "{}… ({} more characters are in the trace)",
                &input[..end],
                input[end..].chars().count()
            ),
            None => input,
        };
    }
}
