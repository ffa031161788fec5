//! Warm starts: a Python program's libraries are imported once, and that process forks for each trial.
//!
//! The fork server is started just as the program would be, and keeps its address on the proxy, so it has
//! the same variables and limits. `fork_server.py` decides whether a fork can stand in for a cold start.

mod command;
#[cfg(target_os = "linux")]
mod fork_server;

#[cfg(target_os = "linux")]
pub(super) use fork_server::ForkServer;

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};

use super::{Launch, Program, Variables};
use crate::proxy::Address;
use crate::runtime::Runtime;
use crate::tool::StartError;
use crate::tool::process::{self, Finished, Limits};

/// Set it to start every trial as a new process.
const COLD_START: &str = "EVALHARNESS_COLD_START";

/// Only on Linux is it safe to fork an interpreter that has loaded system libraries.
#[cfg(not(target_os = "linux"))]
pub(super) enum ForkServer {}

#[cfg(not(target_os = "linux"))]
impl ForkServer {
    async fn start(_: process::Program) -> Result<Self, String> {
        Err("this system has no safe fork".into())
    }

    async fn run(
        &mut self,
        _: &mut process::Program,
        _: &[u8],
        _: Limits,
    ) -> Result<Result<Finished, StartError>, String> {
        match *self {}
    }

    async fn dismiss(self) {}
}

/// The fork servers that are between trials. There are never more of them than jobs.
#[derive(Default)]
pub(super) struct WarmStarts(Mutex<State>);

#[derive(Default)]
struct State {
    idle: Vec<Idle>,
    /// The variants whose imports cannot be shared.
    cold: HashSet<(usize, usize)>,
}

struct Idle {
    variant: (usize, usize),
    provider_settings: Variables,
    server: ForkServer,
    address: Address,
}

/// The case's variables that its address on the proxy depends on.
fn provider_settings(launch: &Launch<'_>) -> Variables {
    let is_key =
        |name: &String| launch.endpoints.iter().any(|endpoint| endpoint.key_variables.contains(name));
    let is_setting = |name: &String| {
        is_key(name) || ["PROXY", "CERT", "CA_BUNDLE"].iter().any(|part| name.to_uppercase().contains(part))
    };
    launch
        .env
        .iter()
        .filter(|(name, _)| is_setting(name))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

impl WarmStarts {
    /// A server for this variant. If there is none, another idle one is ended.
    #[cfg_attr(
        not(target_os = "linux"),
        allow(unreachable_code, unused_variables, reason = "no server exists")
    )]
    pub fn take(&self, launch: &Launch<'_>, runtime: &Runtime) -> Option<(ForkServer, Address)> {
        let settings = provider_settings(launch);
        let fits = |idle: &Idle| {
            idle.variant == launch.variant
                && idle.provider_settings == settings
                && idle.address.is_closed() != runtime.is_live()
        };
        let idle = &mut self.state().idle;
        let taken = idle.remove(idle.iter().rposition(fits).or((!idle.is_empty()).then_some(0))?);
        taken.address.forget_wrapped_tools();
        fits(&taken).then_some((taken.server, taken.address))
    }

    pub fn keep(&self, launch: &Launch<'_>, server: ForkServer, address: Address) {
        let provider_settings = provider_settings(launch);
        self.state().idle.push(Idle { variant: launch.variant, provider_settings, server, address });
    }

    pub async fn close(&self) {
        let idle = std::mem::take(&mut self.state().idle);
        futures_util::future::join_all(idle.into_iter().map(|idle| idle.server.dismiss())).await;
    }

    /// Runs the program once, as a fork of `server` if it can be. `process` prepares any launch for this trial.
    pub async fn run(
        &self,
        server: &mut Option<ForkServer>,
        launch: &Launch<'_>,
        process: impl Fn(&Launch<'_>) -> process::Program,
        input: &[u8],
        limits: Limits,
    ) -> Result<Finished, StartError> {
        let mut program = process(launch);
        let may_start = server.is_none() && !self.state().cold.contains(&launch.variant);
        let argv = may_start.then(|| command::of_fork_server(&launch.program.argv)).flatten();
        if let Some(argv) = argv.filter(|_| std::env::var_os(COLD_START).is_none_or(|value| value.is_empty()))
        {
            let own = Program { argv, ..launch.program.clone() };
            let starting = ForkServer::start(process(&Launch { program: &own, ..*launch }));
            // A cold start may take until the trial's limit, so this must leave it time.
            match tokio::time::timeout(limits.time / 4, starting).await {
                Ok(Ok(started)) => *server = Some(started),
                Ok(Err(why)) => self.give_up(launch, &why),
                Err(_) => self.give_up(launch, "its imports take over a quarter of `budget.seconds`"),
            }
        }
        if let Some(running) = server {
            match running.run(&mut program, input, limits).await {
                Ok(finished) => return finished,
                Err(why) => log::info!("`{}` starts cold this time, as {why}", launch.program.argv.join(" ")),
            }
            *server = None;
        }
        program.run(input, limits).await
    }

    fn give_up(&self, launch: &Launch<'_>, why: &str) {
        if self.state().cold.insert(launch.variant) {
            log::info!("`{}` starts cold, as {why}", launch.program.argv.join(" "));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("listing does not panic")
    }
}
