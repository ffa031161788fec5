//! The HTTP server, and the addresses on it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::header::{HeaderValue, VIA};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::authority::Bundles;
use super::call::Connection;
use super::forward::{self, Forward};
use super::handler::{Handler, Passing};
use super::network::{Network, USER};
use super::reply::{Refusal, Response};
use super::routes::{Routes, URL_VARIABLE, first_segment, points_at, reachable};
use super::session::Mode;
use super::session_router::SessionRouter;
use super::{Hosts, Session, Setup, Visit, request_guard};
use crate::runtime::Runtime;
use crate::tool::ConnectionGuard;
use crate::upstream::{Clients, Environment, OwnProxy};
use crate::wire;

const BACKLOG: u32 = 1024;
/// How long to wait for a file descriptor to come free.
pub(super) const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A running server. It stops when its last clone and address are dropped.
#[derive(Clone)]
pub struct Proxy {
    server: Arc<Server>,
    /// Made when a program first needs it.
    bundles: Arc<OnceLock<io::Result<Bundles>>>,
    _running: Arc<DropGuard>,
}

struct Server {
    bound: SocketAddr,
    via: Option<HeaderValue>,
    /// By the proxy that they go out through.
    clients: Mutex<HashMap<Option<OwnProxy>, Arc<Clients>>>,
    /// By token. The empty one is the server's own root.
    handlers: Mutex<HashMap<String, Arc<Handler>>>,
    /// By password.
    forwards: Mutex<HashMap<String, Forward>>,
}

/// One program's place on the server. It answers until it is dropped.
pub struct Address {
    proxy: Proxy,
    token: String,
    handler: Arc<Handler>,
    variables: Vec<(String, String)>,
    /// With its password, if the program's other traffic comes here too.
    network: Option<(String, Arc<Network>)>,
}

impl Proxy {
    /// Starts on a free loopback port. Call it inside a Tokio runtime.
    pub fn bind() -> io::Result<Self> {
        Self::bind_to((Ipv4Addr::LOCALHOST, 0).into())
    }

    pub fn bind_to(address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let another process take the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let listener = socket.listen(BACKLOG)?;
        let bound = listener.local_addr()?;
        let via = HeaderValue::try_from(format!("1.1 evalharness-{:08x}", fastrand::u32(..)));
        let via = via.ok().filter(|_| !bound.ip().is_loopback());
        let (clients, handlers, forwards) = Default::default();
        let server = Arc::new(Server { bound, via, clients, handlers, forwards });
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(Arc::clone(&server).accept(listener)));
        Ok(Self { server, bundles: Arc::default(), _running: Arc::new(stop.drop_guard()) })
    }

    /// A new address that only those who are told it can use.
    pub fn address(&self, setup: &Setup<'_>) -> Address {
        self.open(new_token(), setup)
    }

    /// The server's own root as an address, which stays the same from one run to the next.
    pub fn root_address(&self, setup: &Setup<'_>) -> Address {
        self.open(String::new(), setup)
    }

    fn open(&self, token: String, setup: &Setup<'_>) -> Address {
        let Server { bound, via, .. } = &*self.server;
        let base = format!("http://{}/{token}", reachable(*bound));
        let handler = Arc::new(Handler {
            routes: Routes::new(setup, base.trim_end_matches('/'), *bound),
            clients: self.server.clients(setup.environment),
            via: via.clone(),
            router: Mutex::default(),
            wrapped: Mutex::default(),
            introductions: Default::default(),
            passing: Default::default(),
        });
        self.server.handlers().insert(token.clone(), Arc::clone(&handler));
        let variables = handler.routes.variables.clone();
        Address { proxy: self.clone(), token, handler, variables, network: None }
    }
}

fn new_token() -> String {
    let mut token = [0; 16];
    getrandom::fill(&mut token).expect("the system gives random bytes");
    format!("{:032x}", u128::from_le_bytes(token))
}

impl Address {
    /// Takes the program's other HTTP and HTTPS as well. If it `is_closed`, a host with no rule is refused.
    pub fn forwarding(
        mut self,
        hosts: Hosts,
        is_closed: bool,
        environment: &Environment,
    ) -> Result<Self, String> {
        let unwritten = |error: &io::Error| format!("cannot write the proxy's certificate: {error}");
        let bundles = self.proxy.bundles.get_or_init(Bundles::new).as_ref().map_err(unwritten)?;
        let (authority, password) = (Arc::clone(&bundles.authority), new_token());
        let network = Arc::new(Network { hosts, is_closed, authority, visits: Mutex::default() });
        let url = format!("http://{USER}:{password}@{}", reachable(self.proxy.server.bound));
        let mut added = network.variables(&url, environment);
        added.extend(bundles.variables(environment, network.goes_out()).map_err(|error| unwritten(&error))?);
        self.variables.retain(|(name, _)| added.iter().all(|(other, _)| other != name));
        self.variables.extend(added);
        let forward = Forward { handler: Arc::clone(&self.handler), network: Arc::clone(&network) };
        self.proxy.server.forwards().insert(password.clone(), forward);
        self.network = Some((password, network));
        Ok(self)
    }

    /// Whether a host with no rule is refused.
    pub fn is_closed(&self) -> bool {
        self.network.as_ref().is_some_and(|(_, network)| network.is_closed)
    }

    /// What keeps the program of a closed address from going round the proxy.
    pub fn guard(&self) -> ConnectionGuard {
        let network = self.network.clone().filter(|(_, network)| network.needs_guard());
        let guard = network.map(|(_, network)| ConnectionGuard::new(move |to| network.admit_direct(to)));
        guard.unwrap_or_default()
    }

    /// What the program has tried to reach outside its trace since this was last called.
    pub fn take_visits(&self) -> Vec<Visit> {
        self.network.iter().flat_map(|(_, network)| std::mem::take(&mut *network.visits())).collect()
    }

    /// What to set in a program's environment to send it here.
    pub fn variables(&self) -> &[(String, String)] {
        &self.variables
    }

    pub fn url(&self) -> &str {
        let found = self.variables.iter().find(|(name, _)| name == URL_VARIABLE);
        found.map_or("", |(_, url)| url)
    }

    /// The variables that pointed at this server already, and so were taken as unset.
    pub fn ignored_variables(&self) -> &[String] {
        &self.handler.routes.ignored
    }

    /// Sends the calls that come from now on to a trial's runtime. They go live if it has a provider.
    /// With an `id`, which starts with `trial-`, calls labelled with another such id are turned away.
    pub fn attach(&self, runtime: Arc<Runtime>, id: Option<String>) -> Arc<Session> {
        let session = Session::new(runtime, Mode::Trial { id });
        self.route_to(session.clone());
        session
    }

    /// Gives a trial's recording what the program's MCP servers told it in earlier trials.
    pub fn add_introductions(&self, runtime: &Runtime) {
        self.handler.introductions.add_to(runtime);
    }

    /// Whether the program has said that it wraps any tool.
    pub fn has_wrapped_tools(&self) -> bool {
        !self.handler.wrapped.lock().expect("a set does not panic").is_empty()
    }

    /// For a new process of the program, which will say again what it wraps.
    pub fn forget_wrapped_tools(&self) {
        self.handler.wrapped.lock().expect("a set does not panic").clear();
    }

    /// Once nothing is passing, waits until the tunnels that were let through are closed. A client then sees
    /// that it needs a new one, and does not fail on the old.
    pub async fn close_passing_tunnels(&self) {
        self.handler.passing.closed().await;
    }

    /// Sends the calls that come from now on, less those that are `passing`, to a session that exists.
    /// With none, they are refused.
    pub fn switch_to(&self, session: Option<&Arc<Session>>, passing: Passing) {
        *self.handler.router.lock().expect("swapping does not panic") = session.map(|one| one.clone() as _);
        self.handler.passing.send_replace(passing);
    }

    /// The certificate variables for a client that may reach other hosts for real, even if this is closed.
    pub fn public_roots(&self, environment: &Environment) -> io::Result<Vec<(String, String)>> {
        let bundles = self.proxy.bundles.get().and_then(|bundles| bundles.as_ref().ok());
        bundles.map_or(Ok(Vec::new()), |bundles| bundles.variables(environment, true))
    }

    pub(super) fn route_to(&self, router: Arc<dyn SessionRouter>) {
        *self.handler.router.lock().expect("swapping does not panic") = Some(router);
    }
}

impl Drop for Address {
    fn drop(&mut self) {
        self.proxy.server.handlers().remove(&self.token);
        self.network.iter().for_each(|(password, _)| _ = self.proxy.server.forwards().remove(password));
    }
}

impl Server {
    fn handlers(&self) -> MutexGuard<'_, HashMap<String, Arc<Handler>>> {
        self.handlers.lock().expect("a map does not panic")
    }

    fn forwards(&self) -> MutexGuard<'_, HashMap<String, Forward>> {
        self.forwards.lock().expect("a map does not panic")
    }

    fn clients(&self, environment: &Environment) -> Arc<Clients> {
        let own = OwnProxy::of(environment, |url| !points_at(url, self.bound));
        let mut known = self.clients.lock().expect("a map does not panic");
        Arc::clone(known.entry(own.clone()).or_insert_with(|| Clients::through(own).into()))
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        for connection in (0..).map(Connection) {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let server = Arc::clone(&self);
            let service = service_fn(move |mut request: hyper::Request<Incoming>| {
                request.extensions_mut().insert(connection);
                Arc::clone(&server).respond(request)
            });
            let mut http = http1::Builder::new();
            let connection = http.auto_date_header(false).serve_connection(TokioIo::new(stream), service);
            tokio::spawn(connection.with_upgrades());
        }
    }

    async fn respond(self: Arc<Self>, request: hyper::Request<Incoming>) -> Result<Response, Infallible> {
        let protocol = wire::conversation_protocol(request.uri().path()).unwrap_or_default();
        Ok(self.answer(request).await.unwrap_or_else(|refusal| refusal.response(protocol)))
    }

    async fn answer(&self, request: hyper::Request<Incoming>) -> Result<Response, Refusal> {
        if request.method() == Method::CONNECT || request.uri().authority().is_some() {
            let password = forward::password(request.headers());
            return match password.and_then(|password| self.forwards().get(&password).cloned()) {
                Some(forward) => forward.answer(request).await,
                None => Ok(forward::challenge()),
            };
        }
        let (head, body) = request.into_parts();
        request_guard::check(&head, self.bound.ip().is_loopback())?;
        if self.via.as_ref().is_some_and(|via| head.headers.get_all(VIA).iter().any(|seen| seen == via)) {
            return Err(Refusal::bad_request("a base URL in the proxy's own environment leads back to it"));
        }
        let uri = head.uri.clone();
        let (handler, path) = self.find(uri.path_and_query().map_or("/", |path| path.as_str()))?;
        handler.answer(path, head, request_guard::read(body).await?).await
    }

    fn find<'a>(&self, path: &'a str) -> Result<(Arc<Handler>, &'a str), Refusal> {
        let (handlers, (token, rest)) = (self.handlers(), first_segment(path));
        let found =
            handlers.get(token).map(|handler| (handler, rest)).or_else(|| Some((handlers.get("")?, path)));
        let found = found.map(|(handler, path)| (Arc::clone(handler), path));
        found.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "nothing is served at this address"))
    }
}
