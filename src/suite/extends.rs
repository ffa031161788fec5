//! Lays one file over those that it extends, and a variant over its suite.

use std::path::{Path, PathBuf};

use super::layout::shown;
use super::sources::Sources;
use crate::yaml::{Node, OneOrMany, Result, Spanned};

const MAX_FILES: usize = 64;
/// Top-level lists that grow. Any other list is replaced.
const GROWING: &[&str] = &["cases", "expect", "mask", "volatile"];
/// Maps whose values are replaced whole.
const SHALLOW: &[&str] = &["params", "prices"];
/// Keys of which one replaces the other.
const RIVALS: &[[&str; 2]] = &[["model", "models"], ["command", "url"], ["command", "loop"]];

/// The suite at `path` with all that it inherits.
pub fn read(sources: &mut Sources, path: &Path) -> Result<Node> {
    let mut layers = Vec::new();
    collect(sources, path, &mut Vec::new(), &mut layers)?;
    let layers = layers.into_iter().map(|(_, layer)| layer);
    Ok(layers.reduce(|base, layer| overlay(&base, &layer)).expect("the suite itself is a layer"))
}

/// Lists each file once, after those that it extends.
fn collect(
    sources: &mut Sources,
    path: &Path,
    chain: &mut Vec<PathBuf>,
    layers: &mut Vec<(PathBuf, Node)>,
) -> Result<()> {
    let mut root = sources.parse(path)?;
    if root.entries().is_none() {
        return Err(root.mismatch("a map with keys such as `model` and `cases`"));
    }
    chain.push(path.into());
    if let Some(extends) = root.take("extends") {
        for written in extends.read::<OneOrMany<Spanned<String>>>()?.iter() {
            let base = sources.resolve(written.span, written);
            if chain.contains(&base) {
                let circle: Vec<_> =
                    chain.iter().chain([&base]).map(|path| shown(path).to_string_lossy()).collect();
                return Err(written
                    .span
                    .problem(format!("`extends` goes in a circle: {}", circle.join(" → "))));
            }
            if chain.len() + layers.len() >= MAX_FILES {
                return Err(written
                    .span
                    .problem(format!("a suite is made of at most {MAX_FILES} YAML files")));
            }
            if layers.iter().all(|(known, _)| *known != base) {
                collect(sources, &base, chain, layers).map_err(|problem| problem.or_at(written.span))?;
            }
        }
    }
    chain.pop();
    layers.push((path.into(), root));
    Ok(())
}

/// `layer`'s settings over those of `base`.
pub fn overlay(base: &Node, layer: &Node) -> Node {
    merge_maps(base, layer, |key, old, new| match (old.items(), new.items()) {
        (Some(old), Some(items)) if key == "tools" => Node::list(new.span, merge_tools(old, items)),
        (Some(old), Some(items)) if GROWING.contains(&key) => {
            Node::list(new.span, old.iter().chain(items).cloned())
        }
        _ => merge_values(key, old, new),
    })
}

fn merge_values(key: &str, old: &Node, new: &Node) -> Node {
    if SHALLOW.contains(&key) { replace_values(old, new) } else { merge_maps(old, new, merge_values) }
}

fn replace_values(base: &Node, layer: &Node) -> Node {
    merge_maps(base, layer, |_, _, new| new.clone())
}

fn tool_name(tool: &Node) -> Option<&str> {
    tool.get("name").or(tool.get("builtin")).map(Node::text)
}

fn merge_tools(base: &[Node], layer: &[Node]) -> Vec<Node> {
    let mut tools = base.to_vec();
    let mut inherited: Vec<_> = base.iter().map(tool_name).collect();
    for tool in layer {
        let name = tool_name(tool);
        match inherited.iter().position(|known| name.is_some() && *known == name) {
            Some(index) => {
                tools[index] = replace_values(&base[index], tool);
                // A second tool of this name is a mistake, to be reported like any other duplicate.
                inherited[index] = None;
            }
            None => tools.push(tool.clone()),
        }
    }
    tools
}

/// A key in both maps gets `merge`'s value, or goes if `layer` says `null`.
fn merge_maps(base: &Node, layer: &Node, merge: fn(&str, &Node, &Node) -> Node) -> Node {
    let (Some(inherited), Some(own)) = (base.entries(), layer.entries()) else { return layer.clone() };
    let is_displaced = |key: &str| {
        RIVALS
            .iter()
            .any(|rivals| rivals.contains(&key) && rivals.iter().any(|rival| layer.get(rival).is_some()))
    };
    let kept = inherited.iter().filter_map(|(key, old)| match layer.get(key.text()) {
        // A key with nothing after it, as when its entries are commented out, changes nothing.
        Some(new) if new.is_null() => new.text().is_empty().then(|| (key.clone(), old.clone())),
        Some(new) => Some((key.clone(), merge(key.text(), old, new))),
        None => (!is_displaced(key.text())).then(|| (key.clone(), old.clone())),
    });
    let added = own.iter().filter(|(key, _)| base.get(key.text()).is_none()).cloned();
    Node::map(layer.span, kept.chain(added))
}
