//! Splits a module into files, and has LLVM compile them side by side.

use std::num::NonZero;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;

use wasmify_sfi_runtime::Level;

use crate::boundary::{self, Entries};
use crate::error::{Error, Result};
use crate::unit::{Plan, Unit};
use crate::{Llvm, descriptor, function};

/// A file is closed once it has this many bytes of wasm code, which bounds LLVM's memory.
const UNIT_SIZE: usize = 64 << 10;
/// So that a machine with many cores does not run out of memory either.
const MAX_JOBS: usize = 8;

/// A module that can be compiled.
pub struct Translation<'a> {
    plan: Plan<'a>,
    entries: Entries,
}

enum Job {
    Descriptor,
    /// The first file of a level has the code between host and guest too.
    Code(Level, Range<u32>),
}

impl<'a> Translation<'a> {
    /// Validates the module, and refuses what the translator does not have.
    pub fn new(wasm: &'a [u8]) -> Result<Self> {
        let plan = Plan::of(wasm)?;
        Ok(Self { entries: Entries::of(&plan), plan })
    }

    /// The symbol of the module's `wasmify_sfi_runtime::Module`.
    pub fn symbol(&self) -> String {
        self.plan.symbols.module()
    }

    /// Gives the objects for x86-64 Linux, in a fixed order. They need no other symbol.
    pub fn compile(&self, llvm: &Llvm<'_>) -> Result<Vec<PathBuf>> {
        let ranges = self.ranges();
        let code = |level| ranges.iter().map(move |range| Job::Code(level, range.clone()));
        let jobs: Vec<_> = Level::ALL.into_iter().flat_map(code).chain([Job::Descriptor]).collect();
        let mut objects = vec![PathBuf::new(); jobs.len()];
        let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_JOBS);
        let queue = Mutex::new(jobs.iter().zip(&mut objects).enumerate());
        let next = || queue.lock().ok()?.next();
        let work = || {
            while let Some((at, (job, object))) = next() {
                (llvm.progress)(at, jobs.len());
                // A failure ends the other threads' work too.
                *object = self.object(job, llvm).inspect_err(|_| while next().is_some() {})?;
            }
            Ok::<_, Error>(())
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            let mut joined = workers.into_iter().map(thread::ScopedJoinHandle::join);
            joined.try_for_each(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })?;
        Ok(objects)
    }

    /// The functions of each file. There is at least one file.
    fn ranges(&self) -> Vec<Range<u32>> {
        let (module, mut ranges, mut start, mut size) = (&self.plan.module, Vec::new(), 0, 0);
        for index in module.indices() {
            if size >= UNIT_SIZE {
                ranges.push(start..index);
                (start, size) = (index, 0);
            }
            size += module.body(index).map_or(0, |body| body.as_bytes().len());
        }
        ranges.push(start..module.indices().end);
        ranges
    }

    fn object(&self, job: &Job, llvm: &Llvm<'_>) -> Result<PathBuf> {
        let Job::Code(level, functions) = job else {
            return llvm.data(&descriptor::write(&self.plan, &self.entries));
        };
        let mut unit = Unit::new(&self.plan, *level);
        if functions.start == 0 {
            boundary::define(&mut unit, &self.entries);
        }
        functions.clone().try_for_each(|index| function::define(&mut unit, index))?;
        let (text, completion) = unit.finish();
        llvm.code(&text, &completion)
    }
}
