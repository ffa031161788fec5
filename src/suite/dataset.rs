use super::problem::{Problem, Result};
use super::yaml::Node;
pub fn expand(_: &std::path::Path, _: &Node, _: impl FnMut(&Node) -> Result<()>) -> Result<()> {
    let _ = super::yaml::Style::Cell;
    Err(Problem::new("datasets are not supported"))
}
