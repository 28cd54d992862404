//! Lowers the functions and statics of `extern` blocks.

use std::collections::HashMap;

use wasmify_wit::interface::{Function, Param, Signature, Static, Type};

use super::index::{Def, DefId, DefKind, text};
use super::types::{Scope, marker};
use super::{Lowered, Reader, attributes, names};

const C_ABIS: &[&str] = &["C", "C-unwind", "system", "system-unwind", "cdecl", "cdecl-unwind"];

impl Reader<'_> {
    pub(super) fn read_externs(&mut self, declared: &[DefId]) {
        let mut positions: HashMap<String, usize> = HashMap::new();
        for &id in declared {
            let def = self.index.defs[id].clone();
            let scope = Scope { module: def.module, ..Scope::default() };
            match &def.kind {
                DefKind::Function { abi, item } => {
                    let mut function = self.function(&scope, &def, abi, item.as_ref());
                    if let Some(&position) = positions.get(&def.name) {
                        let first = &mut self.interface.functions[position];
                        if first.symbol == function.symbol {
                            if first.signature.is_err() && function.signature.is_ok() {
                                *first = function;
                            }
                            continue;
                        }
                        let taken = |name: &str| positions.contains_key(name);
                        function.name = names::unique(self.qualified(&def, &def.name), taken);
                    }
                    positions.insert(function.name.clone(), self.interface.functions.len());
                    self.interface.functions.push(function);
                }
                DefKind::Static(item) => self.add_static(&scope, &def, item),
                _ => {}
            }
        }
    }

    fn function(
        &mut self,
        scope: &Scope,
        def: &Def,
        abi: &str,
        item: Option<&syn::ForeignItemFn>,
    ) -> Function {
        let attrs = item.map_or(&[][..], |item| &item.attrs);
        let mut signature = match item {
            None => Err("its declaration has syntax that wasmify cannot read".into()),
            Some(_) if !C_ABIS.contains(&abi) => {
                Err(format!("it has the {abi:?} calling convention, not C's"))
            }
            Some(syn::ForeignItemFn { sig, .. }) => {
                let params = sig.inputs.iter().filter_map(|input| match input {
                    syn::FnArg::Typed(param) => match &*param.pat {
                        syn::Pat::Ident(pattern) => Some((Some(&pattern.ident), &*param.ty)),
                        _ => Some((None, &*param.ty)),
                    },
                    syn::FnArg::Receiver(_) => None,
                });
                self.signature(scope, params.collect(), &sig.output, sig.variadic.is_some())
            }
        };
        let symbol = attributes::link_name(attrs).unwrap_or_else(|| def.name.clone());
        // bindgen does not know that in wasm's C++ ABI a destructor returns `this`.
        if let Ok(Signature { params, result, .. }) = &mut signature
            && let [this] = &params[..]
            && is_destructor(&symbol)
        {
            *result = this.ty.clone();
        }
        Function { name: def.name.clone(), symbol, docs: attributes::docs(attrs), signature }
    }

    pub(super) fn function_pointer(
        &mut self,
        scope: &Scope,
        ty: &syn::TypeBareFn,
    ) -> Lowered<Type> {
        let abi =
            ty.abi.as_ref().map(|abi| abi.name.as_ref().map_or("C".into(), syn::LitStr::value));
        let params =
            ty.inputs.iter().map(|param| (param.name.as_ref().map(|(name, _)| name), &param.ty));
        let signature = (abi.filter(|abi| C_ABIS.contains(&abi.as_str()))).and_then(|_| {
            self.signature(scope, params.collect(), &ty.output, ty.variadic.is_some()).ok()
        });
        // A function that cannot be called across the boundary still has an address to pass on.
        Ok(signature
            .map_or(Type::pointer_to(Type::Void), |signature| Type::Function(Box::new(signature))))
    }

    fn signature(
        &mut self,
        scope: &Scope,
        inputs: Vec<(Option<&syn::Ident>, &syn::Type)>,
        output: &syn::ReturnType,
        variadic: bool,
    ) -> Lowered<Signature> {
        let mut params: Vec<Param> = Vec::new();
        for (position, (name, ty)) in inputs.into_iter().enumerate() {
            let name =
                name.map(text).filter(|name| name != "_").unwrap_or(format!("arg{}", position + 1));
            let name = names::unique(name, |name| params.iter().any(|param| param.name == name));
            let ty =
                self.lower(scope, ty).map_err(|why| format!("in its parameter `{name}`, {why}"))?;
            let ty = match self.interface.resolve(&ty) {
                resolved if *resolved == marker() => Type::Void,
                // C passes an array as the address of its first element.
                Type::Array(element, _) => Type::pointer_to((**element).clone()),
                _ => ty,
            };
            params.push(Param { name, ty });
        }
        let result = match output {
            syn::ReturnType::Default => Type::Void,
            syn::ReturnType::Type(_, ty) => {
                self.lower(scope, ty).map_err(|why| format!("in its result, {why}"))?
            }
        };
        let is_void = [marker(), Type::Void].contains(self.interface.resolve(&result));
        Ok(Signature { params, result: if is_void { Type::Void } else { result }, variadic })
    }

    fn add_static(&mut self, scope: &Scope, def: &Def, item: &syn::ForeignItemStatic) {
        let symbol = attributes::link_name(&item.attrs).unwrap_or_else(|| def.name.clone());
        let statics = &self.interface.statics;
        let name = match statics.iter().find(|other| other.name == def.name) {
            Some(other) if other.symbol == symbol => return,
            Some(_) => self.qualified(def, &def.name),
            None => def.name.clone(),
        };
        let name = names::unique(name, |name| statics.iter().any(|other| other.name == name));
        let ty = self.lower_or_opaque(scope, &item.ty);
        self.interface.statics.push(Static {
            name,
            symbol,
            docs: attributes::docs(&item.attrs),
            ty,
        });
    }
}

/// Whether this is a C++ destructor that does not also free its object.
fn is_destructor(symbol: &str) -> bool {
    // The alias of an inline function has a prefix.
    let demangled =
        || cpp_demangle::Symbol::new(&symbol[symbol.find("_Z")?..]).ok()?.demangle().ok();
    (symbol.ends_with("D1Ev") || symbol.ends_with("D2Ev"))
        && demangled().is_some_and(|name| name.contains("::~"))
}
