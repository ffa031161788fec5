//! The forward proxy: answers the requests that name their own host, and `CONNECT`.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::body::Incoming;
use hyper::header::{HeaderMap, HeaderValue, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION, UPGRADE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncBufReadExt, BufReader, copy_bidirectional};
use url::Url;

use super::call::{Call, Connection};
use super::handler::{Handler, Passing};
use super::hosts::{HostPattern, HostRule, Visit, host_of};
use super::network::Network;
use super::outbound::{self, Stream};
use super::reply::{self, Refusal, Response};
use super::request_guard;
use crate::chat::Protocol;
use crate::wire;

/// The first byte of a TLS handshake.
const HANDSHAKE: u8 = 0x16;

/// The program that a request came from.
#[derive(Clone)]
pub(super) struct Forward {
    pub handler: Arc<Handler>,
    pub network: Arc<Network>,
}

/// The password that a request gives the proxy.
pub(super) fn password(headers: &HeaderMap) -> Option<String> {
    let (_, encoded) = headers.get(PROXY_AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    Some(pair.split_once(':')?.1.to_owned())
}

/// Some clients send their password only once they are asked for it.
pub(super) fn challenge() -> Response {
    let message = "use the whole address that HTTPS_PROXY holds, with its password";
    let refusal = Refusal::new(StatusCode::PROXY_AUTHENTICATION_REQUIRED, message);
    let mut response = refusal.response(Protocol::default());
    let scheme = HeaderValue::from_static("Basic realm=\"evalharness\"");
    response.headers_mut().insert(PROXY_AUTHENTICATE, scheme);
    response
}

impl Forward {
    pub async fn answer(self, mut request: Request<Incoming>) -> Result<Response, Refusal> {
        if request.method() != Method::CONNECT {
            return self.exchange(web_url(&request.uri().to_string())?, request).await;
        }
        let scheme = if request.uri().port_u16() == Some(80) { "http" } else { "https" };
        let origin = web_url(&format!("{scheme}://{}", request.uri()))?;
        let client = hyper::upgrade::on(&mut request);
        if self.reads(&origin) {
            tokio::spawn(self.intercept(origin, client, request.extensions().get().copied()));
            return Ok(Response::default());
        }
        let is_passing = self.handler.passing() != Passing::Nothing;
        if !is_passing {
            self.network.admit(&origin)?;
        }
        let mut host = outbound::connect(&self.handler.clients, &origin).await?;
        let mut passing = is_passing.then(|| self.handler.passing.subscribe());
        tokio::spawn(async move {
            let Ok(mut client) = client.await.map(TokioIo::new) else { return };
            // A recorded test must not find the tunnel that an unrecorded one has left open.
            let test_begins = async {
                Some(passing.as_mut()?.wait_for(|passing| *passing == Passing::Nothing).await.is_ok())
            };
            tokio::select! {
                biased;
                Some(_) = test_begins => {}
                _ = copy_bidirectional(&mut client, &mut host) => {}
            }
            // In this order, since the end of `passing` tells that the tunnel is closed.
            drop((client, passing));
        });
        Ok(Response::default())
    }

    fn reads(&self, origin: &Url) -> bool {
        self.network.hosts.rule(origin) == Some(HostRule::Record) || self.handler.routes.at(origin).is_some()
    }

    /// Stands in for the host at the far end of a tunnel.
    async fn intercept(
        self,
        mut origin: Url,
        client: OnUpgrade,
        connection: Option<Connection>,
    ) -> Option<()> {
        let mut client = BufReader::new(TokioIo::new(client.await.ok()?));
        // Node opens a tunnel for plain HTTP too.
        let is_secure = *client.fill_buf().await.ok()?.first()? == HANDSHAKE;
        let port = origin.port_or_known_default();
        origin.set_scheme(if is_secure { "https" } else { "http" }).ok()?;
        origin.set_port(port).ok()?;
        let client: Box<dyn Stream> = match is_secure {
            false => Box::new(client),
            true => match self.network.authority.acceptor(host_of(&origin)).ok()?.accept(client).await {
                Ok(client) => Box::new(client),
                Err(error) => {
                    // Any other error is a client that went away.
                    if error.kind() == ErrorKind::InvalidData {
                        self.network.note(Visit::Distrusted(HostPattern::of(&origin)));
                    }
                    return None;
                }
            },
        };
        let origin = origin.origin().ascii_serialization();
        let service = service_fn(move |mut request: Request<Incoming>| {
            connection.map(|connection| request.extensions_mut().insert(connection));
            self.clone().respond(origin.clone(), request)
        });
        let mut http = http1::Builder::new();
        http.auto_date_header(false).serve_connection(TokioIo::new(client), service).await.ok()
    }

    /// Answers a request inside a tunnel. It goes to the tunnel's host, whatever host it names.
    async fn respond(self, origin: String, request: Request<Incoming>) -> Result<Response, Infallible> {
        let protocol = wire::conversation_protocol(request.uri().path()).unwrap_or_default();
        let path = request.uri().path_and_query().map_or("", |path| path.as_str());
        let url = web_url(&format!("{origin}/{}", path.strip_prefix('/').unwrap_or(path)));
        let answer = async { self.exchange(url?, request).await };
        Ok(answer.await.unwrap_or_else(|refusal| refusal.response(protocol)))
    }

    async fn exchange(self, url: Url, request: Request<Incoming>) -> Result<Response, Refusal> {
        let (Self { handler, network }, (head, body)) = (self, request.into_parts());
        let rule = network.hosts.rule(&url);
        // A gateway may serve more than models, and a rule for its host is about the rest.
        let provider = handler.routes.at(&url).filter(|found| found.is_under_base || rule.is_none());
        if provider.is_none() && handler.passing() != Passing::Nothing {
            return outbound::pass(&handler.clients, url, head, body).await;
        }
        if provider.is_none() && rule != Some(HostRule::Record) {
            network.admit(&url)?;
            return outbound::pass(&handler.clients, url, head, body).await;
        }
        // Clients take this status as the sign to make the same call over HTTP.
        if head.headers.get(UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return Err(Refusal::new(StatusCode::UPGRADE_REQUIRED, "a WebSocket cannot be recorded"));
        }
        let call = match provider {
            Some(_) if is_telemetry(&url) => {
                return match network.is_closed {
                    true => Ok(reply::json(&serde_json::json!({}))),
                    false => outbound::pass(&handler.clients, url, head, body).await,
                };
            }
            Some(found) => {
                request_guard::check_path(url.path())?;
                let body = request_guard::read(body).await?;
                Call::on_route(&handler.routes, found.route, found.path, head, body)?.sent_to(url)
            }
            None => Call::to_host(&handler.routes, url, head, request_guard::read(body).await?)?,
        };
        handler.call(call).await
    }
}

/// Vendors' own agents report to these paths, with new ids each time. Nothing is bought there.
fn is_telemetry(url: &Url) -> bool {
    let paths: &[&str] = match host_of(url) {
        "api.openai.com" => &["/v1/traces/ingest"],
        "api.anthropic.com" => &["/api/event_logging/", "/api/claude_code/metrics", "/api/hello"],
        _ => &[],
    };
    paths.iter().any(|start| url.path().starts_with(start))
}

fn web_url(text: &str) -> Result<Url, Refusal> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Refusal::bad_request("the proxy carries only http:// and https:// addresses"))
}
