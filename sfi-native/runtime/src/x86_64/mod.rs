//! All that the runtime knows about x86-64. Another architecture needs a folder like this one. This
//! file finds out which level of code the CPU runs.
//!
//! | File | Its job |
//! |---|---|
//! | `trampoline.rs` | Enters guest code, and leaves it after a trap. |
//! | `indirect.rs` | Makes indirect calls through an instance's tables. |
//! | `context.rs` | Edits the registers of a thread that a signal has interrupted. |
//! | `segment.rs` | Points the `gs` register at the guest's memory. |

mod context;
mod indirect;
mod segment;
mod trampoline;

pub(crate) use context::Interrupted;
pub(crate) use indirect::{clamp, indirect};
pub(crate) use segment::{base, detect, set_base};
pub(crate) use trampoline::{enter, stop};

use crate::Level;

impl Level {
    /// Whether this CPU runs the level's code.
    pub fn is_available(self) -> bool {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        has!("sse3" "ssse3" "sse4.1" "sse4.2" "popcnt")
            && (self == Self::Base || has!("avx" "avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe"))
    }

    /// The fastest level that this CPU runs.
    pub fn best() -> Option<Self> {
        Self::ALL.into_iter().rfind(|level| level.is_available())
    }
}
