//! A module on Wasmtime as it comes.

use wasmtime::{Func, Val, ValType};

use super::Peer;
use crate::direct::{self, Direct};

pub struct Wasmtime {
    guest: Direct,
    functions: Vec<Func>,
}

impl Wasmtime {
    /// The module of a generated crate, whose folder is relative to `bench/`.
    pub fn start(folder: &str) -> Self {
        Self { guest: Direct::new(&direct::wasm(folder)), functions: Vec::new() }
    }
}

impl Peer for Wasmtime {
    fn find(&mut self, name: &str) -> usize {
        self.functions.push(self.guest.untyped(name));
        self.functions.len() - 1
    }

    fn run(&mut self, function: usize, args: &[u64]) -> u64 {
        let (function, store) = (self.functions[function], &mut self.guest.store);
        let ty = function.ty(&*store);
        let typed = |(ty, bits): (ValType, &u64)| match ty {
            ValType::F32 => Val::F32(*bits as u32),
            ValType::I32 => Val::I32(*bits as i32),
            _ => Val::I64(bits.cast_signed()),
        };
        let args: Vec<_> = ty.params().zip(args).map(typed).collect();
        let mut result = [Val::I32(0)];
        function.call(store, &args, &mut result[..ty.results().len()]).unwrap();
        result[0].i64().unwrap_or_else(|| result[0].unwrap_i32().into()).cast_unsigned()
    }

    fn memory(&mut self) -> &mut [u8] {
        self.guest.memory.data_mut(&mut self.guest.store)
    }
}
