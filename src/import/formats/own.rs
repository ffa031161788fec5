//! Our own export: a trace a line, exactly as it is stored.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::store::FlatTrace;
use crate::trace::{Step, Trace};

const VERSION: u64 = 1;
/// About 35 years. Below it, no sum of times can overflow.
const LONGEST_MS: u64 = 1 << 40;

#[derive(Serialize, Deserialize)]
struct Envelope {
    evalharness: u64,
    trace: FlatTrace,
}

/// Writes a trace as one line, from which an import gives the same trace back.
pub fn write_jsonl(trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    serde_json::to_writer(&mut *out, &Envelope { evalharness: VERSION, trace: FlatTrace::of(trace) })?;
    writeln!(out)
}

pub(super) fn recognises(record: &Value) -> bool {
    record["evalharness"].is_number() && record.get("trace").is_some()
}

/// Reads the record's `text`, since its requests must keep their exact bytes.
pub(super) fn read(record: &Value, text: &[u8]) -> Result<Trace, String> {
    if record["evalharness"] != VERSION {
        let version = &record["evalharness"];
        return Err(format!(
            "this export is of version {version}, and this evalharness reads version {VERSION}"
        ));
    }
    let envelope = serde_json::from_slice::<Envelope>(text).map_err(|error| error.to_string());
    let trace = envelope.and_then(|envelope| envelope.trace.into_trace()).and_then(checked);
    trace.map_err(|cause| format!("the exported trace is damaged: {cause}"))
}

fn checked(trace: Trace) -> Result<Trace, String> {
    let is_id = |id: &str| id.len() == 12 && id.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    let parent = trace.header.parent.as_ref();
    if !is_id(trace.id()) || parent.is_some_and(|parent| !is_id(&parent.id)) {
        return Err("an id is not twelve hex digits".into());
    }
    let mut times = trace.steps.iter().flat_map(|step| match step {
        Step::Model(round) => [round.at_ms.max(round.end_ms), round.exchange.latency_ms],
        Step::Tool(run) | Step::ToolStart(run) => [run.at_ms, run.latency_ms],
        _ => [None, None],
    });
    if times.any(|ms| ms > Some(LONGEST_MS))
        || parent.is_some_and(|parent| u32::try_from(parent.round).is_err())
    {
        return Err("a time or a round's number is out of range".into());
    }
    Ok(trace)
}
