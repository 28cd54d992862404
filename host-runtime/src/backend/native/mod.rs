//! The back end on code that was translated ahead of time.

mod callback;
mod idle;
mod instance;
mod pool;
mod program;

pub(crate) use callback::Installable;
pub(crate) use instance::start;
pub(crate) use pool::slots;
