//! MCP servers as sources of tools.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents};
use rmcp::service::{RoleClient, RunningService, ServiceError, ServiceExt};
use rmcp::transport::streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::process::{Exit, Group, Limits, Pipes, Tail};
use super::{Backend, Faults, Outage, Output, StartError, Tool, ToolContext, url};
use crate::chat::{Digest, Json, ToolSchema};
use crate::trace::ToolList;

/// How long a server that failed gets to finish saying why.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct McpServer {
    pub name: String,
    pub transport: Transport,
    /// A digest of `transport` and the files that it names.
    pub definition: Digest,
    /// Stands for the modules that those files import.
    pub code: Digest,
    /// For starting, and for each call.
    pub timeout: Duration,
    /// The tools to offer, where not all of them.
    pub only: Option<Vec<String>>,
    /// The tools whose calls need a yes.
    pub approval: Vec<String>,
    pub faults: Option<Faults>,
}

#[derive(Debug)]
pub enum Transport {
    Stdio { argv: Vec<String>, folder: PathBuf, env: Vec<(String, String)> },
    Http { url: String, key_variable: Option<String> },
}

/// The servers that one trial has started, by name. Dropping it ends them.
#[derive(Default)]
pub struct McpConnections(Mutex<HashMap<String, Arc<McpConnection>>>);

struct McpConnection {
    client: RunningService<RoleClient, ()>,
    _process: Option<Group>,
}

impl McpServer {
    /// Starts the server if need be, and asks what it offers.
    pub async fn list(&self, context: ToolContext<'_>) -> Result<ToolList, StartError> {
        let session = self.session(context).await?;
        let listed = timeout(self.timeout, session.client.list_all_tools()).await;
        let listed = listed.map_err(|_| self.failed("it did not list its tools in time"))?;
        let listed = listed.map_err(|error| self.failed(&error.to_string()))?;
        let read_only = listed
            .iter()
            .filter(|tool| tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true));
        let tools = listed.iter().map(|tool| ToolSchema {
            name: tool.name.to_string(),
            description: tool.description.as_deref().unwrap_or_default().into(),
            parameters: Json::of(&tool.input_schema),
        });
        Ok(ToolList {
            server: self.name.clone(),
            definition: self.definition,
            code: self.code,
            tools: tools.collect(),
            read_only: read_only.map(|tool| tool.name.to_string()).collect(),
        })
    }

    /// The tools of `list` as the suite wants them, or what is wrong with the names that it gives.
    pub fn tools(self: &Arc<Self>, list: &ToolList) -> Result<Vec<Arc<Tool>>, String> {
        let names: Vec<&str> = list.tools.iter().map(|tool| tool.name.as_str()).collect();
        if let Some(name) =
            self.only.iter().flatten().chain(&self.approval).find(|name| !names.contains(&name.as_str()))
        {
            return Err(format!(
                "the MCP server `{}` has no tool `{name}`; it has {}",
                self.name,
                names.join(", ")
            ));
        }
        let offered =
            list.tools.iter().filter(|tool| self.only.as_ref().is_none_or(|only| only.contains(&tool.name)));
        let tool = |schema: &ToolSchema| Tool {
            schema: schema.clone(),
            backend: Some(Backend::Mcp(Arc::clone(self))),
            timeout: self.timeout,
            read_only: list.read_only.contains(&schema.name),
            needs_approval: self.approval.contains(&schema.name),
            faults: self.faults,
            definition: self.definition,
            code: self.code,
            ..Tool::named("")
        };
        Ok(offered.map(tool).map(Arc::new).collect())
    }

    pub(super) async fn call(
        &self,
        tool: &str,
        arguments: &Value,
        context: ToolContext<'_>,
        limits: Limits,
    ) -> Result<Output, Outage> {
        let session = self.session(context).await?;
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = arguments.as_object().cloned();
        let (what_it_did, may_have_run) = match timeout(limits.time, session.client.call_tool(request)).await
        {
            Ok(Ok(result)) => match output(result) {
                output if output.content.len() <= limits.stdout_bytes => return Ok(output),
                _ => return Ok(Output::failure(&Exit::TooMuchOutput.describe(limits), "")),
            },
            Ok(Err(ServiceError::McpError(error))) => return Ok(Output::failure("failed", &error.message)),
            Ok(Err(ServiceError::TransportSend(error))) => undelivered(&error),
            Ok(Err(_)) => (url::BROKE_OFF.into(), true),
            Err(_) => (Exit::TimedOut.describe(limits), true),
        };
        // The next call gets a new server, and this one makes no late change to the workspace.
        context.sessions.0.lock().await.remove(&self.name);
        Err(Outage { cause: format!("the MCP server `{}` {what_it_did}", self.name), may_have_run })
    }

    async fn session(&self, context: ToolContext<'_>) -> Result<Arc<McpConnection>, StartError> {
        let mut sessions = context.sessions.0.lock().await;
        if !sessions.contains_key(&self.name) {
            let started = timeout(self.timeout, self.start(context)).await;
            let started = started.unwrap_or_else(|_| Err(StartError("it did not answer in time".into())));
            sessions.insert(self.name.clone(), Arc::new(started.map_err(|error| self.failed(&error.0))?));
        }
        Ok(Arc::clone(&sessions[&self.name]))
    }

    async fn start(&self, context: ToolContext<'_>) -> Result<McpConnection, StartError> {
        match &self.transport {
            Transport::Stdio { argv, folder, env } => {
                let mut program = context.program(argv, folder);
                program.command().envs(env.iter().cloned());
                let (group, Pipes { stdin, stdout, stderr }) = program.spawn()?;
                let said = tokio::spawn(async {
                    let mut tail = Tail::default();
                    tail.follow(stderr).await;
                    tail.text()
                });
                match ().serve((stdout, stdin)).await {
                    Ok(client) => Ok(McpConnection { client, _process: Some(group) }),
                    Err(error) => {
                        let said =
                            timeout(LAST_WORDS, said).await.ok().and_then(Result::ok).unwrap_or_default();
                        Err(StartError(if said.trim().is_empty() {
                            error.to_string()
                        } else {
                            said.trim().into()
                        }))
                    }
                }
            }
            Transport::Http { url: address, key_variable } => {
                let (client, url) = url::client_for(address)?;
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
                if let Some(variable) = key_variable {
                    let key = context.environment.get(variable);
                    config =
                        config.auth_header(key.ok_or_else(|| StartError(format!("{variable} is not set")))?);
                }
                let client =
                    ().serve(StreamableHttpClientTransport::with_client(client.clone(), config)).await;
                // The rest of a URL may hold a token.
                let origin = url.origin().ascii_serialization();
                let client =
                    client.map_err(|error| StartError(error.to_string().replace(url.as_str(), &origin)))?;
                Ok(McpConnection { client, _process: None })
            }
        }
    }

    fn failed(&self, cause: &str) -> StartError {
        StartError(format!("cannot use the MCP server `{}`: {cause}", self.name))
    }
}

/// What a server did with a call whose sending failed, and whether it may have run it.
fn undelivered(error: &DynamicTransportError) -> (String, bool) {
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::HttpStatus(error)) => {
            (url::answered_with(error.status), url::outage(error.status).unwrap_or(true))
        }
        Some(StreamableHttpError::Client(error)) if error.is_connect() => ("cannot be reached".into(), false),
        Some(_) => ("did not answer the call".into(), true),
        None => ("had ended before the call".into(), false),
    }
}

/// A tool's result is text, so what has none is only mentioned.
fn output(result: CallToolResult) -> Output {
    let text = |block| match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Resource(block) => match block.resource {
            ResourceContents::TextResourceContents { text, .. } => text,
            _ => "[binary data]".into(),
        },
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Image(_) => "[an image]".into(),
        _ => "[binary data]".into(),
    };
    let content = match result.structured_content {
        Some(value) if result.content.is_empty() => value.to_string(),
        _ => result.content.into_iter().map(text).collect::<Vec<_>>().join("\n"),
    };
    Output { content, is_error: result.is_error == Some(true) }
}
