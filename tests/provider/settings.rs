use evalharness::chat::{Model, Price, Prices, Protocol, Rates, Reply, Usage};
use evalharness::upstream::{Endpoints, Environment, HttpProvider, Quote, quote};

#[test]
fn addresses_are_taken_in_the_form_of_each_sdk() {
    for (provider, variable, base, path, expected) in [
        ("openai", "UNUSED", "", "/chat/completions", "https://api.openai.com/v1/chat/completions"),
        ("openai-responses", "OPENAI_BASE_URL", "http://h/v1/", "/responses", "http://h/v1/responses"),
        (
            "anthropic",
            "ANTHROPIC_BASE_URL",
            "http://h/v1",
            "/v1/messages?beta=true",
            "http://h/v1/messages?beta=true",
        ),
        ("groq", "GROQ_BASE_URL", "http://h", "/chat/completions", "http://h/openai/v1/chat/completions"),
        (
            "azure",
            "AZURE_OPENAI_ENDPOINT",
            "http://h",
            "/openai/deployments/d/x",
            "http://h/openai/deployments/d/x",
        ),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "http://h", "//other/x", "http://h/other/x"),
    ] {
        let url = Endpoints::default()
            .get(provider)
            .unwrap()
            .url(&Environment::from_iter([(variable, base)]), path);
        assert_eq!(url.unwrap().as_str(), expected);
    }
}

#[test]
fn mistakes_say_what_to_write() {
    let endpoints = Endpoints::default();
    assert!(endpoints.model("claude-x").unwrap_err().ends_with("as in `anthropic/claude-x`"));
    assert!(endpoints.model("opnai/x").unwrap_err().ends_with("did you mean `openai`?"));
    let provider = HttpProvider::new(endpoints.clone(), Environment::default());
    let check =
        |written| provider.check(&endpoints.model(written).unwrap()).map_err(|failure| failure.message);
    assert_eq!(
        check("kimi/x").unwrap_err(),
        "kimi: no API key; set MOONSHOT_API_KEY, or load it with --env-file"
    );
    assert_eq!(check("ollama/x"), Ok(()));
}

#[test]
fn an_env_file_sits_beneath_the_process_and_is_never_quoted() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut environment = Environment::from_iter([("A", "process")]);
    std::fs::write(&file, "\u{feff}export B=\"two words\"\r\n\r\n# note\rE=5\rA=file\r\n").unwrap();
    environment.load_file(file.path()).unwrap();
    assert_eq!((environment.get("A"), environment.get("B")), (Some("process"), Some("two words")));
    assert_eq!(format!("{environment:?}"), r#"{"A", "B", "E"}"#);

    std::fs::write(&file, "C=1\nhush hush\n").unwrap();
    let message = environment.load_file(file.path()).unwrap_err().to_string();
    assert!(message.contains(":2: expected NAME=value") && !message.contains("hush"), "{message}");
    assert_eq!(environment.get("C"), None);
}

#[test]
fn an_env_file_keeps_each_value_whole_or_names_the_line() {
    let read = |text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("HOST=shop\n\n{text}\n")).unwrap();
        let mut environment = Environment::default();
        let loaded = environment.load_file(file.path()).map_err(|error| error.to_string());
        loaded.map(|()| environment.get("A").unwrap().to_owned())
    };
    for (line, value) in [
        ("A=abc$def", "abc$def"),
        ("A=\"abc$def$\"", "abc$def$"),
        (r"A=C:\Program Files\new # a folder", r"C:\Program Files\new"),
        (r#"A="C:\new\""#, r"C:\new\"),
        ("A = a#b=c", "a#b=c"),
        ("A=${HOST}/$HOST/${PORT:-80}", "shop/shop/80"),
        ("A='${HOST}\\n'", "${HOST}\\n"),
        ("A=\"one\ntwo\\n\\\"\\$HOST\"", "one\ntwo\n\"$HOST"),
    ] {
        assert_eq!(read(line).as_deref(), Ok(value));
    }
    for (line, cause) in [
        ("A=\"hush", "never closed"),
        ("A='hush' hush", "after the value"),
        ("A=a${hush}", "is not set"),
        ("A hush=1", "NAME=value"),
    ] {
        let message = read(line).unwrap_err();
        assert!(
            message.contains(":3: ") && message.contains(cause) && !message.contains("hush"),
            "{message}"
        );
    }
}

fn priced(provider: &str, name: &str, reply: &Reply, prices: &Prices) -> Quote {
    quote(&Model::new(provider, name, Protocol::OpenaiChat), reply, prices, 1_790_000_000_000)
}

#[test]
fn own_prices_come_before_the_charge_and_the_charge_before_the_catalogue() {
    let usage = Usage { input: 2000, cache_read: 1000, output: 100, reasoning: 40, ..Usage::default() };
    let mut reply = Reply { usage: Some(usage), ..Reply::default() };
    let mut prices = Prices::default();
    let rates = Rates { input: 0.15, output: 0.6, cache_read: Some(0.075), ..Rates::default() };
    assert_eq!(
        priced("openai", "gpt-4o-mini", &reply, &prices),
        Quote { rates: Some(rates), cost: Some(0.000285.into()) }
    );
    for provider in ["ollama", "my-openai"] {
        assert_eq!(priced(provider, "gpt-4o-mini", &reply, &prices), Quote::default());
    }
    assert_eq!(
        priced("openai", "gpt-4o-mini", &Reply::default(), &prices),
        Quote { rates: Some(rates), cost: None }
    );
    reply.billed = Some(1.0.into());
    assert_eq!(priced("openai", "gpt-4o-mini", &reply, &prices).cost, reply.billed);
    prices.0.insert("gpt-4o-mini".into(), Price::default());
    assert_eq!(priced("openai", "gpt-4o-mini", &reply, &prices).cost, Some(0.0.into()));
}

#[test]
fn tiers_long_cache_writes_and_searches_are_priced_for_the_reported_version() {
    let usage = Usage { input: 1_000_000, cache_write: 1_000_000, ..Usage::default() };
    let mut reply = Reply { usage: Some(usage), model: Some("claude-sonnet-4-5".into()), ..Reply::default() };
    (reply.surcharges.cache_write_1h, reply.surcharges.web_searches) = (1_000_000, 2);
    let quote = priced("anthropic", "alias", &reply, &Prices::default());
    assert_eq!((quote.rates.unwrap().input, quote.cost), (6.0, Some(12.02.into())));
}

#[test]
fn qwen_and_doubao_have_list_prices_by_size_and_for_reasoning() {
    let cost = |provider, name, input, reasoning| {
        let usage = Usage { input, output: 1000, reasoning, ..Usage::default() };
        priced(provider, name, &Reply { usage: Some(usage), ..Reply::default() }, &Prices::default()).cost
    };
    assert_eq!(cost("qwen", "qwen-plus", 256_000, 0), Some(0.091188.into()));
    assert_eq!(cost("qwen", "qwen-plus", 300_000, 0), Some(0.213581.into()));
    assert_eq!(cost("qwen", "qwen-plus", 1000, 500), Some(0.000832.into()));
    assert_eq!(cost("doubao", "doubao-seed-2-0-pro-260215", 1000, 0), Some(0.00276.into()));
    assert_eq!(
        (cost("qwen", "qwen-unheard-of", 1000, 0), cost("ollama", "qwen-plus", 1000, 0)),
        (None, None)
    );
}
