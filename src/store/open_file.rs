//! Keeps only a few trace files open, however many are being read.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use rusqlite::Connection;

use super::pack::Cache;
use super::{InFile, StoreError, schema};

const MOST_OPEN: usize = 32;

/// In the order in which they were opened.
static OPEN: Mutex<VecDeque<Weak<OpenFile>>> = Mutex::new(VecDeque::new());

/// A trace file that is closed when others need the room, and opened again when it is next read.
pub(super) struct OpenFile {
    path: PathBuf,
    connection: Mutex<Option<Connection>>,
    /// The id and time of its last pack. While the file has that pack it has only been added to.
    last_pack: Option<(i64, i64)>,
    pub cache: Cache,
}

impl OpenFile {
    /// `None` when there is no file yet.
    pub fn open(path: &Path) -> Result<Option<Arc<Self>>, StoreError> {
        let Some(connection) = schema::open(path)? else { return Ok(None) };
        // If these tables cannot be found, every trace would seem lost and be bought again.
        connection.prepare("SELECT id, packs.data, digest, shared.data FROM packs, shared").reading(path)?;
        let sql = "SELECT id, added_ms FROM packs ORDER BY id DESC LIMIT 1";
        let last_pack = connection.query_row(sql, [], |row| Ok((row.get(0)?, row.get(1)?))).ok();
        let connection = Mutex::new(Some(connection));
        let file = Arc::new(Self { path: path.to_owned(), connection, last_pack, cache: Cache::default() });
        file.make_room();
        Ok(Some(file))
    }

    pub fn read<T>(
        self: &Arc<Self>,
        read: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, StoreError> {
        let mut held = self.connection.lock().expect("reading does not panic");
        let connection = match &mut *held {
            Some(connection) => connection,
            closed => {
                self.make_room();
                closed.insert(self.reopen()?)
            }
        };
        read(connection).reading(&self.path)
    }

    fn reopen(&self) -> Result<Connection, StoreError> {
        let is_same = |connection: &Connection| {
            let sql = "SELECT 1 FROM packs WHERE id = ? AND added_ms = ?";
            self.last_pack.is_none_or(|last| connection.query_row(sql, last, |_| Ok(())).is_ok())
        };
        schema::open(&self.path)?.filter(is_same).ok_or_else(|| {
            StoreError::new(&self.path, "the trace file was replaced while it was being read; try again")
        })
    }

    /// Counts this file as open, and closes the one that has been open longest and is not being read.
    fn make_room(self: &Arc<Self>) {
        let mut open = OPEN.lock().expect("listing does not panic");
        open.retain(|file| file.strong_count() > 0);
        if open.len() >= MOST_OPEN
            && let Some(closed) = open.iter().position(|file| file.upgrade().is_none_or(|file| file.close()))
        {
            open.remove(closed);
        }
        open.push_back(Arc::downgrade(self));
    }

    fn close(&self) -> bool {
        let Ok(mut connection) = self.connection.try_lock() else { return false };
        *connection = None;
        self.cache.clear();
        true
    }
}
