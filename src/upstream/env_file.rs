//! Reads a `.env` file.

use std::collections::BTreeMap;

/// What is wrong, and on which line, from 1. It never quotes a value.
pub(super) struct Problem {
    pub line: usize,
    pub cause: String,
}

/// Each name with its value. `set` gives the variables that `${NAME}` finds before the file's own.
pub(super) fn parse<'a>(
    text: &str,
    set: impl Fn(&str) -> Option<&'a str>,
) -> Result<BTreeMap<String, String>, Problem> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let (mut entries, mut rest) = (BTreeMap::<String, String>::new(), text.trim_start());
    while !rest.is_empty() {
        let start = text.len() - rest.len();
        if rest.starts_with('#') {
            rest = split_line(rest).1;
        } else {
            let lookup = |name: &str| set(name).or(entries.get(name).map(String::as_str)).map(str::to_owned);
            let line = || text[..start].matches('\n').count() + 1;
            let (name, value, after) =
                entry(rest, &lookup).map_err(|cause| Problem { line: line(), cause })?;
            entries.insert(name.to_owned(), value);
            rest = after;
        }
        rest = rest.trim_start();
    }
    Ok(entries)
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

fn is_blank(letter: char) -> bool {
    letter.is_whitespace() && letter != '\n'
}

/// The name and value at the start of `text`, and the lines after them.
fn entry<'t>(text: &'t str, lookup: Lookup<'_>) -> Result<(&'t str, String, &'t str), String> {
    let (name, _) = split_line(text).0.split_once('=').ok_or("expected NAME=value")?;
    let written = &text[name.len() + 1..];
    let name = name.trim_end();
    let name =
        name.strip_prefix("export").filter(|rest| rest.starts_with(is_blank)).unwrap_or(name).trim_start();
    if name.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || "_.-".contains(letter)) {
        return Err("expected NAME=value, with only letters, digits and `_` in the name".into());
    }
    let value = written.trim_start_matches(is_blank);
    let Some(quote) = value.chars().next().filter(|first| "\"'".contains(*first)) else {
        if value.starts_with(['“', '‘', '”']) {
            return Err("the value starts with a curly quote; use \" or '".into());
        }
        let (line, after) = split_line(written);
        let comment = line.match_indices('#').find(|(at, _)| line[..*at].ends_with(is_blank));
        return Ok((
            name,
            expand(line[..comment.map_or(line.len(), |(at, _)| at)].trim(), false, lookup)?,
            after,
        ));
    };
    let inside = &value[1..];
    // In "C:\new\tools" no backslash is an escape.
    let is_windows_path = matches!(inside.as_bytes(), [drive, b':', b'\\', next, ..] if drive.is_ascii_alphabetic() && *next != b'\\');
    let has_escapes = quote == '"' && !is_windows_path;
    let mut is_escaped = false;
    let end = inside.find(|letter| {
        let ends = letter == quote && !is_escaped;
        is_escaped = has_escapes && letter == '\\' && !is_escaped;
        ends
    });
    let end = end.ok_or("the quote that opens this value is never closed")?;
    let (trailing, after) = split_line(&inside[end + 1..]);
    if !matches!(trailing.trim_start().chars().next(), None | Some('#')) {
        return Err("there is text after the value's closing quote".into());
    }
    let value =
        if quote == '"' { expand(&inside[..end], has_escapes, lookup)? } else { inside[..end].to_owned() };
    Ok((name, value, after))
}

fn expand(mut rest: &str, has_escapes: bool, lookup: Lookup<'_>) -> Result<String, String> {
    let mut value = String::new();
    while let Some(at) = rest.find(['$', '\\']) {
        value += &rest[..at];
        let (sign, after) = rest[at..].split_at(1);
        let (text, len) = match (sign, after.chars().next()) {
            ("$", _) => reference(after, lookup)?.unwrap_or(("$".into(), 0)),
            (_, Some('n')) if has_escapes => ("\n".into(), 1),
            (_, Some(same @ ('\\' | '"' | '\'' | '$'))) if has_escapes => (same.into(), 1),
            _ => ("\\".into(), 0),
        };
        value += &text;
        rest = &after[len..];
    }
    Ok(value + rest)
}

/// The value of the variable that the text after a `$` names, and the length of that text.
fn reference(after: &str, lookup: Lookup<'_>) -> Result<Option<(String, usize)>, String> {
    let name_len =
        |text: &str| text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count();
    let Some(braced) = after.strip_prefix('{') else {
        // A password may hold a `$`, so a bare name counts only if it is plainly a variable's.
        let name = &after[..name_len(after)];
        let is_plain = name.len() > 1 && !name.contains(|letter: char| letter.is_ascii_lowercase());
        return Ok(lookup(name).filter(|_| is_plain).map(|value| (value, name.len())));
    };
    let literal = "put the value in single quotes to keep it as it is";
    let (inside, _) = braced.split_once('}').ok_or_else(|| format!("a `${{` is never closed; {literal}"))?;
    let (name, default) =
        inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
    let value =
        lookup(name).filter(|value| !value.is_empty() || default.is_none()).or(default.map(str::to_owned));
    let unset =
        || format!("the variable in `${{…}}` is not set; write `${{NAME:-}}` to allow that, or {literal}");
    Ok(Some((value.ok_or_else(unset)?, inside.len() + 2)))
}
