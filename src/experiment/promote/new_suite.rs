//! The text of a new suite: the incident's model, prompt and tools, without its case.

use serde_json::{Map, Value, json};

use super::case::declaration;
use super::case_source::CaseSource;
use crate::chat::{Json, Model, Price, ToolSchema};
use crate::matching::meaning::counted_params;
use crate::runtime::Budget;
use crate::suite::Suite;
use crate::trace::{Ending, Purpose};
use crate::upstream::{Endpoint, Endpoints};
use crate::yaml::Layout;

/// Stands in for an address that the trace does not hold.
const SOME_ADDRESS: &str = "http://127.0.0.1:8080/v1";
/// Fields that a loop writes itself.
const RESERVED_PARAMS: &[&str] = &["messages", "system"];

pub(super) struct NewSuite {
    /// It ends in `cases:`.
    pub text: String,
    pub tools: Vec<ToolSchema>,
    pub warnings: Vec<String>,
}

/// `source` is the suite that recorded the trace. Only it can supply an address or a key's name.
pub(super) fn describe(
    observed: &CaseSource,
    is_rebuilt: bool,
    typed: Option<&str>,
    source: Option<&Suite>,
) -> Result<NewSuite, String> {
    let built_in = Endpoints::default();
    let endpoints = source.map_or(&built_in, |suite| &suite.endpoints);
    let mut warnings = Vec::new();
    let (model, endpoint) = match typed {
        Some(written) => {
            let model = endpoints.model(written).map_err(|why| format!("--model: {why}"))?;
            let endpoint = endpoints.get(&model.provider).cloned().unwrap_or_default();
            (model, endpoint)
        }
        None => recorded_model(observed.request.model(), is_rebuilt, endpoints, &mut warnings),
    };
    let mut params = counted_params(observed.prompt.params.clone());
    params.retain(|name, _| !RESERVED_PARAMS.contains(&name.as_str()));
    let tools = tools(observed, &mut warnings);
    let agent = fields([
        ("system", json!(observed.prompt.system)),
        ("stream", observed.prompt.stream.then_some(true).into()),
        ("budget", budget(observed)),
    ]);
    let price = source.and_then(|suite| suite.prices.get(&model)).map(price);
    let sections = fields([
        ("model", model.to_string().into()),
        ("params", params.into()),
        ("providers", fields([(&*model.provider, provider(&endpoint, built_in.get(&model.provider)))])),
        ("prices", fields([(&*model.to_string(), price.into())])),
        ("agent", agent),
        ("tools", tools.iter().map(declaration).collect()),
    ]);
    let sections = sections.as_object().into_iter().flatten().map(|(key, value)| {
        let gap = if matches!(key.as_str(), "agent" | "tools") { "\n" } else { "" };
        gap.to_owned() + &Layout::default().entry(key, value, 0)
    });
    Ok(NewSuite { text: sections.collect::<String>() + "\ncases:\n", tools, warnings })
}

/// A map of the values that are not null or empty.
fn fields<const N: usize>(entries: [(&str, Value); N]) -> Value {
    let is_empty = |value: &Value| value.is_null() || *value == json!({}) || *value == json!([]);
    entries.into_iter().filter(|(_, value)| !is_empty(value)).collect()
}

fn recorded_model(
    recorded: &Model,
    is_rebuilt: bool,
    endpoints: &Endpoints,
    warnings: &mut Vec<String>,
) -> (Model, Endpoint) {
    let name = if recorded.name.trim().is_empty() { "model" } else { recorded.name.trim() };
    let maker = || endpoints.maker(name).filter(|_| recorded.provider.is_empty());
    let mut endpoint = endpoints.get(&recorded.provider).or_else(maker).cloned().unwrap_or_else(|| {
        warnings.push(
            "the trace does not say where its model runs: before you record, set `model` and `providers`"
                .into(),
        );
        Endpoint { name: "local".into(), base_url: SOME_ADDRESS.into(), ..Endpoint::default() }
    });
    if !is_rebuilt {
        endpoint.protocol = recorded.protocol;
    }
    (Model::new(&endpoint.name, name, endpoint.protocol), endpoint)
}

/// What differs from the built-in provider of that name.
fn provider(endpoint: &Endpoint, built_in: Option<&Endpoint>) -> Value {
    let keys = |endpoint: &Endpoint| {
        [
            ("protocol", json!(endpoint.protocol)),
            ("base_url", json!(endpoint.base_url)),
            ("api_key_env", json!(endpoint.key_variables.first())),
        ]
    };
    let usual = built_in.map(keys);
    fields(keys(endpoint).map(|entry| {
        if usual.as_ref().is_some_and(|usual| usual.contains(&entry)) {
            (entry.0, Value::Null)
        } else {
            entry
        }
    }))
}

fn price(price: &Price) -> Value {
    let tier = |(above, rates): &(u64, _)| {
        let mut tier = json!(rates);
        tier["above"] = json!(above);
        tier
    };
    let mut written: Map<String, Value> = json!(price.base).as_object().cloned().unwrap_or_default();
    written.extend(
        (!price.tiers.is_empty()).then(|| ("tiers".to_owned(), price.tiers.iter().map(tier).collect())),
    );
    written.into()
}

/// Room for all that happened, and the same limit where a limit ended it.
fn budget(observed: &CaseSource) -> Value {
    let default = Budget::default();
    let limit = |used: u64, default: u64, ending| {
        let was_reached = observed.ending == Some(ending) && used > 0;
        json!(if was_reached { Some(used) } else { (used >= default).then_some(2 * used) })
    };
    let rounds = observed.rounds.iter().filter(|round| round.purpose != Purpose::WrapUp);
    let tokens = observed
        .rounds
        .iter()
        .filter_map(|round| round.usage())
        .map(|usage| usage.total())
        .fold(0, u64::saturating_add);
    let ms =
        observed.rounds.iter().filter_map(|round| round.exchange.latency_ms).fold(0, u64::saturating_add);
    let answered_calls = observed.calls.iter().filter(|called| called.result.is_some()).count();
    fields([
        ("rounds", limit(rounds.count() as u64, default.rounds, Ending::Rounds)),
        ("tool_calls", limit(answered_calls as u64, default.tool_calls, Ending::ToolCalls)),
        ("tokens", limit(tokens.min(u64::MAX / 2), default.tokens, Ending::Tokens)),
        ("seconds", limit(ms / 1000, default.seconds as u64, Ending::Seconds)),
    ])
}

/// The tools that were offered, or else those that were called, described by their arguments.
fn tools(observed: &CaseSource, warnings: &mut Vec<String>) -> Vec<ToolSchema> {
    if !observed.prompt.tools.is_empty() {
        return observed.prompt.tools.clone();
    }
    let earlier = observed.history.iter().flat_map(|message| message.tool_calls());
    let mut properties: Map<String, Value> = Map::new();
    for call in earlier.chain(observed.calls.iter().map(|called| &called.call)) {
        let known = properties.entry(&call.name).or_insert_with(|| json!({}));
        for (name, value) in call.arguments_value().as_object().into_iter().flatten() {
            known[name] = match value {
                Value::String(_) => json!({ "type": "string" }),
                Value::Number(_) => json!({ "type": "number" }),
                Value::Bool(_) => json!({ "type": "boolean" }),
                _ => json!({}),
            };
        }
    }
    properties.retain(|name, _| !name.is_empty() && !name.contains(char::is_whitespace));
    if !properties.is_empty() {
        warnings.push(
            "the trace has no tool schemas, so those in the suite are guessed from the calls: describe them"
                .into(),
        );
    }
    let schema = |(name, properties): (String, Value)| ToolSchema {
        name,
        description: String::new(),
        parameters: Json::of(&json!({ "type": "object", "properties": properties })),
    };
    properties.into_iter().map(schema).collect()
}
