//! `fork --edit`, with shell scripts for editors.

use crate::debug::shop::*;
use crate::support::Ran;

/// Forks round 2 with an editor that copies the document to `seen.yaml`, then runs `sed` on it.
fn edit(shop: &Shop, script: &str) -> Ran {
    shop.write("edit.sed", script)
        .write("my editor.sh", "cp \"$1\" seen.yaml; sed -f edit.sed seen.yaml > \"$1\"");
    let folder = shop.path("");
    shop.run_with(
        "fork shop/move --round 2 --edit",
        &[("EDITOR", "sh 'my editor.sh'"), ("TMPDIR", folder.to_str().unwrap())],
    )
}

#[test]
fn only_what_was_edited_changes() {
    let shop = Shop::recorded();
    let mut wanted = shop.json("show shop/move --round 2")["request"]["body"].take();
    edit(&shop, "s/已发货/waiting/\ns/parcel desk/careful desk/\ns/temperature: 0/temperature: 1/").exits(0);
    insta::assert_snapshot!(
        regex::Regex::new(r"\bcall_\w+").unwrap().replace_all(&shop.read("seen.yaml"), "[id]")
    );
    wanted["messages"][0]["content"] = "You run a careful desk.".into();
    wanted["messages"][3]["content"] = "waiting".into();
    wanted["temperature"] = 1.into();
    assert_eq!(shop.server.take()[0].body, wanted);
    assert!(!shop.files().keys().any(|name| name.starts_with("evalharness-fork")));
    shop.run("diff shop/move last").exits(0).says("a tool's result changed").says("+ waiting");
}

#[test]
fn a_mistake_costs_neither_the_edit_nor_money() {
    let shop = Shop::recorded();
    edit(&shop, "").exits(2).says("nothing was changed");
    edit(&shop, "d").exits(2).says("nothing was sent");
    shop.run_with("fork shop/move --round 2 --edit", &[("VISUAL", "false"), ("EDITOR", "true")])
        .exits(2)
        .says("`false` failed");
    edit(&shop, "/已发货/d").exits(2).says("--edited");
    let refused =
        edit(&shop, "s/^system:/sytsem:/\ns/Move parcel/Hold parcel/").exits(2).says("did you mean `system`");
    assert_eq!(shop.server.count(), 0);

    let kept = refused.stderr.split_whitespace().last().unwrap();
    shop.edit(kept, "sytsem", "system");
    shop.run(&format!("fork shop/move --round 2 --edited {kept}")).exits(0);
    assert_eq!(shop.server.take()[0].input(), "Hold parcel A.");
    shop.run("promote last --to suites/new.yaml").exits(0);
    assert!(shop.read("suites/new.yaml").contains("input: Hold parcel A."));
}
