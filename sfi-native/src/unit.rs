//! One file for LLVM: some of a module's functions, for one CPU level.

use std::collections::BTreeMap;
use std::fmt::Write;

use wasmify_sfi_runtime::Level;

use crate::adapters::Adapters;
use crate::error::Result;
use crate::ir::{Ir, METADATA, Value, line};
use crate::layout::Layout;
use crate::module::{Module, Signature};
use crate::symbols::Symbols;
use crate::throws::Throws;
use crate::{fixed_table, x86_64};

/// All that is known about a module before its code is translated.
pub struct Plan<'a> {
    pub module: Module<'a>,
    pub layout: Layout,
    pub throws: Throws,
    pub fixed_table: Vec<Option<u32>>,
    pub adapters: Adapters,
    pub symbols: Symbols,
}

impl<'a> Plan<'a> {
    pub fn of(wasm: &'a [u8]) -> Result<Self> {
        let module = Module::read(wasm)?;
        let (layout, throws) = (Layout::of(&module)?, Throws::of(&module)?);
        let (symbols, fixed_table) = (Symbols::of(wasm, &module), fixed_table::of(&module));
        let adapters = Adapters::of(&module, &fixed_table)?;
        Ok(Self { module, layout, throws, fixed_table, adapters, symbols })
    }

    /// The calling convention and the result type of a guest function.
    pub fn returns(&self, signature: &Signature) -> String {
        let convention = if self.module.has_tail_calls { "tailcc" } else { "ccc" };
        format!("{convention} {}", self.result_type(signature))
    }

    fn result_type(&self, signature: &Signature) -> String {
        signature.results.first().map_or("void".to_owned(), |ty| self.layout.ty(*ty).to_string())
    }

    /// A list of arguments or parameters, with the state first.
    pub fn list(&self, signature: &Signature, values: &[Value]) -> String {
        let mut list = "ptr %vm".to_owned();
        for (ty, value) in signature.params.iter().zip(values) {
            _ = write!(list, ", {} {value}", self.layout.ty(*ty));
        }
        list
    }

    /// Calls a guest function. It is never a jump, so that recursion fills the stack.
    pub fn call(
        &self,
        ir: &mut Ir,
        callee: &str,
        signature: &Signature,
        args: &[Value],
    ) -> Vec<Value> {
        let (returns, args) = (self.returns(signature), self.list(signature, args));
        let first =
            ir.call(format_args!("notail call {returns} {callee}({args})"), &signature.results);
        let mut results = Vec::from_iter(first);
        for (index, ty) in signature.results.iter().enumerate().skip(1) {
            results.push(ir.load_state(self.layout.ty(*ty), self.layout.result(index)));
        }
        results
    }

    pub fn ret(&self, ir: &mut Ir, signature: &Signature, results: &[Value]) {
        for (index, (ty, result)) in signature.results.iter().zip(results).enumerate().skip(1) {
            ir.store_state(self.layout.ty(*ty), *result, self.layout.result(index));
        }
        match results.first() {
            Some(first) => line!(ir, "ret {} {first}", self.result_type(signature)),
            None => line!(ir, "ret void"),
        }
    }
}

pub struct Unit<'a> {
    pub plan: &'a Plan<'a>,
    pub level: Level,
    definitions: String,
    /// The declaration of each symbol that is used, or `None` if it is defined here.
    symbols: BTreeMap<String, Option<String>>,
}

impl<'a> Unit<'a> {
    pub fn new(plan: &'a Plan<'a>, level: Level) -> Self {
        Self { plan, level, definitions: String::new(), symbols: BTreeMap::new() }
    }

    /// The symbol of a guest function.
    pub fn function(&mut self, index: u32) -> String {
        let (plan, symbol) = (self.plan, self.plan.symbols.function(index, self.level));
        self.symbols.entry(symbol.clone()).or_insert_with(|| {
            let signature = plan.module.signature(index);
            let params = signature.params.iter().map(|ty| format!(", {}", plan.layout.ty(*ty)));
            let (returns, params) = (plan.returns(signature), params.collect::<String>());
            Some(format!("declare hidden {returns} {symbol}(ptr{params}) nounwind\n"))
        });
        symbol
    }

    /// The symbol of an array that the descriptor defines: the functions' `records`, or the
    /// `fixed_table`.
    pub fn array(&mut self, name: &str) -> String {
        let symbol = self.plan.symbols.own(name, 0, self.level);
        let declaration = format!("{symbol} = external hidden constant [0 x i8]\n");
        self.symbols.insert(symbol.clone(), Some(declaration));
        symbol
    }

    pub fn define(&mut self, symbol: String, returns: &str, params: &str, body: Ir) {
        let (section, body) = (self.plan.symbols.section(), body.finish(&self.plan.symbols.stop()));
        _ = write!(
            self.definitions,
            "define hidden {returns} {symbol}({params}) #0 section \"{section}\" {body}"
        );
        self.symbols.insert(symbol, None);
    }

    pub fn finish(self) -> String {
        let declarations: String = self.symbols.into_values().flatten().collect();
        let attributes = x86_64::attributes(self.level);
        format!("{declarations}{}attributes #0 = {{ {attributes} }}\n{METADATA}", self.definitions)
    }
}
