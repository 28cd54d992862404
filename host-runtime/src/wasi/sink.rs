//! Standard output and standard error as functions of the host's, which need no feature.

use std::io;
use std::sync::Arc;

use super::descriptors::{Access, Granted, GrantedIo, Status};
use super::errno::WasiError;
use crate::cancel::WaitLimit;

struct Sink<F>(F);

impl Granted {
    /// What sandboxed Rust gets: these two streams, and the variables with these names.
    pub(crate) fn of_sinks<F>(sinks: [F; 2], variables: &'static [&'static str]) -> Self
    where
        F: Fn(&[u8]) -> io::Result<()> + Send + Sync + 'static,
    {
        let [out, err] = sinks.map(|sink| Some(Arc::new(Sink(sink)) as Arc<dyn GrantedIo>));
        Self { standard: [None, out, err], variables, ..Self::default() }
    }
}

impl<F: Fn(&[u8]) -> io::Result<()> + Send + Sync> GrantedIo for Sink<F> {
    fn access(&self) -> Access {
        Access { write: true, ..Access::default() }
    }

    fn status(&self) -> Result<Status, WasiError> {
        Ok(Status::default())
    }

    fn read(&self, _: &mut [u8], _: u64, _: WaitLimit<'_>) -> Result<usize, WasiError> {
        Err(WasiError::BAD_DESCRIPTOR)
    }

    fn write(&self, bytes: &[u8], _: u64, _: WaitLimit<'_>) -> Result<usize, WasiError> {
        Ok(self.0(bytes).map(|()| bytes.len())?)
    }

    fn set_size(&self, _: u64) -> Result<(), WasiError> {
        Err(WasiError::INVALID)
    }

    fn sync(&self) -> Result<(), WasiError> {
        Ok(())
    }
}
