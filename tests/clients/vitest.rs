//! The vitest plug-in, on the OpenAI SDK.

use crate::clients::{ROOT, desk_model, runner};
use crate::support::{Project, Ran, Server};

struct Desk {
    project: Project,
    server: Server,
}

impl Desk {
    fn new(tests: &str) -> Self {
        let (project, server) = (Project::new(), Server::start(desk_model));
        let alias =
            serde_json::json!({ "evalharness/vitest": format!("{ROOT}/helpers/typescript/vitest.ts") });
        project.write(
            "vitest.config.mjs",
            format!("export default {{ cacheDir: 'cache', resolve: {{ alias: {alias} }} }}"),
        );
        project.write("desk.test.mjs", tests.replace("$SERVER", &server.url("")));
        std::os::unix::fs::symlink(format!("{ROOT}/node_modules"), project.path("node_modules")).unwrap();
        Self { project, server }
    }

    #[track_caller]
    fn vitest(&self, mode: &str, flags: &[&str], code: i32, calls: usize) -> Ran {
        let mut command = runner(&self.project, "node", &self.server, mode == "record");
        command.args(["node_modules/vitest/vitest.mjs", "run", "--testTimeout=0"]).args(flags);
        let ran =
            self.project.start(command.env("EVALHARNESS", mode).env("NO_COLOR", "1")).wait().exits(code);
        assert_eq!(self.server.take().len(), calls, "{}", ran.all());
        ran
    }
}

#[test]
#[ignore = "needs Node and vitest"]
fn a_file_is_recorded_replayed_and_gated() {
    let desk = Desk::new(include_str!("programs/desk.test.mjs"));
    desk.vitest("record", &["-t", "parcel"], 0, 3);
    desk.vitest("record", &[], 0, 3);
    desk.project.edit("desk.test.mjs", "\"cities\"", "\"towns\"");
    desk.vitest("accept", &[], 0, 0).says("Accepted desk.test.mjs.snap");

    desk.project.edit("desk.test.mjs", "answer(city)", "answer(`parcel ${city}`)");
    desk.project.edit("desk.test.mjs", "answer(\"b\")", "answer(\"d\")");
    desk.vitest("", &[], 1, 0).says("3 failed").says("EVALHARNESS=record npx vitest run desk.test.mjs");
    desk.vitest("record", &[], 1, 5).says("3 passed").says("mean rounds rose");
}

#[test]
#[ignore = "needs Node and vitest"]
fn a_late_secret_is_masked_and_a_replay_reaches_no_other_host() {
    let tests = r#"
import "evalharness/vitest";
import { get } from "node:http";
import OpenAI from "openai";
import { test, vi } from "vitest";

test("secret", async () => {
  vi.stubEnv("CRM_API_TOKEN", "Zx81madeUp77token");
  const messages = [{ role: "user", content: process.env.CRM_API_TOKEN }];
  await new OpenAI().chat.completions.create({ model: "m", messages });
});

// The name is this machine's, so a connection that is let through reaches the scripted server.
const options = { host: "gateway.test", family: 4, lookup: (_, __, found) => found(null, "127.0.0.1", 4) };
test("gateway", () => new Promise((resolve, reject) => get({ ...options, port: new URL("$SERVER").port }, resolve).on("error", reject)));
"#;
    let desk = Desk::new(tests);
    desk.vitest("record", &[], 0, 2);
    desk.project.run("show desk.test.mjs/secret").says("CRM_API_TOKEN").never_says("Zx81");
    desk.vitest("", &[], 1, 0).says("1 failed | 1 passed").says("a connection to gateway.test:");
    desk.project.write("evalharness.yaml", "agent: { hosts: { '*.test': live } }");
    desk.vitest("", &[], 0, 1);
}
