//! What `promote` wrote, and what to do next.

use std::io::{self, Write};
use std::path::Path;

use crate::experiment::{Personal, Promotion};
use crate::report::text::{self, BOLD, one_line, quoted, safe};

/// `unrecorded` is why the case has no whole recording yet.
pub fn trace_promotion(
    promotion: &Promotion,
    suite: &Path,
    unrecorded: Option<&str>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (suite, case) = (suite.to_string_lossy(), safe(&promotion.case));
    match promotion.is_new_suite {
        true => writeln!(out, "Wrote {} with the case {BOLD}{case}{BOLD:#}.", safe(&suite))?,
        false => writeln!(out, "Added the case {BOLD}{case}{BOLD:#} to {}.", safe(&suite))?,
    }
    writeln!(out, "Its checks say what happened, not what should: edit them.")?;
    if !promotion.replacements.is_empty() {
        let mut table = text::table(["replaced", "was", "is now"], &[]);
        for each in &promotion.replacements {
            let kind = match each.kind {
                Personal::Email => "e-mail",
                Personal::Phone => "phone",
                Personal::Card => "card",
            };
            table.add_row([kind, &each.original, &each.stand_in]);
        }
        writeln!(
            out,
            "\n{}\n\nNames and street addresses stay: read the case before you commit it.",
            table.trim_fmt()
        )?;
    }
    let filter = if promotion.is_new_suite { String::new() } else { format!(" --filter {}", quoted(&case)) };
    let run = format!("evalharness run {}{filter}", safe(&quoted(&suite)));
    match unrecorded {
        None => writeln!(out, "\nIts recording comes from the trace, so it runs offline: {run}"),
        Some(why) => writeln!(out, "\nIt needs a recording, because {}: {run} --record", one_line(why, 300)),
    }
}
