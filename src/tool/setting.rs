//! What surrounds the tools of one case.

use crate::chat::{Digest, Digester};

#[derive(Clone, Debug, Default)]
pub struct Setting {
    /// The first that fits a question answers it.
    pub answers: Vec<ScriptedAnswer>,
}

/// A yes or no to each request for approval that holds `when`.
#[derive(Clone, Debug)]
pub struct ScriptedAnswer {
    pub when: String,
    pub granted: bool,
}

impl Setting {
    pub fn scripted_answer(&self, question: &str) -> Option<bool> {
        self.answers.iter().find(|answer| question.contains(&answer.when)).map(|answer| answer.granted)
    }

    /// `start`, changed by whatever is set.
    pub fn digest(&self, start: Digest) -> Digest {
        self.answers.iter().fold(start, |all, ScriptedAnswer { when, granted }| {
            all.then(Digester::default().text(when).number((*granted).into()).finish())
        })
    }
}
