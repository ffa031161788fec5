//! Passes on the text of a translated stream as it arrives. The rest follows once the reply is whole.

use serde_json::Value;

use super::reply::new_id;
use crate::chat::{Body, Exchange, Message, Protocol, Reply, Request};
use crate::wire::lenient::Lenient;
use crate::wire::{codec_of, content, encode_response, sse};

/// The events are cut from the stream of a whole reply, so that each protocol's form is written in one place.
pub struct LiveText {
    asked: Request,
    from: Protocol,
    decoder: sse::Decoder,
    id: String,
    /// The events up to the first with text, until they are sent.
    opening: Vec<Value>,
    with_text: Value,
    text: String,
    /// How much of `text` is sent.
    passed: usize,
    events: usize,
    stream: String,
}

impl LiveText {
    /// `None` unless the caller asked for server-sent events.
    pub(super) fn new(asked: &Request, from: Protocol) -> Option<Self> {
        let id = new_id();
        let sample = Reply { message: Message::assistant("a"), id: Some(id.clone()), ..Reply::default() };
        let (opening, mut with_text, _) = cut_at_text(asked, &sample)?;
        // Gemini ends its reply in the event that holds the text.
        with_text.extract("usageMetadata");
        with_text.pointer_mut("/candidates/0").map(|candidate| candidate.extract("finishReason"));
        let (decoder, text, passed, events, stream) = Default::default();
        Some(Self {
            asked: asked.clone(),
            from,
            decoder,
            id,
            opening,
            with_text,
            text,
            passed,
            events,
            stream,
        })
    }

    pub fn has_begun(&self) -> bool {
        self.passed > 0
    }

    /// What to send the caller for these bytes of the provider's. It may be empty.
    pub fn feed(&mut self, chunk: &[u8]) -> String {
        for data in self.decoder.feed(chunk) {
            let mut event = serde_json::from_str(&data).unwrap_or_default();
            for text in codec_of(self.from).texts_in(&mut event) {
                self.text.push_str(&Message::new(Default::default(), content::decode(text)).text());
            }
        }
        // A reply of nothing but space has no text in some protocols.
        if self.passed == self.text.len() || !self.has_begun() && self.text.trim().is_empty() {
            return String::new();
        }
        let mut events = std::mem::take(&mut self.opening);
        events.push(self.holding(self.with_text.clone(), &self.text[self.passed..]));
        self.passed = self.text.len();
        self.write(events.into_iter().map(|event| event.to_string()))
    }

    /// The end of a stream that has begun, and `exchange` then holds all that the caller got. `None` if the
    /// call failed, or its reply does not go on from the text that was sent.
    pub fn finish(mut self, exchange: &mut Exchange) -> Option<String> {
        let reply = exchange.result.as_mut().ok()?;
        reply.id = Some(self.id.clone());
        let response = exchange.response.insert(encode_response(&self.asked, reply));
        let (_, mut with_text, rest) = cut_at_text(&self.asked, reply)?;
        let whole = codec_of(self.asked.model().protocol).texts_in(&mut with_text).first()?.written();
        let with_text = self.holding(with_text, whole.strip_prefix(&self.text[..self.passed])?);
        let end = self.write([with_text.to_string()].into_iter().chain(rest));
        response.body = Body::Text(self.stream);
        Some(end)
    }

    fn holding(&self, mut event: Value, text: &str) -> Value {
        if let Some(slot) = codec_of(self.asked.model().protocol).texts_in(&mut event).into_iter().next() {
            *slot = text.into();
        }
        // OpenAI's SDK would join a repeated role, as it does text.
        if let Some(delta) = event.pointer_mut("/choices/0/delta").filter(|_| self.has_begun()) {
            delta.extract("role");
        }
        event
    }

    fn write(&mut self, events: impl Iterator<Item = String>) -> String {
        let start = self.stream.len();
        for data in events {
            let Ok(mut event) = serde_json::from_str::<Value>(&data) else {
                sse::write(&mut self.stream, None, data);
                continue;
            };
            if let Some(number) = event.get_mut("sequence_number") {
                *number = self.events.into();
            }
            self.events += 1;
            sse::write(&mut self.stream, event.either(&["type", "event_type"]).as_str(), &event);
        }
        self.stream[start..].to_owned()
    }
}

/// A reply's stream: the events before its first text, the event with that text, and the data of the rest.
fn cut_at_text(asked: &Request, reply: &Reply) -> Option<(Vec<Value>, Value, Vec<String>)> {
    let mut data = sse::Decoder::default().feed(&encode_response(asked, reply).body.bytes()).into_iter();
    let mut before = Vec::new();
    loop {
        let mut event = serde_json::from_str(&data.next()?).ok()?;
        if !codec_of(asked.model().protocol).texts_in(&mut event).is_empty() {
            return Some((before, event, data.collect()));
        }
        before.push(event);
    }
}
