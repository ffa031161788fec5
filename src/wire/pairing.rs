//! Writes a history so that only the pairing of its tool calls and results is left of their ids.
//!
//! Clients make up ids for providers that give none, and list results as their tools finish. Neither
//! changes the question. Values stay text throughout, so that no long number is rounded.

use std::collections::{BTreeMap, HashMap};

use crate::chat::{Json, Protocol};

type Object = BTreeMap<String, Json>;

/// Marks where a prompt cache ends, so it stays in its place when results are put in order.
const CACHE_MARK: &str = "cache_control";

/// A history item, cut into the entries that may be calls or results.
struct Item {
    /// The item's other fields, with the name of its list of entries. `None` if it is its only entry.
    frame: Option<(Object, &'static str)>,
    entries: usize,
}

#[derive(Clone)]
struct Entry {
    json: Json,
    link: Option<Link>,
}

/// What ties a call and its result together.
#[derive(Clone)]
struct Link {
    is_result: bool,
    id: String,
    name: String,
    /// The field of the entry that holds `id_field`, if the entry does not.
    holder: Option<&'static str>,
    id_field: &'static str,
}

/// The items, with each call's id replaced by its number and each run of results in the order of
/// its calls. They come in blocks of one reply's calls and what follows. A block does not depend on
/// those before it, so a longer history may be taken up again at the start of the last.
pub fn paired(protocol: Protocol, items: &[&Json]) -> Vec<Vec<Json>> {
    let (mut blocks, mut shapes, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    let mut has_results = false;
    for item in items {
        let (shape, found) = read(protocol, item);
        let holds =
            |is_result| found.iter().flat_map(|entry| &entry.link).any(|link| link.is_result == is_result);
        if holds(false) && std::mem::take(&mut has_results) {
            blocks.push(write(std::mem::take(&mut shapes), std::mem::take(&mut entries), false));
        }
        has_results |= holds(true);
        shapes.push(shape);
        entries.extend(found);
    }
    blocks.push(write(shapes, entries, true));
    blocks
}

fn object(json: &Json) -> Option<Object> {
    serde_json::from_str(json.as_str()).ok()
}

fn text(fields: &Object, name: &str) -> String {
    fields.get(name).and_then(|value| serde_json::from_str(value.as_str()).ok()).unwrap_or_default()
}

fn read(protocol: Protocol, item: &Json) -> (Item, Vec<Entry>) {
    let whole = |link| (Item { frame: None, entries: 1 }, vec![Entry { json: item.clone(), link }]);
    let Some(mut fields) = object(item) else { return whole(None) };
    let list = match protocol {
        Protocol::OpenaiChat if fields.contains_key("tool_call_id") => {
            return whole(Some(link(&fields, true, "tool_call_id")));
        }
        Protocol::OpenaiChat => "tool_calls",
        Protocol::Anthropic => "content",
        Protocol::Gemini => "parts",
        Protocol::OpenaiResponses | Protocol::GeminiInteractions => return whole(link_of(protocol, &fields)),
    };
    let entries = fields.remove(list).and_then(|list| serde_json::from_str::<Vec<Json>>(list.as_str()).ok());
    let entry =
        |json: Json| Entry { link: object(&json).and_then(|fields| link_of(protocol, &fields)), json };
    let entries: Vec<Entry> = entries.into_iter().flatten().map(entry).collect();
    match entries.iter().any(|entry| entry.link.is_some()) {
        true => (Item { frame: Some((fields, list)), entries: entries.len() }, entries),
        false => whole(None),
    }
}

fn link(fields: &Object, is_result: bool, id_field: &'static str) -> Link {
    Link { is_result, id: text(fields, id_field), name: text(fields, "name"), holder: None, id_field }
}

fn link_of(protocol: Protocol, entry: &Object) -> Option<Link> {
    match (protocol, text(entry, "type").as_str()) {
        (Protocol::OpenaiChat, _) | (Protocol::Anthropic, "tool_use") => Some(link(entry, false, "id")),
        (Protocol::Anthropic, "tool_result") => Some(link(entry, true, "tool_use_id")),
        (Protocol::OpenaiResponses, "function_call" | "custom_tool_call") => {
            Some(link(entry, false, "call_id"))
        }
        (Protocol::OpenaiResponses, "function_call_output" | "custom_tool_call_output") => {
            Some(link(entry, true, "call_id"))
        }
        (Protocol::GeminiInteractions, "function_call") => Some(link(entry, false, "id")),
        (Protocol::GeminiInteractions, "function_result") => Some(link(entry, true, "call_id")),
        (Protocol::Gemini, _) => {
            let holders = ["functionCall", "function_call", "functionResponse", "function_response"];
            let (holder, inner) =
                holders.into_iter().find_map(|name| Some((name, object(entry.get(name)?)?)))?;
            Some(Link { holder: Some(holder), ..link(&inner, holder.ends_with("esponse"), "id") })
        }
        _ => None,
    }
}

fn write(items: Vec<Item>, mut entries: Vec<Entry>, is_last: bool) -> Vec<Json> {
    let with_ids = |is_result| {
        let links = entries.iter().flat_map(|entry| &entry.link);
        links
            .filter(move |link| link.is_result == is_result && !link.id.is_empty())
            .map(|link| link.id.clone())
    };
    let mut numbers: HashMap<String, usize> = with_ids(false).zip(1..).collect();
    if !is_last {
        // A later block may answer the other calls, by the ids that they have.
        numbers = with_ids(true).filter_map(|id| numbers.remove_entry(&id)).collect();
    }
    let is_result = |entry: &Entry| entry.link.as_ref().is_some_and(|link| link.is_result);
    for run in entries.chunk_by_mut(|one, next| is_result(one) && is_result(next)).filter(|run| run.len() > 1)
    {
        let marks: Vec<_> = run.iter_mut().map(|entry| entry.set(CACHE_MARK, None)).collect();
        run.sort_by_cached_key(|entry| {
            entry
                .link
                .as_ref()
                .map(|link| (numbers.get(&link.id).copied(), link.id.clone(), link.name.clone()))
        });
        run.iter_mut().zip(marks).for_each(|(entry, mark)| _ = entry.set(CACHE_MARK, mark));
    }
    let mut entries = entries.into_iter().map(|entry| entry.numbered(&numbers));
    let rebuilt = |Item { frame, entries: count }| match frame {
        Some((mut fields, list)) => {
            fields.insert(list.into(), Json::of(&entries.by_ref().take(count).collect::<Vec<_>>()));
            Json::of(&fields)
        }
        None => entries.next().unwrap_or_default(),
    };
    items.into_iter().map(rebuilt).collect()
}

impl Entry {
    /// Sets or removes a field, and gives the value that it had.
    fn set(&mut self, name: &str, value: Option<Json>) -> Option<Json> {
        let mut fields = object(&self.json)?;
        let old = match value {
            Some(value) => fields.insert(name.into(), value),
            None => fields.remove(name),
        };
        self.json = Json::of(&fields);
        old
    }

    /// The entry with its call's number for an id. Real ids are strings, so none can pass for a number.
    fn numbered(mut self, numbers: &HashMap<String, usize>) -> Json {
        let Some(link) = self.link.take() else { return self.json };
        let Some(number) = numbers.get(&link.id).map(Json::of) else { return self.json };
        let inner = |holder| object(object(&self.json)?.get(holder)?);
        match link.holder.and_then(|holder| Some((holder, inner(holder)?))) {
            Some((holder, mut inner)) => {
                inner.insert(link.id_field.into(), number);
                self.set(holder, Some(Json::of(&inner)))
            }
            None => self.set(link.id_field, Some(number)),
        };
        self.json
    }
}
