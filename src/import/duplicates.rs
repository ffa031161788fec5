//! Tells whether two spans report one call. Several instrumentors often watch the same program.

use super::call::{Call, ToolEvent, unshared};
use crate::chat::{Digest, Message, Usage};
use crate::trace::{call_identity, user_words};

/// A span is compared with this many of those that began before it.
const MOST_COMPARED: usize = 256;

/// A call or a tool run, with where its spans stand.
pub(super) struct Reported<T> {
    pub item: T,
    pub span: usize,
    pub parent: Option<usize>,
    /// The kinds of span that reported it. One kind reports a call only once.
    pub reporters: Vec<Digest>,
}

impl<T> Reported<T> {
    fn has_other_reporter(&self, later: &Self) -> bool {
        !self.reporters.contains(&later.reporters[0])
    }
}

/// Sources differ in whether they count cached input and reasoning, but seldom in both.
pub(super) fn agree(a: Usage, b: Usage) -> bool {
    a.input == b.input || a.output == b.output
}

/// `None` when either is unknown.
fn same<T: PartialEq>(a: Option<T>, b: Option<T>) -> Option<bool> {
    Some(a? == b?)
}

/// Some instrumentors log only the text of a reply, or only its calls.
fn same_reply(a: &Call, b: &Call) -> Option<bool> {
    let first_call = |call: &Call| call.output.as_ref()?.tool_calls().next().map(call_identity);
    let text =
        |call: &Call| Some(call.output.as_ref()?.text().trim().to_owned()).filter(|text| !text.is_empty());
    same(first_call(a), first_call(b)).or_else(|| same(text(a), text(b)))
}

fn same_question(a: &Call, b: &Call) -> Option<bool> {
    let question = |call: &Call| {
        let mut starts = std::iter::successors(call.thread.split_last(), |(_, earlier)| earlier.split_last());
        let words = starts.find_map(|(item, _)| user_words(&unshared::<Message>(item)));
        words.filter(|_| !call.is_flat).map(|words| words.split_whitespace().collect::<String>())
    };
    same(question(a), question(b))
}

/// What a model span is to the model spans inside it.
pub(super) enum Wrapper {
    /// It reports the one at this index.
    Repeats(usize),
    /// It stands for them all.
    Sums,
    /// It is a call of its own, which was under way when they were made.
    Apart,
}

pub(super) fn wrapper(outer: &Call, inner: &[&Call]) -> Wrapper {
    let is_like = |call: &&Call| call.error.is_some() == outer.error.is_some();
    let same_id = |call: &Call| same(outer.reply.id.as_ref(), call.reply.id.as_ref());
    let is_other = |call: &Call| same_id(call).or_else(|| same_reply(outer, call)) == Some(false);
    let total = inner.iter().filter_map(|call| call.reply.usage).fold(Usage::default(), |sum, own| sum + own);
    let is_only = inner.iter().copied().filter(is_like).count() == 1;
    let repeated = inner.iter().rposition(|call| match (outer.reply.usage, call.reply.usage) {
        _ if same_id(call) == Some(true) => true,
        (Some(outer), Some(inner)) => agree(outer, inner) || is_only && !is_other(call),
        _ => is_like(call) && (is_only || outer.reply.usage.is_none() && total.total() == 0),
    });
    let is_apart = outer.reply.usage.is_some_and(|usage| !agree(usage, total))
        && inner.iter().all(|call| is_other(call) || !is_like(call));
    repeated.map_or(if is_apart { Wrapper::Apart } else { Wrapper::Sums }, Wrapper::Repeats)
}

/// Two spans at the same time. Parallel samples of one prompt have one reporter, and so stay apart.
fn is_twin(earlier: &Reported<Call>, later: &Reported<Call>) -> bool {
    let (a, b) = (&earlier.item, &later.item);
    if b.start.is_none() || b.start >= a.end || a.error.is_some() != b.error.is_some() {
        return false;
    }
    same(a.reply.id.as_ref(), b.reply.id.as_ref()).unwrap_or_else(|| {
        let is_alike = || match (a.reply.usage, b.reply.usage) {
            (Some(x), Some(y)) if (x.input, x.output) == (y.input, y.output) => true,
            (Some(x), Some(y)) => agree(x, y) && same_reply(a, b) == Some(true),
            _ => a.error.is_some() || a.system == b.system && same_question(a, b) == Some(true),
        };
        let is_other_model = a.reply.model.as_ref().zip(b.reply.model.as_ref()).is_some_and(|(x, y)| {
            !x.contains(y.as_str()) && !y.contains(x.as_str()) && a.reply.usage != b.reply.usage
        });
        earlier.has_other_reporter(later)
            && !is_other_model
            && is_alike()
            && same_reply(a, b) != Some(false)
            && same_question(a, b) != Some(false)
    })
}

/// A span for the request, and then one beside it for the reply, as is usual for a stream.
fn is_answered_by(earlier: &Reported<Call>, later: &Reported<Call>) -> bool {
    let (request, reply) = (&earlier.item, &later.item);
    !request.is_answered()
        && reply.is_answered()
        && earlier.parent == later.parent
        && earlier.has_other_reporter(later)
        && (reply.thread.is_empty() || reply.thread.digest() == request.thread.digest())
}

/// Joins each item to an earlier one that `is_same`. They are in the order that they began.
fn join<T>(
    all: Vec<Reported<T>>,
    is_same: impl Fn(&Reported<T>, &Reported<T>) -> bool,
    absorb: impl Fn(&mut T, T),
) -> Vec<Reported<T>> {
    let mut kept: Vec<Reported<T>> = Vec::new();
    for later in all {
        match kept.iter_mut().rev().take(MOST_COMPARED).find(|earlier| is_same(earlier, &later)) {
            Some(earlier) => {
                earlier.reporters.extend(later.reporters);
                absorb(&mut earlier.item, later.item);
            }
            None => kept.push(later),
        }
    }
    kept
}

pub(super) fn join_calls(calls: Vec<Reported<Call>>) -> Vec<Reported<Call>> {
    let absorb = |earlier: &mut Call, later: Call| {
        // The later span is nearer to the provider, so its counts are the provider's own.
        if earlier.reply.usage.zip(later.reply.usage).is_some_and(|(own, other)| own.total() != other.total())
        {
            (earlier.reply.usage, earlier.reply.billed) = (None, None);
        }
        earlier.end = earlier.end.max(later.end);
        earlier.complete_from(later);
    };
    join(join(calls, is_answered_by, absorb), is_twin, absorb)
}

/// A span's name is often its tool's with a word before or after it.
pub(super) fn are_names_alike(a: &str, b: &str) -> bool {
    let is_word_of = |name: &str, longer: &str| longer.split([' ', '.', ':', '/']).any(|word| word == name);
    a == b || is_word_of(a, b) || is_word_of(b, a)
}

pub(super) fn join_tools(tools: Vec<Reported<ToolEvent>>) -> Vec<Reported<ToolEvent>> {
    let is_same = |earlier: &Reported<ToolEvent>, later: &Reported<ToolEvent>| {
        let (a, b) = (&earlier.item, &later.item);
        if b.start.is_none()
            || b.start >= a.end
            || a.stands_alone
            || !are_names_alike(&a.call.name, &b.call.name)
        {
            return false;
        }
        let has_arguments = !a.call.arguments.is_empty() && !b.call.arguments.is_empty();
        let same_arguments = || has_arguments && a.call.arguments_value() == b.call.arguments_value();
        let has_same_id = !a.call.id.is_empty() && a.call.id == b.call.id;
        later.parent == Some(earlier.span)
            || earlier.has_other_reporter(later) && (has_same_id || same_arguments())
    };
    join(tools, is_same, |earlier, later| {
        earlier.result = earlier.result.take().or(later.result);
        for (own, other) in
            [(&mut earlier.call.id, later.call.id), (&mut earlier.call.arguments, later.call.arguments)]
        {
            if own.is_empty() {
                *own = other;
            }
        }
    })
}
