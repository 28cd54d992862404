//! The smallest embedder.

use std::time::{Duration, Instant};

use wasmify_sfi_runtime::abi::Kind;
use wasmify_sfi_runtime::{
    Bounds, Embedder, Growth, Instance, Level, Module, StartError, Stop, Type, ValType, call,
};
use wasmify_sfi_testing::Loaded;

const STACK: usize = 1 << 20;

pub type Import = Box<dyn FnMut(&mut [u64]) -> bool>;

pub struct Guest {
    pub instance: Instance<Self>,
    /// How long each call may take.
    pub deadline: Option<Duration>,
    level: Level,
    imports: Vec<Import>,
}

// SAFETY: the instance stays.
unsafe impl Embedder for Guest {
    fn instance(&mut self) -> &mut Instance<Self> {
        &mut self.instance
    }

    fn import(&mut self, index: usize, words: &mut [u64]) -> bool {
        self.imports[index](words)
    }

    fn grow(&mut self, _: usize) -> Growth {
        Growth::Granted
    }
}

pub fn levels() -> Vec<Level> {
    let (available, missing): (Vec<_>, Vec<_>) =
        Level::ALL.iter().partition(|it| it.is_available());
    if !missing.is_empty() {
        eprintln!("skipped: the levels {missing:?}, which this CPU lacks");
    }
    available
}

pub fn load(wat: &str) -> &'static Module {
    Loaded::new(&wat::parse_str(wat).unwrap()).unwrap().leak()
}

/// Runs `work` on two threads that have room for a guest's stack.
pub fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = std::sync::atomic::AtomicUsize::new(0);
    let take = || items.get(next.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
    std::thread::scope(|scope| {
        let spawn = |_| {
            let thread = std::thread::Builder::new().stack_size(16 * STACK);
            thread.spawn_scoped(scope, || std::iter::from_fn(take).map(&work).collect::<Vec<_>>())
        };
        let threads = [0, 1].map(spawn);
        threads.into_iter().flat_map(|thread| thread.unwrap().join().unwrap()).collect()
    })
}

impl Guest {
    /// Runs the start function too.
    pub fn start(
        module: &'static Module,
        level: Level,
        imports: Vec<Import>,
    ) -> Result<Self, Box<Stop>> {
        let instance = Instance::new(module, level).map_err(|error| match error {
            StartError::Trap(trap) => Box::new(Stop { trap, backtrace: Vec::new(), address: None }),
            other => panic!("{other}"),
        })?;
        let mut guest = Self { instance, deadline: None, level, imports };
        module.start().map(|start| guest.call_index(start, &[])).transpose()?;
        Ok(guest)
    }

    pub fn type_of(&self, name: &str) -> Option<&'static Type> {
        let module = self.instance.module();
        Some(module.type_of(module.function(self.level, module.export(Kind::Function, name)?)?))
    }

    pub fn call(&mut self, name: &str, args: &[u64]) -> Result<Vec<u64>, Box<Stop>> {
        self.call_index(self.instance.module().export(Kind::Function, name).expect(name), args)
    }

    pub fn global(&self, name: &str) -> (ValType, [u64; 2]) {
        let index = self.instance.module().export(Kind::Global, name).expect(name);
        self.instance.global(index).unwrap()
    }

    fn call_index(&mut self, index: usize, args: &[u64]) -> Result<Vec<u64>, Box<Stop>> {
        let module = self.instance.module();
        let function = module.function(self.level, index).unwrap();
        let Type { params, results } = module.type_of(function);
        assert_eq!(args.len(), ValType::words(params));
        let deadline = self.deadline.map(|limit| Instant::now() + limit);
        let bounds = Bounds { stack_limit: (&raw const module).addr() - STACK, deadline };
        // SAFETY: the words fit the type, as asserted, and a test's thread has twice that stack.
        unsafe { call(self, function, args, bounds) }?;
        Ok(self.instance.words()[..ValType::words(results)].to_vec())
    }
}
