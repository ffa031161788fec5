//! Gathers the spans of many traces, in any order and from any file, and finds the model calls in each.

use std::collections::HashMap;

use super::attributes::Attributes;
use super::call::{Call, Pool, Run, ToolEvent};
use crate::chat::{Digester, Usage};
use crate::trace::AgentName;

/// No wrapper sits this far above its call; it also ends the walk when parents form a ring.
const FARTHEST_WRAPPER: usize = 32;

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

    /// The model spans above this one, nearest first. A tool or an agent between them ends the list.
    fn wrappers(&self, place: usize) -> impl Iterator<Item = usize> {
        let parent = |place: &usize| self.places.get(self.spans[*place].parent.as_ref()?).copied();
        std::iter::successors(parent(&place), parent)
            .take(FARTHEST_WRAPPER)
            .take_while(move |above| {
                *above != place && matches!(self.spans[*above].kind, Kind::Other | Kind::Model)
            })
            .filter(|above| self.spans[*above].kind == Kind::Model)
    }

    /// Gives each model and tool span the name of the nearest agent above it.
    fn name_agents(&mut self) {
        let parent = |place: &usize| self.places.get(self.spans[*place].parent.as_ref()?).copied();
        let named = (0..self.spans.len()).map(|place| {
            let mut above = std::iter::successors(Some(place), parent).take(FARTHEST_WRAPPER);
            above.find_map(|place| self.spans[place].agent.clone())
        });
        for (place, agent) in named.collect::<Vec<_>>().into_iter().enumerate() {
            self.spans[place].agent = agent;
        }
    }

    fn into_run(mut self) -> Run {
        self.name_agents();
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
            if let Some(inner) = inside.get(&place) {
                dissolve(place, inner, &mut calls);
            }
        }
        let mut calls: Vec<Call> = calls.into_iter().flatten().map(|call| *call).collect();
        calls.sort_by_key(|call| call.start);
        // Two instrumentations may each report one call, side by side.
        calls.dedup_by(|later, earlier| {
            let is_same =
                later.reply.id.is_some() && later.reply.id == earlier.reply.id && later.start < earlier.end;
            if is_same {
                earlier.complete_from(std::mem::take(later));
            }
            is_same
        });
        let tools = self.spans.into_iter().filter_map(|span| {
            Some(ToolEvent { start: span.start, end: span.end, agent: span.agent, ..*span.tool? })
        });
        let mut tools: Vec<ToolEvent> = tools.collect();
        tools.sort_by_key(|tool| tool.start);
        let identity = Digester::default().text("spans").text(&self.id).finish();
        Run {
            format: self.format,
            identity,
            conversation: self.conversation,
            attributes: self.attributes,
            calls,
            tools,
            ..Run::default()
        }
    }
}

impl Span {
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

/// Removes a model span that only repeats those inside it: one of them, which gains what the
/// wrapper knew, or their total.
fn dissolve(wrapper: usize, inner: &[usize], calls: &mut [Option<Box<Call>>]) {
    let Some(outer) = calls[wrapper].take() else { return };
    let inner_calls = || inner.iter().filter_map(|place| Some((*place, calls[*place].as_deref()?)));
    let total = inner_calls()
        .filter_map(|(_, call)| call.reply.usage)
        .fold(Usage::default(), |sum, usage| sum + usage);
    let agree = |a: Usage, b: Usage| a.input == b.input || a.output == b.output;
    let same = inner_calls().rfind(|(_, call)| match (outer.reply.usage, call.reply.usage) {
        _ if outer.reply.id.is_some() && outer.reply.id == call.reply.id => true,
        (Some(outer), Some(inner)) => agree(outer, inner),
        _ => call.error.is_some() == outer.error.is_some() && (inner.len() == 1 || total.total() == 0),
    });
    match same.map(|(place, _)| place) {
        Some(place) => calls[place].get_or_insert_default().complete_from(*outer),
        None if outer.reply.usage.is_none_or(|usage| agree(usage, total)) => {}
        None => calls[wrapper] = Some(outer),
    }
}
