//! Which function calls which, not counting calls through the table.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use walrus::ir::{Call, ReturnCall, Visitor, dfs_in_order};
use walrus::{FunctionId, Module};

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
            for callee in callees.0 {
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

#[derive(Default)]
struct Callees(Vec<FunctionId>);

impl Visitor<'_> for Callees {
    fn visit_call(&mut self, call: &Call) {
        self.0.push(call.func);
    }

    fn visit_return_call(&mut self, call: &ReturnCall) {
        self.0.push(call.func);
    }
}
