//! Streams and codecs. An input's first byte picks the protocol, and the rest is a body.

use evalharness::chat::{Message, Model, Protocol, Request, Response};
use evalharness::wire::{self, Dialog, Opening, StreamWatcher};

pub const PROTOCOLS: [Protocol; 4] =
    [Protocol::OpenaiChat, Protocol::OpenaiResponses, Protocol::Anthropic, Protocol::Gemini];

/// The conversation as a request in `protocol`.
pub fn asked(protocol: Protocol, opening: &Opening<'_>, messages: &[Message]) -> Request {
    let mut dialog = Dialog::new(&Model::new("p", "m", protocol), opening);
    messages.iter().for_each(|message| dialog.push(message));
    dialog.request().clone()
}

pub fn response(input: &[u8]) {
    let Some((&choice, body)) = input.split_first() else { return };
    let choice = usize::from(choice);
    let protocol = PROTOCOLS[choice % 4];
    let watch = |chunk_size| {
        let mut watcher = StreamWatcher::new(protocol);
        body.chunks(chunk_size).for_each(|chunk| watcher.feed(chunk));
        (watcher.started(), watcher.finished())
    };
    assert_eq!(watch(choice + 1), watch(usize::MAX), "the cut of a stream changes its meaning");

    let status = if choice < 240 { 200 } else { 400 };
    let response = Response::new(status, "", body.to_vec().into());
    let Ok(reply) = wire::decode_response(protocol, &response) else { return };
    let (other, stream) = (PROTOCOLS[choice / 4 % 4], choice / 16 % 2 == 1);
    let request =
        asked(other, &Opening { stream, ..Opening::default() }, std::slice::from_ref(&reply.message));
    wire::decode_request(&request);
    _ = wire::decode_response(other, &wire::encode_response(&request, &reply));
}

pub fn request(input: &[u8]) {
    let Some((&choice, body)) = input.split_first() else { return };
    let (protocol, other) = (PROTOCOLS[usize::from(choice) % 4], PROTOCOLS[usize::from(choice) / 4 % 4]);
    let path = asked(protocol, &Opening::default(), &[]).head().path.clone();
    let parse = |body: &[u8]| wire::parse_request("p", protocol, "POST", &path, [], body);
    let request = parse(body);
    assert_eq!(parse(&request.body()).digest(), request.digest(), "a request changes as it is sent on");

    let prompt = wire::decode_request(&request);
    let opening = Opening {
        system: prompt.system.as_deref(),
        tools: &prompt.tools,
        tools_off: choice > 127,
        params: Some(&prompt.params),
        stream: prompt.stream,
    };
    wire::decode_request(&asked(other, &opening, &prompt.messages));
    let moved =
        wire::moved(&wire::with_system(&request, "Be brief."), &Model::new("mistral", "n", protocol), &[]);
    wire::Adapter::new(&moved.request).request().body();
    let mut resumed = Dialog::resume(request);
    prompt.messages.iter().for_each(|message| resumed.push(message));
}
