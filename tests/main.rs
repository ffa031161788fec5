//! Every integration test, in one binary so that it is linked once.

mod support;

mod architecture;
mod blame;
mod check;
mod clients;
mod debug;
mod differential;
mod faults;
mod gate;
mod import;
mod loops;
mod manual;
mod matching;
mod program;
mod project;
mod provider;
mod proxy;
mod run;
mod store;
mod suite;
mod teams;
mod tools;
mod view;
mod wire;
