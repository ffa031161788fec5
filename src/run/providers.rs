//! The clients through which a recording run reaches its models.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Options, RunError};
use crate::runtime::{SpendLimit, check_priced};
use crate::suite::Suite;
use crate::upstream::{Endpoints, HttpProvider};

/// Suites with the same providers share one client, so that a refused key is tried once in a run.
#[derive(Default)]
pub(super) struct Providers(Vec<(Endpoints, Arc<HttpProvider>)>);

impl Providers {
    pub fn of(&mut self, suite: &Suite, options: &Options) -> Arc<HttpProvider> {
        if let Some((_, provider)) = self.0.iter().find(|(endpoints, _)| *endpoints == suite.endpoints) {
            return Arc::clone(provider);
        }
        let provider = Arc::new(
            HttpProvider::new(suite.endpoints.clone(), options.environment.clone()).until(&options.stop),
        );
        self.0.push((suite.endpoints.clone(), Arc::clone(&provider)));
        provider
    }
}

/// Refuses unless every model that the `chosen` cases need has a key, and under a spending limit a price.
pub(super) fn check_models(
    provider: &HttpProvider,
    suite: &Suite,
    chosen: &[usize],
    spend_limit: &SpendLimit,
) -> Result<(), RunError> {
    let cases = || chosen.iter().map(|position| &suite.cases[*position]);
    let agents = suite.variants.iter().flat_map(|variant| variant.agent.models());
    let users = cases().flat_map(|case| &case.task.user).map(|user| &user.player.model);
    let judges = cases().flat_map(|case| &case.checks).flat_map(|check| check.judge_models());
    for model in agents.chain(users).chain(judges).collect::<HashSet<_>>() {
        provider.check(model).map_err(|failure| RunError::Fatal(failure.message))?;
        if spend_limit.is_capped() {
            check_priced(model, &suite.prices).map_err(|halt| RunError::Fatal(halt.to_string()))?;
        }
    }
    Ok(())
}
