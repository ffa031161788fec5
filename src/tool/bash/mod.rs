//! The `bash` tool: runs a command that the model wrote, in the workspace.

#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod syscalls;

use std::path::Path;

use serde_json::{Value, json};

use super::process::{Exit, Limits, Program};
use super::{Output, StartError, ToolContext};
use crate::chat::{Json, ToolSchema};

/// Within what Linux allows for one argument.
const MAX_COMMAND_BYTES: usize = 100_000;

const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub fn schema() -> ToolSchema {
    let parameters = json!({ "type": "object", "properties": { "command": { "type": "string" } }, "required": ["command"] });
    ToolSchema {
        name: "bash".into(),
        description: "Run a bash command in the workspace and return what it prints.".into(),
        parameters: Json::of(&parameters),
    }
}

pub(super) async fn run(
    arguments: &Value,
    is_confined: bool,
    context: ToolContext<'_>,
    limits: Limits,
) -> Result<Output, StartError> {
    let workspace = context.workspace.ok_or_else(|| StartError("`bash` needs a workspace".into()))?;
    let command = arguments["command"].as_str().unwrap_or_default();
    if command.len() > MAX_COMMAND_BYTES || command.contains('\0') {
        return Ok(Output::failure(
            &format!("takes a command of at most {MAX_COMMAND_BYTES} bytes, without NUL"),
            "",
        ));
    }
    let script = format!("exec 2>&1; {command}");
    // Not looked for in the workspace, where the model could put a program of that name.
    let mut program = Program::new(&["bash", "-c", &script], Path::new("/"), context.environment);
    let path = context.environment.get("PATH").filter(|_| !is_confined).unwrap_or(SYSTEM_PATH);
    let shell = program.command().current_dir(workspace).env_clear();
    shell.envs([("HOME", workspace), ("TMPDIR", workspace)]).envs([
        ("PATH", path),
        ("LANG", "C.UTF-8"),
        ("TZ", "UTC"),
    ]);
    if is_confined {
        confine(shell, workspace, context.environment).map_err(|why| {
            StartError(format!(
                "`bash` cannot be confined here: {why}. Record on Linux 6.2 or later with Landlock on, or set \
                 `sandbox: false` on the tool to run the model's commands with all of your rights"
            ))
        })?;
    }
    let finished = program.run(b"", limits).await?;
    let printed = finished.stdout + &finished.stderr;
    Ok(match (finished.exit, printed.trim_end()) {
        (exit, "") if exit.success() => {
            Output { content: "The command printed nothing.".into(), is_error: false }
        }
        (exit, printed) if exit.success() => Output { content: printed.into(), is_error: false },
        (exit @ Exit::Status(_), printed) => Output::failure(&exit.describe(limits), printed),
        (exit, _) => Output::failure(&exit.describe(limits), ""),
    })
}

#[cfg(target_os = "linux")]
use sandbox::confine;

#[cfg(not(target_os = "linux"))]
fn confine(
    _: &mut tokio::process::Command,
    _: &Path,
    _: &crate::upstream::Environment,
) -> Result<(), &'static str> {
    Err("this system is not Linux")
}
