//! However a file is damaged, reading it does not panic, and what is read can be stored and exported.

use evalharness::import;
use evalharness::trace::{Summary, TraceView};
use serde_json::{Value, json};

use crate::import::{sample, sample_names, sample_path, traces_in};
use crate::support::Project;

const MUTANTS_PER_FILE: u64 = 60;

fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    let odd = json!([null, true, -1, u64::MAX, 1e308, "", "9223372036854775807", "[", "包", [], [[]], [null], {}, {"role": "tool"}, "b0b0b0b0b0b0b0b0"]);
    let inner: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        Value::String(text) if text.starts_with(['{', '[']) && random.bool() => {
            if let Ok(mut embedded) = serde_json::from_str::<Value>(text) {
                mutate(&mut embedded, random);
                *text = embedded.to_string();
            }
            return;
        }
        _ => Vec::new(),
    };
    match random.choice(inner).filter(|_| random.u8(..12) > 0) {
        Some(inner) => mutate(inner, random),
        None => *value = random.choice(odd.as_array().unwrap()).unwrap().clone(),
    }
}

fn mutant(text: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    let records: Result<Vec<Value>, _> = text.lines().map(serde_json::from_str).collect();
    if let Some(mut records) = records.ok().filter(|_| random.u8(..4) > 0) {
        for _ in 0..random.usize(1..5) {
            let place = random.usize(..records.len());
            mutate(&mut records[place], random);
        }
        return crate::import::lines(&records).into_bytes();
    }
    let mut bytes = text.as_bytes().to_vec();
    let start = random.usize(..bytes.len());
    let end = bytes.len().min(start + random.usize(..40));
    bytes.splice(start..end, random.choice(*b"{}[]\",:\\\n\xff"));
    bytes
}

#[test]
fn no_importer_panics() {
    let mut own = Vec::new();
    import::write_jsonl(&traces_in(&sample_path("traffic.har"))[0], &mut own).unwrap();
    let texts = sample_names().into_iter().map(|name| sample(&name)).chain(String::from_utf8(own));
    let (project, mut traces) = (Project::new(), 0);
    for text in texts {
        for seed in 0..MUTANTS_PER_FILE {
            project.write("mutant", mutant(&text, &mut fastrand::Rng::with_seed(seed)));
            let check = |trace| {
                traces += 1;
                assert_eq!(Summary::of(&trace).rounds.calls as usize, trace.rounds().count());
                serde_json::to_string(&TraceView::of(&trace)).unwrap();
                import::write_jsonl(&trace, &mut std::io::sink()).unwrap();
                evalharness::report::write_otlp([Ok(trace)].into_iter(), &mut std::io::sink()).unwrap();
                Ok(())
            };
            import::read(&[project.path("mutant")], &Default::default(), check).unwrap();
        }
    }
    assert!(traces > MUTANTS_PER_FILE, "most mutants should still be read, not {traces}");
}
