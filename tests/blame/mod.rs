//! `blame`: its search in simulation, and the command against a scripted model.

mod command;
mod simulation;
