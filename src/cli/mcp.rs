//! `mcp`.

use std::process::Command;

use super::exit::Exit;
use super::interrupt::block_on_one_thread;
use crate::proxy::{Harness, McpPipe};
use crate::tool::process::executable;
use crate::upstream::Environment;

#[derive(clap::Args)]
#[command(
    after_help = "Give this to your program's MCP client as the server's command:\n  evalharness mcp -- python3 shop_server.py"
)]
pub(super) struct Args {
    /// What the server is called in a trace [default: its script or package]
    #[arg(long)]
    name: Option<String>,
    /// What the client puts before each tool's name for the model, as in mcp__shop__
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    prefix: String,
    /// A variable of the server's that may change without making a recording stale
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ignore_env: Vec<String>,
    /// The server to run, with its arguments
    #[arg(last = true, value_name = "SERVER", required = true)]
    server: Vec<String>,
}

pub(super) fn run(args: &Args) -> Exit {
    let Some(harness) = Harness::find()? else {
        let mut server =
            Command::new(executable(args.server[0].as_ref(), ".".as_ref(), &Environment::of_process()));
        let ran = hand_over(server.args(&args.server[1..]));
        return Ok(ran.map_err(|error| format!("cannot run {}: {error}", args.server[0]))?);
    };
    let pipe =
        McpPipe::new(harness, args.server.clone(), args.name.clone(), args.prefix.clone(), &args.ignore_env)?;
    block_on_one_thread(pipe.serve())?;
    Ok(0)
}

#[cfg(unix)]
fn hand_over(server: &mut Command) -> std::io::Result<u8> {
    Err(std::os::unix::process::CommandExt::exec(server))
}

#[cfg(not(unix))]
fn hand_over(server: &mut Command) -> std::io::Result<u8> {
    server.status().map(super::listen::exit_code)
}
