use super::Part::Shims;
use super::{Contract, library, recipe, rules};
use crate::drop_in::{self, Settings};

const HANDLES: &str = r#"
    [drop-in.functions]
    object_new = { args.label = { is = "string", kept-by = "return" }, returns.handle = "Object" }
    object_pair.args = { one = { is = "out", handle = "Object" }, other = "ignored" }
    object_set = { status = "negative", args.label = "string", setting = ["key"], once = true }
    object_name.returns = { is = "string", kept-by = "object", replaced = true }
    codec_init = { status = "negative", args.codec = "init", restarts = true }
    codec_step = { like = "codec_init", args.codec = "stream", pieces.while = "return > 0", awaited = 1 }
"#;

const POINTERS: &str = r#"
    squash.args = { src = { is = "input", len = "src_len" }, dst = { is = "output", len = "dst_len", written = "return" } }
    resume.args.src = { is = "input", len = "len", position = "at" }
    load = { args.len = "out", returns = { is = "buffer", len = "len", free = "release" } }
    ratio = { fault = "SLOW", codes = ["FAST", "SLOW"], pure = true }
    draw.args.image = { is = "in-out", fields = { width = "in", pixels = { is = "input", len = "width" } } }
    chain.args.filters = { is = "input", until = "id == 0", fields.options = { is = "in", types.Size = "id == 1" } }
    walk.args.link = { is = "in", fields.next.value = "null" }
    write = { args.src = { is = "input", len = "len" }, appends = { to = "writer", type = "Writer", ptr = "bytes", len = "len" } }
    each.args = { user = "context", hint = "ignored", visit = { is = "callback", args = { user = "context", word = { is = "input", len = "len" } } } }
"#;

#[test]
fn the_tables_read_as_expected() {
    let (interface, recipe) = (library::interface(), recipe(&format!("{HANDLES}{POINTERS}")));
    let shims = Contract::check(&interface, &recipe).shims.unwrap();
    insta::assert_snapshot!(drop_in::generate(
        &shims,
        "demo",
        "demo-sys",
        &Settings::default(),
        &[]
    ));
}

#[test]
fn a_handle_has_one_owner() {
    let before_functions = |entry: &str| format!("{entry}\n[drop-in.functions]");
    let table = "[drop-in.functions]";
    rules(
        Shims,
        HANDLES,
        &[
            (
                "object_new",
                "object_neu",
                "declares no function `object_neu`; did you mean `object_new`?",
            ),
            (
                "returns.handle = \"Object\"",
                "returns.handle = \"Thing\"",
                "there is no handle `Thing`",
            ),
            (
                table,
                &before_functions(
                    "drop-in.handles.Object = { free = \"object_free\", zeroed = true }",
                ),
                "`zeroed` is accepted only beside `state`",
            ),
            (
                "returns.handle = \"Object\"",
                "returns.handle = \"Codec\"",
                "does not have the type of the handle `Codec`",
            ),
            (
                "other = \"ignored\"",
                "other = { is = \"out\", handle = \"Object\" }",
                "it makes more than one handle",
            ),
            ("kept-by = \"return\"", "kept-by = \"label\"", "`kept-by` must name the handle"),
            ("kept-by = \"object\", ", "", "`replaced` is accepted only beside `kept-by`"),
            ("kept-by = \"object\"", "free = \"object_free\"", "`object_free` frees handles too"),
            (
                "args.label = \"string\"",
                "args.object = \"init\"",
                "is the `state` of the handle `Object`",
            ),
            ("args.label = \"string\"", "args.object = \"stream\"", "is the `state` of `Object`"),
            (
                "object_name.returns",
                "codec_new.returns.handle = \"Codec\"\nobject_name.returns",
                "which the library cannot hand out",
            ),
            (
                table,
                &before_functions("drop-in.handles.Other.free = \"object_name\""),
                "say which `handle` it takes",
            ),
            (
                table,
                &before_functions("drop-in.handles.Object.free = \"object_set\""),
                "`object_set` cannot free anything",
            ),
            (
                table,
                &before_functions("drop-in.structs.Codec.fields = {}"),
                "give the cursors of `Codec`",
            ),
            (
                table,
                &before_functions(
                    "drop-in.structs.Codec.input = { ptr = \"avail_in\", len = \"avail_in\" }",
                ),
                "`Codec.avail_in` has the wrong type for a cursor",
            ),
        ],
    );
}

#[test]
fn the_keys_of_a_function_must_agree() {
    rules(
        Shims,
        HANDLES,
        &[
            (
                "\"negative\"",
                "\"negativ\"",
                "there is no status `negativ`; did you mean `negative`?",
            ),
            ("[\"key\"]", "[\"return\"]", "there is no `return` here"),
            ("setting = [\"key\"], ", "", "`once` is accepted only beside `setting`"),
            (
                "once = true",
                "returns.value = 1",
                "`returns.value` is accepted only for a function without handles",
            ),
            ("restarts = true", "restarts = \"return\"", "in `restarts`, `return` is no constant"),
            (
                "once = true }",
                "once = true }\nbound.restarts = true",
                "are accepted only with a handle",
            ),
            ("restarts = true", "copies = \"codec\"", "`copies` must name a handle of the type"),
            ("awaited = 1", "enough = \"return > 0\"", "`enough` needs one input of bytes"),
            ("awaited = 1", "awaited = \"flush\"", "in `awaited`, `flush` is no constant"),
            ("like = \"codec_init\"", "like = \"codec_step\"", "`like` goes in a circle"),
            ("like = \"codec_init\"", "like = \"draw\"", "`like` names `draw`, which has no entry"),
        ],
    );
}

#[test]
fn a_recipe_may_name_parameters_itself_and_refuse_a_function() {
    let text = r#"
        [drop-in.functions.squash]
        params = ["from", "width", "to", "room"]
        args.to = { is = "output", len = "room" }
        args.from = { is = "input", len = "width", count = "2", stride = "0 - width" }
        [drop-in.functions.ratio]
        unsupported = "it needs a GPU"
    "#;
    rules(
        Shims,
        text,
        &[
            (", \"room\"]", "]", "`params` has 3 names, and it has 4"),
            ("count = \"2\", ", "", "rows need both a `count` and a `stride`"),
            ("drop-in.functions.squash", "functions.squash", "`params` is accepted only under"),
        ],
    );
    let (interface, recipe) = (library::interface(), recipe(text));
    let shims = Contract::check(&interface, &recipe).shims.unwrap();
    let refused = &shims.interface.function("ratio").unwrap().signature;
    assert_eq!(refused.as_ref().unwrap_err(), "it needs a GPU");
}

#[test]
fn each_pointer_needs_a_fact() {
    rules(
        Shims,
        &format!("[drop-in.functions]{POINTERS}"),
        &[
            (
                "hint = \"ignored\"",
                "hint = \"plain\"",
                "`hint`: the recipe does not say what this pointer is",
            ),
            ("hint = \"ignored\"", "hint = \"rows\"", "a shim cannot pass that"),
            ("hint = \"ignored\"", "hint = \"in\"", "what it points to has no size"),
            ("hint = \"ignored\"", "hint = \"callback\"", "it is not a pointer to a function"),
            ("hint = \"ignored\"", "hint = \"context\"", "which `context` the callback is given"),
            (
                "{ is = \"input\", len = \"len\" } } }",
                "{} } }",
                "its parameter `word`: the recipe does not say",
            ),
            (
                "{ is = \"input\", len = \"len\" } } }",
                "\"strings\" } }",
                "its parameter `word`: the recipe does not say",
            ),
            (
                "{ is = \"input\", len = \"len\" } } }",
                "\"context\" } }",
                "a callback has only one context",
            ),
            (", len = \"src_len\"", "", "an array needs a `len`"),
            ("len = \"dst_len\"", "len = \"return\"", "in `len`, `return` is no constant"),
            ("position = \"at\"", "position = \"len\"", "a count must point to an integer"),
            (
                "\"len\", position",
                "\"len + 1\", position",
                "`position` needs a `len` that names a parameter",
            ),
            ("until =", "len = 1, until =", "a `len` or an `until`, not both"),
            (", free = \"release\"", "", "say which function frees it"),
            ("free = \"release\"", "free = \"bound\"", "`bound` cannot free anything"),
            ("len = \"len\", free", "free", "an array of numbers with a `len`"),
            ("fault = \"SLOW\"", "fault = 3", "its `fault` is no value of its result's type"),
            ("types.Size", "types.Shape", "there is no type `Shape`"),
            ("next.value = \"null\"", "next = {}", "`Link.next`: say what this pointer is"),
            (
                "next.value = \"null\"",
                "next = \"out\"",
                "a struct that is only read cannot lead to output",
            ),
            (
                "next.value = \"null\" }",
                "next = \"in\" }\n[drop-in.structs.Link]\nfields.next = \"in\"\n[functions]",
                "`Link` leads back to itself",
            ),
            (
                "args.src = { is = \"input\", len = \"len\" }, appends",
                "args.src = \"ignored\", appends",
                "a function that `appends` needs an input",
            ),
            (
                "\"bytes\", len = \"len\"",
                "\"bytes\", len = \"room\"",
                "`room` has the wrong type for a buffer that grows",
            ),
        ],
    );
}

#[test]
fn a_function_loses_its_shim_with_the_function_that_frees_for_it() {
    let text = r#"
        drop-in.functions.load = { args.len = "out", returns = { is = "buffer", len = "len", free = "release" } }
        drop-in.functions.release.status = "unknown"
    "#;
    let (interface, recipe) = (library::interface(), recipe(text).shipped());
    let narrowed = Contract::check(&interface, &recipe).shims.unwrap().interface;
    let why = narrowed.function("load").unwrap().signature.as_ref().unwrap_err();
    assert_eq!(why, "its result: `release` has no shim: there is no status `unknown`");
}
