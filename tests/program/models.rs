//! `--model` on a program.

use crate::program::shop::*;

const TWO_MODELS: &str = "ask route small >&2; ask hello large";

fn models(shop: &Shop) -> Vec<String> {
    shop.server.take().iter().map(|seen| seen.body["model"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_swap_changes_every_model_or_the_named_one_and_has_its_own_recordings() {
    let shop = Shop::new("", TWO_MODELS, HELLO);
    shop.run("run --record").exits(0);
    assert_eq!(models(&shop), ["small", "large"]);
    assert_eq!(shop.trials("run --model scripted/new", 3), "missing/null/0");

    let compare = "compare --model scripted/new --model large=scripted/new -j 1";
    shop.run(&format!("{compare} --record")).exits(0);
    // The call that a swap leaves alone was bought already.
    assert_eq!(models(&shop), ["new", "new", "new"]);
    let results = shop.run(&format!("{compare} --json")).exits(0).json()["results"].take();
    assert_eq!([&results[0]["variant"], &results[1]["variant"]], ["scripted/new", "large=scripted/new"]);
    shop.run("run").exits(0);
}

#[test]
fn a_swap_that_changes_nothing_is_reported() {
    let shop = Shop::new("", TWO_MODELS, HELLO);
    shop.run("run --record --model lrage=scripted/new").exits(0).says("never asked for `lrage`");
}
