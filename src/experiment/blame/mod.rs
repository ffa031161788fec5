//! Finds the edits that broke cases, by running those cases with some of the edits undone.

pub(super) mod belief;
mod conclusion;
mod inquiry;
pub(super) mod search;

pub use self::conclusion::{FirstDifference, Unexplained, Why};

use self::inquiry::Inquiry;
use self::search::Change;
use crate::project::{ProjectError, Suites};
use crate::run::{CaseAt, Mode, OpenRun, Probe, RunError, causes};
use crate::score::{CaseResult, CaseScore, Regression, RunScore, Spending, Standing, VariantScore, Verdict};
use crate::store::{self, Store, StoreError};

pub struct Blame {
    /// The run, whose cases hold their causes.
    pub score: RunScore,
    /// The failing cases that have none, and the improved ones that still wait for samples.
    pub unexplained: Vec<Unexplained>,
    /// How many samples the findings rest on, beside the run's own.
    pub probes: usize,
}

impl Blame {
    pub fn case(&self, one: &Unexplained) -> &CaseResult {
        &self.score.suites[one.at.suite].result.variants[one.at.variant].cases[one.at.case]
    }

    /// The unexplained cases, less those that got better.
    pub fn failing(&self) -> impl Iterator<Item = &Unexplained> {
        self.unexplained.iter().filter(|one| self.case(one).first_failure().is_some())
    }

    /// Whether no sample is lacking, of the search or of the run.
    pub fn is_complete(&self) -> bool {
        let mut scores = self.score.suites.iter().flat_map(|suite| &suite.scores);
        let is_measured = |score: &VariantScore| {
            score.verdict != Verdict::Incomplete
                && score.cases.iter().all(|case| case.standing != Standing::Unmeasured)
        };
        scores.all(is_measured) && !self.unexplained.iter().any(|one| matches!(one.why, Why::Waiting { .. }))
    }
}

/// Runs the suites as the gate does, and then looks into what fails it. A recording run stores the causes.
pub async fn blame(suites: &Suites) -> Result<Blame, ProjectError> {
    let (gated, options) = (suites.gated()?, suites.options()?);
    let mut open = OpenRun::new(gated.suites, gated.opened, &options, suites.observer()).await?;
    let (inquiries, plans) = (investigate(&mut open).await, open.suites());
    let mut score = suites.gate_score(open.close().await?);

    let (mut unexplained, mut probes) = (Vec::new(), 0);
    for mut inquiry in inquiries? {
        let CaseAt { suite: suite_at, variant: variant_at, .. } = inquiry.cases[0].at;
        let ((suite, rules), variant) =
            (&plans[suite_at], &mut score.suites[suite_at].result.variants[variant_at]);
        let concluded = conclusion::of(&mut inquiry, suite, &Store::open(&suite.traces_path)?)?;
        let mut records = Vec::new();
        for (case, (found, rest)) in inquiry.cases.iter().zip(concluded) {
            let result = &mut variant.cases[case.at.case];
            if std::mem::replace(&mut result.causes, found) != result.causes {
                let accepted = case.examined.recording.clone().unwrap_or_default();
                records.push(causes::record(suite, rules, &variant.name, result, accepted));
            }
            unexplained.extend(rest);
            probes += case.taken.iter().filter(|taken| !taken.is_given).count();
        }
        if options.mode != Mode::Replay && !records.is_empty() {
            store::edit::<_, StoreError>(&suite.traces_path, |editor| {
                records.iter().try_for_each(|record| editor.insert(record).map(drop))
            })?;
        }
    }
    Ok(Blame { score, unexplained, probes })
}

async fn investigate(open: &mut OpenRun<'_>) -> Result<Vec<Inquiry>, RunError> {
    open.run_trials().await?;
    let score = RunScore::new(open.results.clone(), Spending::default(), true);
    let mut inquiries = Vec::new();
    for (suite_at, suite) in score.suites.iter().enumerate() {
        for (variant_at, (variant, score)) in suite.variants().enumerate() {
            let unsettled = if suite.result.confirm == Some(0) { Change::Broke } else { unconfirmed(score) };
            let changed =
                variant.cases.iter().zip(&score.cases).enumerate().filter_map(|(case, (result, own))| {
                    Some((
                        CaseAt { suite: suite_at, variant: variant_at, case },
                        change(score, result, own, unsettled)?,
                    ))
                });
            let (cases, changes): (Vec<_>, Vec<_>) = changed.unzip();
            if changes.iter().any(|change| *change != Change::Gained) {
                let examined = open.examine(&cases).await?;
                inquiries.push(Inquiry::new(cases.into_iter().zip(changes).zip(examined), variant, score));
            }
        }
    }

    // Whatever is stored comes first, whichever search asked for it.
    let mut wanted: Vec<_> = inquiries.iter().map(Inquiry::stored).collect();
    for is_asked in std::iter::once(false).chain(std::iter::repeat(true)) {
        let of_inquiry = |(inquiry, wanted): (&Inquiry, &Vec<(usize, Probe)>)| -> Vec<_> {
            wanted.iter().map(|(case, probe)| (inquiry.cases[*case].at, probe.clone())).collect()
        };
        let batch: Vec<_> = inquiries.iter().zip(&wanted).flat_map(of_inquiry).collect();
        if is_asked && batch.is_empty() {
            break;
        }
        let mut done = open.probe(&batch).await?.into_iter();
        for (inquiry, wanted) in inquiries.iter_mut().zip(&mut wanted) {
            for ((case, probe), done) in wanted.drain(..).zip(done.by_ref()) {
                inquiry.take(case, &probe, done, is_asked);
            }
            *wanted = inquiry.wanted();
        }
    }
    Ok(inquiries)
}

fn unconfirmed(variant: &VariantScore) -> Change {
    let rose = variant.cases.iter().filter(|case| case.standing == Standing::Improved).count();
    Change::unconfirmed(variant.cases.iter().filter(|case| variant.is_failing(case)).count(), rose)
}

/// `None` for a case that needs no explanation. `unsettled` is for a failure that settling has not confirmed.
fn change(
    variant: &VariantScore,
    result: &CaseResult,
    score: &CaseScore,
    unsettled: Change,
) -> Option<Change> {
    if score.standing == Standing::Improved {
        return (score.before?.passes == 0 && result.first_failure().is_none()).then_some(Change::Gained);
    }
    let is_settled = matches!(
        score.regression(),
        Some(Regression::Flipped | Regression::Collapsed(_) | Regression::NewCheck)
    );
    let change = if is_settled { Change::Broke } else { unsettled };
    (variant.is_failing(score) && result.first_failure().is_some()).then_some(change)
}
