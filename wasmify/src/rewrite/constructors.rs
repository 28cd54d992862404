//! Runs a module's constructors and makes their result its initial state.

use std::mem;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use walrus::ir::{Unreachable, Value};
use walrus::{ConstExpr, DataKind, GlobalKind, Module, ValType};
use wasmify_runtime::__private::tool;

use super::{calls, sections};

const INITIALIZE: &str = "_initialize";
const PAGE: usize = 1 << 16;
/// A run of zeros this short costs less than the segment that leaving it out would add.
const SHORTEST_GAP: usize = 32;
const MAX_SEGMENTS: usize = 256;

/// Leaves the module as it is if the constructors' result differs from one run to the next.
pub fn run(module: &mut Module, stack: u32) -> Result<()> {
    if module.exports.get_func(INITIALIZE).is_err() {
        return Ok(());
    }
    let globals: Vec<_> =
        module.globals.iter().filter(|it| it.mutable).map(walrus::Global::id).collect();
    let names: Vec<String> = (0..globals.len()).map(|index| format!("global {index}")).collect();
    let exports: Vec<_> =
        names.iter().zip(&globals).map(|(name, id)| module.exports.add(name, *id)).collect();
    let mut probe = sections::parse(&emit_for_start(module))?;
    exports.into_iter().for_each(|export| module.exports.delete(export));
    // Each exported function would still get a trampoline compiled.
    super::retain_exports(&mut probe, |name| names.iter().any(|global| global == name));
    let snapshot =
        tool::snapshot(&probe.emit_wasm()).context("the library's constructors failed")?;
    let Some(mut snapshot) = snapshot else { return Ok(()) };

    for (name, id) in names.iter().zip(globals) {
        let found = snapshot.globals.iter().find(|(other, _)| other == name);
        let global = module.globals.get_mut(id);
        let value = match (global.ty, found) {
            (ValType::I32, Some(&(_, bits))) => Value::I32(bits as i32),
            (ValType::I64, Some(&(_, bits))) => Value::I64(bits as i64),
            (ValType::F32, Some(&(_, bits))) => Value::F32(f32::from_bits(bits as u32)),
            (ValType::F64, Some(&(_, bits))) => Value::F64(f64::from_bits(bits)),
            (other, _) => {
                bail!("the module has a mutable {other} global, which wasmify cannot save")
            }
        };
        global.kind = GlobalKind::Local(ConstExpr::Value(value));
    }
    // What the constructors left on the stack is dead.
    snapshot.memory.iter_mut().take(stack as usize).for_each(|byte| *byte = 0);
    replace_memory(module, &snapshot.memory)?;

    module.exports.remove(INITIALIZE)?;
    module.start = None;
    Ok(())
}

/// The module with a trap in place of each function that starting it cannot reach. Most of a library
/// is such, and need not be compiled to run the constructors.
fn emit_for_start(module: &mut Module) -> Vec<u8> {
    let builtins = module.exports.iter().filter(|it| tool::is_runtime_export(&it.name));
    let builtins = builtins.filter_map(|it| module.exports.get_func(&it.name).ok());
    let reached = calls::reached_from(module, builtins.chain(module.start).collect());
    let mut bodies = Vec::new();
    for (id, function) in module.funcs.iter_local_mut().filter(|it| !reached.contains(&it.0)) {
        let trap = vec![(Unreachable {}.into(), Default::default())];
        let entry = function.entry_block();
        bodies.push((id, entry, mem::replace(&mut function.block_mut(entry).instrs, trap)));
    }
    let wasm = module.emit_wasm();
    for (id, entry, body) in bodies {
        module.funcs.get_mut(id).kind.unwrap_local_mut().block_mut(entry).instrs = body;
    }
    wasm
}

fn replace_memory(module: &mut Module, bytes: &[u8]) -> Result<()> {
    let id = module.get_memory_id()?;
    let memory = module.memories.get_mut(id);
    memory.initial = bytes.len().div_ceil(PAGE) as u64;
    for old in memory.data_segments.drain() {
        module.data.delete(old);
    }
    for range in segments(bytes) {
        let offset = ConstExpr::Value(Value::I32(u32::try_from(range.start)?.cast_signed()));
        let data = module.data.add(DataKind::Active { memory: id, offset }, bytes[range].to_vec());
        memory.data_segments.insert(data);
    }
    Ok(())
}

/// Ranges that cover every byte but the zeros of the longest gaps.
pub(super) fn segments(bytes: &[u8]) -> Vec<Range<usize>> {
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, _) in bytes.iter().enumerate().filter(|(_, byte)| **byte != 0) {
        match runs.last_mut() {
            Some(last) if at - last.end < SHORTEST_GAP => last.end = at + 1,
            _ => runs.push(at..at + 1),
        }
    }
    let mut starts: Vec<usize> = (1..runs.len()).collect();
    starts.sort_by_key(|&run| std::cmp::Reverse(runs[run].start - runs[run - 1].end));
    starts.truncate(MAX_SEGMENTS - 1);
    starts.extend([0, runs.len()]);
    starts.sort_unstable();
    starts.dedup();
    starts.windows(2).map(|pair| runs[pair[0]].start..runs[pair[1] - 1].end).collect()
}
