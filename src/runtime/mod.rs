//! The seam: all that a loop may do to the world, with budgets, recording and replay behind it.

mod budget;

pub use budget::Budget;
