//! Prints the library's log on stderr: its warnings always, and the rest with `-v`.

use std::collections::BTreeSet;
use std::sync::Mutex;

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::exit::detail;
use super::progress::note_above_bar;

/// A damaged file may be read many times, and many calls may fail alike. Each warning is told once.
static WARNED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

struct Stderr;

impl Log for Stderr {
    /// Other crates log too, and they do not mask what they say.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= Level::Info && metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if !self.enabled(record.metadata()) {
            return;
        }
        let message = record.args().to_string();
        if record.level() == Level::Info {
            detail(&message);
        } else if WARNED.lock().is_ok_and(|mut warned| warned.insert(message.clone())) {
            note_above_bar(&message);
        }
    }

    fn flush(&self) {}
}

pub(super) fn start(is_verbose: bool) {
    if log::set_logger(&Stderr).is_ok() {
        log::set_max_level(if is_verbose { LevelFilter::Info } else { LevelFilter::Warn });
    }
}
