//! Whichever bit flips, a recording is played as it was made or not at all.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use evalharness::chat::{Digest, Digester, Head, Json, Message, Reply, Request};
use evalharness::matching::Rules;
use evalharness::provider::{Provider, TraceFile};
use evalharness::store::{self, Archive, Generation, Query, StoreError};
use evalharness::trace::{Header, ModelCall, Outcome, Purpose, Sample, Source, Step, Trace};
use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{insert, journal, noise};

const NAMES: [&str; 5] = ["a", "b", "c", "rerecorded", "unfinished generation"];

fn series(name: &str) -> Digest {
    Digester::default().text("library").text(name).finish()
}

/// `a` and `b` share a tool list, and `b` and `c` a document.
fn request(name: &str) -> Request {
    let tools = if name <= "b" { noise(1, 600) } else { String::new() };
    let document = if matches!(name, "b" | "c") { noise(2, 1000).repeat(20) } else { String::new() };
    let head = Head { fields: vec![("tools".into(), Json::of(&tools))], ..Head::default() };
    Request::new(head, [Json::of(name), Json::of(&(name, document))].into_iter().collect())
}

fn recording(name: &str, generation: i64, answer: &str) -> Trace {
    let sample =
        Sample { series: series(name), trial: 1, generation, case: name.into(), ..Sample::default() };
    let id = Digest::of(format!("{name}{answer}")).short();
    let reply = Reply { message: Message::assistant(answer), ..Reply::default() };
    let call = ModelCall { id: 1, ..ModelCall::new(Purpose::Agent, request(name), reply.into()) };
    Trace {
        header: Header { id, source: Source::Library, sample: Some(sample), ..Header::default() },
        steps: vec![Step::Turn(name.into()), Step::Model(Arc::new(call))],
        outcome: Some(Outcome::default()),
    }
}

fn lucky() -> Vec<Trace> {
    NAMES.map(|name| recording(name, 0, "lucky")).into()
}

fn newest() -> Vec<Trace> {
    NAMES[..4].iter().map(|name| recording(name, i64::from(*name == "rerecorded"), "newest")).collect()
}

/// Each name has a lucky recording in the first pack, which must never answer.
static FILE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.db");
    insert(&path, &lucky());
    store::edit(&path, |editor| {
        editor.start_generation(series(NAMES[4]), Generation { number: 1, trials: 1 })
    })
    .unwrap();
    newest().chunks(1).for_each(|trace| insert(&path, trace));
    fs::read(path).unwrap()
});

fn answers(path: &Path) -> Result<Vec<Option<String>>, StoreError> {
    let file = TraceFile::with_rules(path, Rules::default())?;
    let answer = |name| {
        let exchange = file.replay(name)?.send(&request(name)).now_or_never().unwrap();
        Ok(exchange.result.ok().map(|reply| reply.message.text()))
    };
    NAMES.into_iter().map(answer).collect()
}

#[track_caller]
fn newest_answers(path: &Path) -> usize {
    let answers: Vec<_> = answers(path).unwrap().into_iter().flatten().collect();
    assert!(answers.iter().all(|answer| answer == "newest"), "{answers:?}");
    answers.len()
}

fn kept_aside(folder: &Path) -> Vec<Vec<u8>> {
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let kept = files.filter(|file| file.extension().is_some_and(|extension| extension == "damaged"));
    kept.map(|file| fs::read(file).unwrap()).collect()
}

/// Returns how many recordings still answer, or `None` if the file is refused.
fn try_flipping(at: usize, bit: u8) -> Option<usize> {
    let folder = tempfile::tempdir().unwrap();
    let [path, merged, intact] = ["t.db", "merged.db", "intact.db"].map(|name| folder.path().join(name));
    let mut bytes = FILE.clone();
    bytes[at] ^= 1 << bit;
    fs::write(&path, &bytes).unwrap();
    fs::write(&intact, &*FILE).unwrap();
    answers(&path).ok()?;
    let answering = newest_answers(&path);

    let (archive, written) = (Archive::of_file(&path).unwrap(), [lucky(), newest()].concat());
    for listed in archive.find(&Query::default()).unwrap() {
        let trace = archive.load_or_marker(&listed).unwrap();
        assert!(trace.header.is_lost || written.contains(&trace));
    }
    drop(archive);
    store::merge(&merged, &[&path]).unwrap();
    assert_eq!(newest_answers(&merged), answering);
    insert(&path, &[recording("other", 0, "other")]);
    assert!(newest_answers(&path) >= answering);
    store::remove(&path, &HashSet::new(), NAMES.map(series).into()).unwrap();
    assert!(newest_answers(&path) == 4 || !kept_aside(folder.path()).is_empty());
    for damaged in [merged, path] {
        store::merge(&damaged, &[&intact]).unwrap();
        assert_eq!(newest_answers(&damaged), 4);
    }
    Some(answering)
}

/// Only damage to SQLite's header, or to its first page, which says where the tables are, may block a file.
const FIRST_PAGE: usize = 4096;

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), failure_persistence: None, max_shrink_iters: 0, ..ProptestConfig::default() })]

    #[test]
    fn a_flipped_bit_in_a_file_never_lets_an_older_recording_answer(at in any::<prop::sample::Index>(), bit in 0..8u8) {
        let used: Vec<usize> = (0..FILE.len()).filter(|index| FILE[*index] != 0).collect();
        let at = *at.get(&used);
        prop_assert!(try_flipping(at, bit).is_some() || at < FIRST_PAGE);
    }

    #[test]
    fn a_flipped_bit_in_a_journal_costs_one_trace_at_most(at in any::<prop::sample::Index>(), bit in 0..8u8) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t.db");
        let [mut old, mut new] = [lucky(), newest()];
        // Without the documents, more flips fall in the records' frames.
        [&mut old, &mut new].into_iter().for_each(|traces| *traces = vec![traces[0].clone(), traces[3].clone()]);
        new[1] = recording("rerecorded", 0, "newest");
        insert(&path, &old);
        let file = journal(&path, &new);
        let mut bytes = fs::read(&file).unwrap();
        let at = at.index(bytes.len());
        bytes[at] ^= 1 << bit;
        fs::write(&file, &bytes).unwrap();
        let answering = newest_answers(&path);
        store::recover(&path).unwrap();
        prop_assert!(answering >= 1 && newest_answers(&path) == answering);
        prop_assert!(at < 4 || kept_aside(folder.path()) == [bytes]);
    }
}

#[test]
fn a_damaged_row_costs_nothing() {
    for change in [
        "UPDATE traces SET trial = 3 WHERE n = 6",
        "UPDATE traces SET ending = 'error' WHERE n = 7",
        "UPDATE traces SET start = 1, rounds = 'x' WHERE n = 8",
        "DELETE FROM traces WHERE n = 9",
        "UPDATE traces SET n = 20 WHERE n = 9",
        "UPDATE generations SET generation = 0",
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t.db");
        fs::write(&path, &*FILE).unwrap();
        rusqlite::Connection::open(&path).unwrap().execute(change, []).unwrap();
        let damaged = fs::read(&path).unwrap();
        assert_eq!(newest_answers(&path), 4, "{change}");
        store::recover(&path).unwrap();
        assert_eq!((newest_answers(&path), kept_aside(folder.path())), (4, vec![damaged]));
    }
}

#[test]
fn a_file_that_cannot_name_what_it_lost_answers_nothing_and_lists_the_rest() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.db");
    fs::write(&path, &*FILE).unwrap();
    let change = "DELETE FROM traces WHERE pack = 2; UPDATE packs SET data = x'00' WHERE id = 2";
    rusqlite::Connection::open(&path).unwrap().execute_batch(change).unwrap();
    assert!(answers(&path).unwrap_err().to_string().contains("too damaged"));
    assert!(store::recover(&path).is_err());
    let archive = Archive::of_file(&path).unwrap();
    assert_eq!((archive.find(&Query::default()).unwrap().len(), archive.left_out().len()), (8, 1));
}
