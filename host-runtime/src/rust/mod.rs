//! Calls of sandboxed Rust items: what the stubs of `#[sandbox]` and of proxies are made of.
//!
//! Both sides are Rust and come from one source, so a call is one message each way. The tool's
//! `guest/rust/` is the other side, and it copies `wire/`, `failure.rs`, `format.rs`,
//! `protocol.rs` and `serde/steps.rs` from here.
//!
//! - A *stub* is the generated function that takes the place of a sandboxed one.
//! - A *domain* is one named sandbox of a crate. It has one *resident* instance, or else it is
//!   *transient* and has a fresh instance for each call.
//! - The *inbox* is the guest's static buffer for short messages.
//! - A *handle* stands for a value that lives in the guest.
//! - An *arena* owns the host's copies of results that borrow.
//!
//! | File | Its job |
//! |---|---|
//! | `call.rs` | The steps of one call. |
//! | `callback.rs` | The guest's calls of the host's objects. |
//! | `protocol.rs` | The numbers that name those objects and their methods. |
//! | `kept.rs`, `stored.rs` | The objects that outlast a call. |
//! | `streams.rs` | The methods of `Read`, `Write` and the like. |
//! | `serde/` | The methods of serde's traits. |
//! | `domain.rs` | Starts a domain's instance, and hands it out. |
//! | `lock.rs` | Gives a domain to one thread at a time. |
//! | `lanes.rs` | Lets other threads in while a closure runs. |
//! | `replicas.rs` | Runs calls that share no state side by side. |
//! | `threads.rs` | Gives each calling thread its own thread-locals. |
//! | `output.rs` | Passes on what a guest prints. |
//! | `pages.rs` | Gives freed pages back to the system. |
//! | `wire/` | The format of messages. |
//! | `writer.rs` | Writes the host's messages. |
//! | `reader.rs` | Reads the guest's messages, within bounds on size and depth. |
//! | `handle.rs` | Values that live in the guest. |
//! | `items.rs` | Iterators that live in the guest. |
//! | `arena.rs` | What a borrowed result points into. |
//! | `shared.rs` | `Shared`, numbers that stay in a sandbox. |
//! | `failure.rs` | Turns a failed call into the stub's return type. |
//! | `format.rs` | Formatting and hashing across the boundary. |
//! | `generic.rs` | Picks the guest's instantiation of a generic function. |
//! | `counters.rs` | The totals of each domain. |

mod arena;
mod call;
mod callback;
mod counters;
mod domain;
mod failure;
mod format;
mod generic;
mod handle;
mod items;
mod kept;
mod lanes;
mod lock;
mod output;
mod pages;
pub mod protocol;
mod reader;
mod replicas;
#[cfg(feature = "serde")]
pub mod serde;
mod shared;
mod stored;
mod streams;
mod threads;
mod wire;
mod writer;

pub use std::{self, marker::PhantomData, option::Option, result::Result::*, vec::Vec};

pub use call::{Call, Lent};
pub use callback::{Callback, Serve, no_method, object};
pub use counters::{Counters, counters};
pub use domain::{Domain, EXPORTS, Settings};
pub(crate) use failure::fault_of;
pub use failure::{Failed, attempt, converted, deliveries};
pub use format::{Flags, Formatted, Hashed, flags, formatted, write_formatted};
pub use generic::{cast, no_instance, same};
pub use handle::{Handle, Opaque};
// Generated stubs spell the arena `Keeper`.
pub use arena::{BorrowArena as Keeper, Keepable};
pub use items::Items;
pub use kept::{Keeps, Kept};
pub use lock::Lock;
pub use reader::Reader;
pub use shared::Shared;
pub use wire::{Bits, Lift, Lower, lower_temporary, malformed, part_at, range_of};
pub use writer::Writer;

pub use crate::Result;
pub use crate::module::Module;

/// Stands in a stub that needs the feature `serde`.
#[doc(hidden)]
#[macro_export]
#[cfg(feature = "serde")]
macro_rules! __needs_serde {
    () => {};
}

#[doc(hidden)]
#[macro_export]
#[cfg(not(feature = "serde"))]
macro_rules! __needs_serde {
    () => {
        ::core::compile_error!("this needs the runtime's feature `serde`; run `wasmify init`");
    };
}

/// Defines the sandboxes of a crate under a symbol, or finds one of them there. A macro on an item
/// has no other way to reach what another has made. It holds `unsafe` that the crate may forbid.
#[doc(hidden)]
#[macro_export]
macro_rules! __sandboxes {
    (find $symbol:literal [$index:literal of $count:literal]) => {{
        unsafe extern "Rust" {
            #[link_name = $symbol]
            safe static SANDBOXES: [$crate::__private::rust::Domain; $count];
        }
        &SANDBOXES[$index]
    }};
    (link $library:literal) => {
        $crate::__if_native! {
            {
                #[link(name = $library, kind = "static")]
                unsafe extern "C" {}
            } else {}
        }
    };
    (define $symbol:literal $code:expr, $exports:expr, $count:literal, $($lock:literal $settings:expr),*) => {
        const _: () = {
            use $crate::__private::rust::{Domain, Lock, Module, Settings};
            static MODULE: Module = Module::new($code, $exports);
            static LOCKS: [Lock; $count] = [const { Lock::new() }; $count];
            #[unsafe(export_name = $symbol)]
            static SANDBOXES: [Domain; $count] =
                [$(Domain::new($settings, &MODULE, &LOCKS[$lock], &SANDBOXES)),*];
        };
    };
}
