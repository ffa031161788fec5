//! The real MCP server: what tells it from others, and its process once it is needed.

use std::collections::HashMap;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::oneshot;

use super::{settings, tell_client};
use crate::chat::{Digest, Digester};
use crate::matching::{in_arguments, is_secret_name};
use crate::tool::process::executable;
use crate::tool::{scripts_digest, scripts_text};
use crate::upstream::Environment;

/// Words of a launcher that come before the name of what it starts.
const VERBS: &[&str] = &["run", "exec", "dlx", "x", "tool"];

/// By the JSON of the request's id. `None` once the server has closed its output.
type Waiting = Arc<Mutex<Option<HashMap<String, oneshot::Sender<Value>>>>>;

pub(super) struct Server {
    argv: Vec<String>,
    running: tokio::sync::Mutex<Option<(Child, ChildStdin)>>,
    waiting: Waiting,
}

/// The script, module or package that the command starts.
pub(super) fn name(argv: &[String]) -> String {
    let is_name = |word: &&String| !word.starts_with('-') && !VERBS.contains(&word.as_str());
    let found = argv.iter().skip(1).find(is_name).filter(|word| !Path::new(word).is_dir()).or(argv.first());
    found.and_then(|word| Path::new(word).file_name()).unwrap_or_default().to_string_lossy().into_owned()
}

/// Stands for its scripts, arguments and variables. Absolute paths and secrets differ between machines, and are left out.
pub(super) fn code(argv: &[String], ignored_variables: &[String]) -> Result<String, String> {
    let secrets: Vec<_> = in_arguments(argv).into_iter().filter(|(name, _)| is_secret_name(name)).collect();
    let counts = |word: &&String| {
        let is_absolute =
            Path::new(word.split_once('=').map_or(word.as_str(), |(_, value)| value)).is_absolute();
        !is_absolute && !secrets.iter().any(|(_, secret)| word.ends_with(secret))
    };
    let without_password = |word: &String| match url::Url::parse(word) {
        Ok(mut url) => url.set_password(None).map_or_else(|()| word.clone(), |()| url.into()),
        Err(_) => word.clone(),
    };
    let words = argv.iter().skip(1).filter(counts).map(without_password);
    let words = words.fold(Digester::default(), Digester::text);
    let unreadable = |error| format!("cannot read the server's code: {error}");
    let scripts = scripts_digest(argv, Path::new(".")).map_err(unreadable)?;
    let text = scripts_text(argv, Path::new(".")).map_err(unreadable)?;
    // The name tells the reader of a stale trial which one changed. The value may be private.
    let variables = settings::of_process(ignored_variables, &text)
        .into_iter()
        .map(|(name, value)| format!(" {name}={}", in_letters(Digest::of(without_password(&value)))));
    Ok(in_letters(words.digest(scripts).finish()) + &variables.collect::<String>())
}

/// In digits it would look like an id, and the report would advise ignoring it.
fn in_letters(digest: Digest) -> String {
    digest.0.to_le_bytes().iter().map(|byte| char::from(b'g' + byte % 20)).collect()
}

impl Server {
    pub fn new(argv: Vec<String>) -> Self {
        Self { argv, running: Default::default(), waiting: Arc::new(Mutex::new(Some(HashMap::new()))) }
    }

    /// Its `result` or `error` for a request, as an object that holds only that. It is started if need be.
    pub async fn ask(&self, request: &Value) -> Result<Value, String> {
        let (sender, answer) = oneshot::channel();
        let ended = || format!("`{}` ended before it answered", self.argv[0]);
        let id = request["id"].to_string();
        self.waiting.lock().expect("a map does not panic").as_mut().ok_or_else(ended)?.insert(id, sender);
        self.start().await?;
        self.tell(request).await;
        let mut answer = answer.await.map_err(|_| ended())?;
        let field = if answer["error"].is_null() { "result" } else { "error" };
        Ok(serde_json::json!({ field: answer[field].take() }))
    }

    /// Passes a message on, if the server is running.
    pub async fn tell(&self, message: &Value) {
        if let Some((_, stdin)) = &mut *self.running.lock().await {
            // If the pipe is broken, its output ends too, and that is reported instead.
            _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
        }
    }

    async fn start(&self) -> Result<(), String> {
        let mut running = self.running.lock().await;
        if running.is_none() {
            let mut command =
                Command::new(executable(self.argv[0].as_ref(), ".".as_ref(), &Environment::of_process()));
            command.args(&self.argv[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
            let mut child =
                command.spawn().map_err(|error| format!("cannot start `{}`: {error}", self.argv[0]))?;
            let (stdin, stdout) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
            tokio::spawn(listen(stdout, Arc::clone(&self.waiting)));
            *running = Some((child, stdin));
        }
        Ok(())
    }

    /// Closes its input and waits for it.
    pub async fn close(&self) {
        if let Some((mut child, stdin)) = self.running.lock().await.take() {
            drop(stdin);
            _ = child.wait().await;
        }
    }
}

async fn listen(stdout: ChildStdout, waiting: Waiting) {
    let mut lines = BufReader::new(stdout).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let Ok(message @ Value::Object(_)) = serde_json::from_slice(&line) else {
            eprintln!("{}", String::from_utf8_lossy(&line));
            continue;
        };
        match message["method"].as_str() {
            // The client would ask for the list again, which it has no cause to do in a replay.
            Some(method) if method.ends_with("/list_changed") => {}
            Some(_) => tell_client(&message),
            None => {
                let mut waiting = waiting.lock().expect("a map does not panic");
                if let Some(asker) = waiting.as_mut().and_then(|all| all.remove(&message["id"].to_string())) {
                    _ = asker.send(message);
                }
            }
        }
    }
    waiting.lock().expect("a map does not panic").take();
}
