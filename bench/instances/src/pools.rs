//! Acquire, call and release.

use std::thread;

use wasmtime::{
    Enabled, Engine, Extern, InstancePre, Linker, Module, ModuleExport, PoolingAllocationConfig,
    Store,
};

use crate::direct;
use crate::process::Forker;
use crate::timer::{Timer, Variant};

const CAPACITY: usize = 64;
/// Each thread's share of one sample.
const BATCH: u32 = 500;

/// Wasmtime's pool at its fastest: pages stay resident, a scan finds the dirty ones, and neither
/// imports nor exports are looked up by name.
struct Pooled {
    instances: InstancePre<()>,
    touch: ModuleExport,
}

impl Pooled {
    fn new() -> Self {
        let mut pooling = PoolingAllocationConfig::new();
        pooling
            .total_core_instances(CAPACITY as u32)
            .total_memories(CAPACITY as u32)
            .total_tables(CAPACITY as u32)
            .total_gc_heaps(0)
            .max_memory_size(256 << 20)
            .linear_memory_keep_resident(2 << 20)
            .table_keep_resident(2 << 20)
            .pagemap_scan(Enabled::Auto);
        let engine = Engine::new(direct::config().allocation_strategy(pooling)).unwrap();
        let module = Module::new(&engine, direct::wasm("sandboxes/pages")).unwrap();
        let mut linker = Linker::new(&engine);
        linker.define_unknown_imports_as_traps(&module).unwrap();
        let name =
            module.exports().find(|export| export.name().ends_with("#touch")).unwrap().name();
        let touch = module.get_export_index(name).unwrap();
        Self { instances: linker.instantiate_pre(&module).unwrap(), touch }
    }

    fn touch(&self, pages: i32) -> i32 {
        let mut store = Store::new(self.instances.module().engine(), ());
        let instance = self.instances.instantiate(&mut store).unwrap();
        let touch = instance.get_module_export(&mut store, &self.touch).and_then(Extern::into_func);
        touch.unwrap().typed(&store).unwrap().call(&mut store, pages).unwrap()
    }
}

type Request = Box<dyn Fn() + Sync>;

/// New pools, whose slots have kept no pages from another row. Each request checks the wipe.
fn requests(pages: i32) -> [(&'static str, Request); 3] {
    let wasmtime = Pooled::new();
    let cranelift = pages_sandbox::Sandbox::builder().pool(CAPACITY).unwrap();
    let native = pages_native_sandbox::Sandbox::builder().pool(CAPACITY).unwrap();
    [
        ("wasmtime", Box::new(move || assert_eq!(wasmtime.touch(pages), 0))),
        (
            "cranelift",
            Box::new(move || assert_eq!(cranelift.get().unwrap().raw().touch(pages).unwrap(), 0)),
        ),
        (
            "native",
            Box::new(move || assert_eq!(native.get().unwrap().raw().touch(pages).unwrap(), 0)),
        ),
    ]
}

pub fn run(timer: &mut Timer) {
    let mut forker = Forker::start();
    for pages in [0, 4, 64] {
        let mut variants =
            Vec::from(requests(pages).map(|(name, request)| Variant::new(name, request)));
        variants.push(Variant::new("process", || forker.touch(pages as u8)));
        timer.compare(&format!("acquire, call and release, {pages} dirty pages"), 1, variants);
    }

    let threads = thread::available_parallelism().map_or(1, usize::from).min(CAPACITY);
    let variants = requests(4).map(|(name, request)| {
        Variant::new(name, move || {
            thread::scope(|scope| {
                for _ in 0..threads {
                    scope.spawn(|| (0..BATCH).for_each(|_| request()));
                }
            });
        })
    });
    let name = format!("the same with 4 dirty pages, in each of {threads} threads");
    timer.compare(&name, BATCH, variants.into());
}
