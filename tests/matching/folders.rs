//! The paths of a program's folders, in a trace and out of it.
#![cfg(unix)]

use std::sync::Arc;

use evalharness::chat::{Exchange, Message, Protocol, Reply};
use evalharness::matching::{Folders, Masker, Masks, Rules};
use evalharness::trace::{ModelCall, Purpose};
use evalharness::wire;
use proptest::prelude::*;
use serde_json::json;

use super::{request, saying, seeded};

fn in_project(path: &str) -> Masks {
    let mut masks = Masks::new(Arc::new(Rules::new(Masker::default(), vec![r"/home/\S+".parse().unwrap()])));
    masks.map_folders(Folders::default().with("project", &[path.into()]));
    masks
}

#[test]
fn a_path_is_mapped_however_it_is_written_and_a_longer_name_is_not() {
    let mut masks = in_project("/srv/店");
    for path in ["/srv/店", r"/srv/\u5e97", r"\/srv\/\u5e97", r"/srv/\\u5e97"] {
        assert_eq!(
            masks.text(&format!("在{path}里, {path}.")),
            "在/_evalharness/project里, /_evalharness/project."
        );
    }
    let link = masks.text("file:///srv/%E5%BA%97/a").into_owned();
    assert_eq!(in_project("/my shop/x").reveal_text(&link), "file:///my%20shop/x/a");
    let mut masks = in_project("/app");
    assert_eq!(masks.text(r"cd\n/app/x.py"), r"cd\n/_evalharness/project/x.py");
    for other in
        ["GET /app/no-such-route.", "/app2", "/app.old", "/app-2/x", "https://shop.test/app/x", "./app"]
    {
        assert_eq!(masks.text(other), other);
    }
}

#[test]
fn only_the_hidden_folders_of_a_home_are_mapped() {
    let mut masks = in_project("/app");
    masks.map_folders(Folders::default().with_home("/root".as_ref()));
    let masked = masks.text("/root/.codex/skills, /root/x, /root/..").into_owned();
    assert_eq!(masked, "/_evalharness/home/.codex/skills, /root/x, /root/..");
    masks.map_folders(Folders::default().with_home("/home/ci".as_ref()));
    assert_eq!(masks.reveal_text(&masked), "/home/ci/.codex/skills, /root/x, /root/..");
}

#[test]
fn signed_thinking_keeps_its_text() {
    let item = |path| json!({"content": [{"thinking": "See \"/app/a.py\"."}, {"text": path}]}).to_string();
    let masked = in_project("/app").request(&request(&[], &[&item("/app/a.py")]));
    assert_eq!(masked.history.items()[0].as_str(), item("/_evalharness/project/a.py"));
}

#[test]
fn a_recording_with_its_real_path_leads_to_this_checkout() {
    let asking = |folder: &str| {
        let body = json!({"stream": true, "messages": [{"role": "user", "content": format!("Work in {folder}/src.")}]});
        wire::parse_request(
            "p",
            Protocol::OpenaiChat,
            "POST",
            "/chat/completions",
            [],
            body.to_string().as_bytes(),
        )
    };
    let (recorded, message) = (asking("/home/a/shop"), Message::assistant("Edit /home/a/shop/src/x.py"));
    let reply = Reply { message, ..Reply::default() };
    let response = Some(wire::encode_response(&recorded, &reply));
    let exchange = Exchange {
        adapted: None,
        result: Ok(reply),
        response,
        latency_ms: None,
        first_token_ms: None,
        attempts: Vec::new(),
    };
    let mut masks = in_project("/home/b/copy");
    let moved =
        masks.moved_response(&asking("/home/b/copy"), &ModelCall::new(Purpose::Agent, recorded, exchange));
    let body = String::from_utf8(moved.unwrap().body.bytes().into_owned()).unwrap();
    assert!(masks.reveal(&body).contains("Edit /home/b/copy/src/x.py"), "{body}");
    assert_eq!(masks.reveal_text("a tool wrote /home/a/shop/out"), "a tool wrote /home/b/copy/out");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_provider_gets_the_request_as_the_program_wrote_it(pieces in prop::collection::vec("/srv/a 店|[/a.\"\n店]", 0..8)) {
        let (mut masks, asked) = (in_project("/srv/a 店"), saying("user", &pieces.concat()));
        let masked = masks.request(&asked);
        prop_assert_eq!(masks.restore_request(&masked).unwrap(), asked);
    }
}
