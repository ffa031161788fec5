//! What the programs of one run share: the proxy, and the workers that are between trials.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use futures_util::future::join_all;

use super::warm::WarmStarts;
use super::worker::Worker;
use super::{Program, Starts, Variables};
use crate::chat::Digest;
use crate::matching::Folders;
use crate::proxy::{Address, Proxy, Setup};
use crate::runtime::{Halt, Runtime, Services};
use crate::tool::{Workspace, process};
use crate::upstream::{Endpoints, Environment};

/// Dropping it kills its workers.
#[derive(Default)]
pub struct Host {
    /// Bound on first use, so that a run with no program opens no port.
    proxy: OnceLock<Result<Proxy, String>>,
    idle: Mutex<Vec<IdleWorker>>,
    pub(super) warm_starts: WarmStarts,
    /// Where Node keeps compiled code for this run, so that only the first trial compiles it.
    compile_cache: OnceLock<Option<tempfile::TempDir>>,
}

/// A program with all that decides how it starts.
pub struct Launch<'a> {
    pub program: &'a Program,
    /// Tells this suite's variant from every other in the run.
    pub variant: (usize, usize),
    /// The case's own variables.
    pub env: &'a Variables,
    pub workspace: Option<&'a Workspace>,
    /// The program's folders whose paths are mapped for this case.
    pub folders: &'a Folders,
    pub endpoints: &'a Endpoints,
    pub starts: &'a Arc<Starts>,
    /// What `starts` knows this launch by.
    pub way_to_start: Digest,
}

struct IdleWorker {
    variant: (usize, usize),
    env: Variables,
    files: Option<Digest>,
    worker: Worker,
    address: Address,
}

impl Host {
    /// Lets every worker finish.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle());
        join_all(idle.into_iter().map(IdleWorker::dismiss)).await;
        self.warm_starts.close().await;
    }

    /// Turns on Node's compile cache, unless the program has a folder of its own for it.
    pub(super) fn with_compile_cache(&self, mut program: process::Program) -> process::Program {
        const NAME: &str = "NODE_COMPILE_CACHE";
        let command = program.command();
        if std::env::var_os(NAME).is_none() && command.as_std().get_envs().all(|(name, _)| name != NAME) {
            let folder = self.compile_cache.get_or_init(|| tempfile::tempdir().ok());
            command.envs(folder.iter().map(|folder| (NAME, folder.path())));
        }
        program
    }

    pub(super) fn address(&self, launch: &Launch<'_>, runtime: &Runtime) -> Result<Address, Halt> {
        let services = runtime.services();
        let bind = || Proxy::bind().map_err(|error| format!("cannot start the proxy: {error}"));
        let proxy = self.proxy.get_or_init(bind).as_ref().map_err(|message| Halt::Fatal(message.clone()))?;
        let environment = launch.environment(services, &[]);
        let address = proxy.address(&Setup {
            endpoints: launch.endpoints,
            environment: &environment,
            swaps: launch.program.swap.as_slice(),
            offline: services.provider.is_none(),
        });
        address
            .forwarding(launch.program.hosts.clone(), !runtime.is_live(), &environment)
            .map_err(Halt::Fatal)
    }

    /// A worker that was started the same way. If there is none, another idle worker is ended, so that
    /// there are never more workers than jobs.
    pub(super) async fn take(&self, launch: &Launch<'_>, runtime: &Runtime) -> Option<(Worker, Address)> {
        let fits = |idle: &IdleWorker| {
            idle.variant == launch.variant
                && idle.env == *launch.env
                && idle.address.is_closed() != runtime.is_live()
                && idle.files == launch.files()
        };
        let taken = {
            let mut idle = self.idle();
            let index = idle.iter().rposition(fits).or((!idle.is_empty()).then_some(0))?;
            idle.remove(index)
        };
        if fits(&taken) {
            return Some((taken.worker, taken.address));
        }
        taken.dismiss().await;
        None
    }

    pub(super) fn keep(&self, launch: &Launch<'_>, worker: Worker, address: Address) {
        self.idle().push(IdleWorker {
            variant: launch.variant,
            env: launch.env.clone(),
            files: launch.files(),
            worker,
            address,
        });
    }

    fn idle(&self) -> MutexGuard<'_, Vec<IdleWorker>> {
        self.idle.lock().expect("listing does not panic")
    }
}

impl IdleWorker {
    async fn dismiss(self) {
        self.worker.dismiss().await;
    }
}

impl Launch<'_> {
    pub(super) fn process(
        &self,
        services: &Services,
        address: &Address,
        workspace: Option<&Path>,
    ) -> process::Program {
        let environment = self.environment(services, address.variables());
        let program = match workspace {
            None => process::Program::new(&self.program.argv, &self.program.folder, &environment),
            Some(workspace) => {
                let moved = self.program.variables_in(workspace, self.env, |name| environment.get(name));
                process::Program::new(&self.program.argv_in(workspace), workspace, &environment.with(&moved))
            }
        };
        program.guarded(address.guard())
    }

    /// Stands for the starting files, which a worker may read once and remember.
    fn files(&self) -> Option<Digest> {
        self.workspace.map(|workspace| workspace.digest(&[]))
    }

    /// The run's variables, under the agent's, the case's and last the proxy's.
    fn environment(&self, services: &Services, of_proxy: &[(String, String)]) -> Environment {
        let of_proxy = of_proxy.iter().map(|(name, value)| (name, value));
        // Python orders a set by chance, and a request that lists one would never replay.
        let unset = [("PYTHONHASHSEED", "0"), ("PYTHONUTF8", "1")].into_iter();
        // LiteLLM fetches its prices as it starts. A replay would refuse that, unless the suite has a rule for it.
        let has_rule =
            self.program.hosts.iter().any(|(host, _)| host.to_string().contains("githubusercontent.com"));
        let local_prices =
            (services.provider.is_none() && !has_rule).then_some(("LITELLM_LOCAL_MODEL_COST_MAP", "true"));
        let steady: Vec<(String, String)> = unset
            .chain(local_prices)
            .filter(|(name, _)| services.environment.get(name).is_none())
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        let added = steady
            .iter()
            .map(|(name, value)| (name, value))
            .chain(&self.program.env)
            .chain(self.env)
            .chain(of_proxy);
        services.environment.clone().with(added)
    }
}
