//! A summary for a pull request: the verdict and the table first, and short enough for a comment.

use std::io::{self, Write};

use super::summary::{Block, Grid, Summary};
use crate::score::Verdict;

/// GitHub refuses a comment of more than 65,536 characters.
const MOST_BYTES: usize = 60_000;

pub fn write(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    let mark = match summary.verdict {
        Verdict::Pass => '✅',
        Verdict::Fail => '❌',
        Verdict::Incomplete => '🟡',
    };
    let mut head = format!("## {mark} evalharness: {}\n\n{}\n\n", summary.label, inline(&summary.headline));
    head.extend(summary.answer.iter().map(|sentence| format!("{}\n\n", inline(sentence))));
    head.extend(summary.grids.iter().map(table));
    head.extend(summary.remarks.iter().map(|remark| format!("- {}\n", inline(remark))));
    out.write_all(head.as_bytes())?;

    let mut blocks: Vec<&Block> = summary.blocks.iter().collect();
    blocks.sort_by_key(|block| match block.label {
        "CAUSE" => -1,
        "FAIL" => 0,
        "ERROR" | "STALE" | "MISSING" | "UNKNOWN" | "DOUBT" | "WEAKER" | "REMOVED" => 1,
        _ => 2,
    });
    let mut written = head.len();
    for (at, block) in blocks.iter().enumerate() {
        let section = section(block);
        written += section.len();
        if written > MOST_BYTES {
            return writeln!(
                out,
                "\n_{} more sections are left out; the JSON report has them all._",
                blocks.len() - at
            );
        }
        out.write_all(section.as_bytes())?;
    }
    Ok(())
}

fn table(grid: &Grid) -> String {
    let row = |cells: &[String]| {
        let cells: Vec<_> = cells.iter().map(|cell| escaped(cell)).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let mut text = grid.title.as_ref().map(|title| format!("**{}**\n\n", escaped(title))).unwrap_or_default();
    text += &row(&grid.header);
    text.extend((0..grid.header.len()).map(|at| if grid.figures.contains(&at) { "|--:" } else { "|---" }));
    text += "|\n";
    text.extend(grid.rows.iter().map(|cells| row(cells)));
    text + "\n"
}

fn section(block: &Block) -> String {
    let heading = format!("\n**{}** {}\n", block.label, inline(&block.heading));
    if block.lines.is_empty() {
        return heading;
    }
    let body = anstream::adapter::strip_str(&block.lines.join("\n")).to_string();
    let longest_run = body.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{heading}\n{fence}text\n{body}\n{fence}\n")
}

/// Keeps what stands between a pair of backticks as code, in which nothing is markup.
fn inline(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    if parts.len().is_multiple_of(2) || text.contains("``") {
        return escaped(text);
    }
    let part = |(at, part): (usize, &&str)| if at % 2 == 1 { format!("`{part}`") } else { escaped(part) };
    parts.iter().enumerate().map(part).collect()
}

fn escaped(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '<' => shown.push_str("&lt;"),
            '&' => shown.push_str("&amp;"),
            // A word joiner keeps a name from notifying someone or linking an issue.
            '@' | '#' => shown.extend([c, '\u{2060}']),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '>' | '$' => shown.extend(['\\', c]),
            c => shown.push(c),
        }
    }
    shown
}
