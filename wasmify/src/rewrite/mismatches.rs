//! Mends calls whose declaration differs from the definition in a way that x86-64 forgives.
//!
//! There, an integer travels in a register whatever its width is, and a caller may leave a result
//! unread. So real crates have such declarations. In wasm the linker puts a trap in the place of the
//! call, and the toolchain has the definition exported under its own name.

use walrus::ir::{BinaryOp, Instr, InstrSeq, UnaryOp, Visitor, dfs_in_order};
use walrus::{
    Function, FunctionId, FunctionKind, GlobalId, InstrSeqBuilder, LocalFunction, LocalId, Module,
    ValType,
};

use super::layout;
use super::operands::start_of_operand;
use super::unusable::MISMATCH;

/// x86-64 returns a struct of up to this size in registers.
const IN_REGISTERS: u64 = 16;

/// How a trap can call its definition.
struct Adapter {
    definition: FunctionId,
    /// For each parameter: the type that is passed, and the type that is taken.
    params: Vec<[ValType; 2]>,
    result: Returned,
}

enum Returned {
    Nothing,
    /// The type that is given, and the type that is expected.
    Passed([ValType; 2]),
    Unread,
    /// The definition stores it through a first parameter, which gets room on this stack.
    UnreadStruct(GlobalId),
}

pub fn mend(module: &mut Module) {
    let traps = module.funcs.iter().filter_map(|trap| Some((trap.id(), adapter(module, trap)?)));
    for (trap, adapter) in traps.collect::<Vec<_>>() {
        let trap = module.funcs.get_mut(trap);
        let FunctionKind::Local(code) = &mut trap.kind else { continue };
        let args = code.args.clone();
        let mut body = code.builder_mut().func_body();
        body.instrs_mut().clear();
        adapter.write(&mut body, &args);
        trap.name = trap.name.take().map(|name| name.replace(MISMATCH, "adapted:"));
    }
}

fn adapter(module: &Module, trap: &Function) -> Option<Adapter> {
    let symbol = trap.name.as_ref()?.strip_prefix(MISMATCH)?;
    let definition = module.funcs.get(module.exports.get_func(symbol).ok()?);
    let [declared, defined] = [trap, definition].map(|it| module.types.get(it.ty()));
    let (result, taken) = match (defined.results(), declared.results(), defined.params()) {
        ([], [], [ValType::I64, rest @ ..]) if rest.len() == declared.params().len() => {
            let stack = layout::stack_pointer(module).filter(|_| returns_struct(definition))?;
            (Returned::UnreadStruct(stack.id()), rest)
        }
        ([], [], params) => (Returned::Nothing, params),
        ([_], [], params) => (Returned::Unread, params),
        (&[given], &[expected], params) if fits([given, expected]) => {
            (Returned::Passed([given, expected]), params)
        }
        _ => return None,
    };
    let params: Vec<_> = declared.params().iter().zip(taken).map(|(a, b)| [*a, *b]).collect();
    let agree = taken.len() == declared.params().len() && params.iter().copied().all(fits);
    agree.then_some(Adapter { definition: definition.id(), params, result })
}

fn fits(types: [ValType; 2]) -> bool {
    types[0] == types[1] || types.iter().all(|ty| matches!(ty, ValType::I32 | ValType::I64))
}

impl Adapter {
    fn write(&self, body: &mut InstrSeqBuilder<'_>, args: &[LocalId]) {
        let move_stack = |body: &mut InstrSeqBuilder<'_>, stack, direction| {
            let room = IN_REGISTERS.cast_signed();
            body.global_get(stack).i64_const(room).binop(direction).global_set(stack);
        };
        if let Returned::UnreadStruct(stack) = self.result {
            move_stack(body, stack, BinaryOp::I64Sub);
            body.global_get(stack);
        }
        for (arg, types) in args.iter().zip(&self.params) {
            convert(body.local_get(*arg), *types);
        }
        body.call(self.definition);
        match self.result {
            Returned::Nothing => {}
            Returned::Passed(types) => convert(body, types),
            Returned::Unread => _ = body.drop(),
            Returned::UnreadStruct(stack) => move_stack(body, stack, BinaryOp::I64Add),
        }
    }
}

/// On x86-64, writing 32 bits of a register clears the rest.
fn convert(body: &mut InstrSeqBuilder<'_>, types: [ValType; 2]) {
    match types {
        [ValType::I32, ValType::I64] => _ = body.unop(UnaryOp::I64ExtendUI32),
        [ValType::I64, ValType::I32] => _ = body.unop(UnaryOp::I32WrapI64),
        _ => {}
    }
}

/// Whether the first parameter is the place for a small struct that the function returns: it only
/// stores there. The declaration cannot be lacking a last parameter instead, since that one is read.
fn returns_struct(function: &Function) -> bool {
    let FunctionKind::Local(code) = &function.kind else { return false };
    let (Some(first), Some(last)) = (code.args.first(), code.args.last()) else { return false };
    let [first, last] = [first, last].map(|param| Uses::of(code, *param));
    first.stores > 0 && first.stores == first.all && last.all > 0
}

struct Uses {
    local: LocalId,
    all: usize,
    /// The uses as the address of a store that lies within [`IN_REGISTERS`] bytes.
    stores: usize,
}

impl Uses {
    fn of(code: &LocalFunction, local: LocalId) -> Self {
        let mut uses = Self { local, all: 0, stores: 0 };
        dfs_in_order(&mut uses, code, code.entry_block());
        uses
    }
}

impl Visitor<'_> for Uses {
    fn start_instr_seq(&mut self, sequence: &InstrSeq) {
        let code = |len| sequence[..len].iter().map(|(instruction, _)| instruction);
        for (at, instruction) in code(sequence.len()).enumerate() {
            let local = match instruction {
                Instr::LocalGet(it) => Some(it.local),
                Instr::LocalSet(it) => Some(it.local),
                Instr::LocalTee(it) => Some(it.local),
                _ => None,
            };
            self.all += usize::from(local == Some(self.local));
            if let Instr::Store(store) = instruction
                && store.arg.offset.saturating_add(store.kind.width().into()) <= IN_REGISTERS
                && let Some(address) = start_of_operand(code(at)).and_then(|it| it.checked_sub(1))
                && matches!(&sequence[address].0, Instr::LocalGet(it) if it.local == self.local)
            {
                self.stores += 1;
            }
        }
    }
}
