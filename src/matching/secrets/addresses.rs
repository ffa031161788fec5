//! Finds the credentials in a setting that says where to connect.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;

use super::names::{can_be_secret, is_scrambled, is_secret, is_stand_in};
use super::shapes::{url_passwords, webhook_tokens};

/// The credentials in a URL or a connection string, as the program that reads it gets them. `name` is
/// that of the setting which holds it.
pub(super) fn in_address(name: &str, address: &str) -> Vec<String> {
    // A whole value may have any sign in its password, no scheme, or a token in place of a login.
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"^(?:[[:word:]+.-]+://)?(?:[[:word:].%-]*:([!-~&&[^/]][!-~]*)|([[:word:]]+))@[[:word:]\[]",
        )
        .expect("the pattern is valid")
    });
    // Every run looks at every variable, and few need the pattern compiled.
    let found = address.contains('@').then(|| LOGIN.captures(address)).flatten();
    let login = found.and_then(|found| match found.get(1) {
        Some(password) => Some(password.as_str()).filter(|password| {
            let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
            !is_port && !address.starts_with("mailto:") && !is_stand_in(password) && can_be_secret(password)
        }),
        None => Some(found.get(2)?.as_str()).filter(|token| address.contains("://") && is_scrambled(token)),
    });
    let passwords = url_passwords(address).map(|range| &address[range]);
    let passwords = passwords.filter(move |password| Some(*password) != login).chain(login);
    let fields = address.split(['?', '&', ';', ' ', ',']).filter_map(|field| field.split_once('='));
    let fields = fields.filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value);
    let hooks = webhook_tokens(address, has_word(name, &["hook"])).map(|range| &address[range]);
    let all = passwords.chain(fields).chain(hooks).chain(oracle_password(name, address));
    all.map(|value| percent_decode_str(value).decode_utf8_lossy().into_owned()).collect()
}

fn has_word(name: &str, words: &[&str]) -> bool {
    let name = name.to_ascii_lowercase();
    words.iter().any(|word| name.contains(word))
}

/// The password in `user/password@database`. An image or a model is written so too: `team/app@v2`.
fn oracle_password<'a>(name: &str, address: &'a str) -> Option<&'a str> {
    let (user, password) = address.rsplit_once('@')?.0.split_once('/')?;
    let is_oracle = user.starts_with("jdbc:oracle:");
    let is_word = |text: &str| text.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    let is_login = !password.contains([' ', '/']) && (is_oracle || !user.is_empty() && is_word(user));
    let is_database = is_oracle || has_word(name, &["oracle", "dsn", "conn", "db", "database"]);
    let is_password = is_database || is_scrambled(password) && !password.contains(['-', '.']);
    (is_login && is_password && !is_stand_in(password)).then(|| password.trim_matches('"'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_string_gives_up_its_password_in_any_form() {
        let forms = [
            ("Uid=a;Pwd=Hq7x2Lm9Vb4n;", "Hq7x2Lm9Vb4n"),
            ("postgres://app:Hq7x/2L?m9,V@db/shop", "Hq7x/2L?m9,V"),
            ("app:Hq7x2Lm9Vb4n@tcp(db)/shop", "Hq7x2Lm9Vb4n"),
            ("https://Hq7x2Lm9Vb4n@git.example/a", "Hq7x2Lm9Vb4n"),
            ("cache:6380,password=Hq7x2Lm9Vb4n,ssl=True", "Hq7x2Lm9Vb4n"),
        ];
        for (address, password) in forms {
            assert_eq!(in_address("SHOP", address), [password]);
        }
        for plain in
            ["postgres://user:password@localhost/db", "registry.example:443/team/app@sha256:0a1b2c3d"]
        {
            assert_eq!(in_address("SHOP", plain), [""; 0], "{plain}");
        }
    }
}
