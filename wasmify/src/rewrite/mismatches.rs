//! Mends direct calls whose declaration differs from the definition in a way that x86-64 forgives.
//!
//! Real libraries and crates have such declarations, since `registers` makes them harmless. In wasm
//! the linker puts a trap in the place of the call, and the toolchain has the definition exported
//! under its own name. `casts` does the same for calls through pointers.

use std::collections::{BTreeMap, BTreeSet};

use walrus::ir::{BinaryOp, Instr, InstrSeq, Visitor, dfs_in_order};
use walrus::{
    Function, FunctionId, FunctionKind, GlobalId, InstrSeqBuilder, LocalFunction, LocalId, Module,
    ValType,
};

use super::operands::start_of_operand;
use super::registers::{self, convert, is_integer};
use super::{layout, names};

/// How lld names the trap that it links in the place of a call with the wrong signature.
pub const MISMATCH: &str = "signature_mismatch:";
/// How LLVM ends the name of its own trap, for two declarations that meet before the link.
pub const INVALID_CAST: &str = "_bitcast_invalid";
/// How the name starts of an adapter that makes up a result.
const WITHOUT_RESULT: &str = "adapted without a result:";

/// x86-64 passes and returns a struct of up to this size in registers.
const IN_REGISTERS: u64 = 16;

/// How a trap can call its definition.
struct Adapter {
    definition: FunctionId,
    /// For each parameter: its type, and the position and the type of its argument if it has one.
    params: Vec<(ValType, Option<(usize, ValType)>)>,
    result: Returned,
}

enum Returned {
    Nothing,
    /// The type that is given, and the type that is expected.
    Passed([ValType; 2]),
    /// The definition has none. Natively the caller gets whatever the register holds.
    MadeUp(ValType),
    Unread,
    /// The definition stores it through a first parameter, which gets room on this stack.
    UnreadStruct(GlobalId),
}

pub fn mend(module: &mut Module) {
    let traps = module.funcs.iter().filter_map(|trap| Some((trap.id(), adapter(module, trap)?)));
    for (trap, adapter) in traps.collect::<Vec<_>>() {
        let callee = names::of(module, adapter.definition);
        let trap = module.funcs.get_mut(trap);
        let FunctionKind::Local(code) = &mut trap.kind else { continue };
        let args = code.args.clone();
        let mut body = code.builder_mut().func_body();
        body.instrs_mut().clear();
        adapter.write(&mut body, &args);
        let makes_up = matches!(adapter.result, Returned::MadeUp(_));
        trap.name = Some(format!("{}{callee}", if makes_up { WITHOUT_RESULT } else { "adapted:" }));
    }
}

/// The symbol whose calls a trap has taken, by the trap's name.
fn intended(name: &str) -> Option<&str> {
    name.strip_prefix(MISMATCH).or_else(|| Some(name.split_once(INVALID_CAST)?.0))
}

/// Names the calls that go wrong natively too.
pub fn warnings(module: &Module) -> Vec<String> {
    let named = module.funcs.iter().filter_map(|it| Some((it.id(), it.name.as_deref()?)));
    let wrong: BTreeMap<_, _> = named
        .filter(|(_, name)| intended(name).is_some() || name.starts_with(WITHOUT_RESULT))
        .collect();
    let mut callers: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (caller, code) in module.funcs.iter_local().filter(|_| !wrong.is_empty()) {
        let mut calls = CallsWithUse::default();
        dfs_in_order(&mut calls, code, code.entry_block());
        for (callee, is_dropped) in calls.0 {
            if let Some(name) =
                wrong.get(&callee).filter(|it| !is_dropped || intended(it).is_some())
            {
                callers.entry(name).or_default().insert(names::of(module, caller));
            }
        }
    }
    let warnings = callers.into_iter().map(|(name, callers)| {
        let callers = names::list(callers);
        match intended(name).map(names::readable) {
            Some(callee) => format!(
                "{callers} will fault on calling `{callee}`, whose declaration there disagrees with \
                 its definition; correct the declaration"
            ),
            None => format!(
                "`{}` returns nothing, and is declared with a result, so that will be 0; correct \
                 the declaration",
                &name[WITHOUT_RESULT.len()..]
            ),
        }
    });
    warnings.collect()
}

/// Each callee, and whether its result is dropped.
#[derive(Default)]
struct CallsWithUse(Vec<(FunctionId, bool)>);

impl Visitor<'_> for CallsWithUse {
    fn start_instr_seq(&mut self, sequence: &InstrSeq) {
        for (at, (instruction, _)) in sequence.iter().enumerate() {
            if let Instr::Call(call) = instruction {
                self.0.push((call.func, sequence.get(at + 1).is_some_and(|it| it.0.is_drop())));
            }
        }
    }
}

fn adapter(module: &Module, trap: &Function) -> Option<Adapter> {
    let symbol = intended(trap.name.as_ref()?)?;
    let definition = module.exports.get_func(symbol).ok().or_else(|| module.funcs.by_name(symbol));
    let definition = module.funcs.get(definition?);
    let FunctionKind::Local(code) = &definition.kind else { return None };
    let [declared, defined] = [trap, definition].map(|it| module.types.get(it.ty()));
    let (passed, mut taken) = (declared.params(), defined.params());
    let result = match (defined.results(), declared.results()) {
        ([], []) if taken.len() == passed.len() + 1 && returns_struct(code) => {
            taken = &taken[1..];
            Returned::UnreadStruct(layout::stack_pointer(module)?.id())
        }
        ([], []) => Returned::Nothing,
        // With more parameters, the first may be the place for a struct that it returns.
        ([], &[expected]) if taken.len() == passed.len() => Returned::MadeUp(expected),
        ([_], []) => Returned::Unread,
        (&[given], &[expected]) if fits([given, expected]) => Returned::Passed([given, expected]),
        _ => return None,
    };
    // Natively the fields of a small struct are like so many arguments. In wasm it is one pointer.
    if passed.len() > taken.len() && code.args.iter().any(|it| Uses::of(code, *it).reads_fields()) {
        return None;
    }
    let (arguments, hidden) = (registers::assign(passed), code.args.len() - taken.len());
    let params = registers::assign(taken).into_iter().enumerate().map(|(at, register)| {
        match arguments.iter().position(|it| *it == register) {
            Some(from) => {
                fits([passed[from], taken[at]]).then_some((taken[at], Some((from, passed[from]))))
            }
            // A function that stores through its first parameter may be returning a large struct.
            None => (!registers::reads(definition, hidden + at) && !stores_only(code))
                .then_some((taken[at], None)),
        }
    });
    Some(Adapter { definition: definition.id(), params: params.collect::<Option<_>>()?, result })
}

fn fits(types: [ValType; 2]) -> bool {
    types[0] == types[1] || types.into_iter().all(is_integer)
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
        for &(taken, argument) in &self.params {
            match argument {
                Some((at, passed)) => convert(body.local_get(args[at]), [passed, taken]),
                None => registers::push_zero(body, taken),
            }
        }
        body.call(self.definition);
        match self.result {
            Returned::Nothing => {}
            Returned::Passed(types) => convert(body, types),
            Returned::MadeUp(ty) => registers::push_zero(body, ty),
            Returned::Unread => _ = body.drop(),
            Returned::UnreadStruct(stack) => move_stack(body, stack, BinaryOp::I64Add),
        }
    }
}

/// Whether the first parameter is the place for a small struct that the function returns: it only
/// stores there. The declaration cannot be lacking a last parameter instead, since that one is read.
fn returns_struct(code: &LocalFunction) -> bool {
    let (Some(first), Some(last)) = (code.args.first(), code.args.last()) else { return false };
    let [first, last] = [first, last].map(|param| Uses::of(code, *param));
    let is_small = first.stores.iter().all(|end| *end <= IN_REGISTERS);
    stores_only(code) && is_small && last.all > 0
}

fn stores_only(code: &LocalFunction) -> bool {
    let first = code.args.first().map(|param| Uses::of(code, *param));
    first.is_some_and(|it| it.all > 0 && it.stores.len() == it.all)
}

/// What a function does with one of its parameters.
struct Uses {
    local: LocalId,
    all: usize,
    /// The end of each store that has it as its address, and the offset of each such load.
    stores: Vec<u64>,
    loads: Vec<u64>,
}

impl Uses {
    fn of(code: &LocalFunction, local: LocalId) -> Self {
        let mut uses = Self { local, all: 0, stores: Vec::new(), loads: Vec::new() };
        dfs_in_order(&mut uses, code, code.entry_block());
        uses
    }

    /// Whether it looks like a small struct that is passed by value.
    fn reads_fields(&self) -> bool {
        self.loads.iter().max().is_some_and(|last| (1..IN_REGISTERS).contains(last))
    }
}

impl Visitor<'_> for Uses {
    fn start_instr_seq(&mut self, sequence: &InstrSeq) {
        let code = |len| sequence[..len].iter().map(|(instruction, _)| instruction);
        let own = self.local;
        let ends_with_it = |len: usize| matches!(code(len).next_back(), Some(Instr::LocalGet(it)) if it.local == own);
        for (at, instruction) in code(sequence.len()).enumerate() {
            match instruction {
                Instr::LocalGet(it) => self.all += usize::from(it.local == own),
                Instr::LocalSet(it) => self.all += usize::from(it.local == own),
                Instr::LocalTee(it) => self.all += usize::from(it.local == own),
                Instr::Load(load) if ends_with_it(at) => self.loads.push(load.arg.offset),
                Instr::Store(store) if start_of_operand(code(at)).is_some_and(ends_with_it) => {
                    self.stores.push(store.arg.offset.saturating_add(store.kind.width().into()));
                }
                _ => {}
            }
        }
    }
}
