//! How guest functions pass their arguments and results.
//!
//! Nothing is passed on the stack. What finds no register goes through slots in the instance's state,
//! and so do all results but the first. No function then touches its caller's frame, whatever its type
//! is, which is what lets the verifier check each function alone.
//!
//! LLVM promises a tail call only between functions of one type. In a module that has such calls,
//! every function takes as many words as there are registers for them, and returns a word.

use wasmify_sfi_runtime::ValType;

use crate::cpu::{INTEGER_ARGUMENTS, VECTOR_ARGUMENTS};
use crate::ir::{Ir, Value, line, value};
use crate::module::Signature;
use crate::unit::Plan;

/// What a call goes to.
pub struct Callee {
    pub symbol: String,
    /// For an indirect call, the index in the table.
    pub index: Option<Value>,
}

impl Callee {
    pub fn direct(symbol: String) -> Self {
        Self { symbol, index: None }
    }
}

impl Plan<'_> {
    /// The type in which a register holds such a value, if one can.
    fn register_type(&self, ty: ValType) -> Option<ValType> {
        match ty {
            ValType::ExnRef => None,
            ValType::V128 if self.module.has_tail_calls => None,
            _ if self.module.has_tail_calls => Some(ValType::I64),
            _ => Some(ty),
        }
    }

    /// The same for each parameter, as far as the registers last.
    fn registers(&self, signature: &Signature) -> Vec<Option<ValType>> {
        let mut left = [INTEGER_ARGUMENTS, VECTOR_ARGUMENTS];
        let take = |ty: &ValType| {
            let ty = self.register_type(*ty)?;
            let is_vector = matches!(ty, ValType::F32 | ValType::F64 | ValType::V128);
            let left = &mut left[usize::from(is_vector)];
            *left = left.checked_sub(1)?;
            Some(ty)
        };
        signature.params.iter().map(take).collect()
    }

    fn result_register(&self, signature: &Signature) -> Option<ValType> {
        self.register_type(*signature.results.first()?)
    }

    /// LLVM's result type for a guest function.
    pub fn returns(&self, signature: &Signature) -> String {
        let ty = self.result_register(signature);
        let ty = ty.or(self.module.has_tail_calls.then_some(ValType::I64));
        ty.map_or("void".to_owned(), |ty| self.layout.ty(ty).to_string())
    }

    /// Completes a list of parameters or arguments. `unused` names one that only fills the list up.
    fn list(&self, mut items: Vec<String>, index: Option<Value>, unused: &str) -> String {
        if self.module.has_tail_calls {
            items.resize(INTEGER_ARGUMENTS, format!("i64 {unused}"));
        }
        let index = index.map(|it| it.to_string());
        let index = index.or_else(|| self.module.has_tail_calls.then(|| unused.to_owned()));
        items.extend(index.map(|index| format!("ptr nest {index}")));
        items.join(", ")
    }

    /// The types of a guest function's parameters.
    pub fn declared(&self, signature: &Signature) -> String {
        let types = self.registers(signature).into_iter().flatten();
        self.list(types.map(|ty| self.layout.ty(ty).to_string()).collect(), None, "")
    }

    /// Starts a guest function. Gives its list of parameters, and their values.
    pub fn receive(&self, ir: &mut Ir, signature: &Signature) -> (String, Vec<Value>) {
        let (mut items, mut values) = (Vec::new(), Vec::new());
        for (index, (ty, register)) in
            signature.params.iter().zip(self.registers(signature)).enumerate()
        {
            values.push(match register {
                Some(register) => {
                    let held = ir.temporary();
                    items.push(format!("{} {held}", self.layout.ty(register)));
                    self.convert(ir, held, register, *ty)
                }
                None => ir.load_state(self.layout.ty(*ty), self.layout.slot(index)),
            });
        }
        (self.list(items, None, ""), values)
    }

    /// Puts the arguments in their places, and gives the text of the call.
    fn prepare(
        &self,
        ir: &mut Ir,
        callee: &Callee,
        signature: &Signature,
        args: &[Value],
    ) -> String {
        let mut items = Vec::new();
        for (index, (ty, register)) in
            signature.params.iter().zip(self.registers(signature)).enumerate()
        {
            match register {
                Some(register) => {
                    let held = self.convert(ir, args[index], *ty, register);
                    items.push(format!("{} {held}", self.layout.ty(register)));
                }
                None => ir.store_state(self.layout.ty(*ty), args[index], self.layout.slot(index)),
            }
        }
        let index = callee.index.map(|index| value!(ir, "inttoptr i32 {index} to ptr"));
        format!(
            "call {} {}({})",
            self.returns(signature),
            callee.symbol,
            self.list(items, index, "poison")
        )
    }

    /// Calls a guest function. It is never a jump, so that recursion fills the stack.
    pub fn call(
        &self,
        ir: &mut Ir,
        callee: &Callee,
        signature: &Signature,
        args: &[Value],
    ) -> Vec<Value> {
        let (call, mut results) = (self.prepare(ir, callee, signature, args), Vec::new());
        if let Some(register) = self.result_register(signature) {
            let held = value!(ir, "notail {call}");
            results.push(self.convert(ir, held, register, signature.results[0]));
        } else {
            line!(ir, "notail {call}");
        }
        for (index, ty) in signature.results.iter().enumerate().skip(results.len()) {
            results.push(ir.load_state(self.layout.ty(*ty), self.layout.slot(index)));
        }
        results
    }

    pub fn tail_call(&self, ir: &mut Ir, callee: &Callee, signature: &Signature, args: &[Value]) {
        let call = self.prepare(ir, callee, signature, args);
        let word = value!(ir, "musttail {call}");
        line!(ir, "ret i64 {word}");
    }

    pub fn ret(&self, ir: &mut Ir, signature: &Signature, results: &[Value]) {
        let register = self.result_register(signature);
        let in_slots = signature.results.iter().zip(results).enumerate();
        for (index, (ty, result)) in in_slots.skip(register.is_some().into()) {
            ir.store_state(self.layout.ty(*ty), *result, self.layout.slot(index));
        }
        let held =
            register.map(|register| self.convert(ir, results[0], signature.results[0], register));
        match &*self.returns(signature) {
            "void" => line!(ir, "ret void"),
            ty => line!(ir, "ret {ty} {}", held.unwrap_or(Value::Zero)),
        }
    }

    /// Changes a number into a word with the same low bits, or back.
    pub fn convert(&self, ir: &mut Ir, value: Value, from: ValType, to: ValType) -> Value {
        let [from, to] = [from, to].map(|ty| self.layout.ty(ty));
        if from.0 == to.0 {
            return value;
        }
        let bits = value!(ir, "bitcast {from} {value} to i{}", from.bits());
        let bits = ir.resize(bits, from.bits(), to.bits());
        value!(ir, "bitcast i{} {bits} to {to}", to.bits())
    }
}
