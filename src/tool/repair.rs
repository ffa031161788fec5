//! Reads JSON as models and scripts write it, changing its punctuation and never its values.

use std::fmt::Write;

use serde_json::Value;

const MAX_DEPTH: usize = 100;
const MAX_DAMAGED_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub struct Repaired {
    pub value: Value,
    /// Whether the text was not valid JSON as it stood, which deserves a note of kind `repair`.
    pub was_damaged: bool,
}

/// Completes "The arguments are …". Models read these words, so they are part of what is recorded.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unrepairable {
    #[error("cut off before the end of the JSON")]
    CutOff,
    #[error("not valid JSON")]
    Invalid,
}

/// Parses strictly, or else mends the one object or list in `text`: a fence or prose around it, trailing
/// or missing commas, comments, single quotes, bare keys and Python's constants.
pub fn repair(text: &str) -> Result<Repaired, Unrepairable> {
    if let Ok(value) = serde_json::from_str(text) {
        return Ok(Repaired { value, was_damaged: false });
    }
    let start = text.find(['{', '[']).filter(|_| text.len() <= MAX_DAMAGED_BYTES);
    let (skeleton, atoms, rest) = scan(&text[start.ok_or(Unrepairable::Invalid)?..])?;
    // A second value may be the one that was meant, and a stray bracket may have ended the first too soon.
    if rest.contains(['{', '[', '}', ']']) {
        return Err(Unrepairable::Invalid);
    }
    mend(&skeleton, &atoms).map(|value| Repaired { value, was_damaged: true }).ok_or(Unrepairable::Invalid)
}

/// The library fills gaps, drops what it cannot place and may take a string's text for punctuation. So it
/// sees only the skeleton, and its work counts only if every number comes back once and in order.
fn mend(skeleton: &str, atoms: &[&str]) -> Option<Value> {
    let mended =
        || serde_json::from_str(&jsonrepair::repair_to_string(skeleton, &Default::default()).ok()?).ok();
    let shape = serde_json::from_str(skeleton).ok().or_else(mended)?;
    let mut atoms = atoms.iter().copied().enumerate();
    fill(&shape, &mut atoms).filter(|_| atoms.next().is_none())
}

/// Splits off the value that `text` starts with. Gives its punctuation with a number in quotes for each key
/// and scalar, those keys and scalars, and the rest of the text.
fn scan(text: &str) -> Result<(String, Vec<&str>, &str), Unrepairable> {
    let (mut skeleton, mut atoms, mut closers, mut rest) = (String::new(), Vec::new(), Vec::new(), text);
    let ends_word = |letter: char| letter.is_whitespace() || "{}[],:\"'".contains(letter);
    while let Some(first) = rest.chars().next() {
        if let Some((_, end)) = [("//", "\n"), ("/*", "*/")].iter().find(|(start, _)| rest.starts_with(start))
        {
            rest = rest[2..].split_once(end).ok_or(Unrepairable::CutOff)?.1;
            skeleton.push(' ');
            continue;
        }
        let (length, is_atom) = match first {
            '"' | '\'' => (quoted_length(rest, first).ok_or(Unrepairable::CutOff)?, true),
            _ if ends_word(first) => (first.len_utf8(), false),
            _ => (rest.find(ends_word).unwrap_or(rest.len()), true),
        };
        let token;
        (token, rest) = rest.split_at(length);
        match first {
            // Two adjacent scalars are one string with a quote in it that was not escaped.
            _ if is_atom && skeleton.ends_with('"') => return Err(Unrepairable::Invalid),
            _ if is_atom => {
                _ = write!(skeleton, "\"{}\"", atoms.len());
                atoms.push(token);
                continue;
            }
            '{' | '[' if closers.len() == MAX_DEPTH => return Err(Unrepairable::Invalid),
            '{' => closers.push('}'),
            '[' => closers.push(']'),
            '}' | ']' if closers.pop() != Some(first) => return Err(Unrepairable::Invalid),
            _ => {}
        }
        skeleton.push(if first.is_whitespace() { ' ' } else { first });
        if closers.is_empty() {
            return Ok((skeleton, atoms, rest));
        }
    }
    Err(Unrepairable::CutOff)
}

fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut letters = text.char_indices().skip(1);
    loop {
        match letters.next()? {
            (_, '\\') => _ = letters.next(),
            (at, letter) if letter == quote => return Some(at + 1),
            _ => {}
        }
    }
}

fn fill<'a>(shape: &Value, atoms: &mut impl Iterator<Item = (usize, &'a str)>) -> Option<Value> {
    let take = |number: &str, next: Option<(usize, &'a str)>| {
        next.filter(|(at, _)| number.parse() == Ok(*at)).map(|(_, atom)| atom)
    };
    match shape {
        Value::Array(items) => items.iter().map(|item| fill(item, atoms)).collect(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(number, field)| {
                let key = take(number, atoms.next())?;
                let key = if key.starts_with(['"', '\'']) {
                    meaning(key)?.as_str()?.into()
                } else {
                    key.to_owned()
                };
                Some((key, fill(field, atoms)?))
            });
            fields.collect()
        }
        scalar => meaning(take(scalar.as_str()?, atoms.next())?),
    }
}

/// What a scalar stands for, if that is beyond doubt.
fn meaning(atom: &str) -> Option<Value> {
    let strict = match atom {
        "True" => "true".into(),
        "False" => "false".into(),
        "None" => "null".into(),
        _ if atom.starts_with(['"', '\'']) => double_quoted(&atom[1..atom.len() - 1]),
        _ => atom.into(),
    };
    serde_json::from_str(&strict).ok()
}

fn double_quoted(inside: &str) -> String {
    let (mut strict, mut letters) = (String::from('"'), inside.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next() {
                Some('\'') => strict.push('\''),
                escaped => strict.extend(['\\'].into_iter().chain(escaped)),
            },
            '"' | '\n' | '\r' | '\t' => strict.extend(letter.escape_default()),
            _ => strict.push(letter),
        }
    }
    strict + "\""
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn punctuation_is_mended() {
        let wanted = json!({"id": "甲, }", "n": [1, 2.5], "ok": true, "to": null});
        for text in [
            "```json\n{\"id\": \"甲, }\", \"n\": [1, 2.5], \"ok\": true, \"to\": null}\n```",
            "Here it is: {\"id\": \"甲, }\", \"n\": [1, 2.5,], \"ok\": true, \"to\": null,} Done.",
            "{'id': '甲, }', 'n': [1, 2.5], 'ok': True, 'to': None}",
            "{id: \"甲, }\", // it's the id\n n: [1, 2.5] /* kg */, ok: true\n to: null}",
        ] {
            assert_eq!(repair(text), Ok(Repaired { value: wanted.clone(), was_damaged: true }), "{text}");
        }
        assert!(!repair(" {\"a\": 1}\n").unwrap().was_damaged);
        assert_eq!(repair("{\"text\": \"a\nb\"}").unwrap().value, json!({"text": "a\nb"}));
    }

    #[test]
    fn no_value_is_guessed() {
        let deep = "[".repeat(100_000);
        for text in [
            "",
            "no",
            "{\"a\": }",
            "[1, ...]",
            "{\"a\": NaN,}",
            "{\"a\": 1} {\"a\": 2}",
            "[1}",
            "[\"a \"1\" b\"]",
            "{\"n\": 1,000}",
            &deep,
        ] {
            assert_eq!(repair(text), Err(Unrepairable::Invalid), "{text}");
        }
        assert_eq!(repair("```json\n{\"usd\": 10\n```"), Err(Unrepairable::CutOff));
    }

    fn objects() -> impl Strategy<Value = Value> {
        let text = "[a-c1 包\"'\\\\,:{}\\[\\]/*#`\n]{0,8}";
        let scalar =
            prop_oneof![text.prop_map(Value::from), any::<i64>().prop_map(Value::from), Just(json!(true))];
        let object = move |inner| prop::collection::btree_map(text, inner, 1..4).prop_map(Value::from_iter);
        object(
            scalar
                .prop_recursive(3, 12, 3, move |inner| {
                    prop_oneof![
                        prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                        object(inner)
                    ]
                })
                .boxed(),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_cut_off_value_is_never_completed(value in objects()) {
            let text = value.to_string();
            for (end, _) in text.char_indices().skip(1) {
                prop_assert_eq!(repair(&text[..end]), Err(Unrepairable::CutOff));
            }
        }

        #[test]
        fn a_repair_gives_what_was_meant(value in objects()) {
            prop_assert_eq!(&repair(&format!("```json\n{value:#}\n```")).unwrap().value, &value);
            let text = value.to_string();
            prop_assert_eq!(repair(&format!("{},}}", &text[..text.len() - 1])).unwrap().value, value);
        }

        #[test]
        fn no_text_makes_it_panic(text in "[{\\[][a1e.\\-包“\"'\\\\u,:{}\\[\\]/*#+( \n]{0,24}[}\\]]") {
            _ = repair(&text);
        }
    }
}
