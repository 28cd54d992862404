//! What an instance starts with, and gets again when it is reset.

use std::sync::Arc;

use crate::canonical::{Factory, Hosts};
use crate::instance::State;
use crate::module::Module;
use crate::wasi::{Granted, Wasi};
use crate::{Limits, Result};

#[derive(Clone)]
pub(crate) struct Setup {
    pub module: &'static Module,
    pub limits: Limits,
    pub granted: Option<Arc<Granted>>,
    pub hosts: Option<Factory>,
}

impl Setup {
    /// The set-up that an instance of `module` was started with.
    pub fn of(module: &'static Module, state: &State) -> Self {
        let (granted, hosts) = (Wasi::granted(state), Hosts::factory(state));
        Self { module, limits: state.limits.clone(), granted, hosts }
    }

    /// The state of a new instance.
    pub fn state(&self) -> Result<State> {
        let mut state = State::new(self.limits.clone());
        self.attach(&mut state).map(|()| state)
    }

    /// Gives a new state its grants and its host.
    #[inline]
    pub fn attach(&self, state: &mut State) -> Result<()> {
        Wasi::grant(state, self.granted.clone());
        match &self.hosts {
            Some(factory) => Hosts::install(state, factory.clone()),
            None if self.module.needs_host => return Err(Hosts::missing()),
            None => {}
        }
        Ok(())
    }
}
