//! Takes the content of tool results out of a history item, in any protocol.

use serde_json::Value;

use super::lenient::Lenient;
use crate::chat::Json;

/// The item without the content of the results that `is_ignored` picks by their id and name, either of
/// which may be empty. `None` if it holds no such result.
pub fn without_results(item: &Json, is_ignored: impl Fn(&str, &str) -> bool) -> Option<Json> {
    let (mut item, mut is_changed) = (item.value(), false);
    let mut empty = |result: &mut Value, id: &str, content: &str| {
        if is_ignored(result[id].text(), result["name"].text()) {
            (*result.slot(content), is_changed) = ("".into(), true);
        }
    };
    if matches!(item["role"].text(), "tool" | "function") && item["parts"].is_null() {
        empty(&mut item, "tool_call_id", "content");
    } else if item["type"].text().ends_with("_call_output") {
        empty(&mut item, "call_id", "output");
    } else {
        let blocks = item.as_object_mut()?.values_mut().filter_map(Value::as_array_mut).flatten();
        for block in blocks {
            if block["type"] == "tool_result" {
                empty(block, "tool_use_id", "content");
            }
            for name in ["functionResponse", "function_response"] {
                block.get_mut(name).into_iter().for_each(|result| empty(result, "id", "response"));
            }
        }
    }
    is_changed.then(|| Json::of(&item))
}
