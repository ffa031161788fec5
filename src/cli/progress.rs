//! A progress bar and questions on stderr, when that is a terminal.

use std::io::{IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, WeakProgressBar};

use super::exit::note;
use crate::report::text::safe;
use crate::run::{Event, Observer};
use crate::runtime::Person;
use crate::score::Status;

/// The bar that is on the screen, for the notes of the library's log.
static SHOWN: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// Clears its bar when dropped.
pub(super) struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn start() -> Self {
        Self(std::io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("{bar:30} {pos}/{len} trials  {elapsed}  {msg}");
            let bar = ProgressBar::with_draw_target(Some(0), target());
            let bar = bar.with_style(style.expect("the template is valid"));
            bar.enable_steady_tick(Duration::from_millis(250));
            *SHOWN.lock().expect("a swap does not panic") = Some(bar.downgrade());
            bar
        }))
    }

    /// The person at the terminal, if there is one.
    pub fn person(&self) -> Option<Arc<Person>> {
        let bar = self.0.clone().filter(|_| std::io::stdin().is_terminal())?;
        Some(Arc::new(Person::new(move |question| {
            // `suspend` would block every trial that finishes meanwhile.
            bar.set_draw_target(ProgressDrawTarget::hidden());
            let answer = ask(question);
            bar.set_draw_target(target());
            answer
        })))
    }

    pub fn observer(&self) -> Observer {
        let (bar, not_passed) = (self.0.clone(), AtomicU64::new(0));
        Arc::new(move |event| match (event, &bar) {
            (Event::Notice(message), _) => note_above_bar(&message),
            (Event::Planned(trials), Some(bar)) => bar.inc_length(trials as u64),
            (Event::Finished(_, status), Some(bar)) => {
                if status != Status::Pass {
                    bar.set_message(format!("{} not passed", not_passed.fetch_add(1, Ordering::Relaxed) + 1));
                }
                bar.inc(1);
            }
            _ => {}
        })
    }
}

pub(super) fn note_above_bar(message: &str) {
    let bar = SHOWN.lock().expect("a swap does not panic").as_ref().and_then(WeakProgressBar::upgrade);
    match bar {
        Some(bar) => bar.suspend(|| note(message)),
        None => note(message),
    }
}

/// Names the tools that a program has just run with nothing to record or stop them.
pub(super) fn note_unwrapped<'a>(names: impl IntoIterator<Item = &'a String>) {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{}`", safe(name))).collect();
    if !names.is_empty() {
        note(&format!("the program ran tools that it has not wrapped, for real: {}", names.join(", ")));
    }
}

/// The lines of `-v` would tear a bar.
fn target() -> ProgressDrawTarget {
    if log::log_enabled!(log::Level::Info) {
        ProgressDrawTarget::hidden()
    } else {
        ProgressDrawTarget::stderr()
    }
}

fn ask(question: &str) -> Option<bool> {
    const CLEAR_LINE: &str = "\r\x1b[2K";
    let lines: Vec<_> = question.lines().map(safe).collect();
    loop {
        write!(std::io::stderr(), "{CLEAR_LINE}{} [y/N] ", lines.join("\n")).ok()?;
        match std::io::stdin().lines().next()?.ok()?.trim().to_lowercase().as_str() {
            "y" | "yes" => return Some(true),
            "" | "n" | "no" => return Some(false),
            _ => {}
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}
