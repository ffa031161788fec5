//! A program's latency holds its own work before and after its calls, and not its start.

use std::time::Instant;

use crate::program::shop::*;

fn latency_ms(shop: &Shop, line: &str) -> u64 {
    let report = shop.run(&format!("{line} --json")).exits(0).json();
    report["results"][0]["trials"][0]["latency_ms"].as_u64().unwrap()
}

#[test]
fn it_runs_from_the_input_to_the_answer_and_replays() {
    let one_shot = "sleep 0.5; read -r _; sleep 0.4; ask hello; sleep 0.4";
    let worker =
        r#"sleep 0.5; read -r _; sleep 0.4; said=$(ask hello); sleep 0.4; echo "{\"output\": \"$said\"}""#;
    for (agent, script) in [("", one_shot), ("io: jsonl", worker)] {
        let (shop, began) = (Shop::new(agent, script, HELLO), Instant::now());
        let recorded = latency_ms(&shop, "run --record");
        let without_start = began.elapsed().as_millis() as u64 - 400;
        assert!((800..without_start).contains(&recorded), "{recorded} of {without_start}");
        shop.write(SCRIPT, shop.read(SCRIPT).replace("sleep 0.4", ":"));
        assert_eq!([latency_ms(&shop, "run"), latency_ms(&shop, "run --record")], [recorded; 2]);
    }
}
