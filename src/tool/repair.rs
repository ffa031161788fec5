//! Reads JSON as models and scripts write it, changing its punctuation and never its values.

use jsonrepair::{LeadingZeroPolicy, Options};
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
    let (bare, atoms, rest) = scan(&text[start.ok_or(Unrepairable::Invalid)?..])?;
    // A second value may be the one that was meant, and a stray bracket may have ended the first too soon.
    if rest.contains(['{', '[', '}', ']']) {
        return Err(Unrepairable::Invalid);
    }
    let value = serde_json::from_str(&bare).ok().or_else(|| mend(&bare, &atoms));
    value.map(|value| Repaired { value, was_damaged: true }).ok_or(Unrepairable::Invalid)
}

/// The library fills gaps and drops what it cannot place, so its work counts only if every key and
/// value is one that was written.
fn mend(text: &str, atoms: &[&str]) -> Option<Value> {
    let options = Options {
        leading_zero_policy: LeadingZeroPolicy::QuoteAsString,
        fenced_code_blocks: false,
        ..Options::default()
    };
    let value = serde_json::from_str(&jsonrepair::repair_to_string(text, &options).ok()?).ok()?;
    let mut atoms = atoms.iter().copied();
    (is_made_of(&value, &mut atoms) && atoms.next().is_none()).then_some(value)
}

/// Splits off the value that `text` starts with: its text without comments, its keys and scalars, and the rest.
fn scan(text: &str) -> Result<(String, Vec<&str>, &str), Unrepairable> {
    let (mut bare, mut atoms, mut closers, mut rest) = (String::new(), Vec::new(), Vec::new(), text);
    while let Some(first) = rest.chars().next() {
        let ends_word = |letter: char| letter.is_whitespace() || "{}[],:\"'".contains(letter);
        if let Some((_, end)) = [("//", "\n"), ("/*", "*/")].iter().find(|(start, _)| rest.starts_with(start))
        {
            rest = rest[2..].split_once(end).ok_or(Unrepairable::CutOff)?.1;
            bare.push(' ');
            continue;
        }
        let length = match first {
            '"' | '\'' => quoted_length(rest, first).ok_or(Unrepairable::CutOff)?,
            _ if ends_word(first) => first.len_utf8(),
            _ => rest.find(ends_word).unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        bare.push_str(token);
        match first {
            '{' | '[' if closers.len() == MAX_DEPTH => return Err(Unrepairable::Invalid),
            '{' => closers.push('}'),
            '[' => closers.push(']'),
            '}' | ']' if closers.pop() != Some(first) => return Err(Unrepairable::Invalid),
            '}' | ']' if closers.is_empty() => return Ok((bare, atoms, rest)),
            _ if matches!(first, '"' | '\'') || !ends_word(first) => atoms.push(token),
            _ => {}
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

fn is_made_of<'a>(value: &Value, atoms: &mut impl Iterator<Item = &'a str>) -> bool {
    match value {
        Value::Array(items) => items.iter().all(|item| is_made_of(item, atoms)),
        Value::Object(fields) => fields.iter().all(|(key, field)| {
            atoms.next().is_some_and(|atom| atom == key || meaning(atom).is_some_and(|meant| meant == *key))
                && is_made_of(field, atoms)
        }),
        scalar => atoms.next().and_then(meaning).as_ref() == Some(scalar),
    }
}

/// What one token stands for, if that is beyond doubt.
fn meaning(atom: &str) -> Option<Value> {
    let strict = match atom {
        "True" => "true".into(),
        "False" => "false".into(),
        "None" => "null".into(),
        _ if atom.starts_with(['"', '\'']) => double_quoted(&atom[1..atom.len() - 1]),
        _ => return Some(serde_json::from_str(atom).unwrap_or_else(|_| atom.into())),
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
        for text in
            ["", "no", "{\"a\": }", "[1, ...]", "{\"a\": NaN,}", "{\"a\": 1} {\"a\": 2}", "[1}", &deep]
        {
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
        fn a_repair_gives_what_was_meant_or_nothing(value in objects()) {
            prop_assert_eq!(&repair(&format!("```json\n{value:#}\n```")).unwrap().value, &value);
            let text = value.to_string();
            if let Ok(repaired) = repair(&format!("{},}}", &text[..text.len() - 1])) {
                prop_assert_eq!(repaired.value, value);
            }
        }

        #[test]
        fn no_text_makes_it_panic(text in "[{\\[][a1e.\\-包“\"'\\\\u,:{}\\[\\]/*#+( \n]{0,24}[}\\]]") {
            _ = repair(&text);
        }
    }
}
