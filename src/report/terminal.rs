//! A summary for a terminal. The table and the verdict come last, just above the prompt.

use std::io::{self, Write};

use super::summary::{Grid, Summary};
use super::text::{self, BAD, BOLD, DIM, GOOD, WARN};
use crate::score::Verdict;

pub fn write(summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    for (at, block) in summary.blocks.iter().enumerate() {
        let style = block.style.bold();
        writeln!(out, "{style}{}{style:#} {}", block.label, block.heading)?;
        block.lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        let next_is_short = summary.blocks.get(at + 1).is_some_and(|next| next.lines.is_empty());
        if !(block.lines.is_empty() && next_is_short) {
            writeln!(out)?;
        }
    }
    summary.grids.iter().try_for_each(|grid| write_grid(grid, out))?;
    summary.remarks.iter().try_for_each(|remark| writeln!(out, "{DIM}{remark}{DIM:#}"))?;
    let style = match summary.verdict {
        Verdict::Pass => GOOD.bold(),
        Verdict::Fail => BAD.bold(),
        Verdict::Incomplete => WARN.bold(),
    };
    writeln!(out, "\n{style}{}{style:#} {}", summary.label, summary.headline)?;
    summary.answer.iter().try_for_each(|sentence| writeln!(out, "{sentence}"))
}

fn write_grid(grid: &Grid, out: &mut impl Write) -> io::Result<()> {
    if let Some(title) = &grid.title {
        writeln!(out, "{BOLD}{title}{BOLD:#}\n")?;
    }
    let mut table = text::table(grid.header.iter().map(String::as_str), &grid.figures);
    table.add_rows(&grid.rows);
    writeln!(out, "{}\n", table.trim_fmt())
}
