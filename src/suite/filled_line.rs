//! Lines of a user's file that a program fills in, as an f-string or a Jinja template is.

use std::sync::LazyLock;

use regex::Regex;

use crate::matching::Edit;

/// `{{ name }}`, `{name}` or `${name}`.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\{\{[\w.|\[\]()'" ]+\}\}|\$?\{\w[\w.:!\[\]()'"]*\}"#).expect("it is a valid pattern")
});
/// Where, within a line of code, a line or a sentence of a prompt may begin or end.
static BREAK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\\n|["'`.!?。！？；]"#).expect("it is a valid pattern"));
const MOST_BREAKS: usize = 64;

/// The text around the line's fields. A line with none gives nothing.
pub(super) fn fixed_parts(line: &str) -> impl Iterator<Item = &str> {
    FIELD.is_match(line).then(|| FIELD.split(line)).into_iter().flatten()
}

/// The edit with `line`'s fields in place of one case's values. `None` unless that line gives its text.
pub(super) fn as_written(edit: &Edit, line: &str) -> Option<Edit> {
    if line.contains(&edit.new) {
        return None;
    }
    let breaks = BREAK.find_iter(line).take(MOST_BREAKS).flat_map(|found| [found.start(), found.end()]);
    let places: Vec<_> = [0].into_iter().chain(breaks).chain([line.len()]).collect();
    let spans = places.iter().flat_map(|start| places.iter().filter_map(|end| line.get(*start..*end)));
    let fits = spans.map(str::trim).filter_map(|template| Some((template, values(template, &edit.new)?)));
    let fixed_len = |template: &str| fixed_parts(template).map(str::len).sum::<usize>();
    let (template, values) = fits
        .max_by_key(|(template, _)| fixed_len(template))
        .filter(|(template, _)| fixed_len(template) > 0)?;

    let (mut old, mut rest) = (String::new(), &*edit.old);
    for (field, value) in FIELD.find_iter(template).zip(values).filter(|_| !edit.old.is_empty()) {
        let is_word = |beside: Option<char>| beside.is_some_and(|c| c.is_ascii_alphanumeric());
        let (at, _) = rest.match_indices(value).find(|(at, _)| {
            !is_word(rest[..*at].chars().next_back()) && !is_word(rest[at + value.len()..].chars().next())
        })?;
        old.extend([&rest[..at], field.as_str()]);
        rest = &rest[at + value.len()..];
    }
    Some(Edit { target: edit.target.clone(), old: old + rest, new: template.into() })
}

/// What `text` has for each field of `template`. None of them is empty.
fn values<'a>(template: &str, text: &'a str) -> Option<Vec<&'a str>> {
    let parts: Vec<_> = fixed_parts(template).collect();
    let [first, middle @ .., last] = &parts[..] else { return None };
    let (mut values, mut rest) = (Vec::new(), text.strip_prefix(first)?.strip_suffix(last)?);
    for part in middle {
        let (value, after) = rest.split_once(part)?;
        values.push(value);
        rest = after;
    }
    values.push(rest);
    (!values.contains(&"")).then_some(values)
}
