//! Tools, workspaces and MCP servers, through the real binary against a scripted model.

mod approval;
mod arguments;
#[cfg(unix)]
mod bash;
mod examples;
mod faults;
#[cfg(unix)]
mod mcp;
mod outages;
mod scripted;
mod workspace;
