//! A patched crate's module, and which instance each call gets.

use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex};

use wasmify_mpk::__private::without_fork;

use super::Instance;
use super::settings::{self, Settings};
use super::supply::{Held, Supply};
use crate::Result;
use crate::drop_in::table::{Function, Kind};
use crate::module::Module;
use crate::poison::lock;

/// A patched crate's module, with its settings and its instances.
pub struct Library {
    pub(crate) name: &'static str,
    module: Module,
    /// The settings of `wasmify.toml`.
    settings: Settings,
    current: Mutex<Option<Arc<Generation>>>,
    held: Held,
    /// A bit for each warning that has been given.
    warned: AtomicU8,
}

/// What is replaced when the program applies settings.
struct Generation {
    number: u64,
    supply: Arc<Supply>,
    /// The instance that calls of pure functions share.
    spare: Mutex<Option<Arc<Instance>>>,
}

impl Library {
    /// `name` is the crate's.
    pub const fn new(name: &'static str, module: Module, settings: Settings) -> Self {
        let (held, warned) = (Held::new(), AtomicU8::new(0));
        Self { name, module, settings, current: Mutex::new(None), held, warned }
    }

    /// Notes the warning with this number, and says whether it is new.
    pub(crate) fn is_first_warning(&self, number: u8) -> bool {
        self.warned.fetch_or(1 << number, Ordering::Relaxed) & 1 << number == 0
    }

    /// An instance for a new handle, which counts against the limit on instances.
    pub(crate) fn instance_for(&'static self, kind: &Kind) -> Result<Arc<Instance>> {
        let supply = &self.generation().supply;
        let mut reservation = Some(supply.reserve(&self.held)?);
        let instance = Instance::new(|| {
            let (sandbox, origin) = supply.take(kind.name)?;
            Ok((sandbox, origin.with(reservation.take())))
        })?;
        instance.allow_parking();
        Ok(instance)
    }

    /// Runs a call that has no handle.
    pub(crate) fn with_instance<T>(
        &'static self,
        function: &Function,
        call: impl FnOnce(&Instance) -> Result<T>,
    ) -> Result<T> {
        let Generation { supply, spare, .. } = &*self.generation();
        if !function.pure {
            return call(&*Instance::new(|| supply.take(function.name))?);
        }
        let fresh = || {
            let take =
                || supply.take("").map(|(sandbox, origin)| (sandbox, origin.without_reuse()));
            Instance::new(take).inspect(|it| it.allow_parking())
        };
        let instance = without_fork(|| lock(spare).take()).map_or_else(fresh, Ok)?;
        let result = call(&instance);
        if instance.is_alive() {
            without_fork(|| _ = lock(spare).get_or_insert(instance));
        }
        result
    }

    fn generation(&'static self) -> Arc<Generation> {
        without_fork(|| {
            let (number, mut current) = (settings::generation(), lock(&self.current));
            current.take_if(|it| it.number != number);
            let new = || {
                let supply = Supply::new(&self.module, self.settings.in_force(self.name));
                Arc::new(Generation { number, supply, spare: Mutex::default() })
            };
            current.get_or_insert_with(new).clone()
        })
    }
}
