//! Which function calls which.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::mem;

use walrus::ir::{Call, ReturnCall, Visitor, dfs_in_order};
use walrus::{ElementItems, FunctionId, FunctionKind, Module, TableId};

/// The direct calls.
pub struct Calls {
    callers: BTreeMap<FunctionId, BTreeSet<FunctionId>>,
}

/// The shortest ways to a set of functions.
pub struct Routes {
    /// The function that each one calls next on its way to a goal. A goal itself has `None`.
    next: BTreeMap<FunctionId, Option<FunctionId>>,
}

impl Calls {
    pub fn of(module: &Module) -> Self {
        let mut callers: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (caller, body) in module.funcs.iter_local() {
            let mut callees = Callees::default();
            dfs_in_order(&mut callees, body, body.entry_block());
            for callee in callees.direct {
                callers.entry(callee).or_default().insert(caller);
            }
        }
        Calls { callers }
    }

    pub fn callers(&self, callee: FunctionId) -> impl Iterator<Item = FunctionId> {
        self.callers.get(&callee).into_iter().flatten().copied()
    }

    pub fn routes_to(&self, goals: impl IntoIterator<Item = FunctionId>) -> Routes {
        let mut next: BTreeMap<_, _> = goals.into_iter().map(|goal| (goal, None)).collect();
        let mut queue: VecDeque<FunctionId> = next.keys().copied().collect();
        while let Some(callee) = queue.pop_front() {
            for caller in self.callers(callee) {
                next.entry(caller).or_insert_with(|| {
                    queue.push_back(caller);
                    Some(callee)
                });
            }
        }
        Routes { next }
    }
}

impl Routes {
    /// The functions from `start` to the nearest goal, both included.
    pub fn from(&self, start: FunctionId) -> Option<Vec<FunctionId>> {
        let route = std::iter::successors(Some(start), |function| self.next[function]);
        self.next.contains_key(&start).then(|| route.collect())
    }
}

/// These functions, and all that they may come to call, directly or through a table.
pub fn reached_from(module: &Module, mut pending: Vec<FunctionId>) -> BTreeSet<FunctionId> {
    let (mut reached, mut has_tables) = (BTreeSet::new(), false);
    while let Some(function) = pending.pop() {
        let FunctionKind::Local(body) = &module.funcs.get(function).kind else { continue };
        if !reached.insert(function) {
            continue;
        }
        let mut callees = Callees::default();
        dfs_in_order(&mut callees, body, body.entry_block());
        pending.extend(callees.direct);
        if callees.uses_a_table && !mem::replace(&mut has_tables, true) {
            for element in module.elements.iter() {
                match &element.items {
                    ElementItems::Functions(functions) => pending.extend(functions),
                    ElementItems::Expressions(..) => {
                        pending.extend(module.funcs.iter().map(|it| it.id()))
                    }
                }
            }
        }
    }
    reached
}

#[derive(Default)]
struct Callees {
    direct: Vec<FunctionId>,
    uses_a_table: bool,
}

impl Visitor<'_> for Callees {
    fn visit_call(&mut self, call: &Call) {
        self.direct.push(call.func);
    }

    fn visit_return_call(&mut self, call: &ReturnCall) {
        self.direct.push(call.func);
    }

    fn visit_table_id(&mut self, _: &TableId) {
        self.uses_a_table = true;
    }
}
