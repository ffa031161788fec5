//! Of call ids, only which result they tie to which call counts.

use std::sync::Arc;

use evalharness::chat::{Message, Model, Part, Protocol, Request, Role, ToolCall};
use evalharness::matching::Keys;
use evalharness::wire::{Dialog, Opening};

/// For each reply, its calls' ids, and which result each id is given in what order.
type Replies<'a> = &'a [(&'a [&'a str], &'a [(&'a str, &'a str)])];

fn request(protocol: Protocol, replies: Replies<'_>) -> Request {
    let mut dialog = Dialog::new(&Model::new("scripted", "model", protocol), &Opening::default());
    dialog.push(&Message::user("Where are they?"));
    let call = |id: &str, number| ToolCall {
        id: id.into(),
        name: "track".into(),
        arguments: format!(r#"{{"n":{number}}}"#),
    };
    for (ids, results) in replies {
        let calls = ids.iter().zip(0..).map(|(id, number)| Part::ToolCall(call(id, number)));
        dialog.push(&Message::new(Role::Assistant, calls.collect()));
        dialog.push(&Message::results(results.iter().map(|(id, text)| call(id, 0).result(*text, false))));
    }
    dialog.request().clone()
}

#[test]
fn in_every_protocol() {
    use Protocol::*;
    let first = (&["a", "b"][..], &[("a", "lost"), ("b", "found")][..]);
    let cases: [(Replies<'_>, bool); 5] = [
        (&[(&["x", "y"], &[("y", "found"), ("x", "lost")]), (&["z"], &[("z", "late")])], true),
        (&[(&["b", "a"], &[("a", "found"), ("b", "lost")]), (&["z"], &[("z", "late")])], true),
        (&[(&["a", "b"], &[("b", "lost"), ("a", "found")]), (&["c"], &[("c", "late")])], false),
        (&[(&["a", "b"], &[("a", "lost")]), (&["c"], &[("c", "late")])], false),
        (&[first, (&["c"], &[("other", "late")])], false),
    ];
    for protocol in [OpenaiChat, OpenaiResponses, Anthropic, Gemini, GeminiInteractions] {
        let (mut keys, recorded) =
            (Keys::new(Arc::default()), request(protocol, &[first, (&["c"], &[("c", "late")])]));
        for (replies, is_same) in cases {
            let asked = request(protocol, replies);
            assert_eq!(keys.request(&asked) == keys.request(&recorded), is_same, "{protocol}: {replies:?}");
            assert_eq!(keys.compare(&recorded, &asked).is_none(), is_same, "{protocol}: {replies:?}");
            assert_eq!(
                keys.request(&asked),
                Keys::new(Arc::default()).request(&asked),
                "nothing remembered counts"
            );
        }
    }
}
