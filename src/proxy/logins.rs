//! Logs in again when a recording goes on from a login that it has played.
//!
//! The program was given the token masked, and the host would turn that down.

use std::collections::HashMap;

use hyper::header::{ACCEPT_ENCODING, EXPECT, HOST, HeaderMap};
use tokio::sync::Mutex;

use super::call::{Call, Original};
use super::credentials::candidates;
use super::exchange::as_text;
use super::response_stream::end_to_end;
use crate::chat::{Failure, FailureKind, Response};
use crate::matching::placeholders_in;
use crate::runtime::Runtime;
use crate::trace::Step;
use crate::upstream::Clients;

/// Any call may set a cookie, a refund too. Only one whose path ends in such a word is safe to repeat.
const WORDS: &[&str] = &["login", "signin", "token", "tokens", "auth", "authenticate", "session", "sessions"];

#[derive(Default)]
pub(super) struct Logins(Mutex<State>);

#[derive(Default)]
struct State {
    played: Vec<Original>,
    /// By placeholder.
    fresh: HashMap<String, String>,
}

impl Logins {
    /// Takes note of a played call, if it is a login.
    pub async fn remember(&self, call: Call) {
        let path = call.original.url.as_ref().map_or("", |url| url.path()).trim_end_matches('/');
        let last = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase().replace(['_', '-'], "");
        if WORDS.iter().any(|word| last.ends_with(word)) {
            self.0.lock().await.played.push(call.original);
        }
    }

    /// Puts a valid token in the place of each masked one.
    pub async fn renew(
        &self,
        headers: &mut HeaderMap,
        runtime: &Runtime,
        clients: &Clients,
    ) -> Result<(), Failure> {
        for value in headers.values_mut() {
            let Some(text) = value.to_str().ok().filter(|text| is_masked(text)) else { continue };
            let (mut text, state) = (text.to_owned(), &mut *self.0.lock().await);
            for login in &state.played {
                let recorded = recorded_answer(login, runtime).as_ref().map(candidates).unwrap_or_default();
                let is_wanted =
                    |old: &String| is_masked(old) && text.contains(old) && !state.fresh.contains_key(old);
                if recorded.iter().any(|(_, old)| is_wanted(old)) {
                    let given = repeat(login, clients).await.as_ref().map(candidates).unwrap_or_default();
                    for (name, old) in recorded.into_iter().filter(|(_, old)| is_masked(old)) {
                        let Some((_, new)) = given.iter().find(|(other, _)| *other == name) else { continue };
                        runtime.with_masks(|masks| masks.add("renewed", new));
                        state.fresh.insert(old, new.clone());
                    }
                }
            }
            text = state.fresh.iter().fold(text, |text, (old, new)| text.replace(old, new));
            let message =
                "a call needs a token that the recording masked, and no login gave a new one; use --rerecord";
            let renewed = text.parse().ok().filter(|_| !is_masked(&text));
            *value = renewed.ok_or_else(|| Failure::new(FailureKind::Halted, message))?;
        }
        Ok(())
    }
}

fn is_masked(text: &str) -> bool {
    placeholders_in(text).next().is_some()
}

/// The answer that the login was played.
fn recorded_answer(login: &Original, runtime: &Runtime) -> Option<Response> {
    let asked = runtime.with_masks(|masks| masks.request(&login.request));
    let calls =
        runtime.with_steps(|steps| steps.iter().filter_map(Step::model_call).cloned().collect::<Vec<_>>());
    let call = runtime
        .with_keys(|keys| calls.into_iter().find(|call| keys.request(&call.request) == keys.request(&asked)));
    call?.exchange.response.clone()
}

async fn repeat(login: &Original, clients: &Clients) -> Option<Response> {
    let (url, mut headers) = (login.url.clone()?, end_to_end(&login.headers));
    [HOST, EXPECT, ACCEPT_ENCODING].iter().for_each(|name| _ = headers.remove(name));
    let request = clients.for_url(&url).ok()?.request(login.request.head().method.parse().ok()?, url);
    let answer = request.headers(headers).body(login.body.clone()).send().await.ok()?;
    let (status, headers) = (answer.status().as_u16(), as_text(answer.headers()));
    Some(Response { headers, ..Response::new(status, "", answer.bytes().await.ok()?.to_vec().into()) })
}
