//! The simulated user.

use insta::assert_snapshot;

use crate::loops::shop::*;

fn case(keys: &str, user: &str) -> String {
    let user = format!("{{ goal: Find order A., model: scripted/model, {user} }}");
    format!(
        "agent: {{ budget: {{ rounds: 3 }} }}\ncases: [{{ name: a, user: {user}, expect: [{{ contains: Done }}], {keys} }}]"
    )
}

#[test]
fn it_talks_until_its_goal_is_met_and_is_counted_apart() {
    let replies =
        [say("Where is my order?"), say("Which?"), say("A"), look("A"), say("Done"), say("Thanks! [DONE]")];
    let shop = Shop::new(&case("", ""), replies);
    let played = shop.play().ends("answered", "Done", 6);
    assert_eq!(played.trial["rounds"], 3);
    assert!(!played.requests[4].text.contains("Find order A"));
    assert_snapshot!(played.with_requests(&[6]));
    shop.project.edit(SUITE, "order A.", "order B.").run("run").exits(3);
}

#[test]
fn it_follows_scripted_turns_and_stops_at_its_limit() {
    let played = Shop::new(&case("input: Hello", "max_turns: 1"), ["Which?", "A", "Done"].map(say)).play();
    assert!(played.requests[1].input().contains("User: Hello\nAssistant: Which?"));
    assert!(played.ends("answered", "Done", 3).trace.contains("reached its `max_turns` of 1"));
}

#[test]
fn one_that_says_nothing_is_no_failure_of_the_agent() {
    Shop::new(&case("", ""), [say("[DONE]")]).project.run("run --record").exits(3).says("wrote no message");
}

#[cfg(unix)]
#[test]
fn it_talks_to_a_program_too() {
    let suite = case("", "").replace("budget: { rounds: 3 }", "command: [sh, agent.sh], io: jsonl");
    let shop = Shop::new(&suite, ["Hello", "Order A", "[DONE]"].map(say));
    let worker = r#"while read -r line; do
  case $line in *'"turn":1'*) echo '{"output":"Which?"}' ;; *) echo '{"output":"Done"}' ;; esac
done"#;
    shop.project.write("suites/agent.sh", worker);
    assert_eq!(shop.play().ends("answered", "Done", 3).requests[1].input(), "Which?");
}

#[test]
fn rerecording_without_its_key_buys_nothing() {
    let rest = case("input: Hello", "").replace("model: scripted/model", "model: locked/model");
    let shop = Shop::new(&rest, [say("Done")]);
    let locked = format!(
        "providers: {{ locked: {{ base_url: \"{}\", api_key_env: UNSET_KEY }},",
        shop.server.url("/v1")
    );
    shop.project.edit(SUITE, "providers: {", &locked).run("run --rerecord").exits(2).says("UNSET_KEY");
    assert_eq!(shop.server.count(), 0);
}
