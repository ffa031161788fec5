//! Readers of files. Each input is written to the working folder.

use std::path::Path;
use std::sync::{Arc, Once};
use std::{fs, io};

use evalharness::chat::Digest;
use evalharness::store::{self, Store};
use evalharness::trace::{Summary, Trace, TraceView};
use evalharness::{import, report, suite};

/// Shows the trace in every way, since damage that a reader lets through surfaces there.
fn show(trace: &Trace) {
    let out = &mut io::sink();
    _ = report::trace_list(&[Summary::of(trace)], out);
    _ = report::trace_timeline(trace, out);
    _ = report::trace_round(trace, trace.rounds().count(), out);
    _ = report::trace_round_json(trace, 1, out);
    _ = report::write_otlp([Ok(trace.clone())].into_iter(), out);
    _ = serde_json::to_writer(&mut *out, &TraceView::of(trace));
    _ = import::write_jsonl(trace, out);
}

fn show_all(path: &str) {
    let Ok(store) = Store::open(Path::new(path)) else { return };
    store.all().iter().flatten().flat_map(|found| store.load(found.at)).for_each(|trace| show(&trace));
}

pub fn import(input: &[u8]) {
    fs::write("input", input).unwrap();
    _ = import::read(&["input".into()], &Arc::default(), |trace| {
        show(&trace);
        Ok(())
    });
}

/// What follows a zero byte is the suite's dataset, in each format.
pub fn suite(input: &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    fs::write("input.yaml", parts.next().unwrap_or_default()).unwrap();
    if let Some(rows) = parts.next() {
        for file in ["rows.csv", "rows.json", "rows.jsonl"] {
            fs::write(file, rows).unwrap();
        }
    }
    _ = suite::load(Path::new("input.yaml"), &suite::Overrides::default());
}

/// The input is one record, framed here so that its checksum holds, and then again as a torn end.
pub fn journal(input: &[u8]) {
    let (length, sum) = (input.len() as u32, Digest::of(input).0 as u32);
    let frame = [1, length, sum].map(u32::to_le_bytes);
    fs::write(".input.db.000000000000.journal", [frame.as_flattened(), input, input].concat()).unwrap();
    show_all("input.db");
}

/// The input is what a pack unpacks to.
pub fn pack(input: &[u8]) {
    static CREATED: Once = Once::new();
    CREATED.call_once(|| {
        _ = fs::remove_file("input.db");
        store::edit(Path::new("input.db"), |editor| editor.insert(&Trace::default())).unwrap();
    });
    let file = rusqlite::Connection::open("input.db").unwrap();
    file.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF").unwrap();
    file.execute("UPDATE packs SET data = ?", [zstd::bulk::compress(input, 1).unwrap()]).unwrap();
    file.execute("UPDATE traces SET length = ?", [input.len()]).unwrap();
    show_all("input.db");
}
