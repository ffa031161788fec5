//! `replay -- CMD` and `replay --listen`: one recording, served to the user's program.

use std::sync::Arc;

use regex::Regex;

use super::exit::{Exit, INCOMPLETE, complain, note};
use super::interrupt::block_on_one_thread;
use super::keys::Keys;
use super::listen::{Client, HostFlags, report_visits};
use super::progress::note_unwrapped;
use crate::matching::{Ignored, Rules};
use crate::proxy::{Closed, HostPattern, HostRule, Hosts, LiveTools, Rerun, RerunOptions, Setup};
use crate::report::text::plural;
use crate::runtime::Halt;
use crate::suite::Suite;
use crate::trace::{Ending, Gap, Purpose, Trace};
use crate::upstream::{Endpoint, Endpoints};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Serve {
    #[command(flatten)]
    client: Client,
    #[command(flatten)]
    hosts: HostFlags,
    /// Let the program run the named tools for real, though it has not wrapped them. With no name, it may
    /// run all, and reach any host
    #[arg(long, value_name = "NAME", requires = "client", num_args = 0.., require_equals = true, value_delimiter = ',')]
    live_tools: Option<Vec<String>>,
    /// Ignore text that matches this pattern when comparing the program's requests
    #[arg(long, value_name = "REGEX", requires = "client")]
    volatile: Vec<Regex>,
    #[command(flatten)]
    keys: Keys,
}

impl Serve {
    pub fn is_wanted(&self) -> bool {
        self.client.is_given()
    }

    /// `suite` is the one that recorded the trace, if any did.
    pub fn run(&self, trace: Trace, last_round: Option<usize>, suite: Option<&Suite>) -> Exit {
        last_round.map(|number| trace.round(number)).transpose()?;
        if trace.header.gaps.contains(&Gap::Content) {
            return Err("this trace was captured without its messages, so there is nothing to serve".into());
        }
        if trace.header.gaps.contains(&Gap::Replies) {
            return Err("this trace lacks a part of some reply, so it cannot be served".into());
        }
        if trace.header.gaps.contains(&Gap::WireForm) {
            note(
                "this trace does not hold its requests as they were sent, so they are matched on their \
                 messages alone: a change of model, parameters or tools goes unnoticed",
            );
        }
        block_on_one_thread(self.serve(trace, last_round, suite))?
    }

    async fn serve(&self, trace: Trace, last_round: Option<usize>, suite: Option<&Suite>) -> Exit {
        let live_tools = self.live_tools(&trace)?;
        let environment = self.keys.environment()?;
        let endpoints =
            with_providers_of(&trace, suite.map(|suite| suite.endpoints.clone()).unwrap_or_default());
        let setup = Setup { endpoints: &endpoints, environment: &environment, swaps: &[], offline: true };
        let is_closed = !matches!(live_tools, LiveTools::All);
        let address = self.client.address(&setup, self.hosts_for(&trace, suite), is_closed)?;
        let mut volatile = suite.map(|suite| suite.volatile.clone()).unwrap_or_default();
        volatile.0.extend(self.volatile.iter().cloned().map(Ignored::Text));
        let mut rules = Rules::ignoring(crate::suite::masker(suite, &endpoints, &environment), volatile);
        // The command runs here, so this folder stands for the trial's workspace.
        let program =
            suite.and_then(|suite| suite.variants.iter().find_map(|variant| variant.agent.program()));
        rules.folders = program
            .map(|program| program.folders.clone().with_workspace(std::env::current_dir().ok().as_deref()))
            .unwrap_or_default();
        let restarts = self.client.listen.is_some();
        let options = RerunOptions { rules, live_tools, last_round, restarts };
        let rounds = trace.rounds().count();
        let rerun = Rerun::start(&address, trace, options, Arc::new(complain));
        let code = self.client.wait(&address, &environment, Default::default()).await?;
        let (Closed { halt, was_called, unwrapped, .. }, played) = rerun.finish().await;
        note_unwrapped(&unwrapped);
        let was_denied = report_visits(&address);
        note(&match was_called {
            true => format!("replayed {played} of {}", plural(rounds as u64, "round")),
            false => "no call came through the proxy".into(),
        });
        Ok(match halt {
            _ if restarts => 0,
            Some(Halt::Brake(Ending::Rounds)) => 0,
            Some(_) => INCOMPLETE,
            None if code == 0 && !was_called || was_denied && (code != 0 || played < rounds) => INCOMPLETE,
            None => code,
        })
    }

    fn live_tools(&self, trace: &Trace) -> Result<LiveTools, String> {
        let names = match &self.live_tools {
            Some(names) if names.is_empty() => return Ok(LiveTools::All),
            names => names.clone().unwrap_or_default(),
        };
        let is_called =
            |name: &&String| trace.rounds().any(|round| round.tool_calls().any(|call| call.name == **name));
        match names.iter().find(|name| !is_called(name)) {
            Some(name) => Err(format!("--live-tools: this trace has no call to `{name}`")),
            None => Ok(LiveTools::Only(names.into_iter().collect())),
        }
    }

    /// The hosts that the trace holds, under the rules of its suite and then those of the flags.
    fn hosts_for(&self, trace: &Trace, suite: Option<&Suite>) -> Hosts {
        // A recorded host stands as the provider of its calls, also of those that ask a model.
        let recorded = trace.exchanges().map(|call| (call.purpose, &call.request.model().provider));
        let recorded = recorded.filter(|(purpose, name)| *purpose == Purpose::Http || name.contains('.'));
        let recorded =
            recorded.filter_map(|(_, name)| Some((HostPattern::parse(name).ok()?, HostRule::Record)));
        let name = trace.header.sample.as_ref().map(|sample| &sample.variant);
        let variant = suite.and_then(|suite| suite.variants.iter().find(|it| Some(&it.name) == name));
        let of_suite = variant.and_then(|variant| variant.agent.program()).into_iter();
        recorded.chain(of_suite.flat_map(|it| it.hosts.iter())).chain(self.hosts.rules.clone()).collect()
    }
}

/// Gives every provider in the trace an address, so that its variables are set. None is ever called.
fn with_providers_of(trace: &Trace, mut endpoints: Endpoints) -> Endpoints {
    let calls = trace.exchanges().filter(|call| call.purpose != Purpose::Http);
    for model in calls.map(|call| call.request.model()).filter(|model| !model.provider.is_empty()) {
        let unknown =
            || Endpoint { name: model.provider.clone(), protocol: model.protocol, ..Endpoint::default() };
        let endpoint = endpoints.get(&model.provider).cloned().unwrap_or_else(unknown);
        if endpoint.base_url.is_empty() {
            endpoints.insert(Endpoint { base_url: "recorded".into(), ..endpoint });
        }
    }
    endpoints
}
