//! What `record` and `replay` share: the proxy, and the program or the wait that it lasts for.

use std::ffi::OsString;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::process::ExitStatus;

use tokio::process::{Child, Command};
use tokio_util::sync::CancellationToken;

use super::exit::{Refusal, note};
use super::interrupt;
use super::output::print_data;
use crate::proxy::{Address, HostPattern, HostRule, Hosts, Proxy, Setup, Visit};
use crate::report::text::quoted;
use crate::tool::process::executable;
use crate::upstream::Environment;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct HostFlags {
    /// Record and replay a host that is no model provider (HOST=record), let it through (HOST=live) or
    /// keep it out (HOST=refuse); repeat it for several
    #[arg(long = "host", value_name = "HOST=RULE", value_parser = host_rule, requires = "client")]
    pub rules: Vec<(HostPattern, HostRule)>,
}

fn host_rule(written: &str) -> Result<(HostPattern, HostRule), String> {
    let rule = |(host, rule)| Some((host, serde_json::from_value(serde_json::Value::from(rule)).ok()?));
    let wrong = "write it as shop.example=record, shop.example=live or shop.example=refuse";
    let (host, rule) = written.split_once('=').and_then(rule).ok_or(wrong)?;
    Ok((HostPattern::parse(host)?, rule))
}

/// Tells what the program tried to reach outside its trace, and whether it was denied any of it.
pub(super) fn report_visits(address: &Address) -> bool {
    let visits = address.take_visits();
    for visit in &visits {
        note(&visit.describe(|host, rule| format!("--host {}", quoted(&format!("{host}={rule}")))));
    }
    visits.iter().any(Visit::was_denied)
}

#[derive(clap::Args)]
#[group(id = "client", multiple = false)]
pub(super) struct Client {
    /// Serve on this port or HOST:PORT until Ctrl-C, and print the variables to set
    #[arg(long, value_name = "ADDR", value_parser = socket_address)]
    pub listen: Option<SocketAddr>,
    /// The program to run, with its arguments
    #[arg(last = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

fn socket_address(written: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = written.strip_prefix(':').unwrap_or(written).parse() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let found = written.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| "expected a port or HOST:PORT, as in 127.0.0.1:8787".into())
}

impl Client {
    pub fn is_given(&self) -> bool {
        self.listen.is_some() || !self.command.is_empty()
    }

    /// If it `is_closed`, a host with no rule is refused.
    pub fn address(&self, setup: &Setup<'_>, hosts: Hosts, is_closed: bool) -> Result<Address, Refusal> {
        let address = self.bind(setup)?;
        // The certificate is a file here, and other machines must not use this one as a relay.
        if self.listen.is_some_and(|listen| !listen.ip().is_loopback()) {
            note("only calls to the base URLs come through it, so other hosts are not recorded or refused");
            return Ok(address);
        }
        Ok(address.forwarding(hosts, is_closed, setup.environment)?)
    }

    fn bind(&self, setup: &Setup<'_>) -> Result<Address, Refusal> {
        let Some(listen) = self.listen else {
            return Ok(Proxy::bind()
                .map_err(|error| format!("cannot start the proxy: {error}"))?
                .address(setup));
        };
        let proxy = Proxy::bind_to(listen).map_err(|error| format!("cannot listen on {listen}: {error}"))?;
        if !listen.ip().is_loopback() {
            note(&format!("{listen} is open to other machines, without TLS or a password"));
        }
        let address = proxy.root_address(setup);
        for name in address.ignored_variables() {
            note(&format!("{name} points at this proxy, so it is taken as unset"));
        }
        Ok(address)
    }

    /// Runs the program and gives its exit code, or else serves until a signal comes. A second one cancels
    /// `abort`.
    pub async fn wait(
        &self,
        address: &Address,
        environment: &Environment,
        abort: CancellationToken,
    ) -> Result<u8, Refusal> {
        let Some((program, arguments)) = self.command.split_first() else {
            let stop = CancellationToken::new();
            interrupt::watch(stop.clone(), abort)?;
            let mut variables = address.variables().iter();
            print_data(|out| {
                variables.try_for_each(|(name, value)| writeln!(out, "export {name}={}", quoted(value)))
            })?;
            note("listening; set these variables for your program, and press Ctrl-C here to stop");
            stop.cancelled().await;
            return Ok(0);
        };
        let mut command = Command::new(executable(program.as_ref(), ".".as_ref(), environment));
        command.args(arguments).envs(environment.iter()).envs(address.variables().iter().cloned());
        let spawn = || address.guard().start(|| command.spawn());
        let status =
            run(spawn).await.map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        Ok(exit_code(status))
    }
}

/// Signals are the program's to handle: a debugger takes Ctrl-C as a pause.
#[cfg(unix)]
async fn run(spawn: impl FnOnce() -> io::Result<Child>) -> io::Result<ExitStatus> {
    use std::io::IsTerminal;

    use nix::sys::signal::{Signal, kill};

    let mut signals = interrupt::Signals::listen()?;
    let mut child = spawn()?;
    // A terminal sends Ctrl-C to the program as well.
    let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
    loop {
        let signal = tokio::select! {
            status = child.wait() => return status,
            signal = signals.next() => signal,
        };
        if let Some(id) = child.id().filter(|_| signal != Signal::SIGINT || !has_terminal) {
            _ = kill(nix::unistd::Pid::from_raw(id as i32), signal);
        }
    }
}

/// The console sends Ctrl-C to the program as well, so here it is only kept from ending this process.
#[cfg(windows)]
async fn run(spawn: impl FnOnce() -> io::Result<Child>) -> io::Result<ExitStatus> {
    let _caught = tokio::signal::windows::ctrl_c()?;
    spawn()?.wait().await
}

pub(super) fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
