//! Has each instance copy the module's data into its memory when it starts.
//!
//! Wasmtime otherwise keeps the data in a file of its own, and maps that. A program that closes its
//! descriptors would get another file mapped, and one under `ulimit -f` would be killed.

use walrus::ir::Value;
use walrus::{ConstExpr, DataKind, FunctionBuilder, Module};

/// The module must have been lowered.
pub fn copy_data(module: &mut Module) {
    let mut start = FunctionBuilder::new(&mut module.types, &[], &[]);
    let mut body = start.name("wasmify:data".to_owned()).func_body();
    for id in module.data.iter().map(walrus::Data::id).collect::<Vec<_>>() {
        let data = module.data.get_mut(id);
        let DataKind::Active { memory, offset: ConstExpr::Value(Value::I32(at)) } = data.kind
        else {
            continue;
        };
        body.i32_const(at).i32_const(0).i32_const(data.value.len() as i32).memory_init(memory, id);
        data.kind = DataKind::Passive;
        module.memories.get_mut(memory).data_segments.remove(&id);
    }
    module.start.inspect(|earlier| _ = body.call(*earlier));
    module.start = Some(start.finish(Vec::new(), &mut module.funcs));
}
