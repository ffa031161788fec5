//! As much of a diff as fits a terminal or a message.

use super::Line;
use super::words::shorten;

const MOST_LINES: usize = 24;
const MOST_CHANGES_IN_LINE: usize = 12;
const LONGEST_CHANGE: usize = 200;

pub struct Excerpt {
    pub lines: Vec<Line>,
    /// Says how much is left out, if anything is.
    pub rest: Option<String>,
}

impl Excerpt {
    /// Removed and added lines share the room, so that a long rewrite shows some of each.
    pub fn of(all: &[Line]) -> Self {
        let added = all.iter().filter(|line| line.added).count();
        let mut room = [added, all.len() - added].map(|other| MOST_LINES - other.min(MOST_LINES / 2));
        let fits = |line: &&Line| {
            let room = &mut room[usize::from(line.added)];
            room.checked_sub(1).inspect(|left| *room = *left).is_some()
        };
        let (lines, are_cut): (Vec<_>, Vec<_>) = all.iter().filter(fits).map(shortened).unzip();
        let count = |number: usize, one: &str, many: &str| {
            (number > 0).then(|| format!("{number} {}", if number == 1 { one } else { many }))
        };
        let left_out = [
            count(all.len() - lines.len(), "more changed line", "more changed lines"),
            count(are_cut.iter().filter(|is_cut| **is_cut).count(), "line cut short", "lines cut short"),
        ];
        let left_out: Vec<_> = left_out.into_iter().flatten().collect();
        Self { lines, rest: (!left_out.is_empty()).then(|| left_out.join(" and ")) }
    }
}

/// The line's first changes, and whether any changed text is left out.
fn shortened(line: &Line) -> (Line, bool) {
    let (mut spans, mut changes, mut is_cut) = (Vec::new(), 0, false);
    for (is_changed, text) in &line.spans {
        changes += usize::from(*is_changed);
        if changes > MOST_CHANGES_IN_LINE {
            spans.push((true, "…".into()));
            is_cut = true;
            break;
        }
        let shown = shorten(text, LONGEST_CHANGE, 0);
        is_cut |= shown != *text;
        spans.push((*is_changed, shown));
    }
    (Line { spans, ..*line }, is_cut)
}
