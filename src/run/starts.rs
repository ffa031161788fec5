//! Where the starts of a suite's workers are kept: under one key, whatever the case or the variant.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Event, Observer, series};
use crate::agent::program::StartStore;
use crate::matching::Rules;
use crate::runtime::{Finished, Recordings, Services, Setup};
use crate::store::{Recorder, Samples, Store, StoreError};
use crate::trace::{Header, Key, Source};

pub(super) struct StoredStarts {
    pub samples: Arc<Samples>,
    /// The file to read in their place. A `--rerecord` of some cases keeps the start that the rest need.
    pub kept_in: Option<PathBuf>,
    pub rules: Arc<Rules>,
    pub recorder: Option<Arc<Recorder>>,
    pub services: Arc<Services>,
    pub observer: Observer,
}

fn key() -> Key {
    Key { series: series::of_starts(), trial: 1, generation: 0 }
}

impl StartStore for StoredStarts {
    fn setup(&self) -> Result<Setup, StoreError> {
        let samples = match &self.kept_in {
            Some(path) => Arc::new(Samples::read(Store::open(path)?)?),
            None => Arc::clone(&self.samples),
        };
        Ok(Setup {
            header: Header { source: Source::Start, probe: Some(key()), ..Header::default() },
            recordings: Recordings::stored(&samples, key())?,
            rules: Arc::clone(&self.rules),
            recorder: self.recorder.clone(),
            services: Arc::clone(&self.services),
            ..Setup::default()
        })
    }

    fn note_use(&self, finished: &Finished) {
        (self.observer)(Event::Used {
            key: key(),
            only: finished.played_one_recording.then(|| finished.trace.id()),
        });
    }
}
