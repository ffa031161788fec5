//! What the trials of one suite share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::SpendLimit;
use crate::chat::{Digest, Digester, Json, Model, Prices};
use crate::upstream::{Environment, Provider};
use crate::wire::{Dialog, Opening};

/// More than a suite's prompts, and a bound when each trial has its own.
const REMEMBERED_OPENINGS: usize = 256;

#[derive(Default)]
pub struct Services {
    /// Where loops and judges buy. A replay has none, and a proxied call brings its own.
    pub provider: Option<Arc<dyn Provider>>,
    /// Run the real tools even where the recording has their results.
    pub live_tools: bool,
    /// Who is asked for approvals when recording.
    pub person: Option<Arc<Person>>,
    pub environment: Environment,
    pub prices: Arc<Prices>,
    pub spend_limit: Arc<SpendLimit>,
    pub openings: Openings,
}

/// Someone who can be asked, one question at a time.
pub struct Person {
    ask: Box<Prompt>,
    turn: tokio::sync::Mutex<()>,
}

type Prompt = dyn Fn(&str) -> Option<bool> + Send + Sync;

impl Person {
    /// `ask` may block. It gives `None` when no answer can come.
    pub fn new(ask: impl Fn(&str) -> Option<bool> + Send + Sync + 'static) -> Self {
        Self { ask: Box::new(ask), turn: Default::default() }
    }

    pub(super) async fn ask(self: &Arc<Self>, question: String) -> Option<bool> {
        let _turn = self.turn.lock().await;
        let (person, (sender, answer)) = (Arc::clone(self), oneshot::channel());
        // Unlike a blocking task, a thread that waits for a line does not keep the process from ending.
        std::thread::spawn(move || sender.send((person.ask)(&question)));
        answer.await.ok().flatten()
    }
}

/// Encodes each system prompt and tool list once, however many trials start with it.
#[derive(Default)]
pub struct Openings(Mutex<HashMap<Digest, Dialog>>);

impl Openings {
    pub fn dialog(&self, model: &Model, opening: &Opening<'_>) -> Dialog {
        let params = opening.params.filter(|params| !params.is_empty());
        let flags = [opening.system.is_some(), opening.tools_off, opening.stream];
        let start = Digester::default()
            .text(&model.provider)
            .text(&model.name)
            .text(model.protocol.name())
            .text(flags.map(u8::from))
            .text(opening.system.unwrap_or_default())
            .digest(params.map(|params| Json::of(params).digest()).unwrap_or_default());
        let tools = opening.tools.iter();
        let key = tools.fold(start, |key, tool| {
            key.text(&tool.name).text(&tool.description).digest(tool.parameters.digest())
        });
        let mut known = self.0.lock().expect("encoding does not panic");
        if known.len() >= REMEMBERED_OPENINGS {
            known.clear();
        }
        known.entry(key.finish()).or_insert_with(|| Dialog::new(model, opening)).clone()
    }
}
