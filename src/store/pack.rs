//! Unpacks the compressed parts of a trace file, and keeps the latest ones at hand.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use rusqlite::Connection;

use super::{Damage, StoreError, row};
use crate::chat::{Digest, Json};

/// A replay reads packs in order, a worker to each core. Keeping more would only touch fresh memory.
static CACHED_PACKS: LazyLock<usize> =
    LazyLock::new(|| 4 + 2 * std::thread::available_parallelism().map_or(1, usize::from));
const CACHED_SHARED_PIECES: usize = 256;
/// The most that one pack or one trace may unpack to.
pub(super) const LARGEST: usize = 2 << 30;

pub(super) type Pack = Arc<Vec<u8>>;
type Slot = Arc<OnceLock<Result<Pack, StoreError>>>;

#[derive(Default)]
pub(super) struct Cache {
    /// Most recently used first.
    packs: Mutex<VecDeque<(i64, Slot)>>,
    shared: Mutex<HashMap<Digest, Json>>,
}

pub(super) fn select_pack(connection: &Connection, id: i64) -> rusqlite::Result<Vec<u8>> {
    connection.prepare_cached("SELECT data FROM packs WHERE id = ?")?.query_row([id], |row| row.get(0))
}

pub(super) fn select_shared(connection: &Connection, digest: Digest) -> rusqlite::Result<Vec<u8>> {
    let mut select = connection.prepare_cached("SELECT data FROM shared WHERE digest = ?")?;
    select.query_row([row::blob(digest)], |row| row.get(0))
}

impl Cache {
    /// `select` gives the stored bytes, and is called only if the pack is not at hand.
    pub fn pack(
        &self,
        path: &Path,
        id: i64,
        select: impl FnOnce() -> Result<Vec<u8>, StoreError>,
    ) -> Result<Pack, StoreError> {
        let mut packs = self.packs.lock().expect("reading does not panic");
        let cached = packs.iter().position(|(cached, _)| *cached == id);
        let (_, slot) = cached.and_then(|index| packs.remove(index)).unwrap_or_default();
        packs.truncate(*CACHED_PACKS - 1);
        packs.push_front((id, Arc::clone(&slot)));
        drop(packs);
        let unpack = || decompress(&select()?).ok_or(format!("pack {id} is altered")).or_damaged(path);
        slot.get_or_init(|| unpack().map(Arc::new)).clone()
    }

    pub fn shared(
        &self,
        path: &Path,
        digest: Digest,
        select: impl FnOnce() -> Result<Vec<u8>, StoreError>,
    ) -> Result<Json, StoreError> {
        if let Some(json) = self.shared.lock().expect("reading does not panic").get(&digest) {
            return Ok(json.clone());
        }
        let text = decompress(&select()?).and_then(|bytes| String::from_utf8(bytes).ok());
        let json = text.map(|text| Json::trusted(&text)).filter(|json| json.digest() == digest);
        let json = json.ok_or("a shared prompt or tool list is altered").or_damaged(path)?;
        let mut shared = self.shared.lock().expect("reading does not panic");
        if shared.len() >= CACHED_SHARED_PIECES {
            shared.clear();
        }
        shared.insert(digest, json.clone());
        Ok(json)
    }

    pub fn clear(&self) {
        self.packs.lock().expect("reading does not panic").clear();
        self.shared.lock().expect("reading does not panic").clear();
    }
}

fn decompress(data: &[u8]) -> Option<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(data).ok().flatten();
    let size = size.and_then(|size| usize::try_from(size).ok()).filter(|size| *size <= LARGEST)?;
    zstd::bulk::decompress(data, size).ok()
}
