//! Waits for any other process that is recording the same cases, so that what it buys is played here.

use std::collections::HashSet;
use std::time::Duration;

use super::{Event, Mode, Observer, Options, RunError};
use crate::chat::Digester;
use crate::store::Claim;
use crate::suite::Suite;

const PAUSE: Duration = Duration::from_millis(100);

/// Take them before reading the recordings, and hold them until the last is written.
pub(super) async fn take(
    suites: &[Suite],
    options: &Options,
    observer: &Observer,
) -> Result<Vec<Claim>, RunError> {
    let mut claims = Vec::new();
    for suite in suites.iter().filter(|_| options.mode != Mode::Replay) {
        let (chosen, _) = options.selection.choose(suite);
        let variants = suite.variants.iter().map(|variant| Digester::default().text(&variant.name));
        let cases =
            |variant: Digester| chosen.iter().map(move |at| variant.text(&*suite.cases[*at].name).finish());
        let wanted: HashSet<_> = variants.flat_map(cases).collect();
        let mut claim = Claim::take(&suite.traces_path, &wanted)?;
        if claim.is_none() {
            observer(Event::Notice(format!(
                "another process is recording these cases of {}; waiting for it",
                suite.name
            )));
        }
        while claim.is_none() {
            options.stop.run_until_cancelled(tokio::time::sleep(PAUSE)).await.ok_or(RunError::Interrupted)?;
            claim = Claim::take(&suite.traces_path, &wanted)?;
        }
        claims.extend(claim);
    }
    Ok(claims)
}
