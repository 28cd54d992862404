//! A world that can be bound, with a Rust name and a core name for everything in it.

use std::collections::{HashMap, HashSet};

use heck::ToUpperCamelCase;
use proc_macro2::Ident;
use wit_bindgen_core::abi::guest_export_needs_post_return;
use wit_bindgen_core::wit_parser::abi::{AbiVariant, WasmType};
use wit_bindgen_core::wit_parser::{
    Function, FunctionKind, LiftLowerAbi, ManglingAndAbi, Resolve, ResourceIntrinsic, SizeAlign,
    TypeDefKind, TypeId, WasmExport, WasmExportKind, WasmImport, WorldId,
};

use super::facts::AllFacts;
use super::scopes::{self, Scope};
use crate::names::{Namer, RESERVED_METHODS};

/// The names that wit-bindgen gives to a guest's imports and exports.
const MANGLING: ManglingAndAbi = ManglingAndAbi::Legacy(LiftLowerAbi::Sync);

/// The types of a handle, and of the address by which a guest knows its own resource.
const HANDLE: WasmType = WasmType::I32;
const REP: WasmType = WasmType::Pointer;

/// What generated code names without a path.
const RESERVED_TYPES: &[&str] = &["Arc", "Ok", "Option", "Result", "Send", "String", "Sync", "Vec"];
/// Methods that every type has, and that would be found first.
const BLANKET_METHODS: &[&str] = &["into", "try_into"];

/// A world that can be bound, and the names that its parts get in Rust.
pub struct World {
    pub(super) resolve: Resolve,
    pub(super) sizes: SizeAlign,
    pub(super) facts: AllFacts,
    pub(super) scopes: Vec<Scope>,
    /// The module and the name of each type that has one.
    pub(super) paths: HashMap<TypeId, (Ident, Ident)>,
    /// The position in `exports` of the destructor of each resource of the guest's.
    pub(super) destructors: HashMap<TypeId, usize>,
    pub(super) functions: Vec<Bound>,
    /// Its name in WIT.
    pub name: String,
    /// What the module must export.
    pub exports: Vec<CoreExport>,
    /// What the module may import.
    pub imports: Vec<CoreImport>,
}

pub(super) struct Bound {
    pub function: Function,
    /// Its full name in WIT.
    pub title: String,
    pub name: Ident,
    /// `None` for an import.
    pub export: Option<Exported>,
}

pub(super) struct Exported {
    /// Positions in [`World::exports`].
    pub index: usize,
    pub post_return: Option<usize>,
    /// The name of the form that leaves the result in the sandbox.
    pub in_place: Option<Ident>,
}

/// A function that the module must export.
pub struct CoreExport {
    /// As the canonical ABI spells it.
    pub name: String,
    /// Its flat form.
    pub signature: Signature,
}

/// A function that the module may import.
pub struct CoreImport {
    /// The module that it is imported from.
    pub module: String,
    /// As the canonical ABI spells it.
    pub name: String,
    /// Its flat form.
    pub signature: Signature,
    /// What it lets the guest do, in plain words.
    pub description: String,
    pub(super) role: Role,
}

pub(super) enum Role {
    /// A position in [`World::functions`].
    Function(usize),
    /// The runtime's function of this name, for a resource.
    Manage(&'static str, TypeId),
}

/// The type of a core function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// What it takes.
    pub params: Vec<WasmType>,
    /// What it returns.
    pub results: Vec<WasmType>,
}

impl CoreImport {
    /// The name under which the generated crate provides it.
    pub fn joined_name(&self) -> String {
        format!("{}#{}", self.module, self.name)
    }
}

impl World {
    pub(super) fn new(mut resolve: Resolve, id: WorldId) -> Result<Self, String> {
        // An interface that is both imported and exported has two sets of resources.
        resolve.generate_nominal_type_ids(id);
        let scopes = scopes::of(&resolve, id);
        let exported = scopes.iter().filter(|scope| scope.exported).flat_map(|scope| &scope.types);
        let facts = AllFacts::new(&resolve, &exported.copied().collect::<HashSet<_>>())?;
        scopes::refuse_unsupported(&resolve, &scopes, &facts)?;
        let name = resolve.worlds[id].name.clone();
        if !scopes.iter().any(|scope| scope.exported && !scope.functions.is_empty()) {
            let at = resolve.render_location(resolve.worlds[id].span);
            return Err(format!("{at}: the world `{name}` exports no function; `export` one"));
        }
        let mut sizes = SizeAlign::default();
        sizes.fill(&resolve);
        let (paths, destructors, functions, exports, imports) = Default::default();
        let mut world = Self {
            resolve,
            sizes,
            facts,
            scopes: Vec::new(),
            paths,
            destructors,
            functions,
            name,
            exports,
            imports,
        };
        scopes.iter().for_each(|scope| world.add_types(scope));
        world.add_functions(&scopes);
        world.scopes = scopes;
        Ok(world)
    }

    /// The WIT name and the Rust path of each exported function.
    pub fn functions(&self) -> impl Iterator<Item = (String, String)> {
        let exported = self.functions.iter().filter(|bound| bound.export.is_some());
        exported.map(|bound| (bound.title.clone(), self.rust_path(bound)))
    }

    fn rust_path(&self, bound: &Bound) -> String {
        let name = &bound.name;
        match bound.function.kind.resource() {
            _ if bound.is_on_host() => format!("Host::{name}"),
            Some(resource) => format!("{}::{name}", self.paths[&resource].1),
            None => name.to_string(),
        }
    }

    fn add_types(&mut self, scope: &Scope) {
        use ResourceIntrinsic::*;
        let mut namer = Namer::reserving(RESERVED_TYPES);
        for &id in &scope.types {
            let def = &self.resolve.types[id];
            let name = def.name.clone().unwrap_or_default();
            self.paths.insert(id, (scope.module.clone(), namer.rust(&name.to_upper_camel_case())));
            if !matches!(def.kind, TypeDefKind::Resource) {
                continue;
            }
            let interface = scope.key.as_ref();
            let mut manage = |intrinsic, run, signature, description| {
                let import = WasmImport::ResourceIntrinsic { interface, resource: id, intrinsic };
                let (module, name) = self.resolve.wasm_import_name(MANGLING, import);
                let role = Role::Manage(run, id);
                self.imports.push(CoreImport { module, name, signature, description, role });
            };
            let Some(interface) = interface.filter(|_| scope.exported) else {
                let words = format!("give up a `{name}` that the host has handed it");
                manage(ImportedDrop, "host_resource_drop", unary(HANDLE, None), words);
                continue;
            };
            let words = |verb| format!("{verb} a handle to a `{name}` of its own");
            manage(ExportedNew, "resource_new", unary(REP, Some(HANDLE)), words("make"));
            manage(ExportedRep, "resource_rep", unary(HANDLE, Some(REP)), words("look up"));
            manage(ExportedDrop, "resource_drop", unary(HANDLE, None), words("drop"));
            let export = WasmExport::ResourceDtor { interface, resource: id };
            let index = self.add_export(export, unary(REP, None));
            self.destructors.insert(id, index);
        }
    }

    fn add_functions(&mut self, scopes: &[Scope]) {
        let all =
            || scopes.iter().flat_map(|scope| scope.functions.iter().map(move |f| (scope, f)));
        // Functions share a namer if they are on one resource, on the context or on the host.
        let place = |scope: &Scope, function: &Function| {
            let method = matches!(function.kind, FunctionKind::Method(_));
            (scope.exported, function.kind.resource().filter(|_| scope.exported || method))
        };
        let short = |scope: &Scope, function: &Function| {
            let item = match function.kind {
                FunctionKind::Constructor(_) => "new",
                _ => function.item_name(),
            };
            match (function.kind.resource(), place(scope, function).1) {
                (Some(id), None) => format!("{}-{item}", self.paths[&id].1),
                _ => item.to_owned(),
            }
        };
        let mut counts = HashMap::<_, usize>::new();
        for (scope, function) in all() {
            *counts.entry((place(scope, function), short(scope, function))).or_default() += 1;
        }
        let mut namers = HashMap::new();
        let mut names = Vec::new();
        for (scope, function) in all() {
            let (place, mut name) = (place(scope, function), short(scope, function));
            if counts[&(place, name.clone())] > 1 {
                name = match place.1 {
                    None if scope.key.is_some() => format!("{}-{name}", scope.module),
                    Some(_) if !matches!(function.kind, FunctionKind::Constructor(_)) => {
                        format!("{name}-function")
                    }
                    _ => name,
                };
            }
            let namer = namers.entry(place).or_insert_with(|| match place {
                (true, None) => Namer::reserving(&[RESERVED_METHODS, BLANKET_METHODS].concat()),
                _ => Namer::reserving(BLANKET_METHODS),
            });
            names.push(namer.snake(&name));
        }
        for ((scope, function), name) in all().zip(names) {
            let in_place = namers
                .get_mut(&place(scope, function))
                .filter(|_| scope.exported && self.in_place_result(function).is_some())
                .map(|namer| namer.snake(&format!("{name}-buffer")));
            self.add_function(scope, function, name, in_place);
        }
    }

    fn add_function(
        &mut self,
        scope: &Scope,
        func: &Function,
        name: Ident,
        in_place: Option<Ident>,
    ) {
        let interface = scope.key.as_ref();
        let title = match interface {
            Some(_) => format!("{}#{}", scope.title, func.name),
            None => func.name.clone(),
        };
        let mut bound = Bound { function: func.clone(), title, name, export: None };
        if scope.exported {
            let export = |kind| WasmExport::Func { interface, func, kind };
            let signature = self.signature(AbiVariant::GuestExport, func);
            let post = Signature { params: signature.results.clone(), results: Vec::new() };
            let index = self.add_export(export(WasmExportKind::Normal), signature);
            let post_return = guest_export_needs_post_return(&self.resolve, func)
                .then(|| self.add_export(export(WasmExportKind::PostReturn), post));
            bound.export = Some(Exported { index, post_return, in_place });
        } else {
            let import = WasmImport::Func { interface, func };
            let (module, name) = self.resolve.wasm_import_name(MANGLING, import);
            self.imports.push(CoreImport {
                module,
                name,
                signature: self.signature(AbiVariant::GuestImport, func),
                description: format!("call the host's `{}`", self.rust_path(&bound)),
                role: Role::Function(self.functions.len()),
            });
        }
        self.functions.push(bound);
    }

    fn add_export(&mut self, export: WasmExport<'_>, signature: Signature) -> usize {
        let name = self.resolve.wasm_export_name(MANGLING, export);
        self.exports.push(CoreExport { name, signature });
        self.exports.len() - 1
    }

    fn signature(&self, variant: AbiVariant, function: &Function) -> Signature {
        let signature = self.resolve.wasm_signature(variant, function);
        Signature { params: signature.params, results: signature.results }
    }
}

impl Bound {
    /// Whether it is a method of the `Host` trait.
    pub fn is_on_host(&self) -> bool {
        self.export.is_none() && !self.is_method()
    }

    /// Whether its first parameter is `self`.
    pub fn is_method(&self) -> bool {
        matches!(self.function.kind, FunctionKind::Method(_))
    }
}

fn unary(param: WasmType, result: Option<WasmType>) -> Signature {
    Signature { params: vec![param], results: result.into_iter().collect() }
}
