//! Adds an item to a list in a file's text, and changes nothing else in it.

use serde_saphyr::granit_parser::{Event, Marker, Options, Parser};

use super::Layout;

/// Something that can be written in either style of list.
pub trait ListItem {
    /// As an item of a block list, its dash at `column`.
    fn block(&self, layout: Layout, column: usize) -> String;
    /// As an item of a list in brackets, on a line of its own.
    fn flow(&self, column: usize) -> String;
}

/// Where things are in the text, as byte offsets.
#[derive(Default)]
struct Outline {
    /// The top-level keys.
    keys: Vec<(String, usize)>,
    /// The start and end of the list.
    value: Option<(usize, usize)>,
    /// The start of each of its items, and the end of the last.
    items: Vec<usize>,
    items_end: usize,
    document_end: usize,
}

fn outline(text: &str, list_key: &str) -> Result<Outline, String> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let mut parser = Parser::new_from_str_with_options(text, options);
    let offset = |marker: Marker| marker.byte_offset().unwrap_or(text.len());
    let mut outline = Outline { document_end: text.len(), ..Outline::default() };
    let (mut depth, mut is_value) = (0, false);
    while let Some(next) = parser.next_event() {
        let (event, span) = next.map_err(|error| format!("bad YAML: {error}"))?;
        let (start, end) = (offset(span.start), offset(span.end));
        let in_list = is_value && outline.keys.last().is_some_and(|(key, _)| key == list_key);
        let (opens, closes) = match &event {
            Event::SequenceStart { .. } | Event::MappingStart { .. } => (true, false),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => (false, true),
            Event::Scalar { .. } | Event::Alias { .. } => (true, true),
            Event::DocumentEnd { .. } if !outline.keys.is_empty() => {
                outline.document_end = if text[start..].starts_with(['.', '-']) { start } else { text.len() };
                break;
            }
            _ => continue,
        };
        if opens {
            match (depth, &event) {
                (1, Event::Scalar { value, .. }) if !is_value => {
                    outline.keys.push((value.to_string(), start))
                }
                (1, _) if in_list => outline.value = Some((start, end)),
                (2, _) if in_list => outline.items.push(start),
                _ => {}
            }
            depth += 1;
        }
        if closes {
            depth -= 1;
            match (depth, &mut outline.value) {
                (1, Some(value)) if in_list => value.1 = end,
                (2, _) if in_list => outline.items_end = end,
                _ => {}
            }
            is_value ^= depth == 1;
        }
    }
    Ok(outline)
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// `original` with `item` at the end of the list under the top-level key `list_key`, which is added if it is
/// missing. The item follows the file's own indentation, spacing and line ends.
pub fn append_item(original: &str, list_key: &str, item: &impl ListItem) -> Result<String, String> {
    let text = original.trim_start_matches('\u{feff}');
    let outline = outline(text, list_key)?;
    let line_end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let splice = |text: &str, at: usize, added: &str| {
        let mark = &original[..original.len() - original.trim_start_matches('\u{feff}').len()];
        [mark, &text[..at], &added.replace('\n', line_end), &text[at..]].concat()
    };
    let index = outline.keys.iter().position(|(key, _)| key == list_key);
    let margin = outline.keys.first().map_or(0, |(_, at)| at - line_start(text, *at));
    let (start, end) = outline.value.unwrap_or_default();
    if text[start..end].starts_with('[') && !outline.items.is_empty() {
        return Ok(splice(text, outline.items_end, &format!(",{}", item.flow(margin + 2))));
    }

    let next_key = index.and_then(|index| outline.keys.get(index + 1));
    let mut at = next_key.map_or(outline.document_end, |(_, key)| line_start(text, *key));
    // Blank lines and comments at the margin belong to what follows.
    while let Some(line) = text[..at].split_inclusive('\n').next_back().filter(|_| index.is_some())
        && (line.trim().is_empty() || line.trim_start().starts_with('#') && indentation(line) <= margin)
    {
        at -= line.len();
    }
    let mut added = String::from(if text[..at].ends_with('\n') { "" } else { "\n" });
    let Some(last) = outline.items.last() else {
        let step = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
            .map(indentation)
            .find(|column| *column > margin);
        let step = step.map_or(2, |column| column - margin);
        if index.is_none() {
            added += &format!("\n{:margin$}{list_key}:\n", "");
        }
        added += &item.block(Layout { step, list_step: step }, margin + step);
        // An empty list is written `[]`, `null` or `~`, if at all.
        let is_written = text[start..end].starts_with(['[', 'n', 'N', '~']) && end <= at;
        let written = if is_written { text[..start].trim_end_matches(' ').len()..end } else { 0..0 };
        let text = [&text[..written.start], &text[written.end..]].concat();
        return Ok(splice(&text, at - written.len(), &added));
    };
    let key = outline.keys[index.unwrap_or_default()].1;
    let dash_line = text[key..].lines().find(|line| line.trim_start().starts_with('-'));
    let column = dash_line.map_or(margin + 2, indentation);
    let last = line_start(text, *last);
    let is_spaced = outline.items.len() > 1
        && text[..last]
            .lines()
            .rev()
            .find(|line| !line.trim_start().starts_with('#'))
            .is_some_and(|line| line.trim().is_empty());
    if is_spaced {
        added.push('\n');
    }
    added += &item.block(Layout { step: (column - margin).max(2), list_step: column - margin }, column);
    Ok(splice(text, at, &added))
}
