//! Answers the requests that come to one address.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use hyper::{Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::watch;

use super::Session;
use super::call::{Call, label};
use super::mcp::{Introductions, Query, Verdict};
use super::relay::Relay;
use super::reply::{self, Refusal, Response};
use super::response_stream::ResponseSender;
use super::routes::Routes;
use super::session::{Mode, Wrapped};
use super::session_router::{Incoming, SessionRouter};
use super::tools::{Announcement, Begin, End};
use crate::runtime::{Begun, Halt, Lease, Runtime};
use crate::trace::Purpose;
use crate::upstream::{Clients, Provider};

pub(super) struct Handler {
    pub routes: Routes,
    pub clients: Arc<Clients>,
    pub via: Option<HeaderValue>,
    pub router: Mutex<Option<Arc<dyn SessionRouter>>>,
    pub wrapped: Wrapped,
    pub introductions: Introductions,
    pub passing: watch::Sender<Passing>,
}

/// What goes out unrecorded. A test runner's process has traffic that is no part of any recorded test.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Passing {
    #[default]
    Nothing,
    /// All but the calls to model providers.
    OtherHosts,
    Everything,
}

impl Handler {
    /// `path` is from the address on, with its query.
    pub async fn answer(self: Arc<Self>, path: &str, head: Parts, body: Bytes) -> Result<Response, Refusal> {
        match (path, &head.method) {
            ("/tools/wrapped", &Method::POST) => {
                let Announcement { names } = parse(&body)?;
                self.wrapped.lock().expect("a set does not panic").extend(names);
                Ok(reply::json(&json!({})))
            }
            ("/tools/begin", &Method::POST) => self.begin_tool(&parse(&body)?, label(&head.headers)).await,
            ("/mcp", &Method::POST) => self.query(&parse(&body)?),
            ("/tools/end", &Method::POST) => self.end_tool(parse(&body)?),
            _ => {
                let call = Call::read(&self.routes, path, head, body)?;
                self.call(call).await
            }
        }
    }

    pub fn passing(&self) -> Passing {
        *self.passing.borrow()
    }

    fn router(&self) -> Result<Arc<dyn SessionRouter>, Refusal> {
        let router = self.router.lock().expect("swapping does not panic").clone();
        router.ok_or_else(|| Refusal::bad_request("this call came while no trial was running"))
    }

    async fn begin_tool(&self, begin: &Begin, label: Option<&str>) -> Result<Response, Refusal> {
        let arguments = begin.arguments.value();
        let incoming = Incoming::Tool { name: &begin.name, arguments: &arguments };
        self.router()?.prepare().await;
        self.router()?.session(incoming, label).wait_for_asker(begin).await;
        let (session, (action, played)) = self.ask(incoming, label, |session| {
            let _busy = session.enter()?;
            session.begin_tool(begin, &arguments)
        })?;
        match played {
            Some(step) => _ = session.wait_turn(&step).await,
            None => session.overlap.wake(),
        }
        Ok(reply::json(&action))
    }

    fn end_tool(&self, end: End) -> Result<Response, Refusal> {
        let unknown = || Refusal::bad_request("`call` names no tool call that is running");
        let (number, ticket) = end.ticket().ok_or_else(unknown)?;
        let session = self.router()?.numbered(number).ok_or_else(unknown)?;
        // The tool has run, so its result is kept even if the trial has halted since.
        let _busy = session.hold()?;
        let was_running = session.end_tool(ticket, end).map_err(|halt| session.stop(halt))?;
        was_running.then(|| reply::json(&json!({}))).ok_or_else(unknown)
    }

    fn query(&self, query: &Query) -> Result<Response, Refusal> {
        let request = query.request();
        let (_, answer) = self.ask(Incoming::Model(&request), None, |session| {
            let _busy = session.enter()?;
            session.answer_query(query, &request)
        })?;
        if let Some(answer) = &answer {
            self.introductions.remember(query, request, answer);
        }
        Ok(reply::json(&Verdict { answer }))
    }

    /// Puts a call to the session that it belongs to, which remembers a refusal.
    fn ask<T>(
        &self,
        incoming: Incoming<'_>,
        label: Option<&str>,
        attempt: impl Fn(&Session) -> Result<T, Halt>,
    ) -> Result<(Arc<Session>, T), Refusal> {
        let router = self.router()?;
        let mut session = Arc::clone(&router).session(incoming, label);
        if label.is_some_and(|label| session.is_foreign(label)) {
            return Err(Refusal::bad_request("this call belongs to a trial that has ended"));
        }
        let mut result = attempt(&session);
        if let Some(other) = result.is_err().then(|| router.instead(incoming)).flatten() {
            (result, session) = (attempt(&other), other);
        }
        let value = result.map_err(|halt| session.stop(halt))?;
        Ok((session, value))
    }

    /// For a client that was pointed here for a recorded test, and is now used by one that is not.
    async fn pass_on(self: Arc<Self>, call: Call) -> Result<Response, Refusal> {
        let (sender, receiver) = ResponseSender::new(Default::default(), false);
        tokio::spawn(async move {
            let (routes, clients, via) = (&self.routes, &self.clients, self.via.as_ref());
            let runtime = &Runtime::new(Default::default());
            let relay = Relay {
                call: &call,
                runtime,
                logins: &Default::default(),
                routes,
                clients,
                via,
                sender: &sender,
                restores: false,
            };
            let cause = relay.send(&call.request).await.result.err().map(|failure| failure.to_string());
            let protocol = call.request.model().protocol;
            sender.release(|| {
                reply::plain(reply::error(protocol, StatusCode::BAD_GATEWAY, &cause.unwrap_or_default()))
            });
        });
        receiver.response().await.ok_or_else(|| Refusal::new(StatusCode::BAD_GATEWAY, "the call was dropped"))
    }

    pub async fn call(self: Arc<Self>, call: Call) -> Result<Response, Refusal> {
        if self.passing() == Passing::Everything {
            return self.pass_on(call).await;
        }
        self.router()?.prepare().await;
        let (session, (busy, begun)) =
            self.ask(Incoming::Model(&call.request), label(&call.original.headers), |session| {
                Ok((session.enter()?, session.begin(&call, &self.wrapped)?))
            })?;
        let lease =
            match session.deliver(&call, begun, &self.wrapped).await.map_err(|halt| session.stop(halt))? {
                Begun::Played(response) => {
                    if call.purpose() == Purpose::Http && session.runtime.can_buy() {
                        session.logins.remember(call).await;
                    }
                    return Ok(response);
                }
                Begun::Live(lease) => lease,
            };
        let (sender, receiver) = session.sender(&self.wrapped);
        // A task of its own, so that the call is recorded even if its client goes away.
        tokio::spawn(async move {
            self.buy(&session, &lease, &call, sender).await;
            drop(busy);
        });
        let lost = || Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the call was dropped");
        receiver.response().await.ok_or_else(lost)
    }

    async fn buy(&self, session: &Session, lease: &Lease, call: &Call, sender: ResponseSender) {
        let relay = Relay {
            call,
            runtime: &session.runtime,
            logins: &session.logins,
            routes: &self.routes,
            clients: &self.clients,
            via: self.via.as_ref(),
            sender: &sender,
            restores: matches!(session.mode, Mode::Trial { .. }),
        };
        let protocol = call.request.model().protocol;
        match session.buy(lease, &relay, &self.wrapped).await {
            Ok(round) => {
                if let Ok(router) = self.router() {
                    router.bought(session, &call.request, &round);
                }
                sender.release(|| {
                    let cause = round.exchange.result.as_ref().err().map(ToString::to_string);
                    let cause = cause.unwrap_or_else(|| "the reply broke off".into());
                    reply::plain(reply::error(protocol, StatusCode::BAD_GATEWAY, &cause))
                });
            }
            Err(halt) => sender.withhold(Refusal::from(session.stop(halt)).response(protocol)),
        }
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body)
        .map_err(|error| Refusal::bad_request(format!("the tool endpoint cannot read this body: {error}")))
}
