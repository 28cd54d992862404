//! What all families of one patched crate share.

use std::sync::{Arc, Mutex};

use wasmify_mpk::__private::without_fork;

use super::described::{Homes, Recorded};
use crate::drop_in::instances::Library;
use crate::poison::lock;
use crate::{Error, Result};

/// What all the families of one library have in common.
pub struct Families {
    pub(super) library: &'static Library,
    constants: &'static [Constant],
    /// The families that calls share if they see none of the caller's data.
    pub(super) common: Homes,
    /// The calls that have configured the library. Each new family starts with them.
    settings: Mutex<Vec<Arc<Recorded>>>,
}

/// Something of the library's that never moves, and that is the same in all instances.
pub struct Constant {
    /// The number of its type.
    pub ty: u32,
    /// The address of the caller's stand-in.
    pub host: *const u8,
    /// Its address in every instance.
    pub guest: u64,
}

// SAFETY: the pointer is only compared and handed out.
#[allow(unsafe_code)]
unsafe impl Sync for Constant {}

impl Families {
    /// `constants` are those whose addresses cross.
    pub const fn new(library: &'static Library, constants: &'static [Constant]) -> Self {
        Self { library, constants, common: Homes::new(), settings: Mutex::new(Vec::new()) }
    }

    /// The guest's address for the caller's.
    pub(super) fn lower_constant(&self, ty: u32, host: u64) -> Result<u64> {
        let found = self.constants.iter().find(|it| it.host.addr() as u64 == host && it.ty == ty);
        found.map(|it| it.guest).or((host == 0).then_some(0)).ok_or_else(|| {
            Error::invalid(
                "a pointer leads to something that is not in the sandbox; if it is from another \
                 crate, run `wasmify patch` again",
            )
        })
    }

    /// The caller's address for the guest's.
    pub(super) fn lift_constant(&self, ty: u32, guest: u64) -> Result<usize> {
        let found = self.constants.iter().find(|it| it.guest == guest && it.ty == ty);
        let found = found.map(|it| it.host.expose_provenance()).or((guest == 0).then_some(0));
        found.ok_or_else(|| Error::invalid("it gave an unknown constant"))
    }

    pub(super) fn settings(&self) -> Vec<Arc<Recorded>> {
        without_fork(|| lock(&self.settings).clone())
    }

    pub(super) fn configure(&self, call: Recorded) {
        without_fork(|| call.add_to(&mut lock(&self.settings)));
    }
}
