//! One file for LLVM: some of a module's functions, for one CPU level.

use std::collections::BTreeMap;
use std::fmt::Write;

use wasmify_sfi_runtime::Level;

use crate::adapters::Adapters;
use crate::cpu::Completion;
use crate::cpu::control::Expansion;
use crate::error::Result;
use crate::ir::{Ir, Label, METADATA};
use crate::layout::Layout;
use crate::module::Module;
use crate::symbols::Symbols;
use crate::throws::Throws;
use crate::{cpu, fixed_table};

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

    /// The function that raises a stack overflow.
    pub fn overflow(&self, level: Level) -> String {
        self.symbols.own("overflow", 0, level)
    }

    /// The function that takes over a call of this signature which the fixed table does not allow.
    pub fn miss(&self, signature: usize, adapts: bool, level: Level) -> String {
        self.symbols.own(if adapts { "adapt" } else { "miss" }, signature, level)
    }
}

pub struct Unit<'a> {
    pub plan: &'a Plan<'a>,
    pub level: Level,
    definitions: String,
    completion: Completion,
    jump_tables: usize,
    /// The declaration of each symbol that is used, or `None` if it is defined here.
    symbols: BTreeMap<String, Option<String>>,
}

impl<'a> Unit<'a> {
    pub fn new(plan: &'a Plan<'a>, level: Level) -> Self {
        let (completion, symbols) = (Completion::new(plan.overflow(level)), BTreeMap::new());
        Self { plan, level, definitions: String::new(), completion, jump_tables: 0, symbols }
    }

    /// The symbol of a guest function.
    pub fn function(&mut self, index: u32) -> String {
        let (plan, symbol) = (self.plan, self.plan.symbols.function(index, self.level));
        self.symbols.entry(symbol.clone()).or_insert_with(|| {
            let signature = plan.module.signature(index);
            let (returns, params) = (plan.returns(signature), plan.declared(signature));
            Some(format!("declare hidden {returns} {symbol}({params}) nounwind\n"))
        });
        symbol
    }

    /// A symbol whose calls become this expansion.
    pub fn stand_in(&mut self, expansion: Expansion) -> String {
        let symbol = self.completion.stand_in(expansion);
        self.symbols
            .insert(symbol.clone(), Some(format!("declare hidden void {symbol}() nounwind\n")));
        symbol
    }

    /// The symbol of the runtime's function that a field of the header points to.
    pub fn runtime(&mut self, field: usize) -> String {
        self.stand_in(Expansion::through(field))
    }

    /// Defines a table with the distances from its start to these blocks, and gives its symbol.
    pub fn jump_table(&mut self, function: &str, targets: &[Label]) -> String {
        self.jump_tables += 1;
        let symbol = format!("@jumps.{}", self.jump_tables);
        let entry = |target: &Label| {
            let [to, from] = [&target.address(function), &symbol]
                .map(|it| format!("i64 ptrtoint (ptr {it} to i64)"));
            format!("i32 trunc (i64 sub ({to}, {from}) to i32)")
        };
        let (len, entries) =
            (targets.len(), targets.iter().map(entry).collect::<Vec<_>>().join(", "));
        _ = writeln!(
            self.definitions,
            r#"{symbol} = private constant [{len} x i32] [{entries}], section ".rodata.jumps", align 4"#
        );
        symbol
    }

    pub fn define(&mut self, symbol: String, returns: &str, params: &str, body: Ir) {
        let (section, body) = (self.plan.symbols.section(), body.finish());
        _ = write!(
            self.definitions,
            "define hidden {returns} {symbol}({params}) #0 section \"{section}\" {body}"
        );
        self.symbols.insert(symbol, None);
    }

    pub fn finish(self) -> (String, Completion) {
        let declarations: String = self.symbols.into_values().flatten().collect();
        let attributes = cpu::attributes(self.level);
        let Self { definitions, completion, .. } = self;
        (
            format!("{declarations}{definitions}attributes #0 = {{ {attributes} }}\n{METADATA}"),
            completion,
        )
    }
}
