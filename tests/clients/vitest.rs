//! The vitest plug-in, on the OpenAI SDK.

use crate::clients::{ROOT, desk_model, runner};
use crate::support::{Project, Server};

#[test]
#[ignore = "needs Node and vitest"]
fn a_file_is_recorded_replayed_and_gated() {
    let (project, server) = (Project::new(), Server::start(desk_model));
    let alias = serde_json::json!({ "evalharness/vitest": format!("{ROOT}/helpers/typescript/vitest.ts") });
    project.write(
        "vitest.config.mjs",
        format!("export default {{ cacheDir: 'cache', resolve: {{ alias: {alias} }} }}"),
    );
    project.write("desk.test.mjs", include_str!("programs/desk.test.mjs"));
    std::os::unix::fs::symlink(format!("{ROOT}/node_modules"), project.path("node_modules")).unwrap();
    let vitest = |mode: &str, flags: &[&str], code: i32, calls: usize| {
        let mut command = runner(&project, "node", &server, mode == "record");
        command.args(["node_modules/vitest/vitest.mjs", "run", "--testTimeout=0"]).args(flags);
        let ran = project.start(command.env("EVALHARNESS", mode).env("NO_COLOR", "1")).wait().exits(code);
        assert_eq!(server.take().len(), calls, "{}", ran.all());
        ran
    };
    vitest("record", &["-t", "parcel"], 0, 3);
    vitest("record", &[], 0, 3);
    project.edit("desk.test.mjs", "\"cities\"", "\"towns\"");
    vitest("accept", &[], 0, 0).says("Accepted desk.test.mjs.snap");

    project.edit("desk.test.mjs", "answer(city)", "answer(`parcel ${city}`)");
    project.edit("desk.test.mjs", "answer(\"b\")", "answer(\"d\")");
    vitest("", &[], 1, 0).says("3 failed").says("EVALHARNESS=record npx vitest run desk.test.mjs");
    vitest("record", &[], 1, 5).says("3 passed").says("mean rounds rose");
}
