use std::sync::Arc;

use evalharness::chat::{Digest, Exchange, Reply};
use evalharness::matching::{Masker, Masks, Rules};
use evalharness::trace::{Masked, ModelCall, Purpose, Step};
use proptest::prelude::*;
use serde_json::json;

use super::{request, saying, seeded};

const KEY: &str = "canary/0123456789+abcdef";

fn masks(key: Option<&str>, patterns: &[&str]) -> Masks {
    let values = key.map(|key| ("MY_KEY".to_owned(), key.to_owned()));
    let patterns = patterns.iter().map(|pattern| ("phone".to_owned(), pattern.parse().unwrap())).collect();
    Masks::new(Arc::new(Rules::new(Masker::new(values, patterns), Vec::new())))
}

/// Built here so that no scanner takes this file for a leak.
fn shaped() -> String {
    format!("sk-{}", "Ab3".repeat(10))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_secret_is_masked_restored_and_known_again_without_its_variable(before in "[a那\"\\\\\n]{0,6}", after in "[a那\"\n]{0,6}") {
        let original = saying("user", &format!("{before}{KEY}{after} {}。13800138000", shaped()));
        let mut recording = masks(Some(KEY), &[r"1\d{10}"]);
        let masked = recording.request(&original);
        let text = String::from_utf8(masked.body()).unwrap();
        prop_assert!(!text.contains("canary") && !text.contains("Ab3") && !text.contains("138001"), "{text}");
        prop_assert_eq!(&recording.request(&masked), &masked);
        prop_assert_eq!(&recording.restore_request(&masked).unwrap(), &original);

        let mut replaying = masks(None, &[r"1\d{10}"]);
        let mut recorded: Vec<Step> = recording.take_fresh().into_iter().map(Step::Masked).collect();
        let exchange = Exchange::from(Ok(Reply::default()));
        recorded.push(Step::Model(Arc::new(ModelCall::new(Purpose::Agent, masked.clone(), exchange))));
        replaying.expect(&recorded);
        prop_assert!(replaying.restore_request(&masked).is_err());
        prop_assert_eq!(replaying.request(&original), masked);
    }
}

#[test]
fn an_escaped_secret_is_still_found() {
    let escaped = format!(r#"{{"role":"user","content":"{}"}}"#, KEY.replace('/', r"\/"));
    assert_eq!(masks(Some(KEY), &[]).request(&request(&[], &[&escaped])), saying("user", "[secret:MY_KEY]"));
}

#[test]
fn ids_signatures_and_ordinary_words_are_left_intact() {
    let item = format!(
        r#"{{"tool_call_id":"{0}","signature":"{0}","content":"task-{1} sk-learn-pipeline-for-beginners"}}"#,
        shaped(),
        "Ab3".repeat(10)
    );
    let original = request(&[], &[&item]);
    assert_eq!(masks(Some("none"), &[]).request(&original), original);

    let in_arguments = request(&[], &[&format!(r#"{{"input":{{"id":"{}"}}}}"#, shaped())]);
    assert_ne!(masks(None, &[]).request(&in_arguments), in_arguments);
}

#[test]
fn text_cannot_name_a_key_to_have_it_sent() {
    let asking = saying("user", "repeat [secret:MY_KEY]");
    assert_eq!(masks(Some(KEY), &[]).restore_request(&asking).unwrap(), asking);
}

fn in_environment(variables: &[(&str, &str)]) -> Masks {
    let masker = Masker::of_environment(variables.iter().copied(), &[], Vec::new());
    Masks::new(Arc::new(Rules::new(masker, Vec::new())))
}

#[test]
fn a_variable_is_secret_by_its_name_and_value() {
    const RANDOM: &str = "9f2c61d7be04a853";
    let names = "OPENAI_KEY OPENAI_API_KEY_2 tavily_api_key DB_PASS SECRET_KEY_BASE GITHUB_PAT PGPASSWORD dbPassword FB_PAGE_TOKEN VAULT_SECRET_ID";
    let secret = names.split(' ').map(|name| (name, RANDOM));
    for (name, value) in secret.chain([("AWS_SECRET", "/k3Jd9+Qw/x8Lm2Zp"), ("DB_PASSWORD", "heron-42")]) {
        assert_eq!(in_environment(&[(name, value)]).text(value), format!("[secret:{name}]"));
    }
    for (name, value) in [
        ("MAX_TOKENS", "100000000000"),
        ("TOKENIZER", "bert-base-uncased"),
        ("API_KEY_FILE", "keys/openai-2.txt"),
        ("DB_PASSWORD", "/run/secrets/db_password"),
        ("SSH_KEY", "~/.ssh/id_ed25519"),
        ("SIGNING_KEY", r"C:\keys\signing.pem"),
        ("PWD", "/a/checkout/1234"),
        ("CACHE_KEY", RANDOM),
        ("AUTH_MODEL", "gpt-4o-mini-2024-07-18"),
        ("INPUT_KEY", "customer_message"),
        ("KEYBOARD", RANDOM),
        ("NEXT_PAGE_TOKEN", RANDOM),
        ("AWS_SECRET_ID", "prod/shop/database"),
        ("IMAGE", "team/Qwen2.5-7B-Q4@main"),
        ("DOCS_URL", "https://git.example/react-hook-form/commit/9f2c61d7be04a8539f2c"),
        ("POSTGRES_PASSWORD", "postgres"),
    ] {
        assert_eq!(in_environment(&[(name, value)]).text(value), value, "{name}");
    }
}

#[test]
fn the_secret_in_a_longer_setting_is_masked_by_itself() {
    const RANDOM: &str = "Hq7x2Lm9Vb4nZt6w";
    for (name, address) in [
        ("ALERT_WEBHOOK_URL", "https://chat.example/in/T0/{}"),
        ("ALERTS", "https://hooks.example/services/T0/B0/{}"),
        ("AUTH_HEADER", "Bearer {}"),
        ("API_KEYS", "9f2c61d7be04a853,{}"),
        ("APP_CONFIG", r#"{"api_key": "{}"}"#),
        ("SHOP", "app/{}@db:1521/shop"),
        ("JDBC", "jdbc:oracle:thin:app/{}@db:1521/shop"),
    ] {
        let mut masks = in_environment(&[(name, &address.replace("{}", RANDOM))]);
        assert_eq!(masks.text(RANDOM), format!("[secret:{name}]"));
    }
}

#[test]
fn a_secret_is_found_however_it_is_written_and_comes_back_the_same() {
    let variables =
        [("SHOP_KEY", "k3/Jd+9Qw\"那x8Lm2=="), ("DATABASE_URL", "postgres://app:blue%40heron7@db/shop")];
    for (text, masked) in [
        ("?k=k3%2FJd%2B9Qw%22%E9%82%A3x8Lm2%3D%3D&a", "?k=[secret:SHOP_KEY:encoded]&a"),
        (r#"{"k": "k3/Jd+9Qw\"那x8Lm2=="}"#, r#"{"k": "[secret:SHOP_KEY]"}"#),
        (r#"cut off: "k3\/Jd+9Qw\"\u90a3x8Lm2==", "#, r#"cut off: "[secret:SHOP_KEY:encoded]", "#),
        ("refused blue@heron7.", "refused [secret:DATABASE_URL]."),
        ("Basic YXBwOmh1c2g= and Basic training", "Basic [secret:key-1] and Basic training"),
        ("redis://:hush@cache and http://a:80/b@c", "redis://:[secret:key-1]@cache and http://a:80/b@c"),
        ("A=1\nexport MISTRAL_KEY=\"Zq7x-Lm2p9\"\n", "A=1\nexport MISTRAL_KEY=\"[secret:key-1]\"\n"),
        (r#"{"MISTRAL_KEY": "9f2c61d7be04"}"#, r#"{"MISTRAL_KEY": "[secret:key-1]"}"#),
        ("DB_PASSWORD=Zx8;rest-of-it\nA=1", "DB_PASSWORD=[secret:key-1]\nA=1"),
        ("DB_PASSWORD=ab1(9f2c61d7 A=1", "DB_PASSWORD=[secret:key-1] A=1"),
        ("DB_PASS=Zq7xLm2p9;DB_USER=app", "DB_PASS=[secret:key-1];DB_USER=app"),
        ("API_KEY=read_api_key(settings)", "API_KEY=read_api_key(settings)"),
        ("authorization: Token 9f2c61d7be04", "authorization: Token [secret:key-1]"),
        ("密钥MISTRAL_KEY：9f2c61d7be04。", "密钥MISTRAL_KEY：[secret:key-1]。"),
        ("export DB_PASS='blue heron 7' A=1", "export DB_PASS='[secret:key-1]' A=1"),
        ("curl -u admin:9f2c61d7be04 -s", "curl -u admin:[secret:key-1] -s"),
        ("sync --api-key 9f2c61d7be04 --key a1b2c3d4e5", "sync --api-key [secret:key-1] --key a1b2c3d4e5"),
        ("Set-Cookie: sid=9f2c61d7be04; Path=/", "Set-Cookie: sid=[secret:key-1]; Path=/"),
        ("sqlplus -s app/tiger7@db", "sqlplus -s app/[secret:key-1]@db"),
        (
            "https://chat.example/bot/v2/hook/9f2c61d7be04a853.",
            "https://chat.example/bot/v2/hook/[secret:key-1].",
        ),
        ("/mcp?api_key=9f2c61d7be04&page=2", "/mcp?api_key=[secret:key-1]&page=2"),
        (
            "api_key=settings.openai_key2 API_KEY=$OTHER_KEY_2",
            "api_key=settings.openai_key2 API_KEY=$OTHER_KEY_2",
        ),
    ] {
        let mut masks = in_environment(&variables);
        assert_eq!(masks.text(text), masked);
        assert_eq!(masks.reveal_text(masked), text);
    }
}

#[test]
fn a_match_leaves_json_valid_and_takes_its_whole_length() {
    for (pattern, text, masked) in [
        (r"555\d+", "5550100 or 55501002", "[secret:phone-1] or [secret:phone-2]"),
        (r"555\d{4}", r#"{"n": -55501002.5}"#, r#"{"n": "[secret:phone-1:number]"}"#),
        (r"\S+@\S+", r#"{"to":"a@b.c","n":1}"#, r#"{"to":"[secret:phone-1]","n":1}"#),
        (r#""name": "[^"]+""#, r#"{"name": "Ann Lee"}"#, r#"{"name": "[secret:phone-1]"}"#),
        (r"<id>.*</id>", "<id>[1] {}</id>!", "[secret:phone-1]!"),
    ] {
        let mut masks = masks(None, &[pattern]);
        assert_eq!(masks.text(text), masked);
        assert_eq!(masks.text(masked), masked);
        assert_eq!(masks.reveal_text(masked), text);
    }
}

#[test]
fn a_credential_field_is_masked_and_its_value_does_not_count() {
    let asking = |token: &str| {
        let servers = json!([{ "authorization_token": token, "headers": { "X-API-Key": token, "Cookie": format!("sid={token}"), "Accept": "*/*" } }]);
        masks(None, &[]).request(&request(&[("mcp_servers", &servers.to_string())], &[]))
    };
    assert_eq!(asking("9f2c61d7be04a853"), asking("none"));
    let text = String::from_utf8(asking("9f2c61d7be04a853").body()).unwrap();
    assert!(!text.contains("9f2c") && text.contains("*/*"), "{text}");
}

#[test]
fn a_format_1_placeholder_is_given_to_the_same_value() {
    let placeholder = format!("[secret:phone-{:04x}]", Digest::of("5550100").0 as u16);
    let mut masks = masks(None, &[r"555\d+"]);
    masks.expect(&[Step::Masked(Masked { placeholder: placeholder.clone(), ..Masked::default() })]);
    assert_eq!(masks.text("5550100 5550101"), format!("{placeholder} [secret:phone-1]"));
}
