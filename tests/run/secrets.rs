//! Secrets stay out of traces and reports, and masking never breaks replay.

use serde_json::json;

use crate::run::desk::*;
use crate::support::{Answer, Latch, Project, Server, closed_url};

/// No well-known shape, so only its variable gives it away.
const KEY: &str = "canary-7c41d09be2f35a68";
const WITH_KEY: &[(&str, &str)] = &[("DESK_KEY", KEY)];

fn keyed() -> Desk {
    let desk = Desk::new();
    desk.edit(SUITE, "protocol: openai-chat", "protocol: openai-chat, api_key_env: DESK_KEY");
    desk
}

/// Every byte under `traces/`, and all that the trace file holds compressed.
pub fn stored(desk: &Project) -> String {
    let files = desk.files().into_iter().filter(|(name, _)| name.starts_with("traces/"));
    let mut bytes: Vec<u8> = files.flat_map(|(_, content)| content).collect();
    if desk.path(TRACES).exists() {
        let file = rusqlite::Connection::open(desk.path(TRACES)).unwrap();
        let mut frames = file.prepare("SELECT data FROM packs UNION ALL SELECT data FROM shared").unwrap();
        for frame in frames.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap() {
            bytes.extend(zstd::decode_all(frame.unwrap().as_slice()).unwrap());
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[track_caller]
fn assert_hidden(desk: &Desk, secret: &str, variables: &[(&str, &str)]) {
    let stored = stored(desk);
    assert!(stored.contains("[secret:") && !stored.contains(secret));
    for line in ["run", "run --json", "list", "show desk/second --json", "show desk/second --round 3"] {
        desk.run_with(line, variables).never_says(secret);
    }
}

#[test]
fn a_key_in_a_prompt_a_result_and_an_answer_replays_with_no_key() {
    let desk = keyed();
    desk.write(PROMPT, format!("The key is {KEY}."));
    desk.except(|seen| match label(seen).as_str() {
        "B2" => Some(Answer::call("book", json!({ "id": "B", "key": KEY }))),
        "B-book" => Some(Answer::raw(200, format!("booked with {KEY}"))),
        "B3" => Some(Answer::text(format!("Done, with {KEY}."))),
        _ => None,
    });
    let recorded = desk.run_with("run --record -j 1 --json", WITH_KEY).exits(0).never_says(KEY);
    let sent = desk.server.take();
    assert_eq!(sent[6].body["key"], KEY, "the tool is given the real value");
    assert!(sent[7].system().contains(KEY) && !sent[7].text.contains("[secret:"), "so is the model");
    assert_eq!(trials(&desk.replay(0, "pass pass")), trials(&recorded));
    assert_hidden(&desk, KEY, WITH_KEY);
    assert_hidden(&desk, KEY, &[]);

    desk.edit(PROMPT, "The key", "Our key");
    desk.run_with("run", WITH_KEY).exits(3).never_says(KEY);
    desk.run("run").exits(3).never_says(KEY);
}

#[test]
fn a_key_in_an_error_body_is_masked() {
    let desk = keyed();
    desk.answer("B3", || Answer::error(401, &format!("Incorrect API key provided: {KEY}")));
    desk.run_with("run --record -j 1", WITH_KEY).exits(3).says("Incorrect API key").never_says(KEY);
    assert_hidden(&desk, KEY, &[]);
}

#[test]
fn going_live_from_a_masked_history_restores_the_value_or_refuses() {
    const TOKEN: &[(&str, &str)] = &[("COURIER_TOKEN", KEY)];
    let desk = Desk::new();
    desk.except(|seen| match label(seen).as_str() {
        "B-book" => Some(Answer::raw(200, format!("booked with {KEY}"))),
        "B3" => Some(Answer::text("never sent").held(&Latch::default())),
        _ => None,
    });
    let running = desk.start(desk.command("run --record -j 1").envs(TOKEN.iter().copied()));
    desk.server.wait_for(8);
    running.kill();
    assert!(!stored(&desk).contains(KEY), "the journal holds the secret");
    desk.server.take();
    desk.as_usual();

    assert_ne!(desk.run("run --record").says("COURIER_TOKEN").code, Some(0));
    assert_eq!(desk.bought(), "");
    desk.run_with("run --record", TOKEN).exits(0);
    let sent = desk.server.take();
    assert_eq!((sent.len(), sent[0].result()), (1, Some(format!("booked with {KEY}").as_str())));
}

#[test]
fn well_known_shapes_and_a_suites_patterns_are_masked() {
    let shaped = format!("sk-{}", "Zx9".repeat(12));
    for (secret, setting) in [(shaped, ""), ("ACCT-90817263".to_owned(), r"mask: ['ACCT-\d{8}']")] {
        let desk = Desk::new();
        desk.set(setting);
        desk.edit(SUITE, "result: waiting", &format!("result: waiting for {secret}"));
        desk.record(EVERYTHING).never_says(&secret);
        desk.replay(0, "pass pass");
        assert_hidden(&desk, &secret, &[]);
    }
}

#[test]
fn a_tool_call_id_is_left_intact() {
    let desk = Desk::new();
    let id = format!("sk-{}", "Id7".repeat(12));
    let call = json!({ "id": id, "type": "function", "function": { "name": "look", "arguments": "{\"id\":\"B\"}" } });
    let reply = json!({ "choices": [{ "finish_reason": "tool_calls", "message": { "role": "assistant", "tool_calls": [call] } }] });
    desk.answer("B1", move || Answer::json(200, reply.clone()));
    desk.record(EVERYTHING);
    desk.replay(0, "pass pass");
    assert_eq!(desk.run("show desk/second --json").json()["rounds"][0]["tool_calls"][0]["id"], id);
}

#[test]
fn a_short_stand_in_key_is_an_ordinary_word() {
    let desk = keyed();
    let ran = desk.run_with("run --record --json", &[("DESK_KEY", "Done")]).exits(0);
    assert_eq!(column(&ran, "output"), "Done. Done.");
}

#[test]
fn a_check_that_forbids_a_key_fails_on_it_and_does_not_show_it() {
    for forbidden in [KEY, &KEY[..12]] {
        let desk = keyed();
        desk.except(|seen| (label(seen) == "B3").then(|| Answer::text(format!("Done, with {KEY}."))));
        desk.edit(SUITE, "contains: Done", &format!("not: {{ contains: {forbidden} }}"));
        desk.run_with("run --record", WITH_KEY).exits(1).never_says(KEY);
        desk.server.take();
        desk.replay(1, "pass fail");
    }
}

#[test]
fn a_variable_that_is_set_later_is_masked_in_earlier_recordings() {
    const TOKEN: &[(&str, &str)] = &[("COURIER_TOKEN", KEY)];
    let desk = Desk::new();
    desk.answer("B-book", || Answer::raw(200, format!("booked with {KEY}")));
    desk.record(EVERYTHING);
    desk.run_with("run", TOKEN).exits(0).says("holds a secret");
    desk.run_with("run --record", TOKEN).exits(0).says("masked 1 earlier recording");
    assert_eq!(desk.bought(), "");
    assert_hidden(&desk, KEY, &[]);
    desk.replay(0, "pass pass");
}

#[test]
fn a_variables_secret_does_not_name_a_case() {
    let desk = keyed();
    let cases = ["A", "B"].map(|end| format!("  - {{ input: Please log in with the key {KEY} {end} }}\n"));
    desk.edit(SUITE, CASE_B, &cases.concat()).edit(SUITE, "contains: Done", "max_rounds: 1");
    desk.run_with("run --record", WITH_KEY).exits(1).says("the key [secret:").never_says(&KEY[..8]);
    desk.run_with("accept", WITH_KEY).exits(0).never_says(&KEY[..8]);
    assert!(!desk.read(BASELINE).contains(&KEY[..8]) && !stored(&desk).contains(&KEY[..8]));
    desk.run("run").exits(0);
}

#[test]
fn log_probabilities_do_not_spell_a_secret() {
    let tokens = ["Done ", &KEY[..9], &KEY[9..]];
    let tokens = tokens.map(|token| json!({ "token": token, "logprob": -0.25, "bytes": token.as_bytes() }));
    let message = json!({ "role": "assistant", "content": format!("Done {KEY}") });
    let choice = json!({ "finish_reason": "stop", "message": message, "logprobs": { "content": tokens } });
    let desk = keyed();
    desk.answer("B3", move || Answer::json(200, json!({ "choices": [choice] })));
    desk.run_with("run --record", WITH_KEY).exits(0);
    let stored = stored(&desk);
    assert!(!stored.contains(&KEY[9..]) && !stored.contains("99,97,110") && stored.contains("-0.25"));
}

#[cfg(unix)]
#[test]
fn a_command_check_sees_the_env_file_and_its_words_are_masked() {
    let desk = keyed();
    desk.write("keys.env", format!("DESK_KEY={KEY}\nPHONE=555-0100\n"));
    desk.set("mask: [{ name: PHONE, pattern: '555-\\d+' }]");
    desk.edit(SUITE, "contains: Done", "command: [sh, -c, 'echo $DESK_KEY $PHONE; exit 1']");
    let ran = desk.run("run --record --env-file keys.env").exits(1);
    ran.says("[secret:DESK_KEY] [secret:PHONE").never_says(KEY).never_says("555-0100");
}

#[test]
fn an_input_gives_no_secret_away_as_a_name_or_a_quoted_line() {
    let desk = Desk::new();
    desk.set("mask: ['555-\\d+']");
    desk.edit(SUITE, CASE_B, "  - { input: Call 555-0100, expect: [{ max_rounds: 1 }] }\n");
    desk.run("run --record").exits(1).says("Call [secret:").never_says("555-0100");
    desk.run("run --json").never_says("555-0100");
    desk.run("accept").exits(0);
    assert!(!desk.read(BASELINE).contains("555-0100"));
}

#[test]
fn a_recording_replays_with_other_variables_than_it_was_made_with() {
    for password in [KEY, "heron-42"] {
        let environments: [&[_]; 3] = [&[("DB_PASS", password)], &[("OTHER_PASSWORD", password)], &[]];
        for recording in environments {
            let desk = Desk::new();
            desk.write(PROMPT, format!("Log in with {password}, and be polite."));
            desk.set("mask: ['polite']");
            desk.run_with("run --record", recording).exits(0);
            assert_eq!(stored(&desk).contains(password), recording.is_empty());
            environments.iter().for_each(|replaying| _ = desk.run_with("run", replaying).exits(0));
        }
    }
}

#[cfg(unix)]
#[test]
fn a_secret_in_the_suites_own_settings_is_masked() {
    let (url, _closed) = closed_url();
    for (settings, case) in [
        (
            format!("agent: {{ command: [sh, -c, 'echo $A_KEY >&2; exit 1'], env: {{ A_KEY: {KEY} }} }}"),
            String::new(),
        ),
        (
            "agent: { command: [sh, -c, 'echo $A_KEY >&2; exit 1'] }".into(),
            format!(", env: {{ A_KEY: {KEY} }}"),
        ),
        (String::new(), format!(", expect: [{{ command: [sh, -c, 'echo $1; exit 1', --token, {KEY}] }}]")),
        (String::new(), format!(", expect: [{{ command: ['false', -u, 'admin:{KEY}'] }}]")),
        (String::new(), format!(", expect: [{{ command: ['false', -p{KEY}] }}]")),
        (String::new(), format!(", expect: [{{ command: [sh, -c, 'true; false --token \"{KEY}\"'] }}]")),
        (format!("mcp: {{ crm: {{ url: '{url}/mcp?k={KEY}' }} }}"), String::new()),
    ] {
        let (server, project) = (Server::start(|_| Answer::text("Done.")), Project::new());
        let rest =
            format!("{settings}\nexpect: [{{ contains: Done }}]\ncases: [{{ name: a, input: A{case} }}]");
        project.write(SUITE, server.suite(&rest));
        for line in ["run --record", "run --record --json"] {
            let ran = project.run(line).never_says(&KEY[..12]);
            assert!(matches!(ran.code, Some(1 | 3)), "{}", ran.all());
        }
        assert!(!stored(&project).contains(KEY));
    }
}

#[test]
fn a_shard_shows_no_input_that_its_recording_masks() {
    for secret in [KEY, "hunter2Hunter2"] {
        let desk = Desk::new();
        desk.except(|_| Some(Answer::text("Done.")));
        desk.edit(SUITE, "input: B", &format!("input: Use {secret} now"));
        desk.run_with("run --record", &[("MY_API_TOKEN", secret)]).exits(0);
        desk.run("run --filter second --shard 1/1 -o shard.json").exits(0);
        let shard = desk.read("shard.json");
        assert!(shard.contains("Use [secret:MY_API_TOKEN] now") && !shard.contains(secret), "{shard}");
    }
}
