//! A trace's attributes, each with the condition that lists the traces like it.

use serde::Serialize;

use crate::experiment::attribute_values;
use crate::store::Condition;
use crate::trace::Trace;

/// A longer value is a text to read, and no label that traces share.
const LONGEST_LABEL: usize = 120;

#[derive(Serialize)]
pub struct Filter {
    pub name: String,
    pub value: String,
    /// As `list --where` takes it.
    pub condition: Option<String>,
}

/// A list gives one for each of its items.
pub fn filters(trace: &Trace) -> Vec<Filter> {
    let of_name = |name: &String| {
        let name = name.clone();
        attribute_values(trace, &name).unwrap_or_default().into_iter().map(move |value| {
            let is_label = value.len() <= LONGEST_LABEL && !value.starts_with(['{', '[']);
            let condition = Condition::written_equal(&name, &value).filter(|_| is_label);
            Filter { name: name.clone(), value, condition }
        })
    };
    trace.header.attributes.keys().flat_map(of_name).collect()
}
