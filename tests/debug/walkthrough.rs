//! The commands of the walk-through in `docs/debugging.md`. A script stands in for the model.

use serde_json::json;

use crate::support::{Answer, Project, Server};

#[test]
fn its_commands_run_and_the_offline_ones_print_what_it_shows() {
    let server = Server::start(|seen| match seen.system().contains("query_express first") {
        true => Answer::call("query_express", json!({ "order_id": "SF20260824001" })),
        false => Answer::call(
            "update_address",
            json!({ "order_id": "SF20260824001", "new_address": "5 Mill Lane, York" }),
        ),
    });
    let project = Project::new();
    project.copy("examples/incident");
    let page = include_str!("../../docs/debugging.md").replace('\r', "");
    let sessions = page.split("```console\n").skip(1).map(|block| block.split("```").next().unwrap());
    let steps: Vec<_> = sessions.flat_map(|session| session.split("$ evalharness ").skip(1)).collect();
    assert_eq!(steps.len(), 5);
    for step in steps {
        let (line, shown) = step.split_once('\n').unwrap();
        let ran = project.run_with(line, &[("LLAMACPP_BASE_URL", &server.url("/v1"))]).exits(0);
        if server.take().is_empty() {
            assert!(ran.stdout.contains(shown), "{line} printed:\n{}", ran.stdout);
        }
    }
}
