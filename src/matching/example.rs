//! Makes up a text that a regular expression matches.

use regex_syntax::hir::{Class, Hir, HirKind};

/// One of the shortest.
pub fn example(syntax: &Hir) -> String {
    let mut example = String::new();
    write_example(syntax, &mut example);
    example
}

fn write_example(syntax: &Hir, example: &mut String) {
    const LONG_ENOUGH: usize = 256;
    match syntax.kind() {
        _ if example.len() > LONG_ENOUGH => {}
        HirKind::Literal(literal) => example.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let allows =
                |letter: &char| class.iter().any(|range| (range.start()..=range.end()).contains(letter));
            // Letters and digits in turn, as in a key.
            let usual = "a7Q".chars().cycle().skip(example.len() % 3).take(3).find(allows);
            example.extend(usual.or_else(|| class.iter().next().map(|range| range.start())));
        }
        HirKind::Repetition(repeat) if repeat.sub.properties().minimum_len() != Some(0) => {
            (0..repeat.min).take(LONG_ENOUGH).for_each(|_| write_example(&repeat.sub, example));
        }
        HirKind::Capture(group) => write_example(&group.sub, example),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write_example(part, example)),
        HirKind::Alternation(choices) => {
            let shortest = choices.iter().min_by_key(|choice| choice.properties().minimum_len());
            shortest.into_iter().for_each(|choice| write_example(choice, example));
        }
        _ => {}
    }
}
