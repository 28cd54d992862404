//! WIT's values and resources, across the boundary in the canonical ABI. This file has layouts, and
//! what an instance of a world keeps.
//!
//! A type has one [`Lift`] and one [`Lower`], which visit its parts in order. The [`Lifter`] and
//! the [`Lowerer`] know whether those parts are a call's numbers or bytes in memory, and hold all
//! the checks.
//!
//! - A value is *flat* if it is passed as a call's numbers. It *spills* if it needs too many of
//!   them, and is then passed in memory.
//! - A *resource* is an object that stays on one side. The guest knows it by a *handle*, a number
//!   that the host checks at every use.
//! - A *rep* is the address by which the guest knows one of its own resources.
//!
//! | File | Its job |
//! |---|---|
//! | `lift.rs` | Reads and validates values. |
//! | `lower.rs` | Writes values, and frees them again after a failure. |
//! | `types.rs` | Both traits for WIT's built-in types. |
//! | `flags.rs` | Both traits for `flags`. |
//! | `export.rs` | Calls from the host to the guest. |
//! | `import.rs` | Calls from the guest to the host. |
//! | `host.rs` | The user's implementation of a world's imports. |
//! | `table.rs` | The guest's handles. |
//! | `guest_resource.rs` | Resources that the guest exports. |
//! | `host_resource.rs` | Resources that the guest imports. |

mod export;
mod flags;
mod guest_resource;
mod host;
mod host_resource;
mod import;
mod lift;
mod lower;
mod table;
mod types;

pub use export::{Export, call};
pub use guest_resource::{Exported, Resource, resource_drop, resource_new, resource_rep};
pub(crate) use host::Factory;
pub use host::{Accepts, Hosts};
pub use host_resource::{Borrowed, host_resource_drop};
pub use import::serve;
pub use lift::{Lift, Lifter};
pub use lower::{Lower, Lowerer};
pub(crate) use table::Handles;

use crate::instance::{Extension, Release, State};
pub use crate::module::{IMPORT_MODULE, WorldImport as Import};

/// The most parameters that a call passes as numbers.
const MAX_FLAT: usize = 16;

/// The size and the shape of a value in the guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    size: u32,
    align: u32,
    /// How many numbers it is in a call. Every count above [`MAX_FLAT`] means the same.
    flat: u32,
}

/// A type that WIT has.
pub trait Type {
    /// Its layout in the guest.
    const LAYOUT: Layout;
}

/// What the host keeps for an instance of a WIT world.
#[derive(Default)]
struct World {
    hosts: Hosts,
    table: table::Table,
    /// Resources that the host dropped in the course of a call, which wait for its end.
    postponed: Vec<Release>,
    /// Set while an import's result is lowered, which runs the guest's allocator.
    lowering_result: bool,
}

impl Extension for World {}

impl World {
    #[inline]
    fn of(state: &mut State) -> &mut Self {
        state.extensions.get_or_default()
    }
}

impl Layout {
    /// The size and the alignment in memory, and the count of numbers in a call.
    pub const fn new(size: u32, align: u32, flat: u32) -> Self {
        Self { size, align, flat }
    }

    const fn record(fields: &[Self]) -> Self {
        let (mut all, mut index) = (Self::new(0, 1, 0), 0);
        while index < fields.len() {
            let field = fields[index];
            all.size = all.size.next_multiple_of(field.align) + field.size;
            all.align = max(all.align, field.align);
            all.flat += field.flat;
            index += 1;
        }
        Self { size: all.size.next_multiple_of(all.align), ..all }
    }

    /// A variant of two cases.
    const fn either(one: Self, other: Self) -> Self {
        let (size, align) = (max(one.size, other.size), max(one.align, other.align));
        let payload = Self::new(size, align, max(one.flat, other.flat));
        Self::record(&[u8::LAYOUT, payload])
    }

    /// Whether parameters of this layout are passed in memory.
    const fn spills_as_params(self) -> bool {
        self.flat as usize > MAX_FLAT
    }

    /// Whether a result of this layout is passed in memory.
    const fn spills_as_result(self) -> bool {
        self.flat > 1
    }
}

/// The size in memory of the discriminant of a variant.
const fn tag_size(cases: u32) -> usize {
    match cases {
        ..=0x100 => 1,
        0x101..=0x1_0000 => 2,
        _ => 4,
    }
}

/// The size in memory of a set of flags.
const fn flags_size(flags: u32) -> usize {
    flags.div_ceil(8).next_power_of_two() as usize
}

const fn max(one: u32, other: u32) -> u32 {
    if one > other { one } else { other }
}
