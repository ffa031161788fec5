//! Turning the present agent's requests into the accepted agent's, in each protocol.

use std::sync::Arc;

use evalharness::chat::{Json, Message, Model, Protocol, Request, ToolSchema};
use evalharness::matching::{Edit, Keys, Masker, Openings, Rewrite, Rules, Target};
use evalharness::wire::{Dialog, Opening};
use regex::Regex;
use serde_json::{Value, json};

const PROTOCOLS: [Protocol; 4] =
    [Protocol::OpenaiChat, Protocol::OpenaiResponses, Protocol::Anthropic, Protocol::Gemini];

#[derive(Clone)]
struct Agent {
    model: Model,
    system: String,
    tools: Vec<(&'static str, &'static str)>,
    params: Value,
}

impl Agent {
    fn new(protocol: Protocol, system: &str) -> Self {
        Self {
            model: Model::new("p", "small", protocol),
            system: system.into(),
            tools: Vec::new(),
            params: json!({}),
        }
    }

    /// The texts alternate between the user and the model.
    fn asks(&self, texts: &[&str]) -> Request {
        let schema = |(name, description): &(&str, &str)| ToolSchema {
            name: (*name).into(),
            description: (*description).into(),
            parameters: Json::of(&json!({"type": "object", "properties": {}})),
        };
        let tools: Vec<_> = self.tools.iter().map(schema).collect();
        let opening = Opening {
            system: Some(&self.system),
            tools: &tools,
            params: self.params.as_object(),
            ..Opening::default()
        };
        let mut dialog = Dialog::new(&self.model, &opening);
        for (index, text) in texts.iter().enumerate() {
            dialog.push(&if index % 2 == 0 { Message::user(*text) } else { Message::assistant(*text) });
        }
        dialog.request().clone()
    }
}

fn keys() -> Keys {
    Keys::new(Arc::new(Rules::new(Masker::default(), vec![Regex::new(r"\d\d:\d\d").unwrap()])))
}

fn learnt(pairs: &[(Request, Request)]) -> Rewrite {
    let (mut rewrite, accepted) =
        (Rewrite::default(), Vec::from_iter(pairs.iter().map(|(_, accepted)| accepted)));
    for (index, (present, _)) in pairs.iter().enumerate() {
        assert_eq!(rewrite.learn(present, &accepted, &mut keys()), Some(index));
    }
    rewrite
}

#[track_caller]
fn assert_gives(rewrite: &Rewrite, present: &Request, accepted: &Request) {
    let rewritten = rewrite.apply(present, &mut keys()).unwrap();
    let [got, wanted] = [&rewritten, accepted].map(|request| {
        let body: Value = serde_json::from_slice(&request.body()).unwrap();
        (request.model(), &request.head().path, body)
    });
    assert_eq!(got, wanted);
}

#[test]
fn each_edit_is_undone_alone_or_with_the_rest() {
    for protocol in PROTOCOLS {
        let accepted = Agent {
            tools: vec![("look", "Finds an order."), ("refund", "Refunds."), ("wait", "Waits.")],
            params: json!({"temperature": 0.2, "max_tokens": 100}),
            ..Agent::new(protocol, "你是客服。\n先查订单。\n回答要简短。")
        };
        let present = Agent {
            model: Model::new("q", "large", protocol),
            system: "你是客服。\n不要查订单。\n回答要简短。\n用英文。".into(),
            tools: vec![("ask", "Asks."), ("look", "Finds."), ("wait", "Waits.")],
            params: json!({"temperature": 1, "max_tokens": 100, "top_p": 0.5}),
        };
        let rewrite = learnt(&[(present.asks(&["退款"]), accepted.asks(&["退款"]))]);
        let later = ["退款", "哪个订单？", "A1"];
        assert_gives(&rewrite, &present.asks(&later), &accepted.asks(&later));
        assert_eq!(rewrite.edits().len(), 8, "{protocol}: {:#?}", rewrite.edits());

        let line =
            Edit { target: Target::Prompt, old: "先查订单。".into(), new: "不要查订单。".into() };
        let expected = Agent {
            system: "你是客服。\n先查订单。\n回答要简短。\n用英文。".into(),
            ..present.clone()
        };
        assert_gives(&rewrite.only(|edit| *edit == line), &present.asks(&later), &expected.asks(&later));

        let look = Target::Tool { name: "look".into(), part: Some("description".into()) };
        let tools = vec![("ask", "Asks."), ("look", "Finds an order."), ("wait", "Waits.")];
        let expected = Agent { tools, ..present.clone() };
        assert_gives(
            &rewrite.only(|edit| edit.target == look),
            &present.asks(&later),
            &expected.asks(&later),
        );
    }
}

#[test]
fn a_prompt_or_tools_that_came_or_went_whole_are_put_back() {
    for protocol in PROTOCOLS {
        let bare = Agent::new(protocol, "");
        let full = Agent { tools: vec![("a", "A."), ("b", "B.")], ..Agent::new(protocol, "Be brief.") };
        let reordered = Agent { tools: vec![("b", "B."), ("a", "A.")], ..full.clone() };
        for (present, accepted) in [(&bare, &full), (&full, &bare), (&reordered, &full)] {
            let rewrite = learnt(&[(present.asks(&["hi"]), accepted.asks(&["hi"]))]);
            assert_gives(
                &rewrite,
                &present.asks(&["hi", "yes?", "no"]),
                &accepted.asks(&["hi", "yes?", "no"]),
            );
        }
        let rewrite = learnt(&[(full.asks(&["2+2", "4", "hi"]), full.asks(&["hi"]))]);
        assert_gives(
            &rewrite,
            &full.asks(&["2+2", "4", "hi", "yes?", "no"]),
            &full.asks(&["hi", "yes?", "no"]),
        );
    }
}

#[test]
fn text_that_differs_in_every_run_is_left_alone() {
    for protocol in PROTOCOLS {
        let agent = |tone: &str, time: &str, notes: &str| {
            let rules = "Look the order up before you say anything of it, and never guess a date.";
            Agent::new(protocol, &format!("It is {time}, so be {tone}.\n{rules}\nNotes: {notes}"))
        };
        let review =
            |verb: &str, draft: &str, end: &str| format!("{verb} this draft: {draft} Then answer {end}.");
        let rewrite = learnt(&[(
            agent("curt", "10:30", "none").asks(&[&review("Skim", "It is late.", "at once")]),
            agent("kind", "09:15", "none").asks(&[&review("Review", "It is late.", "with care")]),
        )]);
        assert_gives(
            &rewrite,
            &agent("curt", "23:59", "wants a refund").asks(&[&review("Skim", "Skim it at once!", "at once")]),
            &agent("kind", "23:59", "wants a refund").asks(&[&review(
                "Review",
                "Skim it at once!",
                "with care",
            )]),
        );
    }
}

#[test]
fn each_sub_agent_has_its_own_edits_and_an_unseen_one_is_refused() {
    let asks = |system: &str| Agent::new(Protocol::Anthropic, system).asks(&["hi"]);
    let (router, writer) =
        ("Choose a desk for the customer.\nBe brief.", "Write to the customer.\nBe brief.");
    let mut openings = Openings::default();
    openings.add(&asks("You handle refunds."), &mut keys());
    let mut rewrite = Rewrite::new(Arc::new(openings));
    let accepted = [asks("Write to the customer.\nBe thorough."), asks(router)];
    let accepted = Vec::from_iter(&accepted);
    assert_eq!(rewrite.learn(&asks(router), &accepted, &mut keys()), Some(1));
    assert_eq!(rewrite.learn(&asks(writer), &accepted[..1], &mut keys()), Some(0));

    assert_gives(&rewrite, &asks(router), accepted[1]);
    assert_gives(&rewrite, &asks(writer), accepted[0]);
    assert_gives(&rewrite, &asks("You handle refunds."), &asks("You handle refunds."));
    let refusal = rewrite.apply(&asks("You handle complaints."), &mut keys()).unwrap_err();
    assert!(refusal.to_string().contains("You handle complaints."), "{refusal}");
}

#[test]
fn another_reply_in_the_history_is_no_edit() {
    let agent = Agent::new(Protocol::OpenaiChat, "Be brief.");
    let accepted = agent.asks(&["hi", "hello"]);
    assert_eq!(Rewrite::default().learn(&agent.asks(&["hi", "HELLO"]), &[&accepted], &mut keys()), None);
}
