//! Direct, indirect and tail calls.

use wasmparser::Operator;

use super::Function;
use crate::convention::Callee;
use crate::cpu::control::Expansion;

impl Function<'_, '_> {
    /// Says whether this is a call.
    pub(super) fn call(&mut self, operator: &Operator<'_>) -> bool {
        let (module, throws) = (&self.plan.module, &self.plan.throws);
        let (callee, signature, throws) = match *operator {
            Operator::Call { function_index: index }
            | Operator::ReturnCall { function_index: index } => {
                let callee = Callee::direct(self.unit.function(index));
                (callee, module.signature(index), throws.function(index))
            }
            Operator::CallIndirect { type_index, table_index }
            | Operator::ReturnCallIndirect { type_index, table_index } => {
                let ty = module.types[type_index as usize];
                (self.indirect(table_index, ty), &module.signatures[ty], throws.indirect(ty))
            }
            _ => return false,
        };
        let args = self.pop_many(signature.params.len());
        if matches!(operator, Operator::Call { .. } | Operator::CallIndirect { .. }) {
            let results = self.plan.call(&mut self.ir, &callee, signature, &args);
            if throws {
                self.check_exception();
            }
            self.stack.extend(signature.results.iter().copied().zip(results));
        } else {
            self.plan.tail_call(&mut self.ir, &callee, signature, &args);
            self.skipping = Some(0);
        }
        true
    }

    /// The entry of a table that the stack names, which must have this signature.
    fn indirect(&mut self, table: u32, signature: usize) -> Callee {
        let (plan, level) = (self.plan, self.unit.level);
        let expansion = match plan.fixed_table.len() {
            len @ 1.. if table == 0 => {
                let miss = plan.miss(signature, plan.adapters.adapts(self.index, signature), level);
                let table = plan.symbols.own("fixed_table", 0, level);
                Expansion::of_fixed_table(&table, len, signature, &miss)
            }
            _ => Expansion::of_instance(table, signature),
        };
        Callee { symbol: self.unit.stand_in(expansion), index: Some(self.pop()) }
    }
}
