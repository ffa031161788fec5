//! Asks for a yes or no: of the case, of the recording, or of a person.

use std::sync::Arc;

use tokio::sync::{Mutex, oneshot};

use super::{Halt, Runtime};
use crate::trace::{Approval, Step};

/// Someone who can be asked, one question at a time.
pub struct Person {
    ask: Box<Ask>,
    turn: Mutex<()>,
}

type Ask = dyn Fn(&str) -> Option<bool> + Send + Sync;

impl Person {
    /// `ask` may block. It gives `None` when no answer can come.
    pub fn new(ask: impl Fn(&str) -> Option<bool> + Send + Sync + 'static) -> Self {
        Self { ask: Box::new(ask), turn: Mutex::default() }
    }

    async fn ask(self: &Arc<Self>, question: String) -> Option<bool> {
        let _turn = self.turn.lock().await;
        let (person, (sender, answer)) = (Arc::clone(self), oneshot::channel());
        // Unlike a blocking task, a thread that waits for a line does not keep the process from ending.
        std::thread::spawn(move || sender.send((person.ask)(&question)));
        answer.await.ok().flatten()
    }
}

impl Runtime {
    /// Whether what `question` describes may go ahead. With nobody to answer, it may not.
    pub async fn approve(&self, question: &str) -> Result<bool, Halt> {
        let given = |granted, by: &str| {
            Step::Approval(Approval { question: question.into(), granted, by: by.into() })
        };
        if let Some(granted) = self.tools().setting.scripted_answer(question) {
            self.tape.add(given(granted, Approval::BY_CASE));
            return Ok(granted);
        }
        if let Some(recorded) = self.tape.play_approval(question)? {
            return Ok(recorded.granted);
        }
        let mut answer = None;
        if let Some(person) = self.services.person.as_ref().filter(|_| self.services.provider.is_some()) {
            let shown = self.tape.with_masks(|masks| masks.text(question).into_owned());
            answer = Box::pin(self.services.spend_limit.while_open(person.ask(shown))).await?;
        }
        let granted = answer == Some(true);
        self.tape.record(given(granted, if answer.is_some() { "terminal" } else { "nobody" }))?;
        Ok(granted)
    }
}
