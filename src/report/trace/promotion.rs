//! What `promote` wrote, and what to do next.

use std::io::{self, Write};
use std::path::Path;

use crate::experiment::{Personal, Promotion};
use crate::report::text::{self, BOLD, one_line, quoted, safe};

/// Each case comes with why it has no whole recording yet.
pub fn trace_promotion(
    cases: &[(Promotion, Option<String>)],
    suite: &Path,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (suite, is_one) = (suite.to_string_lossy(), cases.len() == 1);
    for (promotion, _) in cases {
        let case = safe(&promotion.case);
        match promotion.is_new_suite {
            true => writeln!(out, "Wrote {} with the case {BOLD}{case}{BOLD:#}.", safe(&suite))?,
            false => writeln!(out, "Added the case {BOLD}{case}{BOLD:#} to {}.", safe(&suite))?,
        }
        for (path, _) in &promotion.files {
            writeln!(out, "Wrote {}, which it shows.", safe(&path.to_string_lossy()))?;
        }
    }
    writeln!(
        out,
        "{} checks say what happened, not what should: edit them.",
        if is_one { "Its" } else { "Their" }
    )?;
    let mut replacements = cases.iter().flat_map(|(promotion, _)| &promotion.replacements).peekable();
    if replacements.peek().is_some() {
        let mut table = text::table(["replaced", "was", "is now"], &[]);
        for each in replacements {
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
    let filter = match cases {
        [(only, _)] if !only.is_new_suite => format!(" --filter {}", quoted(&safe(&only.case))),
        _ => String::new(),
    };
    let run = format!("evalharness run {}{filter}", safe(&quoted(&suite)));
    match cases.iter().find_map(|(_, unrecorded)| unrecorded.as_ref()) {
        Some(_) if !is_one => writeln!(out, "\nThe suite needs recordings of them: {run} --record"),
        None => writeln!(out, "\nIts recording comes from the trace, so it runs offline: {run}"),
        Some(why) => writeln!(out, "\nIt needs a recording, because {}: {run} --record", one_line(why, 300)),
    }
}
