//! A patched crate's module, and which instance each call gets.

use std::ptr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use wasmify_mpk::__private::without_fork;

use super::Instance;
use super::residents::{self, Occupancy};
use super::settings::{self, Settings};
use super::source::{Key, Prepare, Purpose, Source, Taken};
use super::spares::{self, Wipe};
use crate::drop_in::table::Function;
use crate::module::Module;
use crate::poison::lock;
use crate::{Context, Error, ErrorKind, Result};

/// A patched crate's module, with its settings and its instances.
pub struct Library {
    pub(crate) name: &'static str,
    module: Module,
    /// The settings of `wasmify.toml`.
    settings: Settings,
    /// Those of the present settings.
    sources: Mutex<Vec<Arc<Source>>>,
    /// The instance that calls of pure functions share, unless their threads have spares for them.
    shared: Mutex<Option<(Key, Arc<Instance>)>>,
    /// How many instances the crate's handles hold, parked ones included.
    held: AtomicUsize,
    /// A bit for each warning that has been given.
    warned: AtomicU8,
}

/// Counts one instance of a handle until it is dropped.
pub(super) struct Reservation(&'static Library);

impl Library {
    /// `name` is the crate's.
    pub const fn new(name: &'static str, module: Module, settings: Settings) -> Self {
        let sources = Mutex::new(Vec::new());
        let (held, warned) = (AtomicUsize::new(0), AtomicU8::new(0));
        Self { name, module, settings, sources, shared: Mutex::new(None), held, warned }
    }

    /// Notes the warning with this number, and says whether it is new.
    pub(crate) fn is_first_warning(&self, number: u8) -> bool {
        self.warned.fetch_or(1 << number, Relaxed) & 1 << number == 0
    }

    /// The folders that its guests may use under the present settings.
    pub(crate) fn folders(&self) -> &'static [&'static str] {
        without_fork(|| self.settings.in_force(self.name)).folders.unwrap_or_default()
    }

    /// An instance for a new handle, which counts against the limit on instances. Handles with one
    /// `kind` share a pool.
    pub(crate) fn instance_for<T>(&'static self, kind: &'static T) -> Result<Arc<Instance>> {
        let key = self.key(Purpose::Table(ptr::from_ref(kind).addr()));
        self.instance_of_handle(key, || self.source(key))
    }

    /// The same from a source that [`prepared`](Self::prepared) has made.
    pub(crate) fn instance_from(&'static self, source: &Arc<Source>) -> Result<Arc<Instance>> {
        self.instance_of_handle(source.key, || Ok(source.clone()))
    }

    /// A source whose instances start as `prepare` has left one.
    pub(crate) fn prepared(&'static self, prepare: Prepare<'_>) -> Result<Arc<Source>> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let key = self.key(Purpose::Prepared(NEXT.fetch_add(1, Relaxed)));
        if !residents::has_plenty_of_room() {
            return Err(Error::no_address_space("there is no room for another pool"));
        }
        without_fork(|| {
            Source::new(key, &self.module, self.settings.in_force(self.name), Some(prepare))
        })
    }

    /// Whether a source is this library's, and has the present settings.
    pub(crate) fn is_current(&self, source: &Source) -> bool {
        source.key == self.key(source.key.purpose)
    }

    /// Runs a call that has no handle.
    pub(crate) fn with_instance<T>(
        &'static self,
        function: &'static Function,
        call: impl FnOnce(&Instance) -> Result<T>,
    ) -> Result<T> {
        let key = self.key_of(function);
        let fresh = || self.take(key, || self.source(key));
        if !function.pure {
            return call(&Instance::new(fresh()?, None));
        }
        let shared = without_fork(|| lock(&self.shared).take()).filter(|it| it.0 == key);
        let instance = match shared {
            Some((_, instance)) => instance,
            None => Instance::new(fresh()?, None).allowing_parking(),
        };
        let result = call(&instance);
        if instance.is_alive() {
            without_fork(|| _ = lock(&self.shared).get_or_insert((key, instance)));
        }
        result
    }

    /// Runs a call that has neither a handle nor callbacks, and small arguments, in one of the
    /// thread's spares. `None` means that the thread can have none.
    #[inline]
    pub(crate) fn with_spare<T>(
        &'static self,
        function: &'static Function,
        call: impl FnOnce(&mut Context) -> T,
    ) -> Option<T> {
        let key = self.key_of(function);
        let mut taken = spares::take(key).or_else(|| self.new_spare(key))?;
        let result = call(&mut taken.sandbox);
        taken.retire(true, Some(if function.pure { Wipe::Never } else { Wipe::Soon }));
        Some(result)
    }

    #[inline(never)]
    fn new_spare(&'static self, key: Key) -> Option<Box<Taken>> {
        without_fork(|| self.source(key).ok().filter(|it| it.has_room)?.take().ok())
    }

    fn instance_of_handle(
        &'static self,
        key: Key,
        source: impl Fn() -> Result<Arc<Source>>,
    ) -> Result<Arc<Instance>> {
        let (others, reservation) = (self.held.fetch_add(1, Relaxed), Reservation(self));
        let taken = self.take(key, source)?;
        let most = taken.0.source.settings.instances;
        let instance = Instance::new(taken, Some(reservation));
        match most {
            Some(most) if others >= most => {
                let message = format!("handles hold all of the {most} instances that are allowed");
                Err(Error::new(ErrorKind::Full, None, message))
            }
            _ => Ok(instance.allowing_parking()),
        }
    }

    fn take(
        &'static self,
        key: Key,
        source: impl Fn() -> Result<Arc<Source>>,
    ) -> Result<(Box<Taken>, Occupancy)> {
        match spares::take(key) {
            Some(spare) => Ok((spare, Occupancy::new())),
            None => residents::with_room(|| source()?.take()),
        }
    }

    #[inline]
    fn key_of(&self, function: &'static Function) -> Key {
        self.key(if function.pure {
            Purpose::Pure
        } else {
            Purpose::Table(ptr::from_ref(function).addr())
        })
    }

    #[inline]
    fn key(&self, purpose: Purpose) -> Key {
        Key { library: ptr::from_ref(self).addr(), generation: settings::generation(), purpose }
    }

    /// A `fork` must be kept out.
    fn source(&'static self, key: Key) -> Result<Arc<Source>> {
        let mut sources = lock(&self.sources);
        if let Some(source) = sources.iter().find(|it| it.key == key) {
            return Ok(source.clone());
        }
        sources.retain(|it| it.key.generation >= key.generation);
        let source = Source::new(key, &self.module, self.settings.in_force(self.name), None)?;
        Ok(sources.push_mut(source).clone())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.0.held.fetch_sub(1, Relaxed);
    }
}
