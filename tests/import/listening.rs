//! OTLP in protobuf, and over HTTP. The protobuf is written by hand here, apart from the code under test.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::import::instrumentors::{chat, figures, question, said, span, tool};
use crate::import::{imported, stored};
use crate::support::{Project, Running, wait_until};

const JSON: &str = "content-type: application/json";
const PROTOBUF: &str = "content-type: application/x-protobuf";

fn field(number: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let (content, mut bytes) = (content.as_ref(), vec![number << 3 | 2]);
    let mut len = content.len();
    while len >= 0x80 {
        bytes.push(len as u8 | 0x80);
        len >>= 7;
    }
    [&bytes, &[len as u8][..], content].concat()
}

fn time(number: u8, ms: u64) -> Vec<u8> {
    [&[number << 3 | 1][..], &((1_780_000_000_000 + ms) * 1_000_000).to_le_bytes()].concat()
}

fn pair(number: u8, key: &str, value: Vec<u8>) -> Vec<u8> {
    field(number, [field(1, key), field(2, value)].concat())
}

fn export(records: &[Vec<u8>]) -> Vec<u8> {
    let records: Vec<_> = records.iter().map(|record| field(2, record)).collect();
    let resource = field(1, pair(1, "service.version", field(1, "2.4")));
    field(1, [resource, field(2, records.concat())].concat())
}

/// One call, with its messages in log records.
fn spans_and_logs() -> [Vec<u8>; 2] {
    let count = |name: &str, count: u8| pair(9, &format!("gen_ai.usage.{name}_tokens"), vec![3 << 3, count]);
    let operation = pair(9, "gen_ai.operation.name", field(1, "chat"));
    let (trace, id) = ([0xa1; 16], [0xb2; 8]);
    let span = [
        field(1, trace),
        field(2, id),
        field(5, "chat"),
        time(7, 0),
        time(8, 900),
        operation,
        count("input", 40),
        count("output", 7),
    ];
    let log = |name: &str, text: &str| {
        let body = field(5, field(6, pair(1, "content", field(1, text))));
        [time(1, 5), body, field(9, trace), field(10, id), field(12, name)].concat()
    };
    [
        export(&[span.concat()]),
        export(&[log("gen_ai.user.message", "Rain in 成都?"), log("gen_ai.choice", "No.")]),
    ]
}

#[track_caller]
fn assert_whole(trace: &Value) {
    assert_eq!((figures(trace), &trace["attributes"]), (json!([1, 0, 40, 7]), &json!({ "release": "2.4" })));
    assert_eq!(trace["turns"], json!([{ "first_round": 1, "input": "Rain in 成都?", "answer": "No." }]));
    assert_eq!(trace["rounds"][0]["latency_ms"], 900);
}

#[test]
fn a_protobuf_file_is_read_whole_or_in_frames() {
    let requests = spans_and_logs();
    let framed =
        requests.clone().map(|request| [(request.len() as u32).to_be_bytes().to_vec(), request].concat());
    for file in [requests.concat(), framed.concat()] {
        assert_whole(&imported(&file));
        Project::new().write("cut", &file[..file.len() - 3]).run("import cut").exits(2).says("error: cut: ");
    }
}

#[test]
fn attributes_that_an_exporter_dropped_are_a_gap() {
    let mut call = span("a", "", (0, 900), chat(&[question()], &[said("No.")], Some((40, 7))));
    call["droppedAttributesCount"] = 12.into();
    let trace = imported(call.to_string());
    assert!(
        trace["notes"].to_string().contains("lost 12 attributes") && trace["gaps"][1] == "inputs",
        "{trace}"
    );
}

struct Listener {
    running: Running,
    address: String,
}

impl Listener {
    fn start(project: &Project) -> Self {
        Self::of(project.spawn("import --listen 0"))
    }

    fn of(running: Running) -> Self {
        wait_until("it listens", || running.stdout().contains('\n'));
        let printed = running.stdout();
        let address = printed
            .lines()
            .next()
            .unwrap()
            .strip_prefix("export OTEL_EXPORTER_OTLP_ENDPOINT=http://")
            .unwrap();
        assert!(address.starts_with("127.0.0.1:"));
        Self { address: address.to_owned(), running }
    }

    /// Gives the status. `headers` may state another length than the body's.
    fn post(&self, path: &str, headers: &str, body: &[u8]) -> u16 {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let length = if headers.contains("length") {
            String::new()
        } else {
            format!("content-length: {}\r\n", body.len())
        };
        let head = format!("POST {path} HTTP/1.1\r\nhost: {}\r\n{length}{headers}\r\n\r\n", self.address);
        stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
        let mut start = [0; 12];
        stream.read_exact(&mut start).unwrap();
        str::from_utf8(&start[9..]).unwrap().parse().unwrap()
    }

    fn wait_for(&self, text: &str) {
        wait_until(text, || self.running.stdout().contains(text));
    }
}

fn request(spans: &[Value]) -> Vec<u8> {
    json!({ "resourceSpans": [{ "scopeSpans": [{ "spans": spans }] }] }).to_string().into_bytes()
}

#[test]
fn what_was_acknowledged_survives_a_kill() {
    let (project, [spans, logs]) = (Project::new(), spans_and_logs());
    let first = Listener::start(&project);
    assert_eq!(first.post("/v1/traces", PROTOBUF, &spans), 200);
    first.wait_for("Added 1 trace");
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    zipped.write_all(&logs).unwrap();
    let zipped = zipped.finish().unwrap();
    for _ in 0..2 {
        assert_eq!(first.post("/v1/logs", &format!("{PROTOBUF}\r\ncontent-encoding: gzip"), &zipped), 200);
    }
    first.running.kill();

    let _second = Listener::start(&project);
    wait_until("the messages are stored", || project.run("show last --json").stdout.contains("No."));
    assert_whole(&project.run("show last --json").json());
    assert_eq!(stored(&project).len(), 1);
}

#[cfg(unix)]
#[test]
fn a_late_span_mends_its_trace_and_an_interruption_stores_the_rest() {
    let project = Project::new();
    let listener = Listener::start(&project);
    let report = |id, time| span(id, "", time, chat(&[question()], &[said("No.")], Some((40, 7))));
    assert_eq!(listener.post("/v1/traces", JSON, &request(&[report("sdk", (5, 900))])), 200);
    listener.wait_for("Added 1 trace");
    let mut rootless = report("part", (0, 900));
    (rootless["trace_id"], rootless["parent_span_id"]) = ("b2".into(), "elsewhere".into());
    assert_eq!(listener.post("/v1/traces", JSON, &request(&[report("chain", (0, 950)), rootless])), 200);
    listener.running.interrupt().exits(0).says("Updated 1 trace");
    assert_eq!(stored(&project).iter().map(|trace| trace.rounds().count()).collect::<Vec<_>>(), [1, 1]);
    assert!(project.files().keys().all(|name| !name.ends_with(".inbox")));
}

#[test]
fn feedback_and_a_tool_run_join_a_trace_whose_spans_are_gone() {
    let project = Project::new();
    let call = span("a", "", (0, 900), chat(&[question()], &[said("No.")], Some((40, 7))));
    project.write("input", call.to_string()).run("import input").exits(0);
    let listener = Listener::start(&project);
    let ran = span("b", "a", (901, 950), tool("wipe", json!({ "all": true }), "Error"));
    assert_eq!(
        listener.post("/v1/traces", JSON, &request(&[ran, span("c", "", (990, 999), json!({ "stars": 1 }))])),
        200
    );
    listener.wait_for("Updated 1 trace");
    let listed = project.run("list --json --where stars=1").json();
    assert_eq!(
        json!([listed[0]["rounds"], listed[0]["tool_calls"], stored(&project).len()]),
        json!([1, 1, 1])
    );
}

#[test]
fn a_bad_request_is_refused_and_the_listener_goes_on() {
    let project = Project::new();
    let listener = Listener::start(&project);
    let [spans, _] = spans_and_logs();
    for (path, headers, body, status) in [
        ("/v1/traces", JSON, &b"{"[..], 400),
        ("/v1/traces", JSON, b"{\"messages\": []}", 400),
        ("/v1/traces", JSON, &request(&[json!({ "name": "chat" })]), 400),
        ("/v1/traces", PROTOBUF, &spans[..spans.len() - 1], 400),
        ("/v1/traces", "content-type: text/plain", b"", 415),
        ("/v1/traces", &format!("{JSON}\r\norigin: http://localhost"), b"", 403),
        ("/v1/traces", &format!("{JSON}\r\ncontent-length: 100000000"), b"", 413),
        ("/v1/metrics", PROTOBUF, b"", 404),
        ("/v1/traces", PROTOBUF, b"", 200),
        ("/v1/traces", PROTOBUF, &spans, 200),
    ] {
        assert_eq!(listener.post(path, headers, body), status, "{path} {headers}");
    }
    listener.wait_for("Added 1 trace");
    assert!(listener.running.stderr().contains("refused a request: not valid JSON"));
}

#[cfg(unix)]
#[test]
fn a_span_and_its_log_records_meet_across_restarts_in_either_order() {
    let [spans, logs] = spans_and_logs();
    let (spans, logs) = (("/v1/traces", spans), ("/v1/logs", logs));
    for requests in [[&spans, &logs, &logs], [&logs, &spans, &spans]] {
        let project = Project::new();
        for (path, body) in requests {
            let listener = Listener::start(&project);
            assert_eq!(listener.post(path, PROTOBUF, body), 200);
            listener.running.interrupt().exits(0);
        }
        let trace = project.run("show last --json").json();
        assert_whole(&trace);
        assert_eq!((&trace["gaps"], stored(&project).len()), (&json!(["wire_form"]), 1));
    }
}

#[test]
fn waiting_spans_are_ignored_by_git_beside_any_trace_file() {
    let (project, [_, logs]) = (Project::new(), spans_and_logs());
    let listener = Listener::of(project.spawn("import --listen 0 --db incidents.db"));
    assert_eq!(listener.post("/v1/logs", PROTOBUF, &logs), 200);
    listener.running.kill();
    let waiting: Vec<_> = project.files().into_keys().filter(|name| name.ends_with(".inbox")).collect();
    assert!(waiting.len() == 1 && waiting[0].starts_with(".evalharness/"), "{waiting:?}");
    assert_eq!(project.read(".evalharness/.gitignore"), "*\n");
}
