//! Waits for any other process that is recording the same things, so that what it buys is played here.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::RunError;
use crate::chat::Digest;
use crate::store::Claim;

const PAUSE: Duration = Duration::from_millis(100);

/// Take it before reading the recordings, and hold it until the last is written.
pub(crate) async fn claim(
    path: &Path,
    wanted: &HashSet<Digest>,
    stop: &CancellationToken,
    before_waiting: impl FnOnce(),
) -> Result<Claim, RunError> {
    let mut before_waiting = Some(before_waiting);
    loop {
        if let Some(claim) = Claim::take(path, wanted)? {
            return Ok(claim);
        }
        before_waiting.take().into_iter().for_each(|tell| tell());
        stop.run_until_cancelled(tokio::time::sleep(PAUSE)).await.ok_or(RunError::Interrupted)?;
    }
}
