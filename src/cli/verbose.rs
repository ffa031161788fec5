//! `-v`: prints the library's log on stderr.

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::exit::detail;

struct Stderr;

impl Log for Stderr {
    /// Other crates log too, and they do not mask what they say.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.level() <= Level::Info && metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            detail(&record.args().to_string());
        }
    }

    fn flush(&self) {}
}

pub(super) fn start() {
    if log::set_logger(&Stderr).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}
