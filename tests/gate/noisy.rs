//! Simulated agents, as noisy as those in MCPMark's published reruns.

use std::f64::consts::TAU;

use fastrand::Rng;

/// How often a suite's cases pass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// From Beta(0.32, 0.30).
    Flaky,
    /// 85% of the cases at 0.98, and the rest between 0.2 and 0.9.
    MostlySolid,
    /// 80% always pass and the rest never do, with the same rounds and tokens each time.
    Deterministic,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Nothing,
    /// A case that passed at least 95% of the time never does.
    OneBroken,
    /// Every chance shrinks by one factor, which takes so many points off their mean.
    PointsDown(u8),
    TokensUpByHalf,
}

/// One case under one agent.
#[derive(Clone, Copy)]
pub struct Task {
    chance: f64,
    rounds: f64,
    tokens: f64,
    /// The standard deviation of the tokens' logarithm. Its median makes a coefficient of variation of
    /// 0.40, and one of 0.24 for rounds.
    noise: f64,
}

pub struct Draw {
    pub passed: bool,
    pub rounds: u64,
    pub tokens: u64,
}

pub fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos()
}

/// Jöhnk's method.
fn beta(rng: &mut Rng, a: f64, b: f64) -> f64 {
    loop {
        let (x, y) = (rng.f64().powf(1.0 / a), rng.f64().powf(1.0 / b));
        if x + y <= 1.0 && x + y > 0.0 {
            return x / (x + y);
        }
    }
}

impl Kind {
    pub fn tasks(self, rng: &mut Rng, count: usize) -> Vec<Task> {
        let task = |_| {
            let chance = match self {
                Self::Flaky => beta(rng, 0.32, 0.30),
                Self::MostlySolid if rng.f64() < 0.85 => 0.98,
                Self::MostlySolid => 0.2 + 0.7 * rng.f64(),
                Self::Deterministic => f64::from(rng.f64() < 0.8),
            };
            let size = normal(rng).exp();
            let noise = if self == Self::Deterministic { 0.0 } else { 0.385 * (0.5 * normal(rng)).exp() };
            Task { chance, rounds: 12.0 * size.sqrt(), tokens: 50_000.0 * size, noise }
        };
        (0..count).map(task).collect()
    }
}

impl Change {
    pub fn apply(self, rng: &mut Rng, before: &[Task]) -> Vec<Task> {
        let (mut tasks, chances) = (before.to_vec(), before.iter().map(|task| task.chance));
        match self {
            Self::Nothing => {}
            Self::OneBroken => {
                let least = chances.fold(0.0, f64::max).min(0.95);
                let solid: Vec<_> = tasks.iter_mut().filter(|task| task.chance >= least).collect();
                rng.choice(solid).unwrap().chance = 0.0;
            }
            Self::PointsDown(points) => {
                let kept = 1.0 - f64::from(points) / 100.0 * before.len() as f64 / chances.sum::<f64>();
                tasks.iter_mut().for_each(|task| task.chance *= kept);
            }
            Self::TokensUpByHalf => tasks.iter_mut().for_each(|task| task.tokens *= 1.5),
        }
        tasks
    }
}

impl Task {
    pub fn draw(&self, rng: &mut Rng) -> Draw {
        let around = |mean: f64, noise: f64, z: f64| {
            (mean * (noise * z - noise * noise / 2.0).exp()).round().max(1.0) as u64
        };
        let (passed, length) = (rng.f64() < self.chance, normal(rng));
        Draw {
            passed,
            rounds: around(self.rounds, 0.6 * self.noise, 0.9 * length + 0.436 * normal(rng)),
            tokens: around(self.tokens, self.noise, length),
        }
    }
}
