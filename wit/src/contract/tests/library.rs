//! The declarations of a library that has every kind of parameter.

use crate::interface::{
    Constant, Enum, Field, Function, Interface, Param, Pointer, Scalar, Signature, Struct, Type,
    TypeDef, TypeKind, Value, Variant,
};

const STRUCTS: &[(&str, &str)] = &[
    (
        "Codec",
        "next_in: *char, avail_in: int, total_in: size, next_out: *mut char, avail_out: int, state: *mut void",
    ),
    ("Filter", "id: int, options: *void"),
    ("Image", "width: int, pixels: *mut char"),
    ("Link", "next: *Link"),
    ("Size", "width: int, height: int"),
    ("Writer", "bytes: *mut char, len: size, room: int"),
];

const FUNCTIONS: &[(&str, &str, &str)] = &[
    ("squash", "src: *char, src_len: size, dst: *mut char, dst_len: size", "int"),
    ("resume", "src: *char, len: size, at: *mut size", "int"),
    ("bound", "len: size", "size"),
    ("total", "bytes: *char, sizes: *size, count: int", "int"),
    ("ratio", "scale: double", "Mode"),
    ("name", "id: int", "*char"),
    ("load", "len: *mut size", "*mut char"),
    ("release", "bytes: *mut void", "void"),
    ("object_new", "label: *char", "*mut Object"),
    ("object_pair", "one: *mut *mut Object, other: *mut *mut Object", "int"),
    ("object_set", "object: *mut Object, key: int, label: *char", "int"),
    ("object_name", "object: *Object", "*char"),
    ("object_free", "object: *mut Object", "void"),
    ("codec_new", "", "*mut Codec"),
    ("codec_init", "codec: *mut Codec, level: int", "int"),
    ("codec_step", "codec: *mut Codec, flush: int", "int"),
    ("codec_end", "codec: *mut Codec", "int"),
    ("each", "visit: Visit, user: *mut void, hint: *void", "int"),
    ("measure", "size: *mut Size", "int"),
    ("draw", "image: *mut Image", "int"),
    ("chain", "filters: *Filter", "int"),
    ("walk", "link: *Link", "int"),
    ("write", "src: *char, len: size, writer: *mut Writer", "int"),
    ("scan", "rows: *mut *mut char, count: int", "int"),
    ("store_open", "path: *char, flags: int, store: *mut *mut Store", "int"),
    ("store_close", "store: *mut Store", "int"),
    ("store_stop", "store: *mut Store", "void"),
    ("store_get", "store: *mut Store, key: int", "*char"),
    ("store_len", "store: *mut Store, key: int", "int"),
    ("store_put", "store: *mut Store, text: *char, len: int, done: Done", "void"),
    ("store_watch", "store: *mut Store, watch: Watch, user: *mut void", "void"),
    ("store_option", "store: *mut Store, key: int", "void"),
];

pub fn interface() -> Interface {
    let structs = STRUCTS.iter().map(|(name, fields)| {
        let fields = params(fields).into_iter().map(|Param { name, ty }| Field {
            member: Some(name.clone()),
            name,
            docs: String::new(),
            ty,
        });
        (*name, TypeKind::Struct(Struct { fields: fields.collect(), ..Struct::default() }))
    });
    let variant = |name: &str, value| Variant { name: name.into(), docs: String::new(), value };
    let mode = Enum { repr: Scalar::I32, variants: vec![variant("FAST", 1), variant("SLOW", 2)] };
    let visit =
        Type::Function(Box::new(signature("user: *mut void, word: *char, len: size", "int")));
    let function = |params| TypeKind::Alias(Type::Function(Box::new(signature(params, "void"))));
    let others = [
        ("Done", function("data: *mut void")),
        ("Store", TypeKind::Opaque),
        ("Watch", function("store: *mut Store, link: *mut Link")),
        ("Mode", TypeKind::Enum(mode)),
        ("Object", TypeKind::Opaque),
        ("Visit", TypeKind::Alias(visit)),
    ];
    let types = structs.chain(others).map(|(name, kind)| {
        (name.to_owned(), TypeDef { docs: String::new(), path: Some(vec![name.to_owned()]), kind })
    });
    let functions = FUNCTIONS.iter().map(|(name, params, result)| Function {
        name: (*name).to_owned(),
        symbol: (*name).to_owned(),
        docs: String::new(),
        signature: Ok(Signature { variadic: *name == "store_option", ..signature(params, result) }),
    });
    let limit = Constant {
        name: "LIMIT".into(),
        docs: String::new(),
        ty: ty("int"),
        value: Value::Integer(100),
    };
    Interface {
        types: types.collect(),
        functions: functions.collect(),
        constants: vec![limit],
        statics: Vec::new(),
    }
}

fn signature(list: &str, result: &str) -> Signature {
    Signature { params: params(list), result: ty(result), variadic: false }
}

fn params(list: &str) -> Vec<Param> {
    let params = list.split(", ").filter_map(|param| param.split_once(": "));
    params.map(|(name, text)| Param { name: name.to_owned(), ty: ty(text) }).collect()
}

fn ty(text: &str) -> Type {
    if let Some(to) = text.strip_prefix('*') {
        let (to, mutable) = (ty(to.strip_prefix("mut ").unwrap_or(to)), to.starts_with("mut "));
        return Type::Pointer(Box::new(Pointer { to, mutable, reference: false }));
    }
    match text {
        "void" => Type::Void,
        "char" => Type::Scalar(Scalar::Char),
        "int" => Type::Scalar(Scalar::I32),
        "size" => Type::Scalar(Scalar::Size),
        "double" => Type::Scalar(Scalar::F64),
        name => Type::Named(name.to_owned()),
    }
}
