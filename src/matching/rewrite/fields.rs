//! The edits to a request's parameters and tools.

use serde_json::Value;

use super::{Change, Edit, Target, Undo, Unrewritable};
use crate::chat::{Head, Json};
use crate::matching::Keys;
use crate::matching::key::counted_fields;

/// Objects whose fields are parameters, or parts of a tool, in their own right.
const GROUPS: &[&str] = &["generationConfig", "generation_config", "function", "custom"];
const TOOL_LISTS: &[&str] = &["tools", "functions", "functionDeclarations", "function_declarations"];

/// One value of the body. `None` is its absence.
#[derive(Clone)]
pub(super) struct FieldChange {
    field: String,
    /// From the field's value down.
    path: Vec<Place>,
    present: Option<Json>,
    accepted: Option<Json>,
}

#[derive(Clone)]
enum Place {
    Key(String),
    /// An entry of a tool list, and where the accepted list has it.
    Tool {
        name: String,
        index: usize,
    },
}

/// A field that its separate changes do not put back, as when tools were reordered, is one change.
pub(super) fn changes(present: &Head, accepted: &Head, keys: &mut Keys) -> Vec<Change> {
    let (new, old) = (counted_fields(present), counted_fields(accepted));
    let mut all = Vec::new();
    for field in new.keys().chain(old.keys().filter(|field| !new.contains_key(*field))) {
        let (new, old) = (new.get(field).copied(), old.get(field).copied());
        if is_same(new, old, keys) {
            continue;
        }
        let whole = FieldChange {
            field: (*field).into(),
            path: Vec::new(),
            present: new.cloned(),
            accepted: old.cloned(),
        };
        let mut separate = whole.clone().split(keys);
        let mut head = present.clone();
        let is_undone = separate.iter().all(|change| change.undo(&mut head, keys).is_ok());
        if !(is_undone && is_same(head.field(field), old, keys)) {
            separate = vec![whole];
        }
        all.extend(
            separate.into_iter().map(|change| Change { edit: change.edit(), undo: Undo::Field(change) }),
        );
    }
    all
}

fn is_same(left: Option<&Json>, right: Option<&Json>, keys: &mut Keys) -> bool {
    left.map(|json| keys.json(json)) == right.map(|json| keys.json(json))
}

/// A provider's own tools and Gemini's lists of declarations go by their type or their only key.
fn tool_name(tool: &Value) -> String {
    let names = [&tool["function"]["name"], &tool["custom"]["name"], &tool["name"], &tool["type"]];
    let name = names.into_iter().find_map(Value::as_str);
    name.or_else(|| Some(tool.as_object()?.keys().next()?)).unwrap_or_default().to_owned()
}

impl Place {
    fn name(&self) -> &str {
        let (Self::Key(name) | Self::Tool { name, .. }) = self;
        name
    }

    fn find<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Key(key) => parent.get_mut(key),
            Self::Tool { name, .. } => {
                parent.as_array_mut()?.iter_mut().find(|tool| tool_name(tool) == *name)
            }
        }
    }

    fn set(&self, parent: &mut Value, value: Option<Value>) {
        match (self, parent, value) {
            (Self::Key(key), Value::Object(fields), Some(value)) => _ = fields.insert(key.clone(), value),
            (Self::Key(key), Value::Object(fields), None) => _ = fields.shift_remove(key),
            (Self::Tool { name, index }, Value::Array(tools), value) => {
                tools.retain(|tool| tool_name(tool) != *name);
                value.into_iter().for_each(|tool| tools.insert(tools.len().min(*index), tool));
            }
            _ => {}
        }
    }
}

impl FieldChange {
    fn name(&self) -> &str {
        self.path.last().map_or(&self.field, Place::name)
    }

    fn split(self, keys: &mut Keys) -> Vec<Self> {
        let (Some(mut new), Some(mut old)) =
            (self.present.as_ref().map(Json::value), self.accepted.as_ref().map(Json::value))
        else {
            return vec![self];
        };
        let is_group = GROUPS.contains(&self.name()) || matches!(self.path.last(), Some(Place::Tool { .. }));
        // Additions go first, so that what was removed comes back at its old index.
        let places: Vec<Place> = match (&new, &old) {
            (Value::Object(new), Value::Object(old)) if is_group => {
                let added = new.keys().filter(|key| !old.contains_key(*key));
                added.chain(old.keys()).cloned().map(Place::Key).collect()
            }
            (Value::Array(new), Value::Array(old)) if TOOL_LISTS.contains(&self.name()) => {
                let old: Vec<String> = old.iter().map(tool_name).collect();
                let added =
                    new.iter().map(tool_name).filter(|name| !old.contains(name)).map(|name| (0, name));
                added
                    .chain(old.iter().cloned().enumerate())
                    .map(|(index, name)| Place::Tool { name, index })
                    .collect()
            }
            _ => return vec![self],
        };
        let mut parts = Vec::new();
        for place in places {
            let [present, accepted] =
                [&mut new, &mut old].map(|side| place.find(side).map(|found| Json::of(found)));
            if !is_same(present.as_ref(), accepted.as_ref(), keys) {
                let path = self.path.iter().cloned().chain([place]).collect();
                parts.extend(Self { field: self.field.clone(), path, present, accepted }.split(keys));
            }
        }
        parts
    }

    fn edit(&self) -> Edit {
        let tool = self.path.iter().rposition(|place| matches!(place, Place::Tool { .. }));
        let target = match tool {
            Some(at) => Target::Tool {
                name: self.path[at].name().into(),
                part: (at + 1 < self.path.len()).then(|| self.name().into()),
            },
            None => Target::Parameter(self.name().into()),
        };
        let written = |json: &Option<Json>| match json.as_ref().map(Json::value) {
            None => String::new(),
            Some(Value::String(text)) => text,
            Some(value) => value.to_string(),
        };
        Edit { target, old: written(&self.accepted), new: written(&self.present) }
    }

    pub fn undo(&self, head: &mut Head, keys: &mut Keys) -> Result<(), Unrewritable> {
        let unknown = || Unrewritable::UnknownValue(self.name().into());
        let value = match self.path.split_last() {
            None if is_same(head.field(&self.field), self.present.as_ref(), keys) => self.accepted.clone(),
            None => return Err(unknown()),
            Some((last, above)) => {
                let mut whole = head.field(&self.field).ok_or_else(unknown)?.value();
                let parent = above.iter().try_fold(&mut whole, |parent, place| place.find(parent));
                let parent = parent.ok_or_else(unknown)?;
                if !is_same(
                    last.find(parent).map(|found| Json::of(found)).as_ref(),
                    self.present.as_ref(),
                    keys,
                ) {
                    return Err(unknown());
                }
                last.set(parent, self.accepted.as_ref().map(Json::value));
                Some(Json::of(&whole))
            }
        };
        head.fields.retain(|(name, _)| *name != self.field);
        head.fields.extend(value.map(|value| (self.field.clone(), value)));
        Ok(())
    }
}
