//! Drops items of a long list from a file's text, so that the rest is quick to parse.

/// `text` with only those items of the top-level list `key` that `keeps` accepts.
///
/// It goes by indentation alone, so the caller must not trust the result to be valid, or to be all that it wanted.
pub fn skim(text: &str, key: &str, keeps: impl Fn(&str) -> bool) -> String {
    let mut kept = String::new();
    // The indentation of the list's dashes is unknown until its first item.
    let (mut is_in_list, mut dashes) = (false, None);
    let (mut item, mut at) = (None, 0);
    for line in text.split_inclusive('\n').chain(["\0"]) {
        let words = line.trim_start_matches(' ');
        let indent = line.len() - words.len();
        let starts_item = is_in_list && words.starts_with("- ") && *dashes.get_or_insert(indent) == indent;
        let starts_key = indent == 0 && !starts_item && !words.starts_with(['#', '\n']);
        if starts_item || starts_key {
            kept.extend(item.map(|start| &text[start..at]).filter(|item| keeps(item)));
            item = starts_item.then_some(at);
        }
        if starts_key {
            is_in_list = words.strip_prefix(key).is_some_and(|rest| rest.starts_with(':'));
        }
        if item.is_none() && at < text.len() {
            kept += line;
        }
        at += line.len();
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::skim;

    #[test]
    fn only_whole_items_of_that_list_go() {
        let text =
            "tools:\n- a\ncases: # all\n- name: a\n  turns:\n  - b\n\n# note\n- { name: c }\n- d\nmask:\n- a";
        let kept = skim(text, "cases", |item| item.contains('b'));
        assert_eq!(kept, "tools:\n- a\ncases: # all\n- name: a\n  turns:\n  - b\n\n# note\nmask:\n- a");
        assert_eq!(skim("cases:\n  - a\n  - b", "cases", |item| item.contains('b')), "cases:\n  - b");
        assert_eq!(skim("cases: [a, b]\n", "cases", |_| false), "cases: [a, b]\n");
    }
}
