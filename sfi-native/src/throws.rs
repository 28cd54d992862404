//! Which calls can end with an exception. Only those are followed by a check for one.

use wasmparser::Operator;

use crate::error::Result;
use crate::module::Module;

pub struct Throws {
    /// By function index, and then by signature for indirect calls.
    nodes: Vec<bool>,
    functions: usize,
}

impl Throws {
    pub fn of(module: &Module<'_>) -> Result<Self> {
        let functions = module.functions.len();
        let mut nodes = vec![false; functions + module.signatures.len()];
        let mut callers = vec![Vec::new(); nodes.len()];
        let mut throwing = Vec::new();
        for function in module.referenced.iter().map(|index| *index as usize) {
            callers[function].push(functions + module.functions[function]);
        }
        // With no tag there is no exception, so not even `throw_ref` has one to throw.
        let bodies = module.bodies.iter().filter(|_| !module.tags.is_empty());
        for (caller, body) in (module.imports.len()..).zip(bodies) {
            for operator in body.get_operators_reader()? {
                match operator? {
                    Operator::Throw { .. } | Operator::ThrowRef => throwing.push(caller),
                    Operator::Call { function_index } | Operator::ReturnCall { function_index } => {
                        callers[function_index as usize].push(caller);
                    }
                    Operator::CallIndirect { type_index, .. }
                    | Operator::ReturnCallIndirect { type_index, .. } => {
                        callers[functions + module.types[type_index as usize]].push(caller);
                    }
                    _ => {}
                }
            }
        }
        while let Some(node) = throwing.pop() {
            nodes[node] = true;
            throwing.append(&mut callers[node]);
        }
        Ok(Self { nodes, functions })
    }

    pub fn function(&self, index: u32) -> bool {
        self.nodes[index as usize]
    }

    pub fn indirect(&self, signature: usize) -> bool {
        self.nodes[self.functions + signature]
    }
}
