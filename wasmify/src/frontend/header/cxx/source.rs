//! The C++ text of each kind of thunk.

use super::model::{Class, Function, Kind, Object, Sequence, Type, spelt};
use crate::frontend::names::unique;

/// A function with C linkage, less its name. It fits on one line.
pub struct Source {
    result: String,
    params: Vec<(String, String)>,
    body: String,
    /// What each parameter, and the result, are to a method.
    pub roles: Vec<Role>,
    pub returned: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Number,
    Plain,
    /// The elements of an argument. The next parameter has their number.
    Input,
    /// A sequence that is handed back, and whether it is text. The next parameter has its length.
    Given(bool),
    Length,
    GivenLength,
}

impl Source {
    fn new(result: impl Into<String>) -> Source {
        let (params, body, roles) = Default::default();
        Source { result: result.into(), params, body, roles, returned: Role::Plain }
    }

    /// Adds a parameter, and returns its name.
    fn param(&mut self, ty: impl Into<String>, name: &str, role: Role) -> String {
        let name =
            if name.is_empty() { format!("arg{}", self.params.len() + 1) } else { name.to_owned() };
        let name = unique(name, |name| self.params.iter().any(|it| it.1 == name));
        self.params.push((ty.into(), name.clone()));
        self.roles.push(role);
        name
    }

    fn with(mut self, body: String) -> Source {
        self.body += &body;
        self
    }

    pub fn prototype(&self, symbol: &str) -> String {
        // The name of a function pointer or an array would stand in the middle of its type.
        let whole = |ty: &str| {
            if ty.contains(['(', '[']) { format!("__typeof__({ty})") } else { ty.to_owned() }
        };
        let params: Vec<_> =
            self.params.iter().map(|(ty, name)| format!("{} {name}", whole(ty))).collect();
        format!("extern \"C\" {} {symbol}({})", whole(&self.result), params.join(", "))
    }

    pub fn definition(&self, symbol: &str) -> String {
        format!("{} {{ {} }}", self.prototype(symbol), self.body)
    }
}

/// The function with the signature that bindgen gives it, in which a class is a struct of bytes.
pub fn as_declared(function: &Function) -> Source {
    let carrier = |ty: &Type| {
        let carrier = ty.object.as_ref()?.carrier.clone();
        Some(carrier.unwrap_or_else(|| format!("::wasmify::Bytes<{}>", ty.spelling)))
    };
    let result = &function.result;
    let mut source = Source::new(carrier(result).unwrap_or_else(|| result.spelling.clone()));
    let this = add_this(&mut source, function, true);
    let args = function.params.iter().map(|(name, ty)| match carrier(ty) {
        Some(carrier) => {
            let name = source.param(carrier, name, Role::Plain);
            format!("::wasmify::from_bytes<{}>({name})", ty.spelling)
        }
        None => pass_on(&mut source, name, ty),
    });
    let (args, class) = (args.collect::<Vec<_>>().join(", "), spelt(&function.scope));
    let body = match (&function.kind, carrier(result)) {
        (Kind::Constructor, _) => format!("::new (static_cast<void *>({this})) {class}({args});"),
        (Kind::Destructor, _) => {
            source.result = "void *".to_owned();
            format!("using Class = {class}; {this}->~Class(); return {this};")
        }
        (_, Some(carrier)) => format!(
            "return ::wasmify::to_bytes<{}, {carrier}>([&] {{ return {}; }});",
            result.spelling,
            call(function, &this, &args)
        ),
        (_, None) => format!("return {};", call(function, &this, &args)),
    };
    source.with(body)
}

/// The function with sequences as pointers and lengths, and other classes behind pointers. A
/// constructor gives a new object on the heap.
pub fn for_rust(function: &Function, is_trivial: impl Fn(&Type) -> bool) -> Source {
    let mut source = Source::new("");
    let this = add_this(&mut source, function, false);
    let args = function.params.iter().enumerate().map(|(at, (name, ty))| match ty {
        Type { sequence: Some(sequence), .. } => {
            add_sequence(&mut source, name, ty, sequence, at + 1)
        }
        Type { object: Some(Object { is_empty: true, .. }), spelling, .. } => {
            format!("{spelling}()")
        }
        Type { object: Some(_), spelling, .. } if !is_trivial(ty) => {
            format!(
                "::wasmify::take(*{})",
                source.param(format!("{spelling} *"), name, Role::Plain)
            )
        }
        _ => pass_on(&mut source, name, ty),
    });
    let (args, class) = (args.collect::<Vec<_>>().join(", "), spelt(&function.scope));
    let value = call(function, &this, &args);
    let (result, body) = match &function.result {
        _ if function.kind == Kind::Constructor => {
            (format!("{class} *"), format!("new {class}({args})"))
        }
        Type { sequence: Some(Sequence { element, is_text, is_pointer: false, .. }), .. } => {
            let len = source.param("::size_t *", "result_len", Role::GivenLength);
            source.returned = Role::Given(*is_text);
            (format!("const {element} *"), format!("::wasmify::give<0, {element}>({value}, {len})"))
        }
        ty @ Type { object: Some(_), spelling, .. } if !is_trivial(ty) => {
            (format!("{spelling} *"), format!("new {spelling}({value})"))
        }
        Type { spelling, is_number, .. } => {
            source.returned = if *is_number { Role::Number } else { Role::Plain };
            (spelling.clone(), value)
        }
    };
    source.result = result;
    source.with(format!("return {body};"))
}

/// The functions that every class gets, each with the end of its name.
pub fn of_class(class: &Class) -> Vec<(String, Source)> {
    let name = spelt(&class.path);
    let on_object = |qualifier: &str, result: &str, body: String| {
        let mut source = Source::new(result);
        source.param(format!("{qualifier}{name} *"), "object", Role::Plain);
        source.with(body)
    };
    let pointer = format!("{name} *");
    let mut all = vec![
        ("delete".to_owned(), deleter(&name)),
        ("clone".to_owned(), on_object("const ", &pointer, format!("return new {name}(*object);"))),
    ];
    if !class.has_constructors {
        all.push(("new".to_owned(), Source::new(&pointer).with(format!("return new {name}();"))));
    }
    for base in &class.bases {
        let source = on_object("", &format!("{} *", spelt(base)), "return object;".to_owned());
        all.extend(base.last().map(|last| (format!("as_{last}"), source)));
    }
    all
}

pub fn deleter(class: &str) -> Source {
    let mut source = Source::new("void");
    source.param(format!("{class} *"), "object", Role::Plain);
    source.with("delete object;".to_owned())
}

fn add_this(source: &mut Source, function: &Function, for_constructor: bool) -> String {
    let qualifier = match &function.kind {
        Kind::Free => return String::new(),
        Kind::Constructor if !for_constructor => return String::new(),
        Kind::Method(qualifiers) if qualifiers.starts_with("const") => "const ",
        _ => "",
    };
    source.param(format!("{qualifier}{} *", spelt(&function.scope)), "object", Role::Plain)
}

fn pass_on(source: &mut Source, name: &str, ty: &Type) -> String {
    let name =
        source.param(&ty.spelling, name, if ty.is_number { Role::Number } else { Role::Plain });
    format!("static_cast<decltype({name}) &&>({name})")
}

/// Adds the parameters for a sequence, and returns the argument that is made of them.
fn add_sequence(
    source: &mut Source,
    name: &str,
    ty: &Type,
    sequence: &Sequence,
    slot: usize,
) -> String {
    let Sequence { spelling, element, .. } = sequence;
    let start = source.param(format!("const {element} *"), name, Role::Input);
    let len = source.param("::size_t", &format!("{start}_len"), Role::Length);
    let local = format!("wasmify_{slot}");
    source.body += &match (sequence.is_view, sequence.is_changed) {
        (true, true) => format!(
            "::wasmify::Elements<{element}> {local}_own({start}, {len}); {spelling} {local}({local}_own.start, {len}); "
        ),
        (true, false) => format!("{spelling} {local}({start}, {len}); "),
        (false, _) => format!("{spelling} {local}({start}, {start} + {len}); "),
    };
    if sequence.is_changed {
        let role = Role::Given(sequence.is_text);
        let after = source.param(format!("const {element} **"), &format!("{start}_after"), role);
        let len = source.param("::size_t *", &format!("{after}_len"), Role::GivenLength);
        source.body += &format!(
            "auto {local}_give = [&] {{ *{after} = ::wasmify::give<{slot}, {element}>({local}, {len}); }}; \
             ::wasmify::Finally<decltype({local}_give)> {local}_end{{{local}_give}}; "
        );
    }
    if sequence.is_pointer {
        format!("&{local}")
    } else {
        format!("static_cast<::wasmify::Same<{}> &&>({local})", ty.spelling)
    }
}

/// Calls the very overload, through the object's own table if it is virtual.
fn call(function: &Function, this: &str, args: &str) -> String {
    let types: Vec<_> = function.params.iter().map(|(_, ty)| &*ty.spelling).collect();
    let (types, result, scope) =
        (types.join(", "), &function.result.spelling, spelt(&function.scope));
    let address = format!("&{scope}::{}", function.name);
    match &function.kind {
        Kind::Method(qualifiers) => {
            let object = if qualifiers.ends_with("&&") { "::wasmify::moved" } else { "" };
            let pointer =
                format!("::wasmify::Member<{scope}, auto({types}) {qualifiers} -> {result}>");
            format!("({object}(*{this}).*static_cast<{pointer}>({address}))({args})")
        }
        _ => format!("static_cast<auto (*)({types}) -> {result}>({address})({args})"),
    }
}
