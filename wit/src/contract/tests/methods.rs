use super::Part::Methods;
use super::rules;

#[test]
fn a_handle_needs_a_name_and_a_function_that_frees_it() {
    let text = r#"
        handles.Bytes = { free = "release" }
        functions.object_new = { args.label = { is = "string", kept-by = "return" }, returns.handle = "Object" }
        functions.object_name.returns = "string"
    "#;
    rules(
        Methods,
        text,
        &[
            ("Bytes", "Buffer", "a handle needs a name in CamelCase"),
            ("\"release\"", "\"squash\"", "`squash` cannot free anything"),
            (
                "\"release\"",
                "\"release\", with = [1]",
                "does not take a pointer and then the values of `with`",
            ),
            ("\"release\"", "\"object_free\"", "say which `handle` it takes"),
            ("\"Object\"", "\"Objetc\"", "there is no handle `Objetc`; did you mean `Object`?"),
            ("\"Object\"", "\"Codec\"", "it does not have the type of the handle `Codec`"),
            ("\"return\"", "\"label\"", "`kept-by` must name another parameter that is a handle"),
            ("\"return\"", "\"owner\"", "`kept-by` names `owner`, which is not a parameter"),
        ],
    );
}

#[test]
fn each_pointer_needs_a_role_that_fits_its_type() {
    let text = r#"
        [functions]
        measure.args.size = "out"
        total.args = { bytes = { is = "input", len = "count" }, sizes = "in" }
        load = { args.len = "scratch", returns = { is = "buffer", len = "len", free = "release" } }
        name = { returns = { is = "array", len = 4 }, gives = [{ value = "bound(id)" }] }
        scan.args.rows = { is = "rows", len = 8, count = "count", written = "return" }
        each.args = { user = "plain", hint.value = "null", visit = { is = "callback", args.word = { is = "string", len = "len" } } }
    "#;
    rules(
        Methods,
        text,
        &[
            ("size = \"out\"", "size = {}", "say what this pointer is"),
            ("size = \"out\"", "size = \"string\"", "it does not point to bytes"),
            ("size = \"out\"", "size = \"input\"", "an array needs a `len`"),
            ("size = \"out\"", "size = \"init\"", "say which `handle` it becomes"),
            ("size = \"out\"", "size = \"stream\"", "give the cursors of `Size`"),
            ("size = \"out\"", "size = \"callback\"", "it is not a pointer to a function"),
            ("size = \"out\"", "size = \"ignored\"", "put it under `drop-in`"),
            ("user = \"plain\"", "user = \"in\"", "what it points to has no size"),
            ("len = \"len\", free", "free", "a buffer needs a `len`"),
            (", free = \"release\"", "", "a buffer needs a `free`"),
            ("\"array\", len = 4", "\"array\"", "an \"array\" with a `len`"),
            ("\"array\", len = 4", "\"out\"", "a result is \"plain\""),
            ("returns = { is = \"array\", len = 4 }, ", "", "say what the pointer is"),
            ("bound(id)", "1 + 1", "its `value` must be a field or a call"),
            (", count = \"count\"", "", "rows need a `len` and a `count`"),
            (", written = \"return\"", "", "a function that fills rows has only plain values"),
            ("args.word", "args.text", "it has no parameter `text`"),
        ],
    );
}

#[test]
fn streams_and_sequences_are_built_from_methods() {
    let text = r#"
        functions.codec_init = { status = "negative", args.codec = { is = "init", handle = "Codec" } }
        functions.codec_step = { args.codec = "stream" }
        functions.object_new = { args.label = "string", returns.handle = "Object" }
        functions.object_name.returns = "string"
        streams.pack = { open = "codec_init", step = "codec_step", values = { flush = 1 }, ended = "return == 1" }
        sequences.describe.steps = ["object_new", "object_name"]
    "#;
    rules(
        Methods,
        text,
        &[
            (
                "\"stream\" }",
                "\"stream\", gives = [{ value = \"bound(1)\" }] }",
                "a step of a stream has at most one input",
            ),
            ("open = \"codec_init\"", "open = \"draw\"", "`draw` needs an entry under `functions`"),
            ("open = \"codec_init\"", "open = \"object_new\"", "must take only plain values"),
            ("{ flush = 1 }", "{}", "`flush` of `codec_step` needs a value"),
            ("flush = 1", "flush = 1, mode = 2", "values.mode: neither function takes"),
            (
                "\"object_new\", \"object_name\"",
                "\"object_name\"",
                "no step before `object_name` makes the `Object`",
            ),
            ("\"object_name\"]", "\"codec_step\"]", "`codec_step` is the step of a stream"),
            ("\"object_name\"]", "\"bound(1)\"]", "the last step must be a function"),
            ("sequences.describe", "sequences.pack", "there is a method `pack` already"),
        ],
    );
}
