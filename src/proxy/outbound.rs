//! Takes a program's traffic out unread, through the user's own proxy if there is one.

use std::error::Error;
use std::sync::LazyLock;

use axum::body::Body;
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_LENGTH, EXPECT, HOST, HeaderMap};
use hyper::http::request::Parts;
use hyper::{StatusCode, Uri};
use hyper_rustls::HttpsConnectorBuilder;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};
use tower_service::Service;
use url::Url;

use super::hosts::{HostPattern, host_of};
use super::reply::{Refusal, Response};
use super::response_stream::end_to_end;
use crate::upstream::{Clients, OwnProxy, is_loopback};

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// For a user's proxy that is itself reached over TLS.
static TO_PROXY: LazyLock<ClientConfig> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = ClientConfig::builder_with_provider(default_provider().into());
    let config = config.with_safe_default_protocol_versions().expect("the provider has them");
    config.with_root_certificates(roots).with_no_client_auth()
});

/// A connection to the URL's host and port.
pub(super) async fn connect(clients: &Clients, url: &Url) -> Result<Box<dyn Stream>, Refusal> {
    open(clients, url).await.map_err(|error| unreachable(url, &*error))
}

async fn open(clients: &Clients, url: &Url) -> Result<Box<dyn Stream>, Box<dyn Error + Send + Sync>> {
    let port = url.port_or_known_default().unwrap_or_default();
    let target: Uri = format!("{}://{}:{port}", url.scheme(), host_of(url)).parse()?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let Some(proxy) = matcher(clients.own_proxy()).intercept(&target).filter(|_| !is_loopback(url)) else {
        return Ok(Box::new(tcp.call(target).await?.into_inner()));
    };
    let address = proxy.uri().clone();
    if address.scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
        let mut socks = SocksV5::new(address, tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        return Ok(Box::new(socks.call(target).await?.into_inner()));
    }
    let secure = HttpsConnectorBuilder::new().with_tls_config(TO_PROXY.clone());
    let mut tunnel = Tunnel::new(address, secure.https_or_http().enable_http1().wrap_connector(tcp));
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(Box::new(TokioIo::new(tunnel.call(target).await?)))
}

fn matcher(own: Option<&OwnProxy>) -> Matcher {
    own.map_or_else(Matcher::from_system, |OwnProxy { http, https, except }| {
        Matcher::builder().http(http).https(https).no(except).build_lossy()
    })
}

/// Sends one request on and gives its response, each as it arrives.
pub(super) async fn pass(
    clients: &Clients,
    url: Url,
    head: Parts,
    body: Incoming,
) -> Result<Response, Refusal> {
    let client = clients.for_url(&url).map_err(|failure| unreachable(&url, &failure))?;
    let mut headers = with_length(&head.headers);
    [HOST, EXPECT].iter().for_each(|name| _ = headers.remove(name));
    let mut request = client.request(head.method, url.clone()).headers(headers);
    if !body.is_end_stream() {
        request = request.body(reqwest::Body::wrap_stream(Body::new(body).into_data_stream()));
    }
    let answer = request.send().await.map_err(|error| unreachable(&url, &error.without_url()))?;
    let mut response = Response::default();
    (*response.status_mut(), *response.headers_mut()) = (answer.status(), with_length(answer.headers()));
    Ok(response.map(|_| Body::from_stream(answer.bytes_stream())))
}

fn with_length(headers: &HeaderMap) -> HeaderMap {
    let mut kept = end_to_end(headers);
    kept.extend(headers.get(CONTENT_LENGTH).map(|length| (CONTENT_LENGTH, length.clone())));
    kept
}

fn unreachable(url: &Url, error: &(dyn Error + 'static)) -> Refusal {
    let cause = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    Refusal::new(StatusCode::BAD_GATEWAY, format!("cannot reach {}: {cause}", HostPattern::of(url)))
}
