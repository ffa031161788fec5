//! Context policies.

use insta::assert_snapshot;

use crate::loops::shop::*;
use crate::support::{Answer, Seen};

#[test]
fn a_long_result_loses_its_middle_but_the_trace_keeps_it() {
    let played = play("{ context: { max_result_chars: 8 } }", [look("long"), say("Done")]);
    assert_snapshot!(played.with_requests(&[2]));
}

#[test]
fn only_the_last_rounds_are_kept_each_with_its_results() {
    let both = Answer::calls([("look", "{}"), ("status", "{}")]);
    let played =
        play("{ context: { keep_rounds: 2 } }", [look("A"), look("B"), both, look("lost"), say("Done")]);
    assert_snapshot!(played.ends("answered", "Done", 5).with_requests(&[5]));
}

#[test]
fn older_rounds_are_summarised_past_the_threshold() {
    let replies = [
        look("A"),
        look("B"),
        look("C"),
        say("A and B move."),
        look("D"),
        look("E"),
        say("A to D move."),
        say("Done"),
    ];
    let played = play("{ context: { keep_rounds: 1, summary_above: 5 } }", replies);
    assert_snapshot!(played.ends("answered", "Done", 8).with_requests(&[7, 8]));
}

/// All the tokens of 15 calls with 2,000-token results and an answer. The scripted model counts four bytes
/// to a token, and writes summaries of 200 tokens.
fn tokens_with(context: &str) -> u64 {
    let tool = format!(
        "  - {{ name: read, description: Read a page., responses: [{{ result: {} }}] }}\n",
        "word".repeat(2000)
    );
    let mut pages = 0;
    let script = move |seen: &Seen| {
        let (answer, output) = match pages {
            _ if seen.body.get("tools").is_none() => (say(&"gist".repeat(200)), 200),
            15 => (say("Done"), 20),
            _ => {
                pages += 1;
                (Answer::call("read", format!(r#"{{"page":{pages}}}"#)), 20)
            }
        };
        answer.usage(seen.text.len() as u64 / 4, output)
    };
    let agent = format!("{{ tools: [read], budget: {{ rounds: 40 }}, context: {{ {context} }} }}");
    let shop = Shop::scripted(&format!("{tool}{}", with_case(&agent)), script);
    assert_eq!(shop.play().trial["status"], "pass");
    let usage = shop.project.run("run --json").json()["results"][0]["usage"].take();
    usage["input"].as_u64().unwrap() + usage["output"].as_u64().unwrap()
}

#[test]
fn measurement() {
    let policies = [
        "",
        "max_result_chars: 2000",
        "keep_rounds: 3",
        "keep_rounds: 3, summary_above: 2000",
        "max_result_chars: 2000, keep_rounds: 3, summary_above: 2000",
    ];
    let tokens = policies.map(tokens_with);
    let line = |(policy, own): (&&str, u64)| {
        format!(
            "{own:>7} tokens, {:>2.0}% fewer: {{ {policy} }}\n",
            100.0 - 100.0 * own as f64 / tokens[0] as f64
        )
    };
    assert_snapshot!(policies.iter().zip(tokens).map(line).collect::<String>());
}
