//! Serves the page and its data to a browser on this machine. It changes no file.

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::content::{Content, Diff};
use super::messages::Prompts;
use super::replay::{self, ReplayView};
use super::{listing, page};
use crate::project::{self, LookupError, Overview, ReplayScope};
use crate::store::{self, Archive};
use crate::trace::Trace;

type AnyError = Box<dyn std::error::Error + Send + Sync>;

const HEADERS: [(&str, &str); 5] = [
    // The document carries the rest of its policy, which a `meta` element cannot give this part of.
    ("content-security-policy", "frame-ancestors 'none'"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

/// Runs until it is dropped. Each request opens the files anew, to show what was written meanwhile.
pub async fn serve(listener: TcpListener, overview: Overview) -> io::Result<()> {
    let router = Router::new()
        .route("/", get(async || Html(page::document(""))))
        .route("/api/status", get(status))
        .route("/api/traces", get(traces))
        .route("/api/trace", get(trace))
        .route("/api/diff", get(diff))
        .route("/api/run", get(async |State(overview)| scores(overview, ReplayScope::Gate).await))
        .route(
            "/api/comparison",
            get(async |State(overview)| scores(overview, ReplayScope::Comparison).await),
        )
        .layer(middleware::from_fn(guard))
        .with_state(Arc::new(overview));
    axum::serve(listener, router).await
}

/// Keeps other sites from reading traces, whether directly or by pointing their own name at loopback.
async fn guard(request: Request, next: Next) -> Response {
    let headers = request.headers();
    let value = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    let host = value("host").and_then(|host| host.to_ascii_lowercase().parse::<Authority>().ok());
    let is_local = host.is_some_and(|host| matches!(host.host(), "127.0.0.1" | "localhost" | "[::1]"));
    let is_foreign = matches!(value("sec-fetch-site"), Some("cross-site" | "same-site"));
    let mut response = if !is_local {
        (StatusCode::FORBIDDEN, "the viewer answers only to 127.0.0.1 and localhost").into_response()
    } else if request.method() != Method::GET {
        (StatusCode::METHOD_NOT_ALLOWED, [(header::ALLOW, "GET")], "the viewer is read-only").into_response()
    } else if is_foreign && request.uri().path() != "/" {
        (StatusCode::FORBIDDEN, "only the viewer's own page may read traces").into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// It blocks, so it is for the threads that [`answer`] starts.
fn named(archive: &Archive, name: &str) -> Result<Trace, LookupError> {
    Ok(Handle::current().block_on(project::locate(archive, name))?.trace)
}

#[derive(Deserialize)]
struct Poll {
    /// Every open page is to replay again.
    again: Option<String>,
}

async fn status(State(overview): State<Arc<Overview>>, Query(Poll { again }): Query<Poll>) -> Response {
    answer(move || {
        if again.is_some() {
            overview.expire();
        }
        let (traces, freshness) = (overview.traces(), overview.freshness());
        encoded(&json!({
            "revision": format!("{}-{}", store::revision(&traces.list()?)?.short(), freshness.revision),
            "doubts": replay::doubts(&freshness),
            "place": traces.path().to_string_lossy(),
            "is_file": traces.is_file(),
        }))
    })
    .await
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Search {
    search: String,
    /// Conditions on attributes, one a line.
    conditions: String,
    page: usize,
}

async fn traces(
    State(overview): State<Arc<Overview>>,
    Query(Search { search, conditions, page }): Query<Search>,
) -> Response {
    // The page drops a search when the next key is typed, and that drops this future.
    let unwanted = CancellationToken::new();
    let _guard = unwanted.clone().drop_guard();
    let conditions = match conditions.lines().map(str::parse).collect() {
        Ok(conditions) => conditions,
        Err::<_, String>(cause) => return (StatusCode::BAD_REQUEST, cause).into_response(),
    };
    answer(move || encoded(&listing::page(&overview.traces().open()?, &search, conditions, page, &unwanted)?))
        .await
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

async fn trace(State(overview): State<Arc<Overview>>, Query(Named { name }): Query<Named>) -> Response {
    answer(move || {
        let archive = overview.traces().open()?;
        let (trace, mut prompts) = (named(&archive, &name)?, Prompts::default());
        let content = Content::of(&trace, &mut prompts);
        let absent = match &trace.header.parent {
            Some(parent) if archive.by_id(&parent.id)?.is_none() => vec![&parent.id],
            _ => Vec::new(),
        };
        encoded(&(content, prompts, absent))
    })
    .await
}

#[derive(Deserialize)]
struct Sides {
    a: String,
    b: String,
}

async fn diff(State(overview): State<Arc<Overview>>, Query(Sides { a, b }): Query<Sides>) -> Response {
    answer(move || {
        let archive = overview.traces().open()?;
        encoded(&Diff::of(&named(&archive, &a)?, &named(&archive, &b)?))
    })
    .await
}

async fn scores(overview: Arc<Overview>, scope: ReplayScope) -> Response {
    answer(move || {
        let replayed = Handle::current().block_on(overview.replay(scope));
        encoded(&ReplayView::of(&replayed, overview.traces()))
    })
    .await
}

fn encoded(value: &impl Serialize) -> Result<Vec<u8>, AnyError> {
    Ok(serde_json::to_vec(value)?)
}

/// The JSON that `work` makes off the server's threads, or its error as plain text.
async fn answer(work: impl FnOnce() -> Result<Vec<u8>, AnyError> + Send + 'static) -> Response {
    match tokio::task::spawn_blocking(work).await.unwrap_or_else(|panic| Err(panic.into())) {
        Ok(json) => ([(header::CONTENT_TYPE, "application/json")], json).into_response(),
        Err(failure) => {
            let status = match failure.downcast_ref() {
                None | Some(LookupError::Store(_)) => StatusCode::INTERNAL_SERVER_ERROR,
                Some(_) => StatusCode::NOT_FOUND,
            };
            (status, failure.to_string()).into_response()
        }
    }
}
