//! A validated module, in the form that the translator reads.

use std::collections::{BTreeSet, HashMap};

use wasmify_sfi_runtime::ValType;
use wasmify_sfi_runtime::abi::{Kind, MAX_ORIGIN, PAGE};
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, FunctionBody, KnownCustom, Name,
    Operator, Parser, Payload, RefType, TypeRef, Validator, WasmFeatures,
};

use crate::error::{Error, Result, unsupported};

const SUPPORTED: WasmFeatures = WasmFeatures::WASM2
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::TAIL_CALL)
    .union(WasmFeatures::EXCEPTIONS)
    .union(WasmFeatures::WIDE_ARITHMETIC);

/// Proposals that a refusal names, each before those that build on it.
const OTHERS: [(&str, WasmFeatures); 8] = [
    ("relaxed SIMD", WasmFeatures::RELAXED_SIMD),
    ("threads", WasmFeatures::THREADS),
    ("multiple memories", WasmFeatures::MULTI_MEMORY),
    ("64-bit memories and tables", WasmFeatures::MEMORY64),
    ("custom page sizes", WasmFeatures::CUSTOM_PAGE_SIZES),
    ("the legacy form of exceptions", WasmFeatures::LEGACY_EXCEPTIONS),
    ("typed function references", WasmFeatures::FUNCTION_REFERENCES),
    ("garbage collection", WasmFeatures::GC),
];

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    pub params: Vec<ValType>,
    pub results: Vec<ValType>,
}

pub struct Global {
    pub ty: ValType,
    pub mutable: bool,
    /// Its bits. Those of a function reference are the function's index plus one.
    pub first: u128,
}

pub struct Segment<T> {
    pub items: T,
    pub table: u32,
    /// `None` if only instructions use it.
    pub offset: Option<u32>,
}

#[derive(Default)]
pub struct Module<'a> {
    /// Without repetition, so that a position identifies a type.
    pub signatures: Vec<Signature>,
    /// By type index: the position in `signatures`.
    pub types: Vec<usize>,
    /// By function index, imports first: the position in `signatures`.
    pub functions: Vec<usize>,
    pub imports: Vec<(&'a str, &'a str)>,
    pub bodies: Vec<FunctionBody<'a>>,
    pub names: HashMap<u32, &'a str>,
    /// The first and the largest size, in bytes.
    pub memory: [u64; 2],
    /// The type, and the first and the largest number of entries.
    pub tables: Vec<(ValType, u64, u64)>,
    pub globals: Vec<Global>,
    /// The position of each tag's type in `signatures`.
    pub tags: Vec<usize>,
    pub exports: Vec<(&'a str, Kind, u32)>,
    pub start: Option<u32>,
    /// An entry is a function's index plus one, or 0.
    pub elements: Vec<Segment<Vec<u32>>>,
    pub data: Vec<Segment<&'a [u8]>>,
    /// The functions that a table may come to hold.
    pub referenced: BTreeSet<u32>,
    /// The signatures of indirect calls.
    pub called_indirectly: BTreeSet<usize>,
    pub has_tail_calls: bool,
    /// Whether any instruction can replace an entry of a table.
    pub writes_tables: bool,
    /// From the section [`LOWERED`](crate::LOWERED).
    pub origin: Option<u32>,
    /// The section [`ADAPTERS`](crate::ADAPTERS).
    pub adapters: Option<&'a [u8]>,
}

impl<'a> Module<'a> {
    pub fn read(wasm: &'a [u8]) -> Result<Self> {
        validate(wasm)?;
        let mut module = Self::default();
        for payload in Parser::new(0).parse_all(wasm) {
            module.section(payload?)?;
        }
        // The addresses below the origin must lead to no memory, this one's or a neighbour's.
        module.memory[1] = module.memory[1].min((1 << 32) - u64::from(module.origin.unwrap_or(0)));
        if module.memory[0] > module.memory[1] {
            return unsupported("a memory that ends beyond 4 GiB");
        }
        Ok(module)
    }

    pub fn signature(&self, function: u32) -> &Signature {
        &self.signatures[self.functions[function as usize]]
    }

    pub fn payload(&self, tag: u32) -> &[ValType] {
        &self.signatures[self.tags[tag as usize]].params
    }

    /// `None` for an import.
    pub fn body(&self, function: u32) -> Option<&FunctionBody<'a>> {
        self.bodies.get((function as usize).checked_sub(self.imports.len())?)
    }

    pub fn indices(&self) -> std::ops::Range<u32> {
        0..self.functions.len() as u32
    }

    fn section(&mut self, payload: Payload<'a>) -> Result<()> {
        match payload {
            Payload::TypeSection(types) => {
                let mut known = HashMap::new();
                for ty in types.into_iter_err_on_gc_types() {
                    let ty = ty?;
                    let list = |types: &[_]| types.iter().copied().map(val_type).collect();
                    let signature =
                        Signature { params: list(ty.params()), results: list(ty.results()) };
                    self.types.push(*known.entry(signature).or_insert_with_key(|signature| {
                        self.signatures.push(signature.clone());
                        self.signatures.len() - 1
                    }));
                }
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    let import = import?;
                    self.functions.push(match import.ty {
                        TypeRef::Func(ty) | TypeRef::FuncExact(ty) => self.types[ty as usize],
                        TypeRef::Table(_) => return unsupported("imported tables"),
                        TypeRef::Memory(_) => return unsupported("imported memories"),
                        TypeRef::Global(_) => return unsupported("imported globals"),
                        TypeRef::Tag(_) => return unsupported("imported tags"),
                    });
                    self.imports.push((import.module, import.name));
                }
            }
            Payload::FunctionSection(functions) => {
                for ty in functions {
                    self.functions.push(self.types[ty? as usize]);
                }
            }
            Payload::TableSection(tables) => {
                for table in tables {
                    let ty = table?.ty;
                    let entries = val_type(ty.element_type.into());
                    if entries == ValType::ExnRef {
                        return unsupported("tables of exceptions");
                    }
                    self.tables.push((entries, ty.initial, ty.maximum.unwrap_or(u32::MAX.into())));
                }
            }
            Payload::MemorySection(memories) => {
                for memory in memories {
                    let memory = memory?;
                    let pages = [memory.initial, memory.maximum.unwrap_or(1 << 16)];
                    self.memory = pages.map(|pages| pages * PAGE as u64);
                }
            }
            Payload::TagSection(tags) => {
                for tag in tags {
                    let ty = self.types[tag?.func_type_idx as usize];
                    if self.signatures[ty].params.contains(&ValType::ExnRef) {
                        return unsupported("exceptions that hold exceptions");
                    }
                    self.tags.push(ty);
                }
            }
            Payload::GlobalSection(globals) => {
                for global in globals {
                    let global = global?;
                    let (ty, mutable) = (val_type(global.ty.content_type), global.ty.mutable);
                    if ty == ValType::ExnRef {
                        return unsupported("globals that hold exceptions");
                    }
                    let first = self.evaluate(&global.init_expr)?;
                    self.globals.push(Global { ty, mutable, first });
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    let export = export?;
                    let kind = match export.kind {
                        ExternalKind::Func | ExternalKind::FuncExact => Kind::Function,
                        ExternalKind::Table => Kind::Table,
                        ExternalKind::Memory => Kind::Memory,
                        ExternalKind::Global => Kind::Global,
                        ExternalKind::Tag => Kind::Tag,
                    };
                    self.exports.push((export.name, kind, export.index));
                }
            }
            Payload::StartSection { func, .. } => self.start = Some(func),
            Payload::ElementSection(elements) => {
                for element in elements {
                    self.element(element?)?;
                }
            }
            Payload::DataSection(segments) => {
                for data in segments {
                    let data = data?;
                    let offset = match data.kind {
                        DataKind::Active { offset_expr, .. } => {
                            Some(self.evaluate(&offset_expr)? as u32)
                        }
                        DataKind::Passive => None,
                    };
                    self.data.push(Segment { items: data.data, table: 0, offset });
                }
            }
            Payload::CodeSectionEntry(body) => self.code(body)?,
            Payload::CustomSection(section) if section.name() == crate::LOWERED => {
                let origin = section.data().try_into().map(u32::from_le_bytes).ok();
                self.origin = origin.filter(|origin| *origin <= MAX_ORIGIN);
                if self.origin.is_none() {
                    return unsupported("this mark of a lowered module");
                }
            }
            Payload::CustomSection(section) if section.name() == crate::ADAPTERS => {
                self.adapters = Some(section.data());
            }
            // A custom section that is malformed does not make a module invalid.
            Payload::CustomSection(section) => {
                if let KnownCustom::Name(names) = section.as_known() {
                    for names in names.into_iter().map_while(|names| names.ok()) {
                        if let Name::Function(names) = names {
                            let names = names.into_iter().map_while(|name| name.ok());
                            self.names.extend(names.map(|name| (name.index, name.name)));
                        }
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn element(&mut self, element: wasmparser::Element<'a>) -> Result<()> {
        let mut items = Vec::new();
        match element.items {
            ElementItems::Functions(functions) => {
                for function in functions {
                    items.push(self.refer(function?));
                }
            }
            ElementItems::Expressions(_, expressions) => {
                for expression in expressions {
                    items.push(self.evaluate(&expression?)? as u32);
                }
            }
        }
        let (table, offset) = match element.kind {
            ElementKind::Active { table_index, offset_expr } => {
                (table_index.unwrap_or(0), Some(self.evaluate(&offset_expr)? as u32))
            }
            ElementKind::Passive => (0, None),
            // It is dropped from the start, which is the same as empty.
            ElementKind::Declared => {
                items.clear();
                (0, None)
            }
        };
        self.elements.push(Segment { items, table, offset });
        Ok(())
    }

    fn code(&mut self, body: FunctionBody<'a>) -> Result<()> {
        for operator in body.get_operators_reader()? {
            let operator = operator?;
            match operator {
                Operator::RefFunc { function_index } => _ = self.refer(function_index),
                Operator::CallIndirect { type_index, .. }
                | Operator::ReturnCallIndirect { type_index, .. } => {
                    self.called_indirectly.insert(self.types[type_index as usize]);
                }
                Operator::TableSet { .. }
                | Operator::TableFill { .. }
                | Operator::TableCopy { .. }
                | Operator::TableInit { .. } => self.writes_tables = true,
                _ => {}
            }
            self.has_tail_calls |= matches!(
                operator,
                Operator::ReturnCall { .. } | Operator::ReturnCallIndirect { .. }
            );
        }
        self.bodies.push(body);
        Ok(())
    }

    fn refer(&mut self, function: u32) -> u32 {
        self.referenced.insert(function);
        function + 1
    }

    /// The bits of a constant expression. It can read only imported globals, and there are none.
    fn evaluate(&mut self, expression: &ConstExpr<'_>) -> Result<u128> {
        let mut stack: Vec<u128> = Vec::new();
        for operator in expression.get_operators_reader() {
            let mut binary = |mask: u64, apply: fn(u64, u64) -> u64| {
                let (right, left) = (stack.pop().unwrap_or(0), stack.pop().unwrap_or(0));
                u128::from(apply(left as u64, right as u64) & mask)
            };
            let value = match operator? {
                Operator::I32Const { value } => value.cast_unsigned().into(),
                Operator::I64Const { value } => value.cast_unsigned().into(),
                Operator::F32Const { value } => value.bits().into(),
                Operator::F64Const { value } => value.bits().into(),
                Operator::V128Const { value } => value.i128().cast_unsigned(),
                Operator::RefNull { .. } => 0,
                Operator::RefFunc { function_index } => self.refer(function_index).into(),
                Operator::I32Add => binary(u32::MAX.into(), u64::wrapping_add),
                Operator::I32Sub => binary(u32::MAX.into(), u64::wrapping_sub),
                Operator::I32Mul => binary(u32::MAX.into(), u64::wrapping_mul),
                Operator::I64Add => binary(u64::MAX, u64::wrapping_add),
                Operator::I64Sub => binary(u64::MAX, u64::wrapping_sub),
                Operator::I64Mul => binary(u64::MAX, u64::wrapping_mul),
                Operator::End => break,
                other => return unsupported(format_args!("{other:?} in a constant")),
            };
            stack.push(value);
        }
        Ok(stack.pop().unwrap_or(0))
    }
}

/// Validation has left only the types of [`SUPPORTED`].
pub fn val_type(ty: wasmparser::ValType) -> ValType {
    match ty {
        wasmparser::ValType::I32 => ValType::I32,
        wasmparser::ValType::I64 => ValType::I64,
        wasmparser::ValType::F32 => ValType::F32,
        wasmparser::ValType::F64 => ValType::F64,
        wasmparser::ValType::V128 => ValType::V128,
        wasmparser::ValType::Ref(RefType::FUNCREF) => ValType::FuncRef,
        wasmparser::ValType::Ref(RefType::EXNREF | RefType::NULLEXNREF) => ValType::ExnRef,
        wasmparser::ValType::Ref(_) => ValType::ExternRef,
    }
}

/// Tells a module that is broken from one that needs another proposal.
fn validate(wasm: &[u8]) -> Result<()> {
    let check = |features| Validator::new_with_features(features).validate_all(wasm).map(drop);
    let Err(problem) = check(SUPPORTED) else { return Ok(()) };
    let mut features = SUPPORTED;
    for (name, more) in OTHERS {
        features |= more;
        if check(features).is_ok() {
            return unsupported(name);
        }
    }
    Err(Error::from(problem))
}
