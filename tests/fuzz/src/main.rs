//! One fuzzer for all of the project's parsers. `tests/fuzz/run` builds it and names its target.

#![no_main]

mod files;
mod protocols;
mod seeds;
mod text;

// The text loops' readers are private, so they are compiled here a second time.
#[path = "../../../src/agent/action_parser.rs"]
mod action_parser;
#[path = "../../../src/agent/reply_parser.rs"]
mod reply_parser;

use std::sync::OnceLock;
use std::{env, fs};

use evalharness::chat::{self, Digest};
use landlock::{ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, path_beneath_rules};

type Target = fn(&[u8]);

static TARGET: OnceLock<Target> = OnceLock::new();

libfuzzer_sys::fuzz_target!(init: prepare(), |input: &[u8]| TARGET.wait()(input));

fn prepare() {
    let (target, seeds): (Target, _) = match env::var("FUZZ_TARGET").unwrap_or_default().as_str() {
        "response" => (protocols::response, seeds::responses()),
        "request" => (protocols::request, seeds::requests()),
        "text" => (text::reply, seeds::replies()),
        "import" => (files::import, seeds::imports()),
        "suite" => (files::suite, seeds::suites()),
        "baseline" => (text::baseline, seeds::baselines()),
        "journal" => (files::journal, seeds::packed_traces()),
        "pack" => (files::pack, seeds::packed_traces()),
        other => panic!("there is no target named `{other}`"),
    };
    for seed in seeds {
        fs::write(format!("corpus/{}", Digest::of(&seed)), seed).unwrap();
    }
    TARGET.get_or_init(|| target);
    stay_in_working_folder();
}

/// A mutated suite may name any file.
fn stay_in_working_folder() {
    let all = AccessFs::from_all(ABI::V3);
    let rules = Ruleset::default().handle_access(all).unwrap().create().unwrap();
    rules.add_rules(path_beneath_rules(["."], all)).unwrap().restrict_self().unwrap();
}
