//! Gathers the spans of many traces, in any order and from any file, and finds the model calls in each.

use std::collections::{HashMap, HashSet};

use super::attributes::Attributes;
use super::call::{Call, Pool, Run, ToolEvent};
use super::duplicates::{self, Reported, Wrapper, agree};
use super::values::NANOS_PER_MS;
use crate::chat::{Digest, Digester, Usage};
use crate::trace::{AgentName, Gap};

/// No wrapper sits this far above its call; it also ends the walk when parents form a ring.
const FARTHEST_WRAPPER: usize = 32;
/// No model answers this quickly.
const LONGEST_EVENT: i64 = 10 * NANOS_PER_MS;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Kind {
    #[default]
    Other,
    Model,
    Tool,
    Agent,
}

/// What the records so far have said about one span.
#[derive(Default)]
pub(super) struct Span {
    pub id: String,
    pub parent: Option<String>,
    pub kind: Kind,
    /// Stands for its name and the library that wrote it.
    reporter: Digest,
    /// Its name says that it marks a moment in a call, as BeeAI's do.
    is_event: bool,
    /// Its name says that it only builds a request, as LlamaIndex's does.
    is_helper: bool,
    pub has_system_prompt: bool,
    pub error: Option<String>,
    /// The tokens that it claims for all the calls within it.
    pub total: Option<Usage>,
    /// The agent that it is a run of, or that it says it belongs to.
    pub agent: Option<AgentName>,
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub call: Option<Box<Call>>,
    pub tool: Option<Box<ToolEvent>>,
}

#[derive(Default)]
pub(super) struct Tree {
    pub format: &'static str,
    pub conversation: Option<String>,
    pub attributes: Attributes,
    id: String,
    spans: Vec<Span>,
    places: HashMap<String, usize>,
}

#[derive(Default)]
pub(super) struct Spans {
    trees: Vec<Tree>,
    places: HashMap<String, usize>,
    pool: Pool,
}

impl Spans {
    pub fn tree(&mut self, format: &'static str, id: &str) -> (&mut Tree, &mut Pool) {
        let place = *self.places.entry(id.to_owned()).or_insert(self.trees.len());
        if place == self.trees.len() {
            self.trees.push(Tree { format, id: id.to_owned(), ..Tree::default() });
        }
        (&mut self.trees[place], &mut self.pool)
    }

    /// Counts as a call the messages that were logged for a span which is not here.
    pub fn count_logged_calls(&mut self) {
        for span in self.trees.iter_mut().flat_map(|tree| &mut tree.spans) {
            let has_content =
                span.call.as_ref().is_some_and(|call| call.has_input() || call.output.is_some());
            if span.start.is_none() && span.kind == Kind::Other && has_content {
                span.kind = Kind::Model;
            }
        }
    }

    pub fn into_runs(self) -> impl Iterator<Item = Run> {
        self.trees.into_iter().map(Tree::into_run)
    }
}

impl Tree {
    pub fn span(&mut self, id: &str) -> &mut Span {
        let place = *self.places.entry(id.to_owned()).or_insert(self.spans.len());
        if place == self.spans.len() {
            self.spans.push(Span { id: id.to_owned(), ..Span::default() });
        }
        &mut self.spans[place]
    }

    /// The spans above this one, nearest first.
    fn above(&self, place: usize) -> impl Iterator<Item = usize> {
        let parent = |place: &usize| self.places.get(self.spans[*place].parent.as_ref()?).copied();
        std::iter::successors(parent(&place), parent)
            .take(FARTHEST_WRAPPER)
            .take_while(move |above| *above != place)
    }

    /// The model spans above this one, nearest first. A tool or an agent between them ends the list.
    fn wrappers(&self, place: usize) -> impl Iterator<Item = usize> {
        self.above(place)
            .take_while(|above| matches!(self.spans[*above].kind, Kind::Other | Kind::Model))
            .filter(|above| self.spans[*above].kind == Kind::Model)
    }

    /// Gives each model and tool span the name of the nearest agent above it.
    fn name_agents(&mut self) {
        let named = (0..self.spans.len()).map(|place| {
            std::iter::once(place).chain(self.above(place)).find_map(|place| self.spans[place].agent.clone())
        });
        for (place, agent) in named.collect::<Vec<_>>().into_iter().enumerate() {
            self.spans[place].agent = agent;
        }
    }

    fn reported<T>(&self, span: usize, item: T) -> Reported<T> {
        Reported { item, span, parent: self.above(span).next(), reporters: vec![self.spans[span].reporter] }
    }

    /// The calls in the order that they began, without the spans that only wrap others.
    fn innermost_calls(&mut self) -> Vec<Reported<Call>> {
        let mut models: Vec<usize> =
            (0..self.spans.len()).filter(|place| self.spans[*place].kind == Kind::Model).collect();
        models.sort_by_cached_key(|place| self.wrappers(*place).count());
        let mut inside: HashMap<usize, Vec<usize>> = HashMap::new();
        for &place in &models {
            if let Some(wrapper) = self.wrappers(place).next() {
                inside.entry(wrapper).or_default().push(place);
            }
        }
        let mut calls: Vec<Option<Box<Call>>> = self.spans.iter_mut().map(Span::take_call).collect();
        for place in models {
            let Some((inner, outer)) =
                inside.get(&place).and_then(|inner| Some((inner, calls[place].take()?)))
            else {
                continue;
            };
            let (places, inner): (Vec<usize>, Vec<&Call>) =
                inner.iter().filter_map(|place| Some((*place, calls[*place].as_deref()?))).unzip();
            match duplicates::wrapper(&outer, &inner) {
                Wrapper::Repeats(index) => {
                    // The failures beside it are its attempts, whose spans may not hold the request.
                    for place in &places[..index] {
                        let failed =
                            calls[*place].as_mut().filter(|call| call.error.is_some() && !call.has_input());
                        failed.into_iter().for_each(|call| call.complete_from(outer.request_alone()));
                    }
                    calls[places[index]].get_or_insert_default().complete_from(*outer);
                }
                Wrapper::Sums => self.spans[place].total = outer.reply.usage,
                Wrapper::Apart => calls[place] = Some(outer),
            }
        }
        let calls =
            calls.into_iter().enumerate().filter_map(|(span, call)| Some(self.reported(span, *call?)));
        let mut calls: Vec<_> = calls.collect();
        calls.sort_by_key(|call| call.item.start);
        calls
    }

    /// Whether a model span holds nothing and only marks a moment.
    fn is_event(&self, Reported { item: call, span, .. }: &Reported<Call>) -> bool {
        let is_brief = call.start.zip(call.end).is_some_and(|(start, end)| end - start < LONGEST_EVENT);
        !call.is_answered() && !call.has_input() && (is_brief || self.spans[*span].is_event)
    }

    /// For each span that claims a total, what its calls add up to. A total may or may not count the
    /// calls of its tools and sub-agents.
    fn sums(&self, calls: &[Reported<Call>], with_delegated: bool) -> HashMap<usize, Sum> {
        let mut sums = HashMap::<usize, Sum>::new();
        for Reported { item: call, span, .. } in calls.iter().filter(|call| call.item.purpose.is_round()) {
            for place in self.above(*span) {
                if let Some(total) = self.spans[place].total {
                    let (sum, usage) = (sums.entry(place).or_default(), call.reply.usage);
                    sum.tokens = sum.tokens + usage.unwrap_or_default();
                    sum.is_moot |= usage.map_or(call.error.is_none(), |usage| agree(usage, total));
                }
                if !with_delegated && matches!(self.spans[place].kind, Kind::Tool | Kind::Agent) {
                    break;
                }
            }
        }
        sums
    }

    /// Says which total the calls fall short of, or pass. `most` may count a call twice, and `least` may not.
    fn wrong_total(&self, most: &HashMap<usize, Sum>, least: &HashMap<usize, Sum>) -> Option<String> {
        let is_below = |a: Usage, b: Usage| a.input < b.input && a.output < b.output;
        self.spans.iter().enumerate().find_map(|(place, span)| {
            let (total, most) = (span.total?, most.get(&place).copied().unwrap_or_default());
            // The counts of a model span that wraps others may be an estimate.
            let least = least.get(&place).filter(|_| span.kind != Kind::Model).copied().unwrap_or_default();
            let held = [(most, is_below(most.tokens, total)), (least, is_below(total, least.tokens))];
            let (held, _) = held.into_iter().find(|(sum, is_wrong)| *is_wrong && !sum.is_moot)?;
            let (id, claimed, held) = (&span.id, total.total(), held.tokens.total());
            Some(format!("span {id} counts {claimed} tokens, and the calls within it {held}"))
        })
    }

    fn tool_runs(&mut self) -> Vec<ToolEvent> {
        let mut tools = Vec::new();
        for place in 0..self.spans.len() {
            let span = &mut self.spans[place];
            if let Some(tool) = span.tool.take() {
                let tool = ToolEvent { start: span.start, end: span.end, agent: span.agent.clone(), ..*tool };
                tools.push(self.reported(place, tool));
            }
        }
        tools.sort_by_key(|tool| {
            (
                tool.item.start,
                self.above(tool.span).filter(|above| self.spans[*above].kind == Kind::Tool).count(),
            )
        });
        duplicates::join_tools(tools).into_iter().map(|tool| tool.item).collect()
    }

    fn into_run(mut self) -> Run {
        self.spans.iter_mut().filter(|span| span.is_helper).for_each(|span| span.kind = Kind::Other);
        self.name_agents();
        let calls = self.innermost_calls();
        let most = self.sums(&calls, true);
        let mut calls = duplicates::join_calls(calls);
        if calls.iter().any(|call| call.item.is_answered()) {
            calls.retain(|call| !self.is_event(call));
        }
        let doubts =
            Vec::from_iter(self.wrong_total(&most, &self.sums(&calls, false)).map(|why| (Gap::Totals, why)));
        // Some frameworks log the prompt only on the agent's span.
        let lacks_prompt = |call: &Reported<Call>| {
            let agent =
                self.above(call.span).map(|place| &self.spans[place]).find(|span| span.kind == Kind::Agent);
            call.item.system.is_none()
                && call.item.has_input()
                && agent.is_some_and(|agent| agent.has_system_prompt)
        };
        let gaps = Vec::from_iter(calls.iter().any(lacks_prompt).then_some(Gap::SystemPrompt));
        // What an inner span raised may have been handled, so only the outermost says how the run ended.
        let outermost =
            calls.last().and_then(|last| self.above(last.span).last()).map(|place| &self.spans[place]);
        let error = outermost.filter(|span| span.kind != Kind::Model).and_then(|span| span.error.clone());
        let kept: HashSet<usize> = calls.iter().map(|call| call.span).collect();
        let repeats =
            self.spans.iter().enumerate().filter(|(place, span)| {
                (span.kind == Kind::Model || span.is_helper) && !kept.contains(place)
            });
        let repeats = repeats.map(|(_, span)| span.id.clone()).collect();
        let (calls, tools) = (calls.into_iter().map(|call| call.item).collect(), self.tool_runs());
        let identity = Digester::default().text("spans").text(&self.id).finish();
        Run {
            format: self.format,
            identity,
            conversation: self.conversation,
            attributes: self.attributes,
            calls,
            tools,
            gaps,
            doubts,
            error,
            repeats,
            ..Run::default()
        }
    }
}

/// The calls within one span.
#[derive(Clone, Copy, Default)]
struct Sum {
    tokens: Usage,
    /// Some call has no counts, or one alone has the span's. Either way the sum proves nothing.
    is_moot: bool,
}

impl Span {
    /// `library` is the instrumentor's name, where the source has it.
    pub fn set_name(&mut self, name: &str, library: &str) {
        if !name.is_empty() {
            self.reporter = Digester::default().text(name).text(library).finish();
            self.is_helper = name.contains("._prepare_");
            self.is_event = [".finish", ".new_token", ".newToken"].iter().any(|word| name.contains(word));
        }
    }

    /// Adds an account of its call, which wins over earlier ones where they differ.
    pub fn report(&mut self, mut call: Call) {
        if let Some(earlier) = self.call.take() {
            call.complete_from(*earlier);
        }
        self.call = Some(Box::new(call));
    }

    fn take_call(&mut self) -> Option<Box<Call>> {
        let mut call = (self.kind == Kind::Model).then(|| self.call.take().unwrap_or_default())?;
        (call.key, call.start, call.end) = (self.id.clone(), self.start, self.end);
        call.agent.clone_from(&self.agent);
        Some(call)
    }
}
