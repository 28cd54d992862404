use super::Part::{Methods, Shims};
use super::{Contract, library, problems, recipe, rules};

const SQUASH: &str = r#"
    [functions.squash]
    args.src = { is = "input", len = "src_len" }
    args.dst = { is = "output", len = "dst_len", bound = "src_len" }
"#;

#[test]
fn a_misplaced_key_is_refused_with_those_that_are_accepted() {
    for part in [Methods, Shims] {
        rules(
            part,
            SQUASH,
            &[
                (
                    "\"input\",",
                    "\"input\", written = 1,",
                    "functions.squash: args.src: `written` means nothing here; accepted are `len`, ",
                ),
                (
                    "\"output\",",
                    "\"output\", until = 1,",
                    "`until` means nothing here; accepted are `len`, `written`, ",
                ),
                (
                    "args.src ",
                    "args.source ",
                    "it has no parameter `source`, only (src, src_len, dst, dst_len)",
                ),
            ],
        );
    }
}

#[test]
fn keys_depend_on_the_role_and_on_what_is_annotated() {
    let text = r#"
        [drop-in]
        statuses.zero = { failed = "return == 0", fault = 0, codes = [0, 1] }
        structs.Size.fields = { width = "in", height = { fault = 0 } }
        [drop-in.functions]
        bound = { args.len = { status = "negative" }, returns = { value = "len" } }
        measure = { args.size = { is = "out", fields.width = "plain" } }
        object_set = { like = "measure", args.label = { is = "string", kept-by = "object" } }
        load = { args.len = "out", returns = { is = "buffer", len = "len", free = "release" } }
        each.args = { user = "context", hint = { is = "ignored" }, visit = { is = "callback", args = { user = "context", word = { is = "input", len = "len" } } } }
    "#;
    rules(
        Shims,
        text,
        &[
            (
                "{ status = \"negative\" }",
                "{ len = 1 }",
                "drop-in.functions.bound: args.len: `len` means nothing here; accepted are `value`, `status`",
            ),
            ("{ status = \"negative\" }", "{ fault = 1 }", "`fault` means nothing here"),
            ("{ status = \"negative\" }", "\"input\"", "args.len: it is not a pointer"),
            (
                "{ value = \"len\" }",
                "{ status = \"negative\" }",
                "returns: `status` means nothing here",
            ),
            ("bound = {", "bound = { name = \"x\",", "`name` means nothing to a shim"),
            (
                "fields.width = \"plain\"",
                "len = 2",
                "`len` means nothing here; accepted are `fields`",
            ),
            (
                "width = \"plain\"",
                "width.free = \"release\"",
                "args.size: fields.width: `free` means nothing",
            ),
            ("kept-by = \"object\"", "free = \"release\"", "args.label: `free` means nothing here"),
            ("args.label", "args.lable", "it has no parameter `lable`"),
            ("free = \"release\"", "free = \"release\", bound = 1", "`bound` means nothing here"),
            ("\"ignored\"", "\"ignored\", len = 1", "no other key is accepted"),
            (
                "\"input\",",
                "\"input\", kept-by = \"user\",",
                "args.visit: args.word: `kept-by` means nothing",
            ),
            (
                "codes = [0, 1]",
                "names = [\"LIMIT\"]",
                "drop-in.statuses.zero: `names` means nothing here; accepted are `failed`",
            ),
            ("height =", "heigth =", "drop-in.structs.Size: `Size` has no field `heigth`"),
            (
                "{ fault = 0 }",
                "{ optional = true }",
                "fields.height: `optional` means nothing here",
            ),
        ],
    );
}

#[test]
fn a_drop_in_table_does_not_concern_methods() {
    let text = "drop-in.functions.bound.args.len.until = 1";
    assert_eq!((problems(Methods, text).len(), problems(Shims, text).len()), (0, 1));
}

#[test]
fn a_shipped_recipe_may_name_what_this_version_lacks() {
    let text = r#"
        drop-in.structs.Size.fields.depth = "in"
        drop-in.functions.bound.args.length.status = "negative"
    "#;
    let (interface, recipe) = (library::interface(), recipe(text).shipped());
    let narrowed = Contract::check(&interface, &recipe).shims.unwrap().interface;
    let why = narrowed.function("bound").unwrap().signature.as_ref().unwrap_err();
    assert!(why.contains("it has no parameter `length`"), "{why}");
}
