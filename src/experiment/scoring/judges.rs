//! The judges' answers. Each question is a recording of its own, so it is bought once, whichever
//! trace or file asks it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use tokio::sync::OnceCell;

use crate::chat::{Digest, Reply, Request};
use crate::check::{HasVerdict, Judge};
use crate::matching::Rules;
use crate::run::ask_judge;
use crate::runtime::{Halt, Recordings, Runtime, Services, Setup};
use crate::store::{Recorder, Samples};
use crate::trace::{Header, Key, Outcome, Source};

type Answer = Result<Reply, Halt>;

pub(super) struct Judges {
    pub stored: Arc<Samples>,
    /// Without one, nothing is bought.
    pub recorder: Option<Arc<Recorder>>,
    pub rules: Arc<Rules>,
    pub services: Arc<Services>,
    /// What this run bought, which `stored` does not show.
    pub bought: Mutex<HashMap<Digest, Arc<OnceCell<Answer>>>>,
    /// Why no more traces should be scored.
    pub fatal: Mutex<Option<String>>,
}

impl Judges {
    async fn answer(&self, key: Key, request: &Request, has_verdict: HasVerdict<'_>) -> Answer {
        let runtime = Runtime::new(Setup {
            header: Header { source: Source::Judge, probe: Some(key), ..Header::default() },
            recordings: Recordings::stored(&self.stored, key)
                .map_err(|error| Halt::Fatal(error.to_string()))?,
            rules: Arc::clone(&self.rules),
            recorder: self.recorder.clone(),
            services: Arc::clone(&self.services),
            ..Setup::default()
        });
        let answer = ask_judge(&runtime, request, has_verdict).await;
        runtime.end(match &answer {
            Ok(_) => Some(Outcome::default()),
            Err(Halt::Error(message)) => Some(Outcome::error(message.clone())),
            Err(_) => None,
        })?;
        answer
    }
}

#[async_trait]
impl Judge for Judges {
    async fn ask(&self, request: &Request, has_verdict: HasVerdict<'_>) -> Result<Reply, String> {
        let key = Key { series: Digest::of("verdict").then(request.digest()), trial: 1, generation: 0 };
        let slot = match self.recorder.is_some() && !self.stored.is_complete(key) {
            true => {
                Arc::clone(self.bought.lock().expect("a map does not panic").entry(key.series).or_default())
            }
            false => Arc::default(),
        };
        slot.get_or_init(|| self.answer(key, request, has_verdict)).await.clone().map_err(|halt| match halt {
            Halt::Missing(_) | Halt::Stale(_) if self.recorder.is_none() => {
                "the judge's verdict is not recorded; add --record to ask the judge".into()
            }
            Halt::Fatal(message) => {
                self.fatal.lock().expect("nothing panics here").get_or_insert(message).clone()
            }
            halt => halt.to_string(),
        })
    }
}
