//! What a comparison comes to: which variant to take.

use crate::report::phrases::{name, percent, plural, some_of};
use crate::report::text;
use crate::score::{RunScore, Separation, SuiteScore};

/// The most that `--trials` takes.
const MOST_TRIALS: usize = 10_000;

/// A few sentences for each suite that has several variants.
pub fn of_comparison(run: &RunScore) -> Vec<String> {
    let compared = run.suites.iter().filter(|suite| suite.scores.len() > 1);
    let answer = |suite: &SuiteScore| {
        let mut sentences = sentences(suite);
        if run.suites.len() > 1 {
            sentences[0] = format!("{}: {}", name(&suite.result.name), sentences[0]);
        }
        sentences
    };
    compared.flat_map(answer).collect()
}

/// For one suite with several variants.
pub fn sentences(suite: &SuiteScore) -> Vec<String> {
    let comparison = &suite.comparison;
    let name_of = |at: usize| name(&suite.result.variants[at].name);
    let metrics = |at: usize| suite.scores[at].metrics.as_ref();
    let unmeasured =
        some_of(comparison.order.iter().filter(|at| metrics(**at).is_none()).map(|at| name_of(*at)));
    if !unmeasured.is_empty() {
        return vec![format!("No answer yet: some trials of {unmeasured} have no result.")];
    }
    let best = comparison.order[0];
    let rate = |at: usize| percent(metrics(at).map_or(0.0, |metrics| metrics.pass_rate));
    let is_rival = |at: usize| {
        comparison.ranks[at].is_some_and(|rank| !rank.worse_than_best) && suite.scores[at].counts.pass > 0
    };
    let is_unpriced =
        |at: &&usize| is_rival(**at) && metrics(**at).is_some_and(|it| it.cost_per_task.is_none());
    let unpriced = some_of(comparison.order.iter().filter(is_unpriced).map(|at| name_of(*at)));
    let chosen = comparison.ranks.iter().enumerate().find_map(|(at, rank)| Some((at, (*rank)?.choice?)));
    let Some((at, choice)) = chosen else {
        return vec![match suite.scores[best].counts.pass {
            0 => "No answer: no variant passes a trial.".into(),
            _ => format!(
                "No variant passes more often than {}. Which is cheapest is unknown without the cost of {unpriced}.",
                name_of(best)
            ),
        }];
    };
    let worse = suite.scores[at].graded_ranks.iter().filter(|(_, rank)| rank.worse_than_best);
    let worse = some_of(worse.map(|(score, _)| name(score)));
    let caveat = (!worse.is_empty()).then(|| {
        format!("That goes by passes alone: {} scores worse than the best on {worse}.", name_of(at))
    });
    if at == best {
        let rest = match comparison.order[1..].iter().copied().any(is_rival) {
            true => "its closest rivals cost no less",
            false => "every other is worse, or passes nothing",
        };
        let chosen =
            format!("Choose {}: no variant passes more often ({}), and {rest}.", name_of(at), rate(at));
        return [chosen].into_iter().chain(caveat).collect();
    }
    let saving = choice.saving_per_task_usd.dollars();
    let share =
        saving / metrics(best).and_then(|best| best.cost_per_task).map_or(saving, |cost| cost.dollars());
    let chosen = format!(
        "Choose {}: it is the cheapest within noise of the best, {} ({} against {}), and saves {} per 1,000 tasks ({}).",
        name_of(at),
        name_of(best),
        rate(at),
        rate(best),
        text::cost(Some((saving * 1000.0).into())),
        percent(share),
    );
    [chosen].into_iter().chain(caveat).chain(choice.to_separate.map(separation)).collect()
}

fn separation(more: Separation) -> String {
    let flag = match more.trials_per_case {
        trials if trials <= MOST_TRIALS => format!("`--trials {trials}`"),
        _ => "more than `--trials` allows".into(),
    };
    format!(
        "If that gap is real, about {} of each would show it: {flag}, for about {} on these two.",
        plural(more.more_trials, "more trial"),
        text::cost(Some(more.cost_usd)),
    )
}
