//! The list of traces: newest first, searched, a page at a time.

use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::content::can_diff;
use super::filters::filters;
use super::heading::Heading;
use crate::chat::excerpt;
use crate::store::{Archive, Condition, Query, StoreError, TextSearch};
use crate::trace::{Step, Summary, SummaryView, Trace};
use crate::wire;

const PAGE: usize = 50;
const OPENING_CHARACTERS: usize = 160;

#[derive(Serialize)]
pub struct Page {
    rows: Vec<Value>,
    /// Whether a later page has rows.
    more: bool,
    /// Of all the traces, matching or not.
    total: usize,
    /// Why some files are not listed.
    left_out: Vec<String>,
}

/// A trace's line in the list.
pub fn row(summary: &Summary, trace: &Trace) -> Value {
    let mut row = serde_json::json!(SummaryView::of(summary));
    row["opening"] = excerpt(&opening(trace), OPENING_CHARACTERS).into();
    row["heading"] = serde_json::json!(Heading::of(summary));
    row["labels"] = labels(summary).into();
    row["can_diff"] = can_diff(trace).into();
    row["conditions"] = filters(trace).into_iter().filter_map(|filter| filter.condition).collect();
    row
}

/// Page `number`, from 0, of the traces that meet `attributes` and hold every word of `search`.
/// Cancelling `unwanted` cuts it short.
pub fn page(
    archive: &Archive,
    search: &str,
    attributes: Vec<Condition>,
    number: usize,
    unwanted: &CancellationToken,
) -> Result<Page, StoreError> {
    let words: Vec<_> = search.split_whitespace().map(|word| (word, TextSearch::new(word))).collect();
    let mut earlier = number.saturating_mul(PAGE);
    let limit = words.is_empty().then_some(earlier.saturating_add(PAGE + 1));
    let mut candidates = archive.find(&Query { limit, attributes, ..Query::default() })?;
    if words.is_empty() {
        candidates.truncate(candidates.len().saturating_sub(std::mem::take(&mut earlier)));
    }
    let total = archive.stores().iter().filter_map(|store| store.count().ok()).sum();
    let mut page = Page { rows: Vec::new(), more: false, total, left_out: archive.left_out() };
    for listed in candidates.iter().rev().take_while(|_| !unwanted.is_cancelled()) {
        let (summary, trace) = (&listed.found.summary, archive.load_or_marker(listed)?);
        let labels = labels(summary);
        let said = words.iter().filter(|(_, word)| !word.is_in_text(&labels));
        if !said.clone().all(|(_, word)| word.is_in(&trace)) {
            continue;
        }
        if earlier > 0 {
            earlier -= 1;
        } else if page.rows.len() < PAGE {
            let mut row = row(summary, &trace);
            row["said"] = said.map(|(word, _)| *word).collect();
            page.rows.push(row);
        } else {
            page.more = true;
            break;
        }
    }
    Ok(page)
}

/// What the user asked first.
fn opening(trace: &Trace) -> String {
    if trace.header.is_lost {
        return "This trace is lost: its file is damaged.".into();
    }
    let asked = trace.steps.iter().find_map(|step| match step {
        Step::Turn(input) => Some(input.clone()),
        Step::Model(round) => wire::input(&round.request).latest_question().map(|(_, words)| words),
        _ => None,
    });
    asked.unwrap_or_default()
}

/// What a search looks at beside the conversation.
fn labels(summary: &Summary) -> String {
    let header = &summary.header;
    let ending = summary.ending.map_or_else(|| "unfinished".into(), |ending| ending.to_string());
    let case =
        header.sample.as_ref().map(|sample| format!("{}/{} {}", sample.suite, sample.case, sample.variant));
    let known = [header.id.as_str(), header.source.name(), &summary.model, &ending];
    known
        .into_iter()
        .chain(case.as_deref())
        .chain(header.conversation.as_deref())
        .collect::<Vec<_>>()
        .join(" ")
}
