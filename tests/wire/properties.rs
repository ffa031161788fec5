//! Seeded random conversations, in every protocol.

use evalharness::chat::{Body, Message, Part, Reply, Request, Role, Stop, ToolCall, Usage};
use evalharness::wire::{self, Dialog, Opening};
use fastrand::Rng;
use serde_json::json;

pub fn text(rng: &mut Rng) -> String {
    let pieces = ["a", " ", "那个", "🙂", "\"", "\\", "\r\n\n", "data: ", "\u{0}"];
    format!("x{}", (0..rng.usize(..8)).map(|_| pieces[rng.usize(..pieces.len())]).collect::<String>())
}

fn reply(rng: &mut Rng) -> Reply {
    let mut parts = vec![Part::Text(text(rng))];
    for index in 0..rng.usize(..3) {
        let arguments = json!({"q": text(rng)}).to_string();
        parts.push(Part::ToolCall(ToolCall { id: format!("id{index}"), name: "find".into(), arguments }));
    }
    Reply {
        stop: if parts.len() > 1 {
            Stop::ToolCalls
        } else {
            [Stop::Finished, Stop::CutOff, Stop::Refused][rng.usize(..3)]
        },
        message: Message::new(Role::Assistant, parts),
        usage: Some(Usage {
            input: rng.u64(9..99),
            cache_read: rng.u64(..9),
            cache_write: 0,
            output: rng.u64(9..99),
            reasoning: rng.u64(..9),
        }),
        ..Reply::default()
    }
}

fn for_each_case(check: impl Fn(&mut Rng, &Request, &Reply)) {
    let mut rng = Rng::with_seed(7);
    for protocol in crate::wire::PROTOCOLS.repeat(100) {
        let opening = Opening { system: Some("Be brief."), stream: rng.bool(), ..Opening::default() };
        let mut reply = reply(&mut rng);
        // An interaction has no status that means a refusal.
        if protocol == evalharness::chat::Protocol::GeminiInteractions && reply.stop == Stop::Refused {
            reply.stop = Stop::CutOff;
        }
        check(&mut rng, Dialog::new(&crate::wire::model(protocol), &opening).request(), &reply);
    }
}

#[test]
fn replies_round_trip() {
    for_each_case(|_, request, reply| {
        let again = wire::decode_answer(request, &wire::encode_response(request, reply)).unwrap();
        assert_eq!(
            (&again.message.parts, again.stop, again.usage),
            (&reply.message.parts, reply.stop, reply.usage)
        );
    });
}

#[test]
fn a_translated_stream_passes_its_text_on_before_it_ends() {
    for_each_case(|rng, asked, reply| {
        let to = crate::wire::PROTOCOLS[rng.usize(..5)];
        let adapter = wire::Adapter::of_moved(asked, wire::moved(asked, &crate::wire::model(to), &[]), None);
        let Some(mut live) = adapter.live_text() else {
            return assert!(!wire::is_streamed(asked) || to == asked.model().protocol);
        };
        // The text arrives in pieces, of which the last is missed and must come with the end.
        let text: Vec<char> = reply.message.text().chars().collect();
        let mut stream = String::new();
        for piece in text[..text.len().max(2) - 1].chunks(2) {
            let message = Message::assistant(format!("{}!", String::from_iter(piece)));
            let events = wire::encode_response(adapter.request(), &Reply { message, ..Reply::default() });
            let passed = live.feed(String::from_utf8_lossy(&events.body.bytes()).replace('!', "").as_bytes());
            assert!(!passed.is_empty());
            stream += &passed;
        }
        let mut exchange = adapter.answer(reply.clone().into());
        stream += &live.finish(&mut exchange).unwrap();
        let response = exchange.response.unwrap();
        assert_eq!(response.body, Body::Text(stream));
        let given = wire::decode_answer(asked, &response).unwrap();
        assert_eq!(
            (&given.message.parts, given.stop, given.usage),
            (&reply.message.parts, reply.stop, reply.usage)
        );
    });
}

#[test]
fn requests_round_trip() {
    for_each_case(|rng, request, reply| {
        let question = Message::new(
            Role::User,
            vec![Part::Text(text(rng)), Part::Image("data:image/png;base64,AA==".into())],
        );
        let results = Message::results(reply.message.tool_calls().map(|call| call.result(text(rng), false)));
        let mut dialog = Dialog::resume(request.clone());
        [&question, &reply.message, &results].into_iter().for_each(|message| dialog.push(message));
        let (head, body) = (request.head(), dialog.request().body());
        let parsed = wire::parse_request("vendor", head.model.protocol, "POST", &head.path, [], &body);
        assert_eq!(&parsed, dialog.request());

        let prompt = wire::decode_request(&parsed);
        assert_eq!(prompt.system.as_deref(), Some("Be brief."));
        assert_eq!(
            (&prompt.messages[0].parts, &prompt.messages[1].parts),
            (&question.parts, &reply.message.parts)
        );
        let read = prompt.messages.iter().flat_map(Message::tool_results).map(|it| (&it.id, &it.content));
        assert!(read.eq(results.tool_results().map(|it| (&it.id, &it.content))));
    });
}

#[test]
fn a_cut_reply_is_never_a_short_answer() {
    for_each_case(|rng, request, reply| {
        let mut response = wire::encode_response(request, reply);
        let bytes = response.body.bytes().into_owned();
        response.body = Body::from(bytes[..rng.usize(..bytes.len())].to_vec());
        if let Ok(cut) = wire::decode_answer(request, &response) {
            assert_eq!(cut.message.parts, reply.message.parts);
        }
    });
}

#[test]
fn values_of_the_wrong_type_cause_no_panic() {
    let scalar = regex::Regex::new(r#":(?:"\w*"|\d+|null|\[\]|\{\})"#).unwrap();
    for_each_case(|rng, request, reply| {
        let mut response = wire::encode_response(request, reply);
        let text = String::from_utf8(response.body.bytes().into_owned()).unwrap();
        let odd = [":null", ":[]", ":{}", ":[1]", ":-1", ":18446744073709551615", ":\"\"", ":true"];
        let mutate =
            |found: &regex::Captures| odd.get(rng.usize(..40)).copied().unwrap_or(&found[0]).to_owned();
        response.body = Body::Text(scalar.replace_all(&text, mutate).into_owned());
        match wire::decode_answer(request, &response) {
            Ok(read) => assert_eq!(wire::encode_response(request, &read).status, 200),
            Err(failure) => assert!(!failure.message.is_empty()),
        }
    });
}
