//! The store through the library: whatever goes in comes out, whenever its writer stops.

mod commands;
mod damage;
mod growth;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use evalharness::chat::{Head, History, Json, Message, Native, Protocol, Reply, Request, ToolCall, Usage};
use evalharness::store::{self, Archive, FlatTrace, Query, Recorder, Store, StoreError};
use evalharness::trace::{Header, ModelCall, Outcome, Purpose, Step, ToolRun, Trace, new_trace_id};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// How a request relates to the one before it.
#[derive(Clone, Debug)]
struct Move {
    keep: usize,
    add: Vec<String>,
    head: u8,
    reply: String,
}

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[ab]", "\\PC{0,12}", Just("那个🙂\n\"".repeat(60))]
}

fn traces() -> impl Strategy<Value = Vec<Trace>> {
    let one_move = (0..8usize, prop::collection::vec(text(), 0..3), 0..3u8, text())
        .prop_map(|(keep, add, head, reply)| Move { keep, add, head, reply });
    prop::collection::vec(prop::collection::vec(one_move, 1..6).prop_map(trace_of), 1..5)
}

fn trace_of(moves: Vec<Move>) -> Trace {
    let (mut history, mut steps) = (History::default(), vec![Step::Turn("hello".into())]);
    for Move { keep, add, head, reply } in moves {
        history = history.prefix(keep).clone();
        history.extend(add.iter().map(Json::of));
        let fields = vec![("tools".into(), Json::of(&"tool ".repeat(usize::from(head) * 100)))];
        let request = Request::new(Head { fields, ..Head::default() }, history.clone());
        let native = Some(Native { protocol: Protocol::OpenaiChat, items: vec![Json::of(&reply)] });
        let usage = Some(Usage { input: 10, output: 2, ..Usage::default() });
        let message = Message { native, ..Message::assistant(&reply) };
        let round =
            ModelCall::new(Purpose::Agent, request, Reply { message, usage, ..Reply::default() }.into());
        let call = ToolCall { name: "look".into(), ..ToolCall::default() };
        let run = ToolRun { round: Some(round.id), call, result: reply.clone(), ..ToolRun::default() };
        steps.extend([Step::Model(Arc::new(round)), Step::Tool(Arc::new(run))]);
        history.push(Json::of(&reply));
    }
    Trace {
        header: Header { id: new_trace_id(), ..Header::default() },
        steps,
        outcome: Some(Outcome::default()),
    }
}

/// Text that does not compress.
fn noise(seed: u64, length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    std::iter::repeat_with(|| random.alphanumeric()).take(length).collect()
}

fn plain_trace() -> Trace {
    trace_of(vec![Move { keep: 0, add: vec!["question".into()], head: 2, reply: "answer".into() }])
}

fn read_all(path: &Path) -> Result<Vec<Trace>, StoreError> {
    let store = Store::open(path)?;
    store.find(&Query::default())?.iter().map(|found| store.load(found.at)).collect()
}

fn insert(path: &Path, traces: &[Trace]) {
    store::edit(path, |editor| traces.iter().try_for_each(|trace| editor.insert(trace).map(drop))).unwrap();
}

/// Writes the traces a step at a time, and leaves the journal as a killed run would.
fn journal(path: &Path, traces: &[Trace]) -> PathBuf {
    let recorder = Recorder::open(path).unwrap();
    for trace in traces {
        let mut log = recorder.begin(trace.header.clone()).unwrap();
        trace.steps.chunks(1).for_each(|step| log.append(step).unwrap());
        log.finish(&Outcome::default(), Vec::new()).unwrap();
    }
    let mut files = fs::read_dir(path.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    files.find(|file| file.extension().is_some_and(|extension| extension == "journal")).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn traces_come_back_whole_and_are_never_added_twice(traces in traces()) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t.db");
        insert(&path, &traces[..1]);
        insert(&path, &traces);
        let bytes = fs::read(&path).unwrap();
        insert(&path, &traces);
        prop_assert_eq!(fs::read(&path).unwrap(), bytes);
        prop_assert_eq!(read_all(&path).unwrap(), traces);
    }

    #[test]
    fn the_flat_form_survives_json(traces in traces()) {
        for trace in traces {
            let line = serde_json::to_string(&FlatTrace::of(&trace)).unwrap();
            prop_assert_eq!(serde_json::from_str::<FlatTrace>(&line).unwrap().into_trace().unwrap(), trace);
        }
    }

    #[test]
    fn a_journal_cut_anywhere_gives_a_start_of_what_was_written(traces in traces(), cut in any::<prop::sample::Index>()) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("t.db");
        let file = journal(&path, &traces);
        prop_assert_eq!(&read_all(&path).unwrap(), &traces);

        let bytes = fs::read(&file).unwrap();
        fs::write(&file, &bytes[..cut.index(bytes.len())]).unwrap();
        let before_packing = read_all(&path).unwrap();
        store::recover(&path).unwrap();
        prop_assert!(!file.exists());
        prop_assert_eq!(&read_all(&path).unwrap(), &before_packing);
        for (read, written) in before_packing.iter().zip(&traces) {
            prop_assert!(written.steps.starts_with(&read.steps));
            prop_assert!(read.outcome.is_none() || read == written);
        }
    }
}

#[test]
fn a_journal_in_use_is_read_but_left_to_its_writer() {
    let folder = tempfile::tempdir().unwrap();
    let (traces, trace) = (folder.path().join("traces"), plain_trace());
    let path = traces.join("billing/a+b.db");
    let recorder = Recorder::open(&path).unwrap();
    let mut log = recorder.begin(trace.header.clone()).unwrap();
    log.append(&trace.steps).unwrap();

    store::recover(&path).unwrap();
    assert!(!path.exists());
    let archive = Archive::of_folder(&traces).unwrap();
    assert_eq!(archive.load(&archive.by_id(trace.id()).unwrap().unwrap()).unwrap().steps, trace.steps);

    log.finish(&Outcome::default(), Vec::new()).unwrap();
    recorder.close().unwrap();
    assert_eq!(read_all(&path).unwrap(), [trace]);
    assert!(cfg!(windows) || !traces.join("local").exists());
}

#[test]
fn plain_sql_reads_each_round() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.db");
    insert(&path, &[plain_trace()]);
    let sql = "SELECT round || ' ' || purpose || ' ' || input || ' ' || output || ' ' || tool FROM rounds JOIN tool_calls USING (trace, round)";
    let row: String =
        rusqlite::Connection::open(&path).unwrap().query_row(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(row, "1 agent 10 2 look");
    let store = Store::open(&path).unwrap();
    let calling =
        |tool: &str| store.find(&Query { tool: Some(tool.into()), ..Query::default() }).unwrap().len();
    assert_eq!((calling("look"), calling("loo")), (1, 0));
}

#[test]
fn plain_sql_reads_times_agents_and_attributes() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut trace) = (folder.path().join("t.db"), plain_trace());
    trace.header.attributes = [("reward".into(), Json::of(&0.5)), ("user".into(), Json::of("王"))].into();
    let Step::Model(call) = &mut trace.steps[1] else { panic!() };
    let call = Arc::make_mut(call);
    (call.agent, call.at_ms, call.end_ms) = (Some("critic".into()), Some(5), Some(90));
    insert(&path, &[trace]);
    let read =
        |sql| rusqlite::Connection::open(&path).unwrap().query_row(sql, [], |row| row.get::<_, String>(0));
    assert_eq!(
        read("SELECT concat_ws(' ', round, agent, start_ms, end_ms, cancelled) FROM round_times").unwrap(),
        "1 critic 5 90 0"
    );
    assert_eq!(read("SELECT name FROM attributes WHERE value = 0.5").unwrap(), "reward");
    assert_eq!(read("SELECT value FROM attributes WHERE name = 'user'").unwrap(), "王");
}

#[test]
fn a_file_of_format_1_is_read_as_it_is_and_migrated_whole_when_it_changes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.db");
    let released =
        fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-1/traces/protocols.db")).unwrap();
    fs::write(&path, &released).unwrap();
    let rows = |view: &str| {
        let connection = rusqlite::Connection::open(&path).unwrap();
        let mut statement = connection.prepare(&format!("SELECT * FROM {view}")).unwrap();
        let columns = statement.column_count();
        let row = |row: &rusqlite::Row<'_>| (0..columns).map(|at| row.get(at)).collect();
        statement
            .query_map([], row)
            .unwrap()
            .collect::<Result<Vec<Vec<rusqlite::types::Value>>, _>>()
            .unwrap()
    };
    let (mut traces, views) = (read_all(&path).unwrap(), ["traces", "rounds", "tool_calls"]);
    let before = views.map(rows);
    insert(&path, &traces);
    assert!(!traces.is_empty() && fs::read(&path).unwrap() == released);

    traces.insert(0, plain_trace());
    insert(&path, &traces);
    assert_eq!((read_all(&path).unwrap(), fs::read(&path).unwrap()[63]), (traces, 2));
    for (view, before) in views.into_iter().zip(before) {
        let after = rows(view);
        assert!(before.iter().all(|row| after.contains(row)), "{view}");
    }
}

/// It holds the starter's real recordings, and imports of the scripted samples.
#[test]
fn the_frozen_file_of_format_2_is_read_whole() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/format-2/traces.db");
    let outline = |trace: &Trace| {
        let times: Vec<_> =
            trace.rounds().map(|round| (round.at_ms, round.end_ms, round.request.digest().short())).collect();
        let (attributes, output) = (&trace.header.attributes, &trace.outcome.as_ref().unwrap().output);
        format!("{} {} steps {times:?} {:?} {output}\n", trace.id(), trace.steps.len(), attributes.keys())
    };
    insta::assert_snapshot!(read_all(Path::new(path)).unwrap().iter().map(outline).collect::<String>());
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.db");
    insert(&path, &[plain_trace()]);
    rusqlite::Connection::open(&path).unwrap().pragma_update(None, "user_version", 3).unwrap();
    assert!(read_all(&path).unwrap_err().to_string().contains("t.db: this trace file has format 3"));
}
