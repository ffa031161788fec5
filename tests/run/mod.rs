//! `run`, `accept`, `list` and `show`, through the real binary against a scripted model.

mod attachments;
mod bad_input;
mod broken_code;
mod budgets;
mod desk;
mod files;
mod interruption;
mod masked_checks;
mod masking;
mod parcel;
mod providers;
mod reading;
mod reasoning;
mod renames;
mod replies;
mod samples;
mod scoring;
mod secrets;
mod staleness;
mod tools;
mod url_tools;
mod vendors;
mod verbose;
