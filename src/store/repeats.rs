//! Stores large content once for the file, whatever text surrounds it.
//!
//! A long string is cut where it repeats bytes that a pack already holds, and a reference takes their
//! place. Repeats are found by anchors: places that the content itself picks, so that the same image
//! has the same anchors in any message. An anchor is only a hint, as the bytes are always compared.
//!
//! A trace with a long string is stored as `MARK`, its whole length, and then runs of: the length of
//! some bytes, those bytes, and the pack, start and length of bytes to copy. Numbers are 32 bits wide.

use std::borrow::Cow;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use rusqlite::{Connection, OptionalExtension};
use xxhash_rust::xxh3::xxh3_64;

use super::error::if_intact;
use super::pack::{self, Cache, Pack};
use super::{Damage, FlatTrace, InFile, StoreError};

/// No MessagePack value starts with it.
const MARK: u8 = 0xc1;
/// A shorter repeat is not worth unpacking another pack for.
const SHORTEST: usize = 16 << 10;
/// An anchor stands for this many bytes, and the next one lies at least as far on.
const ANCHOR_BYTES: usize = 1 << 10;
/// After that, one place in 2,048 is an anchor.
const ANCHOR_BITS: u32 = 11;
/// Made on first use, so that a file of small traces has no page for it.
const ANCHORS: &str = "CREATE TABLE IF NOT EXISTS anchors (digest INTEGER PRIMARY KEY, pack INTEGER NOT NULL, start INTEGER NOT NULL)";

/// A trace in MessagePack.
#[derive(Default)]
struct Encoded {
    bytes: Vec<u8>,
    long_strings: Vec<Range<usize>>,
}

impl Write for Encoded {
    /// The encoder hands over each string in one call.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() >= SHORTEST {
            self.long_strings.push(self.bytes.len()..self.bytes.len() + bytes.len());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default)]
struct Repeat {
    /// Where it is in the trace.
    span: Range<usize>,
    pack: i64,
    start: usize,
}

/// The pack that traces are being added to.
pub(super) struct OpenPack<'a> {
    path: &'a Path,
    connection: &'a Connection,
    pub id: i64,
    pub bytes: Vec<u8>,
    pub earlier: Cache,
}

impl<'a> OpenPack<'a> {
    pub fn new(path: &'a Path, connection: &'a Connection, id: i64) -> Self {
        Self { path, connection, id, bytes: Vec::new(), earlier: Cache::default() }
    }

    /// Returns where the trace lies.
    pub fn add(&mut self, trace: &FlatTrace) -> Result<Range<usize>, StoreError> {
        let (start, mut encoded) = (self.bytes.len(), Encoded::default());
        rmp_serde::encode::write_named(&mut encoded, trace).writing(self.path)?;
        let Encoded { bytes, long_strings } = encoded;
        if start + bytes.len() > pack::LARGEST {
            return Err(StoreError::new(self.path, "cannot write the trace file: a trace is over 2 GiB"));
        }
        if long_strings.is_empty() {
            self.bytes.extend_from_slice(&bytes);
            return Ok(start..self.bytes.len());
        }
        self.connection.prepare_cached(ANCHORS).and_then(|mut sql| sql.execute([])).writing(self.path)?;
        self.bytes.push(MARK);
        self.push_number(bytes.len());
        let mut written = 0;
        for string in long_strings {
            let (mut new_anchors, mut anchors) = (Vec::new(), anchors(&bytes, string.clone()).peekable());
            while let Some((at, digest)) = anchors.next() {
                match self.find(&bytes, written.max(string.start)..string.end, at, digest)? {
                    None => new_anchors.push((at, digest)),
                    Some(repeat) => {
                        while anchors.next_if(|(at, _)| *at < repeat.span.end).is_some() {}
                        written =
                            self.push_run(&bytes, written, &std::mem::take(&mut new_anchors), repeat)?;
                    }
                }
            }
            let nothing = Repeat { span: string.end..string.end, ..Repeat::default() };
            written = self.push_run(&bytes, written, &new_anchors, nothing)?;
        }
        if written < bytes.len() {
            self.push_run(
                &bytes,
                written,
                &[],
                Repeat { span: bytes.len()..bytes.len(), ..Repeat::default() },
            )?;
        }
        Ok(start..self.bytes.len())
    }

    /// The longest stretch of `within`, around the anchor `at`, that an intact pack holds.
    fn find(
        &self,
        bytes: &[u8],
        within: Range<usize>,
        at: usize,
        digest: i64,
    ) -> Result<Option<Repeat>, StoreError> {
        let select = self.connection.prepare_cached("SELECT pack, start FROM anchors WHERE digest = ?");
        let read = |row: &rusqlite::Row<'_>| Ok((row.get::<_, i64>(0)?, row.get::<_, usize>(1)?));
        let found = select.and_then(|mut sql| sql.query_row([digest], read).optional()).reading(self.path);
        let Some((pack, start)) = if_intact(found)?.flatten() else { return Ok(None) };
        let select = || pack::select_pack(self.connection, pack).reading(self.path);
        let earlier = (pack != self.id).then(|| if_intact(self.earlier.pack(self.path, pack, select)));
        let earlier = earlier.transpose()?.map(Option::unwrap_or_default);
        let Some((before, after)) = earlier.as_deref().unwrap_or(&self.bytes).split_at_checked(start) else {
            return Ok(None);
        };
        let is_same = |(ours, theirs): &(&u8, &u8)| ours == theirs;
        let back = bytes[within.start..at].iter().rev().zip(before.iter().rev()).take_while(is_same).count();
        let on = bytes[at..within.end].iter().zip(after).take_while(is_same).count();
        Ok((back + on >= SHORTEST).then(|| Repeat { span: at - back..at + on, pack, start: start - back }))
    }

    /// Writes the bytes from `from` up to the repeat, and then the repeat. Returns where that ends.
    fn push_run(
        &mut self,
        bytes: &[u8],
        from: usize,
        anchors: &[(usize, i64)],
        repeat: Repeat,
    ) -> Result<usize, StoreError> {
        self.push_number(repeat.span.start - from);
        for (at, digest) in anchors.iter().filter(|(at, _)| at + ANCHOR_BYTES <= repeat.span.start) {
            let insert = self.connection.prepare_cached("INSERT OR REPLACE INTO anchors VALUES (?, ?, ?)");
            let anchor = (digest, self.id, self.bytes.len() + at - from);
            insert.and_then(|mut sql| sql.execute(anchor)).writing(self.path)?;
        }
        self.bytes.extend_from_slice(&bytes[from..repeat.span.start]);
        [repeat.pack as usize, repeat.start, repeat.span.len()].into_iter().for_each(|n| self.push_number(n));
        Ok(repeat.span.end)
    }

    fn push_number(&mut self, number: usize) {
        self.bytes.extend((number as u32).to_le_bytes());
    }
}

/// Each anchor's place and digest. A rolling hash of the last 32 bytes picks the places.
fn anchors(bytes: &[u8], string: Range<usize>) -> impl Iterator<Item = (usize, i64)> {
    let (mut at, mut hash) = (string.start, 0_u64);
    std::iter::from_fn(move || {
        while at + ANCHOR_BYTES < string.end {
            hash = (hash << 2).wrapping_add((u64::from(bytes[at]) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
            at += 1;
            if hash >> (u64::BITS - ANCHOR_BITS) == 0 {
                at += ANCHOR_BYTES;
                return Some((at - ANCHOR_BYTES, xxh3_64(&bytes[at - ANCHOR_BYTES..at]).cast_signed()));
            }
        }
        None
    })
}

struct Run<'a> {
    bytes: &'a [u8],
    pack: i64,
    copied: Range<usize>,
}

/// The runs of the trace that `rest` starts with, which is then moved past it.
fn runs<'a>(rest: &mut &'a [u8]) -> Option<Vec<Run<'a>>> {
    let number = |rest: &mut &[u8]| Some(u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?) as usize);
    rest.split_off_first()?;
    let (mut left, mut runs) = (number(rest).filter(|whole| *whole <= pack::LARGEST)?, Vec::new());
    while left > 0 {
        let length = number(rest)?;
        let (bytes, pack, start, copied) =
            (rest.split_off(..length)?, number(rest)?, number(rest)?, number(rest)?);
        left = left.checked_sub(length)?.checked_sub(copied)?;
        runs.push(Run { bytes, pack: pack as i64, copied: start..start.checked_add(copied)? });
    }
    Some(runs)
}

/// How many bytes the first trace in `stored` takes.
pub(super) fn stored_length(stored: &[u8]) -> Option<usize> {
    let mut rest = stored;
    match stored.first()? {
        &MARK => runs(&mut rest).map(drop)?,
        _ => rmp_serde::from_read::<_, serde::de::IgnoredAny>(&mut rest).map(drop).ok()?,
    }
    Some(stored.len() - rest.len())
}

/// A stored trace's MessagePack, with its repeats put back.
pub(super) fn expand<'a>(
    path: &Path,
    mut stored: &'a [u8],
    pack: impl Fn(i64) -> Result<Pack, StoreError>,
) -> Result<Cow<'a, [u8]>, StoreError> {
    if stored.first() != Some(&MARK) {
        return Ok(stored.into());
    }
    let runs = runs(&mut stored).ok_or("a trace is cut short").or_damaged(path)?;
    let mut bytes = Vec::with_capacity(runs.iter().map(|run| run.bytes.len() + run.copied.len()).sum());
    for run in runs {
        bytes.extend_from_slice(run.bytes);
        if !run.copied.is_empty() {
            let pack = pack(run.pack)?;
            bytes.extend_from_slice(
                pack.get(run.copied).ok_or("a repeat lies outside its pack").or_damaged(path)?,
            );
        }
    }
    Ok(bytes.into())
}
