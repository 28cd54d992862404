//! The user's implementation of a world's imports.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

use super::World;
use crate::instance::State;
use crate::poison::lock;
use crate::{Error, Library, Result};

/// A library whose imports an `H` provides. Only generated code implements this, for every type
/// that implements the generated `Host` trait.
pub trait Accepts<H>: Library {
    /// Gives a `Box<dyn Host>`.
    #[doc(hidden)]
    fn erase(host: H) -> Box<dyn Any + Send>;
}

/// Makes the host of each new instance.
#[derive(Clone)]
pub(crate) struct Factory(Arc<dyn Fn() -> Box<dyn Any + Send> + Send + Sync>);

impl Factory {
    pub fn cloning<L: Accepts<H> + ?Sized, H: Clone + Send + 'static>(original: H) -> Self {
        let (original, erase) = (Mutex::new(original), L::erase as fn(H) -> Box<dyn Any + Send>);
        Self(Arc::new(move || erase(lock(&original).clone())))
    }
}

/// An instance's host, and where the next instance's comes from.
#[derive(Default)]
pub struct Hosts {
    /// The mutex is never locked. It only keeps a host that is not `Sync` out of reach of `&State`.
    current: Option<Mutex<Box<dyn Any + Send>>>,
    factory: Option<Factory>,
}

impl Hosts {
    /// Gives a new instance its host.
    pub(crate) fn install(state: &mut State, factory: Factory) {
        let current = Some(Mutex::new(factory.0()));
        World::of(state).hosts = Self { current, factory: Some(factory) };
    }

    /// The factory that an instance's host came from.
    pub(crate) fn factory(state: &State) -> Option<Factory> {
        state.extensions.get::<World>()?.hosts.factory.clone()
    }

    /// The host of an instance.
    pub fn of(cx: &mut crate::Context) -> &mut Self {
        &mut World::of(cx.state_mut()).hosts
    }

    /// The host as an `H`, which is the generated `dyn Host`.
    #[inline]
    pub fn get<H: ?Sized + 'static>(&mut self) -> Result<&mut H> {
        let host = self.current.as_mut().and_then(|host| {
            host.get_mut().unwrap_or_else(PoisonError::into_inner).downcast_mut::<Box<H>>()
        });
        host.map(|host| &mut **host).ok_or_else(Self::missing)
    }

    #[cold]
    pub(crate) fn missing() -> Error {
        Error::setup("the library has imports; give it a `Host` with `Sandbox::builder().host(..)`")
    }
}
