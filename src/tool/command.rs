//! A tool that is a program: arguments as JSON on stdin, the result on stdout.

use std::path::{MAIN_SEPARATOR, Path};

use serde_json::Value;

use super::process::{Exit, Limits};
use super::{Output, StartError, ToolContext};

pub(super) async fn run(
    argv: &[String],
    folder: &Path,
    arguments: &Value,
    context: ToolContext<'_>,
    limits: Limits,
) -> Result<Output, StartError> {
    let input = format!("{arguments}\n");
    let finished = context.program(argv, folder).run(input.as_bytes(), limits).await?;
    let said = match finished.exit {
        exit if exit.success() => {
            let content = finished.stdout.trim_end_matches(['\r', '\n']).to_owned();
            return Ok(Output { content, is_error: false });
        }
        Exit::Status(_) => format!("{}\n{}", finished.stdout.trim_end(), finished.stderr),
        // How far it got differs from run to run.
        Exit::TimedOut | Exit::TooMuchOutput => String::new(),
    };
    Ok(Output::failure(&finished.exit.describe(limits), &without_folder(said, folder)))
}

/// A stack trace names files by their full path, which differs between checkouts.
fn without_folder(text: String, folder: &Path) -> String {
    let here = folder.join(".");
    let spellings = [here.canonicalize(), std::path::absolute(&here)];
    spellings.iter().flatten().fold(text, |text, folder| {
        let above = folder.ancestors().take(2).filter(|folder| folder.components().count() > 2);
        above.zip(["", "../"]).fold(text, |text, (folder, relative)| {
            text.replace(&format!("{}{MAIN_SEPARATOR}", folder.display()), relative)
        })
    })
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::Duration;

    use serde_json::json;
    use tempfile::{TempDir, tempdir};

    use super::*;

    async fn run(
        argv: &[String],
        folder: &Path,
        arguments: &Value,
        limits: Limits,
    ) -> Result<Output, StartError> {
        let context =
            ToolContext { environment: &Default::default(), workspace: None, sessions: &Default::default() };
        super::run(argv, folder, arguments, context, limits).await
    }

    const LIMITS: Limits = Limits { time: Duration::from_secs(60), stdout_bytes: 4 << 20 };

    async fn sh(script: &str, folder: &TempDir, arguments: Value, limits: Limits) -> Output {
        let argv = ["sh", "-c", script].map(String::from);
        run(&argv, folder.path(), &arguments, limits).await.unwrap()
    }

    async fn content(script: &str) -> String {
        sh(script, &tempdir().unwrap(), json!({}), LIMITS).await.content
    }

    #[tokio::test]
    async fn large_arguments_pass_whether_or_not_they_are_read() {
        let (folder, arguments) = (tempdir().unwrap(), json!("包".repeat(500_000)));
        assert_eq!(sh("cat", &folder, arguments.clone(), LIMITS).await.content, arguments.to_string());
        assert_eq!(
            sh("echo ok", &folder, arguments, LIMITS).await,
            Output { content: "ok".into(), is_error: false }
        );
    }

    #[tokio::test]
    async fn a_failure_is_told_without_the_machines_paths() {
        let told = content("echo \"$PWD/look.py: no such order\" >&2; exit 2").await;
        assert_eq!(told, "The tool exited with code 2: look.py: no such order");
        assert_eq!(content("kill -9 $$").await, "The tool was killed by a signal.");
    }

    #[tokio::test]
    async fn output_is_capped_and_only_the_end_of_stderr_is_kept() {
        assert_eq!(content("yes").await, "The tool gave more than 4194304 bytes of output.");
        let told = content("yes | head -c 300000 >&2; echo last >&2; false").await;
        assert!(told.ends_with("y\nlast") && told.len() < 4200);
    }

    #[tokio::test]
    async fn a_child_that_keeps_the_pipe_does_not_hold_up_the_result() {
        assert_eq!(content("sleep 600 & echo done").await, "done");
    }

    #[tokio::test]
    async fn a_tool_that_hangs_times_out() {
        let limits = Limits { time: Duration::from_millis(50), ..LIMITS };
        let output = sh("echo so far; sleep 600", &tempdir().unwrap(), json!({}), limits).await;
        assert_eq!(output, Output { content: "The tool timed out after 0.05 s.".into(), is_error: true });
    }

    #[tokio::test]
    async fn dropping_the_call_ends_grandchildren() {
        let folder = tempdir().unwrap();
        sh("mkfifo alive", &folder, json!({}), LIMITS).await;
        let alive = tokio::select! {
            opened = tokio::fs::File::open(folder.path().join("alive")) => opened.unwrap(),
            output = sh("sleep 600 > alive & wait", &folder, json!({}), LIMITS) => panic!("ended: {output:?}"),
        };
        // The pipe ends only when the grandchild does.
        assert_eq!(std::io::read_to_string(alive.into_std().await).unwrap(), "");
    }

    #[tokio::test]
    async fn a_missing_program_is_no_result() {
        let argv = ["./absent".to_owned()];
        let error = run(&argv, Path::new(""), &json!({}), LIMITS).await.unwrap_err();
        assert!(error.0.starts_with("cannot start `./absent`: No such file"), "{error}");
    }
}
