//! Large content is stored once for the file.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Move, insert, noise, read_all, trace_of};

#[test]
fn an_image_is_stored_once_whatever_surrounds_it() {
    let folder = tempfile::tempdir().unwrap();
    let (path, image) = (folder.path().join("t.db"), noise(1, 400_000));
    // It is in the first message, in a reply and in a tool's result, each time among other words.
    let with_image = |n: usize| {
        let (add, reply) = (vec![format!("{} {image} {n}", "a".repeat(n))], format!("{n}: {image}"));
        trace_of(vec![Move { keep: 0, add, head: 0, reply }])
    };
    let traces: Vec<_> = (0..10).map(with_image).collect();
    traces.chunks(3).for_each(|some| insert(&path, some));
    let bytes = fs::metadata(&path).unwrap().len();
    assert!(bytes < 400_000, "{bytes} bytes");
    assert!(read_all(&path).unwrap() == traces);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn texts_made_of_the_same_passages_come_back_whole(
        texts in prop::collection::vec(prop::collection::vec((0..3u64, 0..20_000usize, 20_000..40_000usize), 1..4), 1..6),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t.db");
        let trace = |passages: Vec<(u64, usize, usize)>| {
            let text: String = passages.into_iter().map(|(seed, from, to)| noise(seed, to).split_off(from)).collect();
            trace_of(vec![Move { keep: 0, add: vec![format!("\"{text}")], head: 0, reply: text }])
        };
        let traces: Vec<_> = texts.into_iter().map(trace).collect();
        traces.chunks(2).for_each(|some| insert(&path, some));
        prop_assert!(read_all(&path).unwrap() == traces);
        // The same again, from an index that is rebuilt out of the packs.
        rusqlite::Connection::open(&path).unwrap().execute("DELETE FROM traces", []).unwrap();
        prop_assert!(read_all(&path).unwrap() == traces);
    }
}
