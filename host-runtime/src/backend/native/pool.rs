//! A pool's instances on the native back end, each in a memory of its own.

use wasmify_sfi_runtime as sfi;

use crate::backend::{Census, Occupied, Slots};
use crate::module::Module;
use crate::state::State;
use crate::{Error, Result};

struct Fresh(&'static Module, &'static sfi::Module);

pub(crate) fn slots(
    module: &'static Module,
    code: &'static sfi::Module,
    prepared: bool,
) -> Result<Box<dyn Slots>> {
    match prepared {
        true => Err(Error::setup("the native back end takes no snapshots")),
        false => Ok(Box::new(Fresh(module, code))),
    }
}

impl Slots for Fresh {
    fn take(&self, state: State) -> Result<Occupied> {
        Ok(Occupied { machine: super::start(self.0, self.1, state)?, place: None })
    }

    fn trim(&self) {}

    fn census(&self) -> Census {
        Census { slots: 0, stripes: 0, retired: 0 }
    }
}
