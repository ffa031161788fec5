//! How likely each explanation of one case is, and which sample would tell the most.
//!
//! An explanation says which samples are sound and which are broken. How often each kind passes is not
//! known, so the samples are weighed over all likely pass rates.

use std::collections::BTreeSet;

use crate::score::{Chances, Passes};

/// A probe is a sample that undoes some edits and not all. Any past this many are not weighed.
const MOST_PROBES: usize = u64::BITS as usize;
const MOST_EDITS: usize = 4;
/// How many explanations of one size are tried with one more edit.
const WIDENED: usize = 6;
/// An explanation this much less likely than the best does not steer the next sample.
const NEGLIGIBLE: f64 = 1e-4;

const SOUND: Chances = Chances(7.0, 1.0);
const BROKEN: Chances = Chances(1.0, 7.0);
const UNRELATED: Chances = Chances(0.6, 0.9);

/// Before any sample: the share of the explanations with one edit, and of each kind with two, three and four.
const BY_SIZE: [f64; MOST_EDITS] = [0.93, 0.025, 0.005, 0.002];
const SHARE_OF_MANY: f64 = 0.006;
/// The share of the causes that other cases have shown, where there are any.
const SHARE_OF_KNOWN: f64 = 0.85;

/// Edits by their numbers.
pub type Edits = BTreeSet<usize>;

/// The edits that break a case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Culprit {
    pub edits: Edits,
    /// Each breaks it alone. Otherwise it takes them all.
    pub is_each: bool,
}

impl Culprit {
    pub fn is_undone_by(&self, undone: &Edits) -> bool {
        if self.is_each { self.edits.is_subset(undone) } else { !self.edits.is_disjoint(undone) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub undone: Edits,
    /// It went as the accepted agent's did.
    pub is_good: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Together,
    Each,
    /// Nothing short of undoing every edit helps.
    Many,
    /// It is broken whatever is undone.
    Unrelated,
    /// It is sound whatever is undone, and failed by chance.
    Noise,
}

/// The chances, before any sample, of the two ways in which no edit matters.
#[derive(Clone, Copy)]
pub struct NoEdit {
    pub unrelated: f64,
    pub noise: f64,
}

#[derive(Clone, Copy)]
struct Explanation {
    kind: Kind,
    /// Sorted positions among the case's edits. The first `size` count.
    members: [u32; MOST_EDITS],
    size: usize,
    /// A bit for each probe that it takes to be sound.
    sound: u64,
    weight: f64,
    is_known: bool,
}

impl Explanation {
    fn members(&self) -> &[u32] {
        &self.members[..self.size]
    }

    fn is_sound(&self, is_undone: &[bool]) -> bool {
        match self.kind {
            Kind::Together => self.members().iter().any(|at| is_undone[*at as usize]),
            Kind::Each => self.members().iter().all(|at| is_undone[*at as usize]),
            Kind::Many => !is_undone.contains(&false),
            Kind::Unrelated | Kind::Noise => false,
        }
    }
}

/// A case's samples, in a form that weighs an explanation in a few steps.
struct Evidence {
    /// For each edit, a bit for each probe that undid it.
    undone_in: Vec<u64>,
    good: u64,
    probes: usize,
    all_undone: Passes,
    total: Passes,
    /// By the number of sound probes and of the good ones among them.
    likelihoods: Vec<Option<f64>>,
}

impl Evidence {
    fn of(edits: &[usize], samples: &[Sample]) -> Self {
        let (ends, probes): (Vec<_>, Vec<_>) =
            samples.iter().partition(|sample| sample.undone.is_empty() || sample.undone.len() == edits.len());
        let probes = &probes[..probes.len().min(MOST_PROBES)];
        let bits = |holds: &dyn Fn(&Sample) -> bool| {
            probes.iter().enumerate().fold(0, |bits, (at, probe)| bits | u64::from(holds(probe)) << at)
        };
        Self {
            undone_in: edits.iter().map(|edit| bits(&|probe| probe.undone.contains(edit))).collect(),
            good: bits(&|probe| probe.is_good),
            probes: probes.len(),
            all_undone: ends.iter().filter(|end| !end.undone.is_empty()).map(|end| end.is_good).collect(),
            total: ends.iter().chain(probes).map(|sample| sample.is_good).collect(),
            likelihoods: vec![None; (probes.len() + 1).pow(2)],
        }
    }

    /// The sound samples and the broken ones.
    fn split(&self, sound: u64) -> (Passes, Passes) {
        let [trials, passes] = [sound, sound & self.good].map(|bits| bits.count_ones() as usize);
        let (sound, total) = (self.all_undone + Passes { passes, trials }, self.total);
        (sound, Passes { passes: total.passes - sound.passes, trials: total.trials - sound.trials })
    }

    fn likelihood(&mut self, sound: u64) -> f64 {
        let at = sound.count_ones() as usize * (self.probes + 1) + (sound & self.good).count_ones() as usize;
        self.likelihoods[at].unwrap_or_else(|| {
            let (sound, broken) = self.split(sound);
            *self.likelihoods[at].insert(SOUND.of(sound) * BROKEN.of(broken))
        })
    }

    fn explain(&mut self, kind: Kind, edits: &[u32], prior: f64) -> Explanation {
        let (mut members, mut sound) = ([0; MOST_EDITS], self.undone_in[edits[0] as usize]);
        members[..edits.len()].copy_from_slice(edits);
        for at in &edits[1..] {
            let undone = self.undone_in[*at as usize];
            sound = if kind == Kind::Each { sound & undone } else { sound | undone };
        }
        let weight = prior * self.likelihood(sound);
        Explanation { kind, members, size: edits.len(), sound, weight, is_known: false }
    }

    /// Every single edit, and larger sets that grow from the likeliest smaller ones.
    fn explanations(&mut self, share: f64) -> Vec<Explanation> {
        let count = self.undone_in.len() as u32;
        let prior = share * BY_SIZE[0] / f64::from(count);
        let mut all: Vec<_> = (0..count).map(|at| self.explain(Kind::Together, &[at], prior)).collect();
        for kind in [Kind::Together, Kind::Each] {
            let (mut smaller, mut sets) = (0..count as usize, f64::from(count));
            for size in 2..=MOST_EDITS.min(count as usize) {
                sets *= f64::from(count + 1 - size as u32) / size as f64;
                let (start, prior) = (all.len(), share * BY_SIZE[size - 1] / sets);
                let seeds = likeliest(&all[smaller]);
                for (rank, seed) in seeds.iter().enumerate() {
                    for added in (0..count).filter(|at| !seed.members().contains(at)) {
                        let mut members = seed.members;
                        members[size - 1] = added;
                        let members = &mut members[..size];
                        members.sort_unstable();
                        let holds = |seed: &Explanation| seed.members().iter().all(|at| members.contains(at));
                        if !seeds[..rank].iter().any(holds) {
                            all.push(self.explain(kind, members, prior));
                        }
                    }
                }
                smaller = start..all.len();
            }
        }
        all
    }
}

fn likeliest(explanations: &[Explanation]) -> Vec<Explanation> {
    let mut best: Vec<Explanation> = Vec::with_capacity(WIDENED + 1);
    for one in explanations {
        if best.len() < WIDENED || one.weight > best[WIDENED - 1].weight {
            best.insert(best.partition_point(|other| other.weight >= one.weight), *one);
            best.truncate(WIDENED);
        }
    }
    best
}

pub struct Belief<'a> {
    edits: &'a [usize],
    evidence: Evidence,
    /// Their weights add up to 1.
    explanations: Vec<Explanation>,
    /// The likeliest that names edits.
    best: Explanation,
}

impl<'a> Belief<'a> {
    pub fn new(edits: &'a [usize], samples: &[Sample], known: &[Culprit], no_edit: NoEdit) -> Self {
        let mut evidence = Evidence::of(edits, samples);
        let position = |edit: &usize| edits.iter().position(|own| own == edit).map(|at| at as u32);
        let placed = |culprit: &Culprit| {
            let mut members: Vec<u32> = culprit.edits.iter().map(position).collect::<Option<_>>()?;
            members.sort_unstable();
            let kind = if culprit.is_each { Kind::Each } else { Kind::Together };
            (1..=MOST_EDITS).contains(&members.len()).then_some((kind, members))
        };
        let known: Vec<_> = known.iter().filter_map(placed).collect();
        let related = 1.0 - no_edit.unrelated - no_edit.noise;
        let of_known = if known.is_empty() { 0.0 } else { SHARE_OF_KNOWN * related };
        let of_others = related - of_known;

        let mut all = evidence.explanations(of_others);
        for (kind, members) in &known {
            all.retain(|other| (other.kind, other.members()) != (*kind, members));
            let explanation = evidence.explain(*kind, members, of_known / known.len() as f64);
            all.push(Explanation { is_known: true, ..explanation });
        }
        let best = likeliest(&all)[0];
        let other = |kind, weight| Explanation {
            kind,
            members: [0; MOST_EDITS],
            size: 0,
            sound: 0,
            weight,
            is_known: false,
        };
        all.push(other(Kind::Unrelated, no_edit.unrelated * UNRELATED.of(evidence.total)));
        all.push(other(Kind::Noise, no_edit.noise * SOUND.of(evidence.total)));
        if edits.len() > MOST_EDITS {
            all.push(other(Kind::Many, of_others * SHARE_OF_MANY * evidence.likelihood(0)));
        }
        let total: f64 = all.iter().map(|one| one.weight).sum();
        all.iter_mut().for_each(|one| one.weight /= total);
        Self { edits, evidence, explanations: all, best: Explanation { weight: best.weight / total, ..best } }
    }

    fn chance(&self, holds: impl Fn(&Explanation) -> bool) -> f64 {
        self.explanations.iter().filter(|one| holds(one)).map(|one| one.weight).sum()
    }

    /// The likeliest culprit, and the chance that it is exactly right.
    pub fn best(&self) -> (Culprit, f64) {
        let edits = self.best.members().iter().map(|at| self.edits[*at as usize]).collect();
        (Culprit { edits, is_each: self.best.kind == Kind::Each }, self.best.weight)
    }

    /// The chance that the likeliest culprit holds no innocent edit.
    pub fn all_guilty(&self) -> f64 {
        self.chance(|one| self.best.members().iter().all(|at| one.members().contains(at)))
    }

    pub fn is_best_known(&self) -> bool {
        self.best.is_known
    }

    /// The chance that one of the known culprits is right.
    pub fn known(&self) -> f64 {
        self.chance(|one| one.is_known)
    }

    /// The chance that none of the edits matters.
    pub fn unrelated(&self) -> f64 {
        self.chance(|one| matches!(one.kind, Kind::Unrelated | Kind::Noise))
    }

    /// The edits to undo in the sample whose outcome says the most about which explanation is right.
    pub fn most_telling(&self) -> Edits {
        let least = self.best.weight * NEGLIGIBLE;
        let likely = self.explanations.iter().filter(|one| one.weight >= least);
        // For a broken sample and for a sound one: the chance of a pass, and its entropy.
        let forecast = |one: &Explanation| {
            let (sound, broken) = self.evidence.split(one.sound);
            let chances = match one.kind {
                Kind::Unrelated => [UNRELATED.next(self.evidence.total); 2],
                Kind::Noise => [SOUND.next(self.evidence.total); 2],
                _ => [BROKEN.next(broken), SOUND.next(sound)],
            };
            chances.map(|chance| (chance, entropy(chance)))
        };
        let likely: Vec<_> = likely.map(|one| (one, forecast(one))).collect();
        let total: f64 = likely.iter().map(|(one, _)| one.weight).sum();
        let information = |is_undone: &[bool]| {
            let (mut passes, mut noise) = (0.0, 0.0);
            for (one, forecast) in &likely {
                let (chance, entropy) = forecast[usize::from(one.is_sound(is_undone))];
                (passes, noise) = (passes + one.weight * chance, noise + one.weight * entropy);
            }
            rounded(entropy(passes / total) - noise / total)
        };
        let best = self.splits().into_iter().max_by_key(|is_undone| information(is_undone));
        self.edits.iter().zip(best.unwrap_or_default()).filter(|(_, is)| *is).map(|(edit, _)| *edit).collect()
    }

    /// The most suspect edits against the rest, both ways round, for a ladder of sizes.
    fn splits(&self) -> Vec<Vec<bool>> {
        let count = self.edits.len();
        let mut guilt = vec![0.0; count];
        for one in &self.explanations {
            one.members().iter().for_each(|at| guilt[*at as usize] += one.weight);
        }
        let mut ranked: Vec<usize> = (0..count).collect();
        ranked.sort_by_key(|at| -rounded(guilt[*at]));
        let sizes = std::iter::successors(Some(0), |size| Some(size + 1.max(size / 3)));
        let split = |size: usize| {
            [true, false].map(|is_top_undone| {
                let mut is_undone = vec![!is_top_undone; count];
                ranked[..size].iter().for_each(|at| is_undone[*at] = is_top_undone);
                is_undone
            })
        };
        sizes.take_while(|size| *size < count).flat_map(split).collect()
    }
}

fn entropy(chance: f64) -> f64 {
    -(chance * chance.ln() + (1.0 - chance) * (1.0 - chance).ln())
}

/// Keeps the last bits of a logarithm, which differ between machines, from choosing a sample.
fn rounded(value: f64) -> i64 {
    (value * 1e9).round() as i64
}
