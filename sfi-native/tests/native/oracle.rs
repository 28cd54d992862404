//! Runs a random module here and on Wasmtime. The fuzz target `translator` and a seeded test both use
//! this.

use std::sync::LazyLock;

use wasmify_sfi::{Error, Translation};
use wasmify_sfi_runtime::{Trap, ValType};
use wasmify_sfi_testing::Loaded;
use wasmtime::{Engine, ExternType, Instance, Store, Val};

use crate::guest::{self, Guest};

const CALLS_PER_FUNCTION: usize = 3;

/// Values that find edge cases, as integers and as floats of either width.
const EDGES: [u64; 10] =
    [0, 1, u64::MAX, 1 << 31, 1 << 63, 65535, 0x7f80_0000, 0x7ff0 << 48, 0x4f00_0000, 0x43e0 << 48];

static ENGINE: LazyLock<Engine> = LazyLock::new(|| {
    let mut config = wasmtime::Config::new();
    Engine::new(config.wasm_exceptions(true).wasm_wide_arithmetic(true).max_wasm_stack(1 << 20))
        .unwrap()
});

/// The module that these bytes stand for, unless the translator refuses it.
pub fn generate(random: &mut fastrand::Rng, bytes: &[u8]) -> Option<Vec<u8>> {
    let config = wasm_smith::Config {
        canonicalize_nans: true,
        export_everything: true,
        disallow_traps: random.bool(),
        exceptions_enabled: random.u8(..4) == 0,
        tail_call_enabled: random.bool(),
        simd_enabled: random.bool(),
        wide_arithmetic_enabled: true,
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        threads_enabled: false,
        max_imports: 0,
        min_types: 2,
        max_types: 6,
        min_funcs: 2,
        max_funcs: 6,
        max_instructions: 400,
        max_globals: 8,
        max_tags: 3,
        min_memories: 1,
        max_memory32_bytes: 4 << 16,
        memory_max_size_required: true,
        max_data_segments: 3,
        max_tables: 2,
        max_table_elements: 20,
        table_max_size_required: true,
        max_element_segments: 3,
        max_elements: 8,
        allow_start_export: random.u8(..8) == 0,
        ..wasm_smith::Config::default()
    };
    let mut module =
        wasm_smith::Module::new(config, &mut arbitrary::Unstructured::new(bytes)).ok()?;
    module.ensure_termination(100).unwrap();
    Some(module.to_bytes())
        .filter(|wasm| !matches!(Translation::new(wasm), Err(Error::Unsupported(_))))
}

/// How many calls returned, and how many trapped.
pub fn compare(random: &mut fastrand::Rng, wasm: &[u8]) -> Result<[usize; 2], String> {
    let engine = &*ENGINE;
    if let Some(path) = std::env::var_os("WASMIFY_SAVE_MODULE") {
        std::fs::write(path, wasm).unwrap();
    }
    let loaded = Loaded::new(wasm).map_err(|error| error.to_string())?;
    let module = wasmtime::Module::new(engine, wasm).unwrap();
    let mut store = Store::new(engine, ());
    let oracle = Instance::new(&mut store, &module, &[]).map_err(|error| trap(&error));
    let mut guests = Vec::new();
    for level in guest::levels() {
        // SAFETY: the guests are dropped first.
        let guest = Guest::start(unsafe { loaded.module() }, level, Vec::new());
        same("the start", guest.as_ref().err().map(|stop| stop.trap), oracle.err())?;
        guests.extend(guest);
    }
    let Ok(oracle) = oracle else { return Ok([0, 1]) };

    let mut counts = [0; 2];
    let functions = module.exports().filter_map(|it| Some((it.name(), it.ty().func()?.clone())));
    for (name, ty) in functions.flat_map(|it| std::iter::repeat_n(it, CALLS_PER_FUNCTION)) {
        let args: Vec<_> = ty.params().map(|ty| argument(&ty, random)).collect();
        let mut results = vec![Val::I32(0); ty.results().len()];
        let called =
            oracle.get_func(&mut store, name).unwrap().call(&mut store, &args, &mut results);
        store.take_pending_exception();
        let expected = called.map(|()| words(&results)).map_err(|error| trap(&error));
        counts[usize::from(expected.is_err())] += 1;
        for guest in &mut guests {
            let types = &guest.type_of(name).unwrap().results;
            let got = guest.call(name, &words(&args)).map(|words| comparable(types, words));
            same(name, &got.map_err(|stop| stop.trap), &expected)?;
        }
    }
    for (export, guest) in
        module.exports().flat_map(|it| guests.iter().map(move |guest| (it.clone(), guest)))
    {
        let name = export.name();
        match export.ty() {
            ExternType::Global(_) => {
                let (ty, got) = guest.global(name);
                let expected = oracle.get_global(&mut store, name).unwrap().get(&mut store);
                same(
                    name,
                    comparable(&[ty], got[..ValType::words(&[ty])].to_vec()),
                    words(&[expected]),
                )?;
            }
            ExternType::Memory(_) => {
                let expected = oracle.get_memory(&mut store, name).unwrap().data(&store);
                same("the final memory is equal", guest.instance.memory() == expected, true)?;
            }
            _ => {}
        }
    }
    Ok(counts)
}

fn same<T: PartialEq + std::fmt::Debug>(what: &str, ours: T, wasmtime: T) -> Result<(), String> {
    if ours == wasmtime {
        Ok(())
    } else {
        Err(format!("{what:?}: {ours:x?} against {wasmtime:x?}"))
    }
}

fn argument(ty: &wasmtime::ValType, random: &mut fastrand::Rng) -> Val {
    let mut word = || match random.u8(..3) {
        0 => EDGES[random.usize(..EDGES.len())],
        1 => random.u64(..300),
        _ => random.u64(..),
    };
    match ty {
        wasmtime::ValType::I32 => Val::I32(word() as i32),
        wasmtime::ValType::I64 => Val::I64(word() as i64),
        wasmtime::ValType::F32 => Val::F32(word() as u32),
        wasmtime::ValType::F64 => Val::F64(word()),
        wasmtime::ValType::V128 => {
            Val::V128((u128::from(word()) << 64 | u128::from(word())).into())
        }
        wasmtime::ValType::Ref(ty) => Val::null_ref(ty.heap_type()),
    }
}

/// A reference counts only as null or not.
fn words(values: &[Val]) -> Vec<u64> {
    let words = |value: &Val| match *value {
        Val::I32(bits) => vec![bits.cast_unsigned().into()],
        Val::I64(bits) => vec![bits.cast_unsigned()],
        Val::F32(bits) => vec![bits.into()],
        Val::F64(bits) => vec![bits],
        Val::V128(bits) => vec![bits.as_u128() as u64, (bits.as_u128() >> 64) as u64],
        reference => vec![reference.ref_().unwrap().is_non_null().into()],
    };
    values.iter().flat_map(words).collect()
}

fn comparable(types: &[ValType], mut words: Vec<u64>) -> Vec<u64> {
    for (index, ty) in types.iter().enumerate() {
        if matches!(ty, ValType::FuncRef | ValType::ExternRef | ValType::ExnRef) {
            let word = &mut words[ValType::words(&types[..index])];
            *word = (*word != 0).into();
        }
    }
    words
}

fn trap(error: &wasmtime::Error) -> Trap {
    use wasmtime::Trap::*;
    match error.downcast_ref() {
        Some(MemoryOutOfBounds) => Trap::OutOfBounds,
        Some(TableOutOfBounds) => Trap::TableOutOfBounds,
        Some(IndirectCallToNull) => Trap::NullCall,
        Some(BadSignature) => Trap::BadSignature,
        Some(IntegerDivisionByZero) => Trap::DivisionByZero,
        Some(IntegerOverflow) => Trap::IntegerOverflow,
        Some(BadConversionToInteger) => Trap::BadConversion,
        Some(UnreachableCodeReached) => Trap::Unreachable,
        Some(StackOverflow) => Trap::StackOverflow,
        Some(NullReference) => Trap::NullException,
        None if error.is::<wasmtime::ThrownException>() => Trap::Exception,
        _ => panic!("{error:?}"),
    }
}
