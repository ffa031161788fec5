//! Runs the `until` checks of a `reflect` loop on a draft.

use std::sync::Arc;

use async_trait::async_trait;

use crate::agent::DraftCheck;
use crate::check::{self, Check, Evidence, Finding, NoJudge, StartingFiles, Verdicts};
use crate::runtime::Runtime;
use crate::trace::Step;

#[derive(Debug)]
pub struct Until(pub Vec<Arc<Check>>);

#[async_trait]
impl DraftCheck for Until {
    async fn shortfalls(&self, runtime: &Runtime, draft: &str) -> Result<Vec<String>, String> {
        let (trace, prices) = (&runtime.so_far(draft), &runtime.services().prices);
        let rules = &runtime.with_masks(|masks| Arc::clone(masks.rules()));
        let files =
            runtime.tools().setting().workspace.as_deref().map(|workspace| StartingFiles { workspace });
        let environment = &runtime.services().environment;
        let hidden = &runtime.with_masks(|masks| masks.hidden());
        let recorded = |key| runtime.recorded_verdict(key);
        let verdicts = &Verdicts::new(&recorded);
        let evidence = Evidence {
            trace,
            history: &[],
            attached: None,
            files,
            prices,
            judge: &NoJudge,
            environment,
            rules,
            hidden,
            verdicts,
        };
        let findings = check::evaluate(&self.0, evidence).await.findings;
        verdicts.take().into_iter().for_each(|kept| runtime.add(Step::Verdict(kept)));
        let describe = |finding: Finding| match finding.is_error {
            true => Err(finding.actual),
            false => Ok(format!("Expected: {}", finding.expected)),
        };
        findings.into_iter().map(describe).collect()
    }

    fn starts_programs(&self) -> bool {
        self.0.iter().any(|check| check.starts_programs())
    }
}
