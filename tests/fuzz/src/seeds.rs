//! First inputs, made from the project's own suites, recordings, samples and documents.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use evalharness::store::{FlatTrace, Store};
use evalharness::trace::{ModelCall, Trace};
use evalharness::wire::{self, Opening};

use crate::protocols::{PROTOCOLS, asked};

type Seeds = Vec<Vec<u8>>;

fn paths(folder: &str, ending: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(PathBuf::from(env::var("FUZZ_PROJECT").unwrap()).join(folder)).unwrap();
    entries.map(|entry| entry.unwrap().path()).filter(move |path| path.to_string_lossy().ends_with(ending))
}

fn texts(folder: &str, ending: &str) -> impl Iterator<Item = String> {
    paths(folder, ending).map(|path| fs::read_to_string(path).unwrap())
}

/// Two from each shipped file.
fn traces() -> Vec<Trace> {
    let first_two = |path: PathBuf| {
        let store = Store::open(&path).unwrap();
        Vec::from_iter(store.all().unwrap().iter().take(2).map(|found| store.load(found.at).unwrap()))
    };
    paths("traces", ".db").flat_map(first_two).collect()
}

fn rounds() -> Vec<Arc<ModelCall>> {
    traces().iter().flat_map(|trace| trace.rounds().take(3).cloned()).collect()
}

/// Each round in each protocol, streamed and not.
fn in_every_protocol(body: impl Fn(&evalharness::chat::Request, &ModelCall) -> Option<Vec<u8>>) -> Seeds {
    let mut seeds = Seeds::new();
    for (number, round) in rounds().iter().enumerate() {
        let prompt = wire::decode_request(&round.request);
        for choice in 0..8 {
            let (system, params) = (prompt.system.as_deref(), Some(&prompt.params));
            let opening =
                Opening { system, params, tools: &prompt.tools, tools_off: false, stream: choice > 3 };
            let body = body(&asked(PROTOCOLS[choice % 4], &opening, &prompt.messages), round);
            seeds.extend(body.map(|body| [vec![(number * 8 + choice) as u8], body].concat()));
        }
    }
    seeds
}

pub fn responses() -> Seeds {
    in_every_protocol(|request, round| {
        Some(wire::encode_response(request, round.reply()?).body.bytes().into())
    })
}

pub fn requests() -> Seeds {
    in_every_protocol(|request, _| Some(request.body()))
}

pub fn replies() -> Seeds {
    let said = rounds().into_iter().filter_map(|round| Some(round.reply()?.message.text().to_string()));
    let sources =
        ["action_parser.rs", "reply_parser.rs"].into_iter().flat_map(|file| texts("src/agent", file));
    let tested = sources.chain(texts("src/tool", "repair.rs")).flat_map(|source| {
        let literals = regex::Regex::new(r#""(?:[^"\\\n]|\\.)*""#).unwrap();
        Vec::from_iter(literals.find_iter(&source).flat_map(|it| serde_json::from_str::<String>(it.as_str())))
    });
    said.chain(tested).map(Vec::from).collect()
}

pub fn imports() -> Seeds {
    let exported = traces().into_iter().map(|trace| {
        let mut line = Vec::new();
        evalharness::import::write_jsonl(&trace, &mut line).unwrap();
        line
    });
    texts("tests/import/samples", "").map(Vec::from).chain(exported).collect()
}

pub fn suites() -> Seeds {
    const REQUIRED: [(&str, &str); 2] =
        [("model:", "model: openai/m\n"), ("cases:", "cases: [{ input: hi, expect: [contains: a] }]\n")];
    const DATASET: &str =
        "cases: [{ dataset: rows.EXT, input: '{{ q }}', expect: [contains: '{{ a }}'] }]\n\0";
    let documented = texts("docs", ".md").flat_map(|page| {
        Vec::from_iter(
            page.split("```yaml\n").skip(1).flat_map(|rest| rest.split("```").next()).map(String::from),
        )
    });
    let shared: String = texts("suites", "_local.yaml").collect();
    let shipped = texts("suites", ".yaml").map(|suite| suite.replace("extends: _local.yaml", &shared));
    let rows = [
        ("csv", "q,a\n\"x, y\",1\n"),
        ("json", "[{\"q\": \"x\", \"a\": 1}]"),
        ("jsonl", "{\"q\": \"x\", \"a\": [1]}\n"),
    ];
    let with_rows = rows.map(|(extension, rows)| DATASET.replace("EXT", extension) + rows);
    let completed = documented.chain(shipped).chain(with_rows).map(|suite| {
        let lacking = REQUIRED.iter().filter(|(key, _)| !suite.lines().any(|line| line.starts_with(key)));
        lacking.map(|(_, line)| *line).chain([suite.as_str()]).collect::<String>()
    });
    completed.map(Vec::from).collect()
}

pub fn baselines() -> Seeds {
    texts("suites", ".snap").map(Vec::from).collect()
}

/// A trace as it is packed, with the two fields that also make it a journal's record.
pub fn packed_traces() -> Seeds {
    let pack = |trace: Trace| {
        let mut map = rmp_serde::to_vec_named(&FlatTrace::of(&trace)).unwrap();
        map[0] += 2;
        [&map, &b"\xa4slot\x00\xa8replaces\x90"[..]].concat()
    };
    traces().into_iter().map(pack).collect()
}
