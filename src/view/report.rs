//! The page as one file, with a run and its traces packed inside.
//!
//! The data is JSON, gzipped and in base64, so no text of a trace is ever part of the markup. Traces
//! go in chunks that the page unpacks when one of them is opened.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::content::{Content, Diff};
use super::linked::{Linked, by_importance};
use super::messages::Prompts;
use super::scores::Scores;
use super::{listing, page};
use crate::score::RunScore;
use crate::store::Archive;
use crate::suite;
use crate::trace::{Summary, Trace};

/// The most that the packed traces may add to the file.
const ROOM_BYTES: usize = 20_000_000;
/// A chunk is closed once its JSON is this long.
const CHUNK_BYTES: usize = 500_000;

pub fn write_report(run: &RunScore, out: &mut dyn Write) -> io::Result<()> {
    let archive = |path| {
        let path = suite::traces_path(path).map_err(io::Error::other)?;
        Archive::of_file(&path).map_err(io::Error::other)
    };
    let archives =
        run.suites.iter().map(|suite| archive(&suite.result.path)).collect::<io::Result<Vec<_>>>()?;
    let wanted = by_importance(run).into_iter().map(|wanted| (&archives[wanted.suite], wanted));
    write_page(&BTreeMap::from([("run", Scores::of(run))]), wanted, out)
}

/// Writes the page with the fields of `subject` in its index, and as many of the traces as there is room for.
pub(super) fn write_page<'a>(
    subject: &impl Serialize,
    traces: impl Iterator<Item = (&'a Archive, Linked<'a>)>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut embedded = EmbeddedTraces::with_room(ROOM_BYTES);
    for (archive, wanted) in traces {
        embedded.take(archive, &wanted)?;
    }
    embedded.close_chunk()?;
    let index = element("index", &Index { subject, room_bytes: ROOM_BYTES, manifest: &embedded.manifest })?;
    out.write_all(page::document(&(index + &embedded.markup)).as_bytes())
}

#[derive(Serialize)]
struct Index<'a, Subject> {
    #[serde(flatten)]
    subject: &'a Subject,
    room_bytes: usize,
    #[serde(flatten)]
    manifest: &'a Manifest,
}

/// The traces that the file holds.
#[derive(Default)]
struct EmbeddedTraces {
    room: usize,
    markup: String,
    manifest: Manifest,
    seen: HashSet<String>,
    open: Chunk,
}

#[derive(Default, Serialize)]
struct Manifest {
    prompts: Prompts,
    rows: Vec<serde_json::Value>,
    /// The keys in each chunk: a trace's id, or two ids for an alignment.
    chunks: Vec<Vec<String>>,
    /// How many traces there was no room for.
    left_out: usize,
    /// How many are in no trace file here, as when shards are merged outside a checkout.
    not_found: usize,
}

#[derive(Default)]
struct Chunk {
    entries: BTreeMap<String, Box<RawValue>>,
    rows: Vec<serde_json::Value>,
    bytes: usize,
}

impl EmbeddedTraces {
    fn with_room(room: usize) -> Self {
        Self { room, ..Self::default() }
    }

    fn take(&mut self, archive: &Archive, wanted: &Linked<'_>) -> io::Result<()> {
        let (now, accepted) =
            (self.add_trace(archive, wanted.trace)?, self.add_trace(archive, wanted.accepted)?);
        if let Some((accepted, now)) = accepted.zip(now) {
            self.open.add(format!("{} {}", accepted.id(), now.id()), &Diff::of(&accepted, &now))?;
        }
        if self.open.bytes >= CHUNK_BYTES { self.close_chunk() } else { Ok(()) }
    }

    fn add_trace(&mut self, archive: &Archive, id: Option<&str>) -> io::Result<Option<Trace>> {
        let Some(id) = id else { return Ok(None) };
        let is_new = self.seen.insert(id.into());
        if self.room < CHUNK_BYTES {
            self.manifest.left_out += usize::from(is_new);
            return Ok(None);
        }
        let Some(listed) = archive.by_id(id).map_err(io::Error::other)? else {
            self.manifest.not_found += usize::from(is_new);
            return Ok(None);
        };
        let trace = archive.load_or_marker(&listed).map_err(io::Error::other)?;
        if trace.header.is_lost {
            self.manifest.not_found += usize::from(is_new);
            return Ok(None);
        }
        if is_new {
            self.open.add(id.into(), &Content::of(&trace, &mut self.manifest.prompts))?;
            self.open.rows.push(listing::row(&Summary::of(&trace), &trace));
        }
        Ok(Some(trace))
    }

    /// A chunk that does not fit is left out, and smaller ones may still follow it.
    fn close_chunk(&mut self) -> io::Result<()> {
        let Chunk { entries, mut rows, .. } = std::mem::take(&mut self.open);
        let markup = element(&format!("chunk-{}", self.manifest.chunks.len()), &entries)?;
        if markup.len() > self.room {
            self.manifest.left_out += rows.len();
            return Ok(());
        }
        self.room -= markup.len();
        self.markup += &markup;
        self.manifest.rows.append(&mut rows);
        self.manifest.chunks.push(entries.into_keys().collect());
        Ok(())
    }
}

impl Chunk {
    fn add(&mut self, key: String, value: &impl Serialize) -> io::Result<()> {
        let json = to_raw_value(value)?;
        self.bytes += json.get().len();
        self.entries.insert(key, json);
        Ok(())
    }
}

fn element(id: &str, value: &impl Serialize) -> io::Result<String> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(&serde_json::to_vec(value)?)?;
    let packed = BASE64_STANDARD.encode(packer.finish()?);
    Ok(format!("<script type=\"application/gzip\" id=\"{id}\">{packed}</script>\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_past_the_room_is_counted_and_a_smaller_one_still_fits() {
        let (mut embedded, mut noise) = (EmbeddedTraces::with_room(2_000), fastrand::Rng::with_seed(1));
        for (id, letters) in [("first", 1_000), ("large", 4_000), ("small", 100)] {
            let text: String = (0..letters).map(|_| noise.alphanumeric()).collect();
            embedded.open.add(id.into(), &text).unwrap();
            embedded.open.rows.push(id.into());
            embedded.close_chunk().unwrap();
        }
        assert_eq!(embedded.manifest.chunks, [["first"], ["small"]]);
        assert_eq!(embedded.manifest.left_out, 1);
        assert!(embedded.markup.len() <= 2_000);
    }
}
