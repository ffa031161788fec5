//! Programs on real SDKs record against a scripted server, and replay once it has stopped.
//!
//! They need the packages of `.ci/requirements.txt` on `python3`, and `npm ci`.

mod helpers;
mod sdks;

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
