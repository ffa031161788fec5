//! Stands in for a program behind the proxy: it makes its calls with the variables that it was given.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;

use evalharness::upstream::Endpoints;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{Answer, Project, Ran, Running, Seen, Server, wait_until};

/// Hands its environment to the test, and lives until the test takes that file away.
const WAITER: &str =
    "env > env.part; mv env.part env; while [ -f env ]; do sleep 0.02; done; exit $(cat code)";

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub struct Program {
    pub variables: HashMap<String, String>,
    pub client: reqwest::Client,
}

#[derive(Debug)]
pub struct Got {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Got {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn message(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json()["choices"][0]["message"].clone()
    }

    /// The words of an error that SDKs are told not to retry.
    #[track_caller]
    pub fn refusal(&self) -> String {
        assert!((400..500).contains(&self.status), "{self:?}");
        assert_eq!(self.headers["x-should-retry"], "false");
        self.json()["error"]["message"].as_str().unwrap().to_owned()
    }
}

/// Points every provider at `upstream`, so that no call can leave this machine.
pub fn pointed_at(upstream: &str) -> Vec<(String, String)> {
    let endpoints = Endpoints::default();
    endpoints.iter().flat_map(|one| one.base_url_variables()).map(|name| (name, upstream.into())).collect()
}

/// A model that looks a parcel up, and then says what the tool said.
pub fn parcel_model() -> Server {
    Server::start(|request: &Seen| match request.body["messages"].as_array().and_then(|all| all.last()) {
        Some(last) if last["role"] == "tool" => Answer::text(format!("It is {}.", request.result().unwrap())),
        _ => Answer::call("track", json!({ "id": "A1" })),
    })
}

pub fn user(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

pub fn result(asked: &Value, content: &str) -> Value {
    json!({ "role": "tool", "tool_call_id": asked["tool_calls"][0]["id"], "content": content })
}

/// The binary with a program behind it, or listening for one.
pub struct Proxied<'a> {
    project: &'a Project,
    pub running: Running,
    program: Program,
}

impl<'a> Proxied<'a> {
    /// `line` runs with `-- CMD` added, unless it has `--listen`.
    pub fn start(project: &'a Project, line: &str, upstream: &str, variables: &[(&str, &str)]) -> Self {
        let mut command = project.command(line);
        command.envs(pointed_at(upstream)).envs(variables.iter().copied());
        let is_listening = line.contains("--listen");
        if !is_listening {
            command.args(["--", "sh", "-c", WAITER]);
        }
        let running = project.start(&mut command);
        let is_up = || running.stderr().contains("listening;") || project.path("env").exists();
        wait_until("the proxy is up", || is_up() || running.stderr().contains("error:"));
        assert!(is_up(), "{}", running.stderr());
        let listed = if is_listening { running.stdout().replace("export ", "") } else { project.read("env") };
        let pairs = listed.lines().filter_map(|line| line.split_once('='));
        Self { project, running, program: Program::new(pairs) }
    }

    /// Ends the program with `code`.
    pub fn exit(self, code: u8) -> Ran {
        self.project.write("code", code.to_string());
        std::fs::remove_file(self.project.path("env")).unwrap();
        self.running.wait()
    }
}

impl std::ops::Deref for Proxied<'_> {
    type Target = Program;

    fn deref(&self) -> &Program {
        &self.program
    }
}

impl Program {
    pub fn new<'a>(variables: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let variables = variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { variables, client: reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap() }
    }

    pub fn post(&self, variable: &str, path: &str) -> reqwest::RequestBuilder {
        self.client.post(format!("{}{path}", self.variables[variable]))
    }

    pub fn chat_request(&self, messages: &[Value]) -> reqwest::RequestBuilder {
        let body = json!({ "model": "gpt-4o-mini", "messages": messages });
        self.post("OPENAI_BASE_URL", "/chat/completions").json(&body)
    }

    pub fn chat(&self, messages: &[Value]) -> Got {
        send(self.chat_request(messages))
    }

    pub fn tool(&self, step: &str, body: Value) -> Got {
        send(self.post("EVALHARNESS_URL", &format!("/tools/{step}")).json(&body))
    }

    /// Calls `run` as a wrapped function is called, with a default that the model leaves out.
    pub fn wrapped_track(&self, run: impl FnOnce() -> Value) -> Value {
        let begun = self.tool("begin", json!({ "name": "track", "arguments": { "id": "A1", "fast": true } }));
        assert_eq!(begun.status, 200, "{}", begun.text);
        let begun = begun.json();
        if begun["action"] != "run" {
            return begun["result"].clone();
        }
        let value = run();
        assert_eq!(self.tool("end", json!({ "call": begun["call"], "result": value })).status, 200);
        value
    }

    /// Two rounds with [`parcel_model`].
    pub fn ask_about_parcel(&self, question: &str, track: impl FnOnce() -> Value) -> Got {
        let asked = self.chat(&[user(question)]).message();
        let status = track();
        self.chat(&[user(question), asked.clone(), result(&asked, status.as_str().unwrap())])
    }

    /// A connection on which `request` has been written, with `$ROOT` as the address's own path.
    pub fn connect(&self, request: &str) -> TcpStream {
        let url = url::Url::parse(&self.variables["EVALHARNESS_URL"]).unwrap();
        let mut stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
        stream.write_all(request.replace("$ROOT", url.path().trim_end_matches('/')).as_bytes()).unwrap();
        stream
    }
}

pub fn send(request: reqwest::RequestBuilder) -> Got {
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Got { status, headers, text: response.text().await.unwrap() }
    })
}

/// Reads until `text` has come, and gives all that did.
pub fn read_until(stream: &mut TcpStream, text: &str) -> String {
    let (mut all, mut byte) = (Vec::new(), [0]);
    while !all.ends_with(text.as_bytes()) {
        assert_eq!(stream.read(&mut byte).unwrap(), 1, "{}", String::from_utf8_lossy(&all));
        all.push(byte[0]);
    }
    String::from_utf8(all).unwrap()
}

pub fn shown(project: &Project, trace: &str) -> Value {
    project.run(&format!("show {trace} --json")).exits(0).json()
}

pub fn listed(project: &Project) -> Vec<Value> {
    project.run("list --json --limit 1000").exits(0).json().as_array().unwrap().clone()
}
