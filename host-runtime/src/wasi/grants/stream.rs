//! A granted reader or writer, which may block for ever.
//!
//! Under a deadline a thread of the stream's own does the waiting. An operation that outlasts the
//! deadline goes on there, and the next one waits for it first, so no data is lost or reordered.

use std::collections::VecDeque;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use wasi_common::WasiFile;
use wasi_common::pipe::{ReadPipe, WritePipe};

use super::{fitting, forward};
use crate::cancel::WaitLimit;
use crate::poison::lock;
use crate::wasi::descriptors::{Access, GrantedIo, Status};
use crate::wasi::errno::WasiError;

type Outcome = Result<Vec<u8>, WasiError>;

enum Job {
    Read(usize),
    Write(Vec<u8>),
}

pub(super) struct Stream {
    writes: bool,
    state: Mutex<StreamState>,
}

struct StreamState {
    pipe: Arc<dyn WasiFile>,
    worker: Option<(Sender<Job>, Receiver<Outcome>)>,
    /// The worker has a job whose outcome has not been taken.
    busy: bool,
    /// What has been read and not yet given to a guest.
    unread: VecDeque<u8>,
    /// How much more may be written.
    room: u64,
}

impl Stream {
    pub fn reader(reader: impl Read + Send + Sync + 'static) -> Self {
        Self::new(Arc::new(ReadPipe::new(reader)), None)
    }

    pub fn writer(writer: impl Write + Send + Sync + 'static, max: u64) -> Self {
        Self::new(Arc::new(WritePipe::new(Flushing(writer))), Some(max))
    }

    fn new(pipe: Arc<dyn WasiFile>, max: Option<u64>) -> Self {
        let room = max.unwrap_or(0);
        let state = StreamState { pipe, worker: None, busy: false, unread: VecDeque::new(), room };
        Self { writes: max.is_some(), state: Mutex::new(state) }
    }

    /// Locks the stream, or fails at the deadline. Another instance may hold the lock while it
    /// waits on the stream, for as long as its own deadline allows.
    fn lock(&self, wait_limit: WaitLimit<'_>) -> Result<MutexGuard<'_, StreamState>, WasiError> {
        while wait_limit.deadline.is_some() {
            match self.state.try_lock() {
                Ok(state) => return Ok(state),
                Err(TryLockError::Poisoned(state)) => return Ok(state.into_inner()),
                Err(TryLockError::WouldBlock) => {
                    std::thread::sleep(
                        wait_limit.step().ok_or(WasiError::IO)?.min(Duration::from_micros(200)),
                    );
                }
            }
        }
        Ok(lock(&self.state))
    }
}

impl StreamState {
    fn run(&mut self, job: Job, wait_limit: WaitLimit<'_>) -> Outcome {
        if wait_limit.deadline.is_none() {
            return perform(&*self.pipe, job);
        }
        let (jobs, _) = match &self.worker {
            Some(worker) => worker,
            None => self.worker.insert(start_worker(self.pipe.clone())?),
        };
        jobs.send(job).map_err(|_| WasiError::IO)?;
        self.busy = true;
        self.wait(wait_limit)
    }

    fn wait(&mut self, wait_limit: WaitLimit<'_>) -> Outcome {
        let (_, outcomes) = self.worker.as_ref().ok_or(WasiError::IO)?;
        let outcome = loop {
            match wait_limit.step().map(|step| outcomes.recv_timeout(step)) {
                Some(Err(RecvTimeoutError::Timeout)) => {}
                other => break other.and_then(Result::ok),
            }
        };
        self.busy = outcome.is_none();
        outcome.ok_or(WasiError::IO)?
    }
}

fn start_worker(pipe: Arc<dyn WasiFile>) -> Result<(Sender<Job>, Receiver<Outcome>), WasiError> {
    let ((jobs, inbox), (outbox, outcomes)) = (channel(), channel());
    let work = move || inbox.iter().try_for_each(|job| outbox.send(perform(&*pipe, job)));
    let thread = std::thread::Builder::new().name("wasmify-stream".into());
    thread.spawn(work).map_err(|_| WasiError::IO)?;
    Ok((jobs, outcomes))
}

/// Does a job, and gives the bytes that it has read. A panic in the host's reader or writer becomes
/// an I/O error.
fn perform(pipe: &dyn WasiFile, job: Job) -> Outcome {
    let attempt = || match job {
        Job::Read(len) => {
            let mut bytes = vec![0; len];
            let count = forward(pipe.read_vectored(&mut [IoSliceMut::new(&mut bytes)]))?;
            bytes.truncate(count as usize);
            Ok(bytes)
        }
        Job::Write(bytes) => forward(pipe.write_vectored(&[IoSlice::new(&bytes)])).map(|_| vec![]),
    };
    catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(WasiError::IO))
}

impl GrantedIo for Stream {
    fn access(&self) -> Access {
        Access { read: !self.writes, write: self.writes, ..Access::default() }
    }

    fn status(&self) -> Result<Status, WasiError> {
        Ok(Status::default())
    }

    fn read(&self, into: &mut [u8], _: u64, wait_limit: WaitLimit<'_>) -> Result<usize, WasiError> {
        let state = &mut *self.lock(wait_limit)?;
        if state.busy {
            state.unread = state.wait(wait_limit)?.into();
        } else if state.unread.is_empty() {
            state.unread = state.run(Job::Read(into.len()), wait_limit)?.into();
        }
        state.unread.read(into).map_err(|_| WasiError::IO)
    }

    fn write(&self, bytes: &[u8], _: u64, wait_limit: WaitLimit<'_>) -> Result<usize, WasiError> {
        let state = &mut *self.lock(wait_limit)?;
        if state.busy {
            state.wait(wait_limit)?;
        }
        let bytes = fitting(bytes, state.room)?;
        state.room -= bytes.len() as u64;
        state.run(Job::Write(bytes.to_vec()), wait_limit).map(|_| bytes.len())
    }

    fn set_size(&self, _: u64) -> Result<(), WasiError> {
        Err(WasiError::INVALID)
    }

    fn sync(&self) -> Result<(), WasiError> {
        Ok(())
    }
}

/// Writes all or fails, and buffers nothing: the guest's C library has done that already.
struct Flushing<W>(W);

impl<W: Write> Write for Flushing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes)?;
        self.flush().map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
