//! Splits a module into files, and has LLVM compile them side by side.

use std::io::Write;
use std::num::NonZero;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::thread;

use sha2::{Digest, Sha256};
use wasmify_sfi_runtime::Level;
use wasmify_sfi_runtime::abi::MAX_FRAME;

use crate::boundary::{self, Entries};
use crate::error::{Error, Result, unsupported};
use crate::unit::{Plan, Unit};
use crate::{descriptor, function, x86_64};

/// A file is closed once it has this many bytes of wasm code, which bounds LLVM's memory.
const UNIT_SIZE: usize = 64 << 10;
/// So that a machine with many cores does not run out of memory either.
const MAX_JOBS: usize = 8;

const FLAGS: &[&str] = &[
    "--no-default-config",
    "-O2",
    "-fPIC",
    // The first compiler has done these where they pay, with more to go on.
    "-fno-unroll-loops",
    "-fno-vectorize",
    "-fno-slp-vectorize",
    "-ffp-contract=off",
    "-fno-addrsig",
    "-Wno-override-module",
    "-Werror=frame-larger-than",
];

/// The compiler, and where its results are kept.
pub struct Llvm<'a> {
    /// Makes a command that runs clang 22.
    pub clang: &'a (dyn Fn() -> Command + Sync),
    /// A folder for the objects, which only this clang may write to. An object is named after all
    /// that decides its contents, and is reused if it is there.
    pub objects: &'a Path,
}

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
        let queue = Mutex::new(jobs.iter().zip(&mut objects));
        let next = || queue.lock().ok()?.next();
        let work = || {
            while let Some((job, object)) = next() {
                let made = self.text(job).and_then(|text| llvm.object(&text));
                *object = made.inspect_err(|_| while next().is_some() {})?;
            }
            Ok::<_, Error>(())
        };
        thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            let join = |worker: thread::ScopedJoinHandle<'_, _>| worker.join();
            workers.into_iter().try_for_each(|worker| {
                join(worker).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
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

    fn text(&self, job: &Job) -> Result<String> {
        let Job::Code(level, functions) = job else {
            return Ok(descriptor::write(&self.plan, &self.entries));
        };
        let mut unit = Unit::new(&self.plan, *level);
        if functions.start == 0 {
            boundary::define(&mut unit, &self.entries);
        }
        functions.clone().try_for_each(|index| function::define(&mut unit, index))?;
        Ok(unit.finish())
    }
}

impl Llvm<'_> {
    fn object(&self, text: &str) -> Result<PathBuf> {
        let digest = Sha256::new().chain_update(FLAGS.join(" ")).chain_update(text).finalize();
        let name: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let path = self.objects.join(format!("{name}.o"));
        if path.is_file() {
            return Ok(path);
        }
        let object = self.run("ir", &["-c"], text.as_bytes())?;
        let mut file = tempfile::NamedTempFile::new_in(self.objects)?;
        file.write_all(&object)?;
        file.persist(&path).map_err(|failure| failure.error)?;
        Ok(path)
    }

    fn run(&self, language: &str, flags: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut source = tempfile::tempfile()?;
        source.write_all(input)?;
        std::io::Seek::rewind(&mut source)?;
        let mut clang = (self.clang)();
        clang.arg(format!("--target={}", x86_64::TRIPLE)).args(FLAGS).args(flags);
        let output =
            clang.args(["-x", language, "-", "-o", "-"]).stdin(Stdio::from(source)).output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        match output.status.success() {
            true => Ok(output.stdout),
            false if messages.contains("-Wframe-larger-than") => unsupported(format_args!(
                "functions that need more than {MAX_FRAME} bytes of native stack"
            )),
            false => Err(Error::Compiler(format!("{}\n{}", output.status, messages.trim_end()))),
        }
    }
}
