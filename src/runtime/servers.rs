//! Gets a trial's tools ready: those of its MCP servers are known only once they are listed.

use std::sync::Arc;

use super::{Halt, Runtime};
use crate::tool::{Backend, McpServer, Toolbox, Transport};
use crate::trace::{Step, ToolList};

impl Runtime {
    /// Call it before the agent starts.
    pub async fn equip(&self) -> Result<(), Halt> {
        let setting = &self.tools.setting;
        if let (Some(workspace), Some(_)) = (&setting.workspace, &self.services.provider) {
            // A recording may have masked a secret that is in these files and not in the environment.
            self.tape.with_masks(|masks| workspace.start().texts().for_each(|text| _ = masks.text(text)));
        }
        if setting.servers.is_empty() {
            return Ok(());
        }
        let mut tools = self.tools.tools().to_vec();
        for server in &setting.servers {
            let list = Box::pin(self.tool_list(server)).await?;
            for tool in server.tools(&list).map_err(Halt::Fatal)? {
                let name = &tool.schema.name;
                if tools.iter().any(|other| other.schema.name == *name) {
                    return Err(Halt::Fatal(format!(
                        "the MCP server `{}` offers `{name}`, and the suite already has a tool of that name; \
                         choose among the server's tools with `only`",
                        server.name
                    )));
                }
                tools.push(tool);
            }
        }
        self.tool_state.listed.get_or_init(|| Toolbox::within(setting.clone(), tools));
        Ok(())
    }

    async fn tool_list(&self, server: &Arc<McpServer>) -> Result<Arc<ToolList>, Halt> {
        if let Transport::Http { key_variable: Some(variable), .. } = &server.transport
            && let Some(key) = self.services.environment.get(variable)
        {
            self.tape.with_masks(|masks| masks.add(variable, key));
        }
        let recorded = self.tape.find_tool_list(&server.name, server.definition, &self.services.prices)?;
        let list = match recorded {
            Ok(list) if !self.services.live_tools => list,
            Err(miss) if !self.services.live_tools && self.services.provider.is_none() => {
                return Err(miss.into());
            }
            recorded => {
                self.services.spend_limit.check_open()?;
                let mut held = self.hold_workspace(&Backend::Mcp(Arc::clone(server))).await;
                let disk = held.as_mut().map(|held| self.materialise(held)).transpose()?;
                let mut list =
                    server.list(self.site(disk.as_deref())).await.map_err(|error| Halt::Error(error.0))?;
                if let Some(disk) = disk {
                    list.tools
                        .iter_mut()
                        .for_each(|tool| tool.description = disk.without_path(&tool.description));
                }
                self.tape.with_masks(|masks| masks.tool_list(&mut list));
                let list = Arc::new(list);
                if !recorded.is_ok_and(|recorded| recorded == list) {
                    self.tape.record(Step::ToolList(Arc::clone(&list)))?;
                    return Ok(list);
                }
                list
            }
        };
        self.tape.keep(Step::ToolList(Arc::clone(&list)));
        Ok(list)
    }
}
