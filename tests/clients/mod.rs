//! Programs on real SDKs record against a scripted server, and replay once it has stopped.
//!
//! They need the packages that `.ci/run` installs on `python3`, and `npm ci`.

mod agents;
mod helpers;
#[cfg(unix)]
mod pytest;
mod sdks;
mod translation;
#[cfg(unix)]
mod vitest;
#[cfg(target_os = "linux")]
mod warm_starts;

use std::process::Command;

use crate::support::{Answer, Project, Seen, Server};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The `agent.command` that runs a file of `programs/`.
fn command(file: &str) -> String {
    let path = format!("{ROOT}/tests/clients/programs/{file}");
    let argv = match file.ends_with(".py") {
        true => serde_json::json!(["python3", "-B", path]),
        false => {
            serde_json::json!(["node", "--import", format!("{ROOT}/node_modules/tsx/dist/loader.mjs"), path])
        }
    };
    argv.to_string()
}

/// Looks a parcel up and then gives the result. It repeats any other question.
fn desk_model(seen: &Seen) -> Answer {
    match seen.result() {
        Some(result) => Answer::text(result),
        None if seen.input().starts_with("parcel") => Answer::call("look_up", "{}"),
        None => Answer::text(seen.input()),
    }
}

/// A test runner in the project, with no variable but those that lead it to the binary and the server.
fn runner(project: &Project, program: &str, server: &Server, has_key: bool) -> Command {
    let mut command = Command::new(program);
    command.current_dir(project.path("")).stdin(std::process::Stdio::null()).env_clear();
    command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", project.path(""));
    command
        .env("EVALHARNESS_BIN", env!("CARGO_BIN_EXE_evalharness"))
        .env("OPENAI_BASE_URL", server.url("/v1"));
    command.envs(has_key.then_some(("OPENAI_API_KEY", "made-up-0123456789")));
    command
}
