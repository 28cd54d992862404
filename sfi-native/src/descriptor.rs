//! The constant data that describes a module to the runtime: an `abi::Module`.

use std::collections::HashSet;
use std::fmt::{Display, Write};

use wasmify_sfi_runtime::abi::{NONE, VERSION};
use wasmify_sfi_runtime::{Level, ValType};

use crate::boundary::{self, Entries};
use crate::module::Segment;
use crate::unit::Plan;

/// Fields, each with LLVM's type for it. Numbers and pointers are one word long.
#[derive(Default)]
struct Fields(Vec<(&'static str, String)>);

impl Fields {
    fn number(mut self, number: impl Display) -> Self {
        self.0.push(("i64", number.to_string()));
        self
    }

    fn pointer(mut self, symbol: Option<String>) -> Self {
        self.0.push(("ptr", symbol.unwrap_or_else(|| "null".to_owned())));
        self
    }

    fn and(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    fn constant(&self) -> String {
        let types: Vec<_> = self.0.iter().map(|(ty, _)| *ty).collect();
        let values: Vec<_> = self.0.iter().map(|(ty, value)| format!("{ty} {value}")).collect();
        format!("constant {{ {} }} {{ {} }}, align 8", types.join(", "), values.join(", "))
    }
}

#[derive(Default)]
struct Writer {
    text: String,
    count: usize,
    /// The symbols of code that have a declaration already.
    declared: HashSet<String>,
}

impl Writer {
    /// An `abi::List` of `len` items, which this constant holds.
    fn private(&mut self, constant: impl Display, len: usize) -> Fields {
        self.count += 1;
        _ = writeln!(self.text, "@d{} = private {constant}", self.count);
        Fields::default().pointer(Some(format!("@d{}", self.count))).number(len)
    }

    /// A list of items that are `size` bytes each.
    fn bytes(&mut self, bytes: &[u8], size: usize) -> Fields {
        let mut text = String::with_capacity(bytes.len() * 3);
        bytes.iter().for_each(|byte| _ = write!(text, "\\{byte:02x}"));
        let constant = format!("constant [{} x i8] c\"{text}\", align {size}", bytes.len());
        self.private(constant, bytes.len() / size)
    }

    fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut fields: impl FnMut(&mut Self, T) -> Fields,
    ) -> Fields {
        let items: Vec<_> = items.into_iter().map(|item| fields(self, item)).collect();
        let len = items.len();
        self.private(items.into_iter().fold(Fields::default(), Fields::and).constant(), len)
    }

    fn types(&mut self, types: &[ValType]) -> Fields {
        self.bytes(&types.iter().map(|ty| *ty as u8).collect::<Vec<_>>(), 1)
    }

    /// A pointer to code that another file defines.
    fn code(&mut self, symbol: Option<String>) -> Fields {
        if let Some(symbol) = symbol.as_ref().filter(|it| self.declared.insert((*it).clone())) {
            _ = writeln!(self.text, "declare hidden void {symbol}()");
        }
        Fields::default().pointer(symbol)
    }

    fn level(&mut self, plan: &Plan<'_>, entries: &Entries, level: Level) -> Fields {
        let module = &plan.module;
        let mut records = Fields::default();
        for index in module.indices() {
            records = records
                .and(self.code(Some(plan.symbols.function(index, level))))
                .number(module.functions[index as usize])
                .and(self.code(entries.symbol(plan, index, level)));
        }
        // An empty entry has some function too, so that each leads to code.
        let (mut fixed, mut signatures) = (Fields::default(), Fields::default());
        for function in plan.fixed_table.iter().chain([&None]) {
            let code = function.map(|index| plan.symbols.function(index, level));
            fixed = fixed.and(self.code(code.or_else(|| Some(plan.overflow(level)))));
            let signature = function.map_or(-1, |index| module.functions[index as usize] as i64);
            signatures.0.push(("i32", signature.to_string()));
        }
        let fixed = fixed.and(signatures);
        let symbol = plan.symbols.own("fixed_table", 0, level);
        _ = writeln!(self.text, "{symbol} = hidden {}", fixed.constant());
        let records = self.private(records.constant(), module.functions.len());
        let exits = self.list(0..module.signatures.len(), |out, signature| {
            out.code(boundary::exit_symbol(plan, signature, level))
        });
        records.and(exits)
    }
}

fn placed<T>(items: Fields, segment: &Segment<T>) -> Fields {
    items.number(segment.table).number(or_none(segment.offset))
}

fn or_none(index: Option<u32>) -> usize {
    index.map_or(NONE, |index| index as usize)
}

pub fn write(plan: &Plan<'_>, entries: &Entries) -> String {
    let (module, mut out) = (&plan.module, Writer::default());
    let [start, stop] = ["start", "stop"].map(|end| {
        let symbol = format!("@__{end}_{}", plan.symbols.section());
        _ = writeln!(out.text, "{symbol} = external hidden constant i8");
        Some(symbol)
    });
    let name = |index| match module.names.get(&index) {
        Some(name) => format!("{}\0", name.replace('\0', " ")),
        None => format!("function {index}\0"),
    };
    let mut fields = Fields::default()
        .number(VERSION)
        .number(module.origin.unwrap_or(0))
        .pointer(start)
        .pointer(stop)
        .number(module.memory[0])
        .number(module.memory[1])
        .number(plan.layout.cells())
        .number(plan.layout.words)
        .number(or_none(module.start))
        .and(
            out.list(&module.signatures, |out, it| {
                out.types(&it.params).and(out.types(&it.results))
            }),
        )
        .and(out.list(module.imports.iter().zip(&module.functions), |out, ((from, name), ty)| {
            out.bytes(from.as_bytes(), 1).and(out.bytes(name.as_bytes(), 1)).number(ty)
        }))
        .and(out.list(&module.exports, |out, (name, kind, index)| {
            out.bytes(name.as_bytes(), 1).number(*kind as usize).number(index)
        }))
        .and(out.list(&module.tables, |_, (ty, first, most)| {
            Fields::default().number(first).number(most).number(*ty as u8)
        }))
        .and(out.list(&module.globals, |_, global| {
            let words = Fields::default().number(global.first as u64).number(global.first >> 64);
            words.number(global.ty as u8)
        }))
        .and(out.list(&module.elements, |out, segment| {
            let bytes: Vec<_> = segment.items.iter().flat_map(|item| item.to_le_bytes()).collect();
            placed(out.bytes(&bytes, size_of::<u32>()), segment)
        }))
        .and(out.list(&module.data, |out, segment| placed(out.bytes(segment.items, 1), segment)))
        .and(out.bytes(module.indices().map(name).collect::<String>().as_bytes(), 1));
    for level in Level::ALL {
        fields = fields.and(out.level(plan, entries, level));
    }
    _ = writeln!(out.text, "@{} = {}", plan.symbols.module(), fields.constant());
    out.text
}
