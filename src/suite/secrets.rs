//! The secrets that a suite's own settings hold.

use std::collections::HashSet;
use std::sync::Arc;

use url::Url;

use super::Suite;
use super::cases::{default_name, opening};
use crate::check::Test;
use crate::matching::{Masker, Masks, Rules, in_arguments, is_scrambled};
use crate::tool::{Backend, Toolbox, Transport};
use crate::upstream::{Endpoints, Environment};

/// Masks the environment's secrets and, of a suite, its patterns and the secrets among the variables,
/// arguments and addresses that it gives to programs and tools.
pub fn masker(suite: Option<&Suite>, endpoints: &Endpoints, environment: &Environment) -> Masker {
    let Some(suite) = suite else { return endpoints.masker(environment, Vec::new()) };
    let mut settings = Settings::default();
    for program in suite.variants.iter().filter_map(|variant| variant.agent.program()) {
        settings.variables(&program.env);
        settings.named.extend(in_arguments(&program.argv));
    }
    // Cases mostly share their tools and checks.
    let (mut toolboxes, mut checks) = (HashSet::new(), HashSet::new());
    for case in &suite.cases {
        settings.variables(&case.env);
        if toolboxes.insert(Arc::as_ptr(&case.tools)) {
            settings.tools(&case.tools);
        }
        let commands = case.checks.iter().filter(|check| check.starts_programs());
        for check in commands.filter(|check| checks.insert(Arc::as_ptr(check))) {
            check.test.visit(true, &mut |test, _| {
                if let Test::Command(checker) = test {
                    settings.named.extend(in_arguments(&checker.argv));
                }
            });
        }
    }
    let tokens = settings.tokens.iter().map(|token| ("url_token", token.as_str()));
    endpoints.masker(environment, suite.masks.clone()).with_settings(settings.named).with_settings(tokens)
}

/// Takes the secrets of `rules` out of the cases' tags and names, which reports show and the baseline keeps.
pub fn mask_names(suite: &mut Suite, rules: &Arc<Rules>) {
    for tag in
        suite.cases.iter_mut().flat_map(|case| &mut case.tags).filter(|tag| rules.masker().holds_value(tag))
    {
        *tag = Masks::new(Arc::clone(rules)).text(tag).as_ref().into();
    }
    let mut taken: Option<HashSet<Arc<str>>> = None;
    for position in 0..suite.cases.len() {
        let case = &suite.cases[position];
        // The name may have only the start of a secret.
        let whole =
            if case.is_unnamed { opening(&case.task.turns, case.task.user.as_deref()) } else { &case.name };
        if !rules.masker().holds_value(whole) {
            continue;
        }
        let masked = Masks::new(Arc::clone(rules)).text(whole).into_owned();
        let name = if case.is_unnamed { default_name(&masked) } else { masked };
        if !case.name.starts_with(&name) {
            let taken =
                taken.get_or_insert_with(|| suite.cases.iter().map(|case| Arc::clone(&case.name)).collect());
            let numbered = (2..).map(|number| format!("{name} ({number})"));
            let mut free = [name.clone()].into_iter().chain(numbered).map(Arc::from);
            suite.cases[position].name =
                free.find(|name| taken.insert(Arc::clone(name))).expect("numbers do not end");
        }
    }
}

#[derive(Default)]
struct Settings<'a> {
    named: Vec<(&'a str, &'a str)>,
    /// A server chooses what to call the token in its query, so the name tells nothing.
    tokens: Vec<String>,
}

impl<'a> Settings<'a> {
    fn variables(&mut self, variables: impl IntoIterator<Item = (&'a String, &'a String)>) {
        self.named.extend(variables.into_iter().map(|(name, value)| (name.as_str(), value.as_str())));
    }

    fn tools(&mut self, toolbox: &'a Toolbox) {
        for backend in toolbox.tools().iter().filter_map(|tool| tool.backend.as_ref()) {
            match backend {
                Backend::Command { argv, .. } => self.named.extend(in_arguments(argv)),
                Backend::Url(address) => self.address(address),
                _ => {}
            }
        }
        for server in &toolbox.setting.servers {
            match &server.transport {
                Transport::Stdio { argv, env, .. } => {
                    self.named.extend(in_arguments(argv));
                    self.variables(env.iter().map(|(name, value)| (name, value)));
                }
                Transport::Http { url, .. } => self.address(url),
            }
        }
    }

    fn address(&mut self, address: &'a str) {
        const SHORTEST_TOKEN: usize = 16;
        self.named.push(("url", address));
        let Ok(url) = Url::parse(address) else { return };
        let values = url.query_pairs().map(|(_, value)| value.into_owned());
        self.tokens.extend(values.filter(|value| {
            value.len() >= SHORTEST_TOKEN && !value.contains([',', ' ']) && is_scrambled(value)
        }));
    }
}
