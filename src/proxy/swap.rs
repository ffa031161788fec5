//! Asks another model than the one that a program names.

use crate::chat::{Model, Request};
use crate::upstream::Endpoints;
use crate::wire::vendor;

#[derive(Clone, Debug, PartialEq)]
pub struct Swap {
    /// The name in the program's requests, with or without its provider. `None` is every model that
    /// it converses with.
    pub old: Option<String>,
    pub new: Model,
}

impl Swap {
    /// Reads `provider/new` or `old=provider/new`. The error is a sentence for the user.
    pub fn parse(written: &str, endpoints: &Endpoints) -> Result<Self, String> {
        match written.split_once('=') {
            Some((old, _)) if old.trim().is_empty() => {
                Err(format!("`{written}` names no model to replace; write old=provider/new"))
            }
            Some((old, new)) => Ok(Self { old: Some(old.trim().into()), new: endpoints.model(new)? }),
            None => Ok(Self { old: None, new: endpoints.model(written)? }),
        }
    }
}

/// The model to ask in place of the request's own, if any. It is named in the request's protocol, in which
/// the call is recorded, whatever its provider speaks.
pub(super) fn replacement(swaps: &[Swap], request: &Request) -> Option<Model> {
    let model = request.model();
    let is_conversation = request.head().history_field.is_some();
    let is_named =
        |swap: &&Swap| swap.old.as_ref().is_some_and(|old| *old == model.name || *old == model.to_string());
    let for_all = || swaps.iter().find(|swap| swap.old.is_none() && is_conversation);
    let Swap { new, .. } = swaps.iter().find(is_named).or_else(for_all)?;
    // A vendor that is listed once for each of its protocols serves its models in both.
    let provider =
        if vendor(&new.provider) == vendor(&model.provider) { &model.provider } else { &new.provider };
    Some(Model::new(provider, &new.name, model.protocol))
}
