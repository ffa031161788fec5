//! Trace files. All of the project's SQL is here.
//!
//! A trace file is one SQLite database that is only ever replaced whole, so git may copy it at any
//! moment and readers need no lock. While a run records, each step goes to a [`Recorder`]'s journal,
//! which [`Store`] reads too and which is packed into the file when the run ends.
//!
//! Damage that can be worked round is logged as a warning.

mod archive;
mod checksums;
mod claim;
mod condition;
mod editor;
mod error;
mod flat;
mod inbox;
mod journal;
mod open_file;
mod pack;
mod paths;
mod query;
mod reader;
mod recorder;
mod repeats;
mod revision;
pub(crate) mod root;
mod row;
mod salvage;
mod samples;
mod schema;
mod search;
mod transfer;

pub use archive::{Archive, Listed};
pub use claim::Claim;
pub use condition::Condition;
pub use editor::{Editor, edit};
pub use error::StoreError;
pub use flat::FlatTrace;
pub use inbox::Inbox;
pub use query::{Found, Order, Query};
pub use reader::{Locator, Store};
pub use recorder::{Recorder, TraceLog, recover};
pub use revision::revision;
pub use samples::{Duplicate, Generation, Samples};
pub use search::TextSearch;
pub use transfer::{merge, remove, replace};

use self::error::{Damage, InFile};
