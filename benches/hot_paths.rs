//! The paths that every replayed or proxied call takes, and the library's own face. All data is scripted.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, criterion_group, criterion_main};
use evalharness::chat::{Exchange, Message, Model, Part, Protocol, Reply, Request, Role, ToolCall};
use evalharness::matching::{Keys, Masks, Rules, changed_lines};
use evalharness::provider::TraceFile;
use evalharness::upstream::Provider;
use evalharness::wire::{self, Dialog, Opening};
use tokio::runtime::Builder;

const PROTOCOLS: [Protocol; 4] =
    [Protocol::OpenaiChat, Protocol::OpenaiResponses, Protocol::Anthropic, Protocol::Gemini];

fn prompt() -> String {
    "Check the order, the customer and the policy before you answer. 先查询订单。".repeat(25)
}

fn open(protocol: Protocol, stream: bool) -> Dialog {
    let system = prompt();
    let opening = Opening { system: Some(&system), stream, ..Opening::default() };
    let mut dialog = Dialog::new(&Model::new("bench", "model", protocol), &opening);
    dialog.push(&Message::user("Please refund order 7."));
    dialog
}

fn call(round: usize) -> ToolCall {
    ToolCall {
        id: format!("call_{round}"),
        name: "lookup".into(),
        arguments: format!(r#"{{"key":"{round}"}}"#),
    }
}

/// About 1 KB.
fn result(round: usize) -> String {
    format!(r#"{{"id": {round}, "status": "shipped", "ref": "9f86d081884c7d659a2feaa0"}}, "#).repeat(15)
}

fn conversation(protocol: Protocol, rounds: usize) -> Request {
    let mut dialog = open(protocol, false);
    for round in 0..rounds {
        dialog.push(&Message::new(Role::Assistant, vec![Part::ToolCall(call(round))]));
        dialog.push(&Message::results([call(round).result(result(round), false)]));
    }
    dialog.request().clone()
}

fn codecs(criterion: &mut Criterion) {
    for protocol in PROTOCOLS {
        criterion.bench_function(&format!("encode 4 rounds/{protocol}"), |bench| {
            bench.iter(|| conversation(protocol, 4).body())
        });
        let reply = Reply { message: Message::assistant(prompt()), ..Reply::default() };
        let response = wire::encode_response(open(protocol, true).request(), &reply);
        criterion.bench_function(&format!("decode a stream/{protocol}"), |bench| {
            bench.iter(|| wire::decode_response(protocol, black_box(&response)))
        });
    }
}

fn matching(criterion: &mut Criterion) {
    let (request, rules) = (conversation(Protocol::OpenaiChat, 4), Arc::new(Rules::default()));
    criterion.bench_function("match key of 4 rounds", |bench| {
        bench.iter(|| Keys::new(Arc::clone(&rules)).request(&request))
    });
    criterion.bench_function("mask 4 rounds", |bench| {
        bench.iter(|| Masks::new(Arc::clone(&rules)).request(&request))
    });
    let (before, after) = (prompt().repeat(3), prompt() + "Be brief." + &prompt().repeat(2));
    criterion.bench_function("diff a 6 KB line", |bench| bench.iter(|| changed_lines(&before, &after)));
}

struct Scripted;

#[async_trait::async_trait]
impl Provider for Scripted {
    async fn send(&self, request: &Request) -> Exchange {
        let message = Message::new(Role::Assistant, vec![Part::ToolCall(call(request.history.len()))]);
        Reply { message, ..Reply::default() }.into()
    }
}

async fn own_loop(provider: &impl Provider, mut dialog: Dialog, rounds: usize) {
    for round in 0..rounds {
        let message = provider.complete(dialog.request()).await.expect("the round is answered").message;
        dialog.push(&message);
        dialog.push(&Message::results(message.tool_calls().map(|call| call.result(result(round), false))));
    }
}

fn library(criterion: &mut Criterion) {
    let runtime = Builder::new_current_thread().build().expect("a runtime starts");
    let dialog = open(Protocol::OpenaiChat, false);
    for rounds in [4, 400] {
        let record = || {
            let folder = tempfile::tempdir().expect("a folder is made");
            let recording = TraceFile::open(folder.path().join("t.db"))
                .expect("it opens")
                .record("loop", Scripted)
                .expect("it opens");
            runtime.block_on(own_loop(&recording, dialog.clone(), rounds));
            recording.finish("done").expect("it is written");
            folder
        };
        criterion.bench_function(&format!("RecordingProvider, new file/{rounds} rounds"), |bench| {
            bench.iter(record)
        });
        let folder = record();
        let file = TraceFile::open(folder.path().join("t.db")).expect("it opens");
        criterion.bench_function(&format!("ReplayProvider/{rounds} rounds"), |bench| {
            bench.iter(|| {
                runtime.block_on(own_loop(&file.replay("loop").expect("it is there"), dialog.clone(), rounds))
            });
        });
    }
}

criterion_group!(benches, codecs, matching, library);
criterion_main!(benches);
