//! Pools on Wasmtime's pooling allocator.
//!
//! Each tenant gets a new store and a new instance, so that Wasmtime itself resets globals, tables
//! and memory.
//!
//! - A *slab* is one engine with its slots. Their number is fixed, so a pool grows by more slabs.
//! - An *overlay* is a snapshot's heap, mapped copy-on-write over a new memory.
//! - A slab is *retired* when one of its slots cannot be wiped. It then gets no more tenants.
//!
//! | File | Its job |
//! |---|---|
//! | `slab.rs` | Makes slabs, and counts the slots in use. |
//! | `restore.rs` | Brings a new instance to the snapshot's state. |
//! | `module_info.rs` | Reads from the module what Wasmtime does not tell. |
//! | `linux.rs` | Maps and clears overlays. |
//! | `portable.rs` | Stands in for `linux.rs` on other systems. |

mod module_info;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod pages;
mod restore;
mod slab;

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use wasmify_mpk::__private::{Claim, Stripes, next_slab};

use self::module_info::ModuleInfo;
use self::restore::Restore;
use self::slab::{Attempt, Reservation, Slab};
use super::engine::Profile;
use super::stripes;
use crate::backend::{BoxedMachine, OwnedInstance, SlotCounts, Slots};
use crate::instance::State;
use crate::module::Module;
use crate::{Error, Limits, PoolOptions, Result};

/// What all slabs of a pool have in common.
struct SlabConfig {
    module: &'static Module,
    info: ModuleInfo,
    limits: Limits,
    keep_resident: usize,
    /// Whether Wasmtime may ask the kernel for the written pages. It keeps a descriptor for that,
    /// and in each forked child it replaces whichever file has that number by then.
    may_scan: bool,
    stripes: Option<&'static Stripes>,
    restore: Option<Restore>,
    retired: AtomicU64,
}

struct Slabs {
    config: Arc<SlabConfig>,
    capacity: usize,
    slabs: RwLock<Vec<Arc<Slab>>>,
}

/// The slots of a pool. If `prepared`, the pool's set-up has run in `model`, and every instance
/// starts in its state.
pub(crate) fn slots(
    module: &'static Module,
    options: &PoolOptions,
    mut model: BoxedMachine,
    prepared: bool,
) -> Result<Box<dyn Slots>> {
    let info = ModuleInfo::of(module).map_err(Error::setup)?;
    let stripes = options.mpk.choose(|| match info.has_exceptions {
        // Such a slot's image is mapped again and again, and has no colour for a moment each time.
        true => Err("Wasmtime's do not suit a library with `setjmp` or exceptions".to_owned()),
        false => stripes::get(),
    })?;
    let config = SlabConfig {
        module,
        limits: model.state().limits.clone(),
        keep_resident: options.keep_resident,
        may_scan: !options.may_lose_descriptors,
        stripes,
        restore: prepared.then(|| Restore::new(module, &info, &mut *model)).transpose()?,
        info,
        retired: AtomicU64::new(0),
    };
    let (config, capacity) = (Arc::new(config), options.capacity);
    Ok(Box::new(Slabs { config, capacity, slabs: RwLock::default() }))
}

impl Slots for Slabs {
    fn take(&self, mut state: State) -> Result<OwnedInstance> {
        let profile = Profile::of(&state.limits);
        loop {
            let vacant = vacancy(&self.read(), profile);
            match vacant.map_or_else(|| self.grow(profile), Ok)?.instantiate(state)? {
                Attempt::Done(instance) => return Ok(instance),
                Attempt::Lost(back) => state = *back,
            }
        }
    }

    fn trim(&self) {
        let unused: Vec<_> = self.write().extract_if(.., |slab| slab.is_unused()).collect();
        drop(unused);
        let slabs = self.read().clone();
        slabs.iter().for_each(Slab::trim);
    }

    fn counts(&self) -> SlotCounts {
        SlotCounts {
            slots: self.read().iter().map(|slab| slab.warm()).sum(),
            stripes: self.config.stripes.map_or(0, Stripes::count),
            retired: self.config.retired.load(Relaxed),
        }
    }
}

impl Slabs {
    #[cold]
    fn grow(&self, profile: Profile) -> Result<Reservation> {
        let mut slabs = self.write();
        slabs.retain(|slab| !slab.is_retired());
        if let Some(reservation) = vacancy(&slabs, profile) {
            return Ok(reservation);
        }
        let made = slabs.iter().filter(|slab| slab.profile == profile).map(|slab| slab.count).sum();
        let count = next_slab(made, self.capacity, self.config.stripes.map_or(1, Stripes::count));
        slabs.push(Claim::most(count, |count| Slab::new(&self.config, profile, count))?);
        vacancy(&slabs, profile).ok_or_else(|| Error::setup("a new slab has no room"))
    }

    fn read(&self) -> RwLockReadGuard<'_, Vec<Arc<Slab>>> {
        self.slabs.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, Vec<Arc<Slab>>> {
        self.slabs.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Older slabs come first, so that the newer ones empty when the load falls.
fn vacancy(slabs: &[Arc<Slab>], profile: Profile) -> Option<Reservation> {
    slabs.iter().filter(|slab| slab.profile == profile).find_map(Slab::reserve)
}
