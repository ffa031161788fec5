//! Reads a command's arguments as settings, so that the secrets among them are known by their names.

use super::names::is_scrambled;

/// These take any word after `-p` for a password. Elsewhere it is as often a port or a path.
const TAKE_PASSWORD: &[&str] = &["mysql", "mariadb", "sshpass", "mongo", "7z"];

/// Finds `--token=x`, `--token x`, `TOKEN=x`, `X-Key: x`, `-u user:x`, `-px` and addresses, also in the
/// script of an `sh -c`.
pub fn in_arguments(argv: &[String]) -> Vec<(&str, &str)> {
    let mut settings = in_words(&argv.iter().map(String::as_str).collect::<Vec<_>>());
    for script in argv.iter().filter(|argument| argument.contains(char::is_whitespace)) {
        // What a script expands or calls is not the value itself.
        let is_literal = |(_, value): &(&str, &str)| !value.contains(['$', '`', '(', '[']);
        settings.extend(in_words(&shell_words(script)).into_iter().filter(is_literal));
    }
    settings
}

fn in_words<'a>(words: &[&'a str]) -> Vec<(&'a str, &'a str)> {
    let takes_password = words.iter().any(|word| {
        let program = word.rsplit('/').next().unwrap_or_default();
        TAKE_PASSWORD.iter().any(|known| program.starts_with(known))
    });
    let flagged = words.windows(2).filter(|pair| pair[0].starts_with('-') && !pair[1].starts_with('-'));
    let joined = words.iter().filter_map(|word| word.split_at_checked(2));
    let joined = joined.filter(|(flag, _)| ["-p", "-u"].contains(flag));
    let labelled = words.iter().filter_map(|word| {
        let header = word.split_once(": ").and_then(|(name, rest)| Some((name, rest.rsplit(' ').next()?)));
        header.or_else(|| word.split_once('=')).filter(|(name, _)| !name.contains([' ', '/']))
    });
    let named = flagged.map(|pair| (pair[0], pair[1])).chain(joined).chain(labelled).map(|(name, value)| {
        let value = unquoted(value);
        match (name, value.split_once(':')) {
            ("-u" | "-U" | "-a" | "--user" | "--proxy-user" | "--auth", Some((_, password)))
                if !password.starts_with("//") =>
            {
                ("password", password)
            }
            ("-p", _) if takes_password || is_scrambled(value) && !value.contains(['/', '=', ':']) => {
                ("password", value)
            }
            _ => (name.trim_start_matches('-'), value),
        }
    });
    named.chain(words.iter().map(|word| ("argument", *word))).collect()
}

/// Splits where a shell would. A word that is wholly in quotes loses them.
fn shell_words(script: &str) -> Vec<&str> {
    let mut open = None;
    let words = script.split(|letter: char| {
        match open {
            Some(quote) if letter == quote => open = None,
            None if matches!(letter, '"' | '\'') => open = Some(letter),
            _ => {}
        }
        open.is_none() && (letter.is_whitespace() || ";|&".contains(letter))
    });
    words.filter(|word| !word.is_empty()).map(unquoted).collect()
}

fn unquoted(word: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(word)
}
