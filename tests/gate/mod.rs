//! The baseline, the gate and the reports, on scripted results.

mod baseline;
mod reports;
mod rules;
mod scripted;
mod shards;
mod simulation;
