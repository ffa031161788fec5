//! What every terminal report shares: safe text, figures, styles and the table layout.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use comfy_table::{CellAlignment, LineStyle, Table, TableStyle};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::chat::{Usage, Usd};
use crate::matching::{Excerpt, Line};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// Stands for a figure that was not reported.
pub const UNKNOWN: &str = "unknown";

/// Whether a terminal would obey the character, or reorder the text around it.
fn is_command(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text with control, escape and bidi characters spelled out. Line feeds and tabs stay.
pub fn safe(text: &str) -> Cow<'_, str> {
    let needs_escape = |c| is_command(c) && c != '\n' && c != '\t';
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            c if !needs_escape(c) => shown.push(c),
            '\r' => shown.push_str("\\r"),
            c if c.is_ascii() => _ = write!(shown, "\\x{:02x}", u32::from(c)),
            c => shown.extend(c.escape_unicode()),
        }
    }
    shown.into()
}

/// Safe text on one line of at most `width` columns, ending in `…` where it was cut.
pub fn one_line(text: &str, width: usize) -> String {
    let mut line = String::new();
    for word in text.split_ascii_whitespace() {
        if !line.is_empty() {
            line.push(' ');
        }
        line.push_str(&safe(word));
        // No text is wider than it is long, and measuring is the slower test.
        if line.len() > width && line.width() > width {
            return cut(line, width);
        }
    }
    line
}

fn cut(mut line: String, width: usize) -> String {
    let mut used = 0;
    let end = line.find(|c: char| {
        used += c.width().unwrap_or(0);
        used >= width
    });
    line.truncate(end.unwrap_or(line.len()));
    // A sequence such as an emoji with its selector is wider than its characters.
    while line.width() >= width && line.pop().is_some() {}
    line.push('…');
    line
}

/// One word, as a POSIX shell reads it.
pub fn quoted(word: &str) -> Cow<'_, str> {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:@=+,".contains(c)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// `1,234,567`
pub fn count(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// `1 round`, `3 rounds`
pub fn plural(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `812 ms`, `4.2 s`, `3 min 05 s`
pub fn duration(ms: u64) -> String {
    let seconds = ms.saturating_add(500) / 1000;
    match ms {
        0..1000 => format!("{ms} ms"),
        1000..59_950 => format!("{:.1} s", ms as f64 / 1000.0),
        _ => format!("{} min {:02} s", count(seconds / 60), seconds % 60),
    }
}

pub fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), |value| value.to_string())
}

/// Input and output tokens together.
pub fn tokens(usage: Option<Usage>) -> String {
    or_unknown(usage.map(|usage| count(usage.total())))
}

pub fn cost(cost: Option<Usd>) -> String {
    or_unknown(cost)
}

/// A cost among other figures, where no heading says what is unknown.
pub fn listed_cost(cost: Option<Usd>) -> String {
    cost.map_or("cost unknown".into(), |cost| cost.to_string())
}

/// The first lines of a diff, and how much more there is.
pub fn diff_lines(all: &[Line]) -> Vec<String> {
    let Excerpt { lines, rest } = Excerpt::of(all);
    let rest = rest.map(|rest| format!("{DIM}({rest}; --json has it all){DIM:#}"));
    lines.iter().map(diff_line).chain(rest).collect()
}

/// One line of a diff, with its changed words marked.
pub(super) fn diff_line(line: &Line) -> String {
    let (sign, style) = if line.added { ('+', GOOD) } else { ('-', BAD) };
    let mut shown = format!("{DIM}{:>2} │{DIM:#} {style}{sign} {style:#}", line.number);
    for (changed, words) in &line.spans {
        let style = if *changed { style.bold().invert() } else { style };
        _ = write!(shown, "{style}{}{style:#}", safe(words).replace('\n', "\\n"));
    }
    shown
}

/// A table with a rule under its header and no borders. Print it with `trim_fmt`.
///
/// The columns at the indices in `figures` are set flush right. Cells must be [`safe`] already, and
/// never wrap, so the layout is the same on every terminal.
pub fn table<'a>(header: impl IntoIterator<Item = &'a str>, figures: &[usize]) -> Table {
    let mut table = Table::new();
    table.load_style(TableStyle::new().header_separator(LineStyle::none().fill('─'))).set_header(header);
    let last = table.column_count().saturating_sub(1);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, if index == last { 0 } else { 2 }));
        if figures.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

/// What stands for a PDF where messages are shown.
pub fn pdf(name: &str, base64: &str) -> String {
    let bytes = base64.trim_end_matches('=').len() as u64 * 3 / 4;
    format!("{name} (PDF, {})", plural(bytes, "byte")).trim_start().to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn commands_are_spelled_out() {
        assert_eq!(safe("a\x1b[2J\r\u{9b}\u{202e}\n\t包裹"), "a\\x1b[2J\\r\\u{9b}\\u{202e}\n\t包裹");
    }

    #[test]
    fn a_line_is_cut_by_columns() {
        assert_eq!(one_line(" two\r\n lines ", 9), "two lines");
        assert_eq!(one_line("two lines", 8), "two lin…");
        assert_eq!(one_line("我的包裹到哪了", 8), "我的包…");
    }

    #[test]
    fn figures_read_well() {
        assert_eq!([0, 999, 1000, 1_002_003].map(count), ["0", "999", "1,000", "1,002,003"]);
        assert_eq!(
            [812, 4249, 59_960, 185_000].map(duration),
            ["812 ms", "4.2 s", "1 min 00 s", "3 min 05 s"]
        );
        assert_eq!([tokens(None), cost(None)], [UNKNOWN; 2]);
    }

    #[test]
    fn a_table_aligns_wide_text() {
        let mut table = table(["case", "rounds"], &[1]);
        table.add_row(["查快递", "3"]).add_row(["a", "12"]);
        assert_eq!(table.trim_fmt(), "case    rounds\n──────────────\n查快递       3\na           12");
    }

    proptest! {
        #[test]
        fn a_line_always_fits(text in "(.|\n|\u{fe0f}|❤|包){0,40}", width in 1..30usize) {
            let line = one_line(&text, width);
            prop_assert!(line.width() <= width && !line.contains(is_command));
        }
    }
}
