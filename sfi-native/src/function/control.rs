//! Blocks and branches. What a branch carries goes through slots, which LLVM turns into phis.

use std::collections::{BTreeMap, BTreeSet};

use wasmify_sfi_runtime::{Trap, ValType};
use wasmparser::{BlockType, BrTable, Operator};

use super::Function;
use crate::cpu::control::jump_target;
use crate::error::Result;
use crate::ir::{Label, Value, line, value};
use crate::module::{Signature, val_type};

/// A place to branch to.
#[derive(Clone)]
struct Target {
    label: Label,
    slots: Vec<(ValType, Value)>,
}

pub struct Block {
    end: Target,
    /// Where a branch to a loop goes.
    repeat: Option<Target>,
    /// For an `if` before its `else`: the other arm, and the parameters that it starts with.
    otherwise: Option<(Label, Vec<(ValType, Value)>)>,
    /// For a `try_table`: the code that picks a clause.
    pub handler: Option<Label>,
    /// The height of the stack below the block's parameters.
    height: usize,
}

impl Function<'_, '_> {
    /// Says whether this is an instruction of control flow.
    pub(super) fn control(&mut self, operator: &Operator<'_>) -> Result<bool> {
        match operator {
            Operator::Unreachable => {
                let trap = self.ir.trap(Trap::Unreachable);
                self.leave_for(trap);
            }
            Operator::Block { blockty } => _ = self.open(&self.block_type(*blockty)),
            Operator::Loop { blockty } => {
                let ty = self.block_type(*blockty);
                let start = self.target(&ty.params);
                let height = self.open(&ty).height;
                self.carry(&start);
                self.ir.jump(start.label);
                self.arrive(&start, height);
                self.innermost().repeat = Some(start);
            }
            Operator::If { blockty } => {
                let (condition, otherwise) = (self.pop(), self.ir.label());
                let height = self.open(&self.block_type(*blockty)).height;
                self.innermost().otherwise = Some((otherwise, self.stack[height..].to_vec()));
                let is_zero = value!(self.ir, "icmp eq i32 {condition}, 0");
                self.ir.jump_if(is_zero, otherwise, "");
            }
            Operator::TryTable { try_table } => {
                let handler = self.handler_for(&try_table.catches);
                self.open(&self.block_type(try_table.ty)).handler = Some(handler);
            }
            Operator::Else => self.other_arm(),
            Operator::End => {
                self.other_arm();
                let block = self.blocks.pop().expect("the code is valid");
                self.fall_to(&block.end);
                self.arrive(&block.end, block.height);
            }
            Operator::Br { relative_depth } => {
                let label = self.branch(*relative_depth);
                self.leave_for(label);
            }
            Operator::BrIf { relative_depth } => {
                let (condition, label) = (self.pop_condition(), self.branch(*relative_depth));
                self.ir.jump_if(condition, label, "");
            }
            Operator::BrTable { targets } => self.switch(targets)?,
            Operator::Return => {
                let label = self.branch(self.blocks.len() as u32 - 1);
                self.leave_for(label);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Says whether no path reaches this instruction.
    pub(super) fn skip(&mut self, operator: &Operator<'_>) -> bool {
        use Operator::*;
        match (&mut self.skipping, operator) {
            (None, _) | (Some(0), Else | End) => return false,
            (Some(depth), End) => *depth -= 1,
            (Some(depth), Block { .. } | Loop { .. } | If { .. } | TryTable { .. }) => *depth += 1,
            _ => {}
        }
        true
    }

    pub(super) fn open_body(&mut self) {
        self.open(&Signature { params: Vec::new(), results: self.signature.results.clone() });
    }

    /// Hands the top of the stack to a branch out of so many blocks, and says where that goes. If
    /// it is not taken after all, the branch that is overwrites the slots.
    pub(super) fn branch(&mut self, depth: u32) -> Label {
        let block = &self.blocks[self.blocks.len() - 1 - depth as usize];
        let target = block.repeat.as_ref().unwrap_or(&block.end).clone();
        self.carry(&target);
        target.label
    }

    /// Ends the present path with a jump.
    pub(super) fn leave_for(&mut self, label: Label) {
        self.ir.jump(label);
        self.skipping = Some(0);
    }

    fn block_type(&self, ty: BlockType) -> Signature {
        let module = &self.plan.module;
        match ty {
            BlockType::Empty => Signature::default(),
            BlockType::Type(ty) => Signature { params: Vec::new(), results: vec![val_type(ty)] },
            BlockType::FuncType(index) => module.signatures[module.types[index as usize]].clone(),
        }
    }

    fn open(&mut self, ty: &Signature) -> &mut Block {
        let (end, height) = (self.target(&ty.results), self.stack.len() - ty.params.len());
        self.blocks.push(Block { end, repeat: None, otherwise: None, handler: None, height });
        self.innermost()
    }

    fn innermost(&mut self) -> &mut Block {
        self.blocks.last_mut().expect("the code is valid")
    }

    fn target(&mut self, types: &[ValType]) -> Target {
        let slots = types.iter().map(|ty| (*ty, self.ir.slot(self.plan.layout.ty(*ty)))).collect();
        Target { label: self.ir.label(), slots }
    }

    fn carry(&mut self, target: &Target) {
        let top = &self.stack[self.stack.len() - target.slots.len()..];
        for ((ty, slot), (_, value)) in target.slots.iter().zip(top) {
            line!(self.ir, "store {} {value}, ptr {slot}", self.plan.layout.ty(*ty));
        }
    }

    fn fall_to(&mut self, target: &Target) {
        if self.skipping.is_none() {
            self.carry(target);
            self.ir.jump(target.label);
        }
    }

    fn arrive(&mut self, target: &Target, height: usize) {
        self.restart(target.label, height);
        for (ty, slot) in &target.slots {
            let value = value!(self.ir, "load {}, ptr {slot}", self.plan.layout.ty(*ty));
            self.push(*ty, value);
        }
    }

    fn restart(&mut self, label: Label, height: usize) {
        self.ir.begin(label);
        self.stack.truncate(height);
        self.known.clear();
        self.skipping = None;
    }

    /// Goes on to the second arm of an `if` that has not had it.
    fn other_arm(&mut self) {
        let block = self.innermost();
        let Some((label, params)) = block.otherwise.take() else { return };
        let (end, height) = (block.end.clone(), block.height);
        self.fall_to(&end);
        self.restart(label, height);
        self.stack.extend(params);
    }

    fn switch(&mut self, table: &BrTable<'_>) -> Result<()> {
        let index = self.pop();
        let depths = table.targets().collect::<wasmparser::Result<Vec<_>>>()?;
        let distinct: BTreeSet<_> = depths.iter().copied().chain([table.default()]).collect();
        let labels: BTreeMap<_, _> = distinct.into_iter().map(|it| (it, self.branch(it))).collect();
        let default = labels[&table.default()];
        let mut targets: Vec<_> = depths.iter().map(|depth| labels[depth]).collect();
        // As LLVM would decide: a few ranges are compared, and a few targets are found by a mask.
        let ranges = targets.chunk_by(Label::eq).filter(|it| it[0] != default).count();
        if ranges >= 4 && (labels.len() > 4 || targets.len() > 64) {
            targets.push(default);
            let function = self.plan.symbols.function(self.index, self.unit.level);
            let jumps = self.unit.jump_table(&function, &targets);
            let target = jump_target(&mut self.ir, &jumps, depths.len(), index);
            let labels: Vec<_> = labels.values().map(Label::to_string).collect();
            line!(self.ir, "indirectbr ptr {target}, [{}]", labels.join(", "));
        } else {
            let case = |(case, label)| format!(" i32 {case}, {label}");
            let cases: String = targets.iter().enumerate().map(case).collect();
            line!(self.ir, "switch i32 {index}, {default} [{cases} ]");
        }
        self.skipping = Some(0);
        Ok(())
    }
}
