//! Finds what two sequences have in common, in linear time.
//!
//! An exact diff is quadratic, so it is used on short stretches only. Long sequences are first tied
//! together at the items that each has just once.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use similar::{Algorithm, DiffOp, capture_diff_slices};

/// The most items of each sequence in one exact diff.
const WINDOW: usize = 256;

/// `len` equal items, from `old` in one sequence and from `new` in the other.
#[derive(Clone, Copy)]
pub struct Run {
    pub old: usize,
    pub new: usize,
    pub len: usize,
}

/// The runs in order, each worked out when it is asked for. The last is empty, at the end of both.
pub fn common_runs<'a, T: Hash + Ord>(old: &'a [T], new: &'a [T]) -> impl Iterator<Item = Run> + 'a {
    let is_long = old.len().max(new.len()) > WINDOW;
    let anchors = if is_long { anchors(old, new) } else { Vec::new() };
    let mut from = (0, 0);
    anchors.into_iter().chain([Run { old: old.len(), new: new.len(), len: 0 }]).flat_map(move |anchor| {
        let (a, b) = std::mem::replace(&mut from, (anchor.old + anchor.len, anchor.new + anchor.len));
        between(old, new, a..anchor.old, b..anchor.new).chain([anchor])
    })
}

/// The common start and end, and between them the longest chain of unique items that keep their order.
fn anchors<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<Run> {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let middles = [&old[start..old.len() - end], &new[start..new.len() - end]];
    let [in_old, in_new] = middles.map(|items| {
        let mut places = HashMap::new();
        for (at, item) in (start..).zip(items) {
            places.entry(item).and_modify(|place| *place = None).or_insert(Some(at));
        }
        places
    });
    let unique = middles[0]
        .iter()
        .filter_map(|item| Some(Run { old: in_old[item]?, new: (*in_new.get(item)?)?, len: 1 }));
    let unique: Vec<Run> = unique.collect();
    // `ends[n]` is the last link of the chain of n + 1 links that ends earliest.
    let (mut ends, mut earlier) = (Vec::<usize>::new(), Vec::new());
    for (index, run) in unique.iter().enumerate() {
        let links = ends.partition_point(|end| unique[*end].new < run.new);
        earlier.push(links.checked_sub(1).map(|last| ends[last]));
        match ends.get_mut(links) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |index| earlier[*index]);
    let mut anchors = vec![Run { old: old.len() - end, new: new.len() - end, len: end }];
    anchors.extend(chain.map(|index| unique[index]).chain([Run { old: 0, new: 0, len: start }]));
    anchors.reverse();
    anchors
}

fn between<'a, T: Hash + Ord>(
    old: &'a [T],
    new: &'a [T],
    mut a: Range<usize>,
    mut b: Range<usize>,
) -> impl Iterator<Item = Run> + 'a {
    let windows = std::iter::from_fn(move || {
        if a.is_empty() || b.is_empty() {
            return None;
        }
        let (old_end, new_end) = (a.end.min(a.start + WINDOW), b.end.min(b.start + WINDOW));
        let operations =
            capture_diff_slices(Algorithm::Myers, &old[a.start..old_end], &new[b.start..new_end]);
        let runs = operations.into_iter().filter_map(|operation| match operation {
            DiffOp::Equal { old_index, new_index, len } => {
                Some(Run { old: a.start + old_index, new: b.start + new_index, len })
            }
            _ => None,
        });
        let runs: Vec<Run> = runs.collect();
        // What follows the last run may belong with the next window, if enough of this one is done.
        let after = runs.last().map(|last| (last.old + last.len, last.new + last.len));
        let after = after.filter(|(old, new)| old - a.start + new - b.start >= WINDOW / 2);
        (a.start, b.start) = after.unwrap_or((old_end, new_end));
        Some(runs)
    });
    windows.flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_equal_and_in_order_and_survive_a_long_insertion() {
        let mut random = fastrand::Rng::with_seed(1);
        for kinds in [2, 50, 1_000_000] {
            let mut items = |len: usize| (0..len).map(|_| random.u32(..kinds)).collect::<Vec<_>>();
            let (shared, inserted) = (items(1000), items(600));
            let (old, new) = ([&items(9), &shared[..], &items(9)].concat(), [inserted, shared].concat());
            let (mut from, mut kept) = ((0, 0), 0);
            for run in common_runs(&old, &new) {
                assert!(from.0 <= run.old && from.1 <= run.new);
                assert_eq!(old[run.old..][..run.len], new[run.new..][..run.len]);
                (from, kept) = ((run.old + run.len, run.new + run.len), kept + run.len);
            }
            assert_eq!(from, (old.len(), new.len()));
            assert!(kinds < 1000 || kept == 1000, "{kept}");
        }
    }
}
