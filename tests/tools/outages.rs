//! A tool's server that is down gives no result, and is tried again when that is safe.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::{Answer, Latch, Seen};
use crate::tools::mcp::over_http;
use crate::tools::scripted::{CASE, ScriptedCalls};

const URL_TOOL: &str = "tools: [{ name: whoami, description: Ask., url: $SERVER/tool, timeout: 2s }]";
const MCP_SERVER: &str = "mcp: { remote: { url: $SERVER/mcp, timeout: 2s } }";
/// Stands for a server that never answers.
const SILENT: u16 = 0;

fn is_tool_call(seen: &Seen) -> bool {
    seen.path == "/tool" || seen.body["method"] == "tools/call"
}

/// The tool's first call is answered with `status`, and later ones work.
fn failing_once(tools: &str, status: u16) -> ScriptedCalls {
    let is_down = Arc::new(AtomicBool::new(true));
    ScriptedCalls::with_others(&format!("{tools}\n{CASE}"), &[("whoami", "{}")], move |seen| {
        match is_tool_call(seen) && is_down.swap(false, Ordering::Relaxed) {
            true if status == SILENT => Answer::raw(200, "late").held(&Latch::default()),
            true => Answer::raw(status, "down"),
            false if seen.path == "/tool" => Answer::raw(200, "me"),
            false => over_http(seen),
        }
    })
}

/// The model calls and the tool calls since it was last asked.
fn calls(scripted: &ScriptedCalls) -> (usize, usize) {
    let seen = scripted.server.take();
    (seen.iter().filter(|seen| seen.is_chat()).count(), seen.iter().filter(|seen| is_tool_call(seen)).count())
}

#[test]
fn a_call_that_had_no_effect_is_tried_again_and_no_round_is() {
    let read_only = URL_TOOL.replace("timeout", "read_only: true, timeout");
    for (tools, status) in [(URL_TOOL, 503), (URL_TOOL, 429), (MCP_SERVER, 503), (&read_only, 504)] {
        let scripted = failing_once(tools, status);
        scripted.record(3).says(&format!("answered with HTTP {status}"));
        assert_eq!(calls(&scripted), (1, 1));
        scripted.record(0);
        assert_eq!(calls(&scripted), (1, 1));
    }
}

#[test]
fn a_call_that_may_have_had_an_effect_is_repeated_only_after_a_warning() {
    for (tools, status) in [(URL_TOOL, 502), (URL_TOOL, SILENT), (MCP_SERVER, 504)] {
        let scripted = failing_once(tools, status);
        scripted.record(3).says("may or may not have taken effect");
        assert_eq!(calls(&scripted), (1, 1));
        scripted.record(3).says("check, then record again");
        assert_eq!(calls(&scripted), (0, 0));
        scripted.record(0);
        assert_eq!(calls(&scripted), (1, 1));
    }
}

#[test]
fn a_tools_own_error_is_a_result() {
    let scripted = failing_once(URL_TOOL, 500);
    scripted.record(0);
    assert_eq!(scripted.results(), ["The tool answered with HTTP 500: down"]);
}
