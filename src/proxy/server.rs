//! The HTTP server, and the addresses on it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::Incoming;
use hyper::header::{HeaderValue, VIA};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::handler::Handler;
use super::reply::{Refusal, Response};
use super::routes::{Routes, first_segment, reachable};
use super::session::Mode;
use super::session_router::SessionRouter;
use super::{Session, Setup, request_guard};
use crate::runtime::Runtime;
use crate::upstream::Clients;
use crate::wire;

const BACKLOG: u32 = 1024;
/// How long to wait for a file descriptor to come free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// A running server. It stops when its last clone and address are dropped.
#[derive(Clone)]
pub struct Proxy {
    server: Arc<Server>,
    _running: Arc<DropGuard>,
}

struct Server {
    bound: SocketAddr,
    via: Option<HeaderValue>,
    clients: Arc<Clients>,
    /// By token. The empty one is the server's own root.
    handlers: Mutex<HashMap<String, Arc<Handler>>>,
}

/// One program's place on the server. It answers until it is dropped.
pub struct Address {
    proxy: Proxy,
    token: String,
    handler: Arc<Handler>,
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
        let server = Arc::new(Server { bound, via, clients: Arc::default(), handlers: Mutex::default() });
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(Arc::clone(&server).accept(listener)));
        Ok(Self { server, _running: Arc::new(stop.drop_guard()) })
    }

    /// A new address that only those who are told it can use.
    pub fn address(&self, setup: &Setup<'_>) -> Address {
        let mut token = [0; 16];
        getrandom::fill(&mut token).expect("the system gives random bytes");
        self.open(format!("{:032x}", u128::from_le_bytes(token)), setup)
    }

    /// The server's own root as an address, which stays the same from one run to the next.
    pub fn root_address(&self, setup: &Setup<'_>) -> Address {
        self.open(String::new(), setup)
    }

    fn open(&self, token: String, setup: &Setup<'_>) -> Address {
        let Server { bound, clients, via, .. } = &*self.server;
        let base = format!("http://{}/{token}", reachable(*bound));
        let handler = Arc::new(Handler {
            routes: Routes::new(setup, base.trim_end_matches('/'), *bound),
            clients: Arc::clone(clients),
            via: via.clone(),
            router: Mutex::default(),
            wrapped: Mutex::default(),
        });
        self.server.handlers().insert(token.clone(), Arc::clone(&handler));
        Address { proxy: self.clone(), token, handler }
    }
}

impl Address {
    /// What to set in a program's environment to send it here.
    pub fn variables(&self) -> &[(String, String)] {
        &self.handler.routes.variables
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

    /// Whether the program has said that it wraps any tool.
    pub fn has_wrapped_tools(&self) -> bool {
        !self.handler.wrapped.lock().expect("a set does not panic").is_empty()
    }

    pub(super) fn route_to(&self, router: Arc<dyn SessionRouter>) {
        *self.handler.router.lock().expect("swapping does not panic") = Some(router);
    }
}

impl Drop for Address {
    fn drop(&mut self) {
        self.proxy.server.handlers().remove(&self.token);
    }
}

impl Server {
    fn handlers(&self) -> MutexGuard<'_, HashMap<String, Arc<Handler>>> {
        self.handlers.lock().expect("a map does not panic")
    }

    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            let server = Arc::clone(&self);
            let service = service_fn(move |request| Arc::clone(&server).respond(request));
            let mut http = http1::Builder::new();
            tokio::spawn(http.auto_date_header(false).serve_connection(TokioIo::new(stream), service));
        }
    }

    async fn respond(self: Arc<Self>, request: hyper::Request<Incoming>) -> Result<Response, Infallible> {
        let protocol = wire::conversation_protocol(request.uri().path()).unwrap_or_default();
        Ok(self.answer(request).await.unwrap_or_else(|refusal| refusal.response(protocol)))
    }

    async fn answer(&self, request: hyper::Request<Incoming>) -> Result<Response, Refusal> {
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
