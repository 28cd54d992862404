//! Lowers the instructions that take or give an address.

use walrus::ir::{
    self, BinaryOp, Binop, Const, Instr, InstrLocId, InstrSeq, LoadSimdKind, LocalGet, LocalSet,
    LocalTee, Select, StoreKind, UnaryOp, Unop, Value, VisitorMut,
};
use walrus::{LocalId, Module, ModuleLocals, ValType};
use wasmify_runtime::__private::tool::ORIGIN;

use super::PAGES_BELOW;
use crate::rewrite::operands::start_of_operand;

/// An offset below this stays in its instruction, so that accesses to one struct share the work on
/// its address. The base must then be in memory too, so an access to the first this many bytes may
/// trap. They are the far end of the C stack.
pub(super) const SHORT_OFFSET: u64 = 4096;

/// Says whether every instruction has a lowering.
pub(super) fn lower(module: &mut Module) -> bool {
    let mut lowering = Lowering { scratch: Scratch::new(&mut module.locals), is_complete: true };
    for (_, function) in module.funcs.iter_local_mut() {
        let entry = function.entry_block();
        ir::dfs_pre_order_mut(&mut lowering, function, entry);
    }
    lowering.is_complete
}

/// Locals that hold the operands above an address while that is lowered.
struct Scratch {
    values: [(ValType, LocalId); 5],
    length: LocalId,
}

impl Scratch {
    fn new(locals: &mut ModuleLocals) -> Self {
        use ValType::*;
        let values = [I32, I64, F32, F64, V128].map(|ty| (ty, locals.add(ty)));
        Self { values, length: locals.add(I64) }
    }

    fn of(&self, ty: ValType) -> LocalId {
        self.values.iter().find(|(other, _)| *other == ty).expect("it has each type").1
    }
}

struct Lowering {
    scratch: Scratch,
    /// Cleared by an instruction that has no lowering.
    is_complete: bool,
}

impl VisitorMut for Lowering {
    fn start_instr_seq_mut(&mut self, sequence: &mut InstrSeq) {
        use Instr::*;
        self.is_complete &= !sequence.iter().any(|(it, _)| {
            matches!(it, MemoryInit(_) | TableInit(_) | TableCopy(_) | TableFill(_))
                || matches!(it, TableGet(_) | TableSet(_) | TableGrow(_) | TableSize(_))
        });
        let mut code =
            Code { scratch: &self.scratch, done: Vec::with_capacity(2 * sequence.len()) };
        sequence.instrs.drain(..).for_each(|(instruction, _)| code.lower(instruction));
        sequence.instrs.extend(code.done.into_iter().map(|it| (it, InstrLocId::default())));
    }
}

/// One sequence of instructions, as far as it has been lowered.
struct Code<'a> {
    scratch: &'a Scratch,
    done: Vec<Instr>,
}

impl Code<'_> {
    fn lower(&mut self, mut instruction: Instr) {
        match &mut instruction {
            Instr::Load(it) => self.access(&mut it.arg.offset, None),
            Instr::Store(it) => self.access(&mut it.arg.offset, Some(stored(it.kind))),
            Instr::LoadSimd(it) => {
                self.access(&mut it.arg.offset, has_lane(it.kind).then_some(ValType::V128));
            }
            Instr::MemoryCopy(_) => self.bulk(Some(ValType::I64)),
            Instr::MemoryFill(_) => self.bulk(None),
            Instr::MemoryGrow(_) => self.saturate(),
            Instr::CallIndirect(_) | Instr::ReturnCallIndirect(_) => {
                self.add(Unop { op: UnaryOp::I32WrapI64 });
            }
            _ => {}
        }
        let gives_pages = matches!(instruction, Instr::MemorySize(_) | Instr::MemoryGrow(_));
        self.done.push(instruction);
        if gives_pages {
            self.pages();
        }
    }

    /// Lowers the address of a load or a store, which lies under an operand of the type `above`.
    fn access(&mut self, offset: &mut u64, above: Option<ValType>) {
        let Some(ty) = above else { return self.address(offset) };
        let operand = match start_of_operand(self.done.iter()) {
            Some(start) => self.done.split_off(start),
            None => {
                let local = self.scratch.of(ty);
                self.add(LocalSet { local });
                vec![LocalGet { local }.into()]
            }
        };
        self.address(offset);
        self.done.extend(operand);
    }

    /// Lowers the address on top of the stack, and the offset that goes with it.
    fn address(&mut self, offset: &mut u64) {
        // LLVM leaves a constant out of the offset where it cannot rule out that the sum wraps.
        if let [.., Instr::Const(Const { value: Value::I64(added) }), Instr::Binop(ref sum)] =
            self.done[..]
            && matches!(sum.op, BinaryOp::I64Add)
            && let Some(folded) = offset.checked_add(added.cast_unsigned())
            && folded < SHORT_OFFSET
        {
            *offset = folded;
            self.done.truncate(self.done.len() - 2);
        }
        self.index(if *offset < SHORT_OFFSET { 0 } else { std::mem::take(offset) as u32 });
    }

    /// Makes the address on top of the stack, plus `added`, an index into memory.
    fn index(&mut self, added: u32) {
        self.add(Unop { op: UnaryOp::I32WrapI64 });
        self.add(Const { value: Value::I32(added.wrapping_sub(ORIGIN).cast_signed()) });
        self.add(Binop { op: BinaryOp::I32Add });
    }

    /// Lowers the operands of `memory.copy`, which has a `source`, or of `memory.fill`.
    fn bulk(&mut self, source: Option<ValType>) {
        let (length, second) =
            (self.scratch.length, self.scratch.of(source.unwrap_or(ValType::I32)));
        // The translator does a short operation in place if it can see the length.
        let known = match self.done.last() {
            Some(&Instr::Const(Const { value: Value::I64(len @ 1..0xffff_ffff) })) => Some(len),
            _ => None,
        };
        match known {
            Some(_) => _ = self.done.pop(),
            None => self.add(LocalSet { local: length }),
        }
        self.add(LocalSet { local: second });
        self.start_of_range(known.is_none());
        self.add(LocalGet { local: second });
        if source.is_some() {
            self.start_of_range(known.is_none());
        }
        match known {
            Some(known) => self.add(Const { value: Value::I32(known as i32) }),
            None => {
                self.add(LocalGet { local: length });
                self.saturate();
            }
        }
    }

    /// C and Rust pass null or a dangling pointer for an empty range, and that must not trap.
    fn start_of_range(&mut self, may_be_empty: bool) {
        self.index(0);
        if may_be_empty {
            self.add(Const { value: Value::I32(0) });
            self.compare(self.scratch.length, BinaryOp::I64Ne, 0);
            self.add(Select { ty: None });
        }
    }

    /// Makes the `i64` on top of the stack the nearest `u32`.
    fn saturate(&mut self) {
        let local = self.scratch.length;
        self.add(LocalTee { local });
        self.add(Unop { op: UnaryOp::I32WrapI64 });
        self.add(Const { value: Value::I32(-1) });
        self.compare(local, BinaryOp::I64LeU, u32::MAX.into());
        self.add(Select { ty: None });
    }

    /// Makes a size of memory, or the -1 of a failure, what the guest expects.
    fn pages(&mut self) {
        let local = self.scratch.length;
        self.add(Unop { op: UnaryOp::I64ExtendSI32 });
        self.add(LocalTee { local });
        self.add(Const { value: Value::I64(PAGES_BELOW.cast_signed()) });
        self.add(Binop { op: BinaryOp::I64Add });
        self.add(LocalGet { local });
        self.compare(local, BinaryOp::I64GeS, 0);
        self.add(Select { ty: None });
    }

    fn compare(&mut self, local: LocalId, op: BinaryOp, with: i64) {
        self.add(LocalGet { local });
        self.add(Const { value: Value::I64(with) });
        self.add(Binop { op });
    }

    fn add(&mut self, instruction: impl Into<Instr>) {
        self.done.push(instruction.into());
    }
}

fn stored(kind: StoreKind) -> ValType {
    use StoreKind::*;
    match kind {
        I32 { .. } | I32_8 { .. } | I32_16 { .. } => ValType::I32,
        I64 { .. } | I64_8 { .. } | I64_16 { .. } | I64_32 { .. } => ValType::I64,
        F32 => ValType::F32,
        F64 => ValType::F64,
        V128 => ValType::V128,
    }
}

/// Whether the instruction has a vector as its second operand.
fn has_lane(kind: LoadSimdKind) -> bool {
    use LoadSimdKind::*;
    matches!(kind, V128Load8Lane(_) | V128Load16Lane(_) | V128Load32Lane(_) | V128Load64Lane(_))
        || matches!(
            kind,
            V128Store8Lane(_) | V128Store16Lane(_) | V128Store32Lane(_) | V128Store64Lane(_)
        )
}
