mod into_guest;
mod into_host;
mod releases;

#[cfg(feature = "cranelift")]
pub(crate) use into_guest::has_stack;
pub(crate) use into_guest::{Execute, as_one_call, call_builtin, guarded, initialize};
pub(crate) use into_host::{call_host, run_destructors};
