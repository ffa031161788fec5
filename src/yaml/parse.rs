//! Builds the tree from the parser's events, within limits.

use std::collections::{HashMap, HashSet};

use serde_saphyr::granit_parser::{Event, Marker, Options, Parser, ScalarStyle, StrInput};

use super::{Node, Problem, Result, Span, Style};

const MAX_DEPTH: usize = 64;
/// What aliases may add to a file, counted in values and bytes of text.
const MAX_EXPANSION: Size = Size { values: 5_000_000, bytes: 256 << 20, depth: 0 };

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Size {
    fn add(&mut self, part: Size) {
        self.values += part.values;
        self.bytes += part.bytes;
        self.depth = self.depth.max(part.depth + 1);
    }
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    file: u32,
    anchors: HashMap<usize, (Node, Size)>,
    expansion: Size,
    /// The children of every collection that is still open.
    open: Vec<Node>,
}

/// The one document of `text`; null if it has none.
pub fn parse(text: &str, file: u32) -> Result<Node> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let events = Parser::new_from_str_with_options(text, options);
    let mut builder =
        Builder { events, file, anchors: HashMap::new(), expansion: Size::default(), open: Vec::new() };
    let mut root = Node::scalar(Span { file, line: 1, column: 1 }, "", Style::Plain);
    loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(root),
            (Event::DocumentStart { .. }, span) => match builder.node(0)? {
                Some((node, _)) if root.is_null() => root = node,
                Some((node, _)) if !node.is_null() => {
                    return Err(
                        span.problem("a suite file holds one YAML document, and a second starts here")
                    );
                }
                _ => {}
            },
            _ => {}
        }
    }
}

impl<'a> Builder<'a> {
    fn span(&self, marker: &Marker) -> Span {
        Span { file: self.file, line: marker.line() as u32, column: marker.col() as u32 + 1 }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        match self.events.next_event() {
            Some(Ok((event, span))) => Ok((event, self.span(&span.start))),
            Some(Err(error)) => Err(self.span(error.marker()).problem(format!("bad YAML: {}", error.info()))),
            None => Err(Problem::new("bad YAML: the file ends early")),
        }
    }

    /// The next value, or `None` at the end of the collection that holds it.
    fn node(&mut self, depth: usize) -> Result<Option<(Node, Size)>> {
        let (event, span) = self.next()?;
        if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
            let tag = tag.original();
            return Err(
                span.problem(format!("`{tag}` is read as a YAML tag; quote text that starts with `!`"))
            );
        }
        let anchor = event.anchor_id();
        let mut size = Size { values: 1, ..Size::default() };
        let node = match event {
            Event::Scalar { value, style, tag, .. } => {
                let is_text = tag.map_or(!matches!(style, ScalarStyle::Plain { .. }), |tag| {
                    tag.is_yaml_core_schema_tag("str")
                });
                size.bytes = value.len();
                Node::scalar(span, &value, if is_text { Style::Quoted } else { Style::Plain })
            }
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, span, depth).map(Some),
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                check_depth(depth, span)?;
                let first = self.open.len();
                while let Some((child, child_size)) = self.node(depth + 1)? {
                    self.open.push(child);
                    size.add(child_size);
                }
                let mut children = self.open.drain(first..);
                if matches!(event, Event::SequenceStart { .. }) {
                    Node::list(span, children)
                } else {
                    mapping(span, std::iter::from_fn(|| children.next().zip(children.next())).collect())?
                }
            }
            _ => return Ok(None),
        };
        if let Some(anchor) = anchor {
            self.anchors.insert(anchor, (node.clone(), size));
        }
        Ok(Some((node, size)))
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Result<(Node, Size)> {
        let (node, size) =
            self.anchors.get(&anchor).ok_or_else(|| span.problem("this alias holds itself"))?;
        check_depth(depth + size.depth, span)?;
        self.expansion.add(*size);
        let Size { values, bytes, .. } = MAX_EXPANSION;
        if self.expansion.values > values || self.expansion.bytes > bytes {
            let megabytes = bytes >> 20;
            return Err(
                span.problem(format!("aliases expand past the limit of {values} values or {megabytes} MB"))
            );
        }
        Ok((node.clone(), *size))
    }
}

fn check_depth(depth: usize, span: Span) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(span.problem(format!("values nest deeper than the limit of {MAX_DEPTH} levels")));
    }
    Ok(())
}

/// Refuses repeated keys, and resolves `<<`.
fn mapping(span: Span, entries: Vec<(Node, Node)>) -> Result<Node> {
    // A set pays for itself only in a large map.
    let mut seen = (entries.len() > 16).then(HashSet::new);
    for (index, (key, _)) in entries.iter().enumerate() {
        if key.style().is_none() {
            return Err(span.problem("a key must be text; if this is a `{{ column }}`, put it in quotes"));
        }
        let repeats = match &mut seen {
            Some(seen) => !seen.insert(key.text()),
            None => entries[..index].iter().any(|(earlier, _)| earlier.text() == key.text()),
        };
        if repeats {
            return Err(key.span.problem(format!("`{}` is given twice", key.text())));
        }
    }
    let is_merge = |(key, _): &&(Node, Node)| key.text() == "<<" && key.style() == Some(Style::Plain);
    let Some((key, bases)) = entries.iter().find(is_merge) else {
        return Ok(Node::map(span, entries));
    };
    let mut merged: Vec<_> = entries.iter().filter(|entry| !is_merge(entry)).collect();
    let mut seen: HashSet<_> = merged.iter().map(|(key, _)| key.text()).collect();
    for base in bases.items().unwrap_or(std::slice::from_ref(bases)) {
        let inherited =
            base.entries().ok_or_else(|| key.span.problem("`<<` takes a map or a list of maps"))?;
        merged.extend(inherited.iter().filter(|(key, _)| seen.insert(key.text())));
    }
    Ok(Node::map(span, merged.into_iter().cloned()))
}
