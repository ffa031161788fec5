//! The baseline, the gate and the reports, on scripted results and through the binary.

mod accepted_agent;
mod baseline;
mod branches;
mod graded;
mod noisy;
mod reports;
mod rules;
mod scripted;
mod settling;
mod shards;
mod simulation;
mod spend;
