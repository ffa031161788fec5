//! Finds the edits between a request of the present agent and the accepted one in its place.

use super::parts::{Parts, have_one_shape, is_prompt, texts};
use super::passage::Passage;
use super::{Asker, Change, Edit, Rewrite, Target, Undo, fields};
use crate::chat::{Head, Json, Request, Role};
use crate::matching::Keys;
use crate::wire;

impl Rewrite {
    /// Learns to turn `asked` into the one of `accepted` that it is fewest edits away from, and returns
    /// that one's index. `None` when they all differ from it in more than edits can put back.
    pub fn learn(&mut self, asked: &Request, accepted: &[&Request], keys: &mut Keys) -> Option<usize> {
        let present = Parts::of(asked);
        let asking = Asker::of(&present, keys);
        let known = self.askers.iter().position(|asker| asker.is(&asking));
        let mut best: Option<(usize, usize, Asker)> = None;
        for (index, recorded) in accepted.iter().enumerate() {
            let Some(asker) = asking.toward(&present, recorded, keys) else { continue };
            let size = asker.size();
            if best.as_ref().is_none_or(|(least, ..)| size < *least) {
                best = Some((size, index, asker));
            }
            if size == 0 {
                break;
            }
        }
        let (_, index, learnt) = best?;
        match known.map(|at| &mut self.askers[at].messages) {
            Some(messages) => {
                for passage in learnt.messages {
                    if messages.iter().all(|known| known.text() != passage.text()) {
                        messages.push(passage);
                    }
                }
            }
            None => self.askers.push(learnt),
        }
        Some(index)
    }
}

impl Asker {
    /// This asker, with what turns `present` into `recorded`.
    fn toward(&self, present: &Parts, recorded: &Request, keys: &mut Keys) -> Option<Self> {
        if recorded.model().protocol != self.model.protocol {
            return None;
        }
        let accepted = Parts::of(recorded);
        let mut asker = self.clone();
        asker.learn_messages(present, &accepted, keys)?;
        asker.learn_system(present, &accepted, keys);
        asker.learn_head(present, &accepted.head, keys);
        Some(asker)
    }

    /// Messages are paired from the end. What is left at the start can only be examples.
    fn learn_messages(&mut self, present: &Parts, accepted: &Parts, keys: &mut Keys) -> Option<()> {
        let (new, old) = (&present.messages, &accepted.messages);
        let mut paired = 0;
        for (new, old) in new.iter().rev().zip(old.iter().rev()) {
            let is_same = keys.json(new) == keys.json(old);
            if !(is_same || is_prompt(&new.value()) && have_one_shape(new, old, keys)) {
                break;
            }
            paired += 1;
        }
        let ((new_examples, new), (old_examples, old)) =
            (new.split_at(new.len() - paired), old.split_at(old.len() - paired));
        if !new_examples.is_empty() || !old_examples.is_empty() {
            let decode = |items: &[Json]| wire::decode_items(self.model.protocol, &Vec::from_iter(items));
            let said =
                |items: &[Json]| decode(items).iter().map(|one| one.text()).collect::<Vec<_>>().join("\n");
            let uses_tools = |items: &[Json]| {
                decode(items).iter().any(|one| one.role == Role::Tool || one.tool_calls().next().is_some())
            };
            if paired == 0 || uses_tools(new_examples) || uses_tools(old_examples) {
                return None;
            }
            self.changes.push(Change {
                edit: Edit { target: Target::Examples, old: said(old_examples), new: said(new_examples) },
                undo: Undo::Examples { present: new_examples.to_vec(), accepted: old_examples.to_vec() },
            });
        }
        // The examples are replaced whole, so their own texts stay as they are.
        let pairs = new_examples.iter().zip(new_examples).chain(new.iter().zip(old));
        for (new, old) in pairs.filter(|(new, _)| is_prompt(&new.value())) {
            let texts = texts(new).into_iter().zip(texts(old));
            self.messages.extend(texts.map(|(new, old)| Passage::between(&new, &old, &keys.rules.volatile)));
        }
        Some(())
    }

    fn learn_system(&mut self, present: &Parts, accepted: &Parts, keys: &mut Keys) {
        let mut pairs = present.system.iter().zip(&accepted.system);
        if present.system.len() == accepted.system.len()
            && pairs.all(|(new, old)| new.0 == old.0 && have_one_shape(&new.1, &old.1, keys))
        {
            let texts = present.system_texts().into_iter().zip(accepted.system_texts());
            self.system =
                texts.map(|(new, old)| Passage::between(&new, &old, &keys.rules.volatile)).collect();
        } else {
            let (old, new) = (accepted.system_texts().join("\n"), self.system_text.clone());
            let edit = Edit { target: Target::Prompt, old, new };
            self.changes.push(Change { edit, undo: Undo::System(accepted.system.clone()) });
        }
    }

    fn learn_head(&mut self, present: &Parts, accepted: &Head, keys: &mut Keys) {
        let mut new = Parts { head: present.head.clone(), system: Vec::new(), messages: Vec::new() };
        if self.model != accepted.model {
            let edit =
                Edit { target: Target::Model, old: accepted.model.to_string(), new: self.model.to_string() };
            self.changes.push(Change { edit, undo: Undo::Model(accepted.model.clone()) });
            new.set_model(&accepted.model);
        }
        let written = |head: &Head| {
            head.headers
                .iter()
                .fold(head.path.clone(), |all, (name, value)| format!("{all}\n{name}: {value}"))
        };
        if keys.text(&written(&new.head)) != keys.text(&written(accepted)) {
            self.changes.push(Change {
                edit: Edit { target: Target::Endpoint, old: written(accepted), new: written(&new.head) },
                undo: Undo::Endpoint { path: accepted.path.clone(), headers: accepted.headers.clone() },
            });
        }
        self.changes.extend(fields::changes(&new.head, accepted, keys));
    }

    /// About how many bytes its edits change.
    fn size(&self) -> usize {
        let changes = self.changes.iter().map(|change| 1 + change.edit.old.len() + change.edit.new.len());
        changes.chain(self.system.iter().chain(&self.messages).map(Passage::size)).sum()
    }
}
