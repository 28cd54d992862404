use super::Part::Shims;
use super::rules;

const FAMILY: &str = r#"
    [drop-in]
    family = { Store.free = ["store_close"] }
    objects.Link.parent = "next"
    [drop-in.functions]
    store_open = { args = { path = "string", store = "new" }, opens = { path = "path", writes = "has(flags, 2)", beside = ["-log"] } }
    store_close.frees-if = "return == 0"
    store_stop.interrupts = true
    store_get.returns = { is = "array", measure = "store_len" }
    store_put = { expires = true, args = { text = { is = "string", len = "len" }, done = { is = "destructor", of = "text", value = -1 } } }
    store_watch.args = { user = { is = "context", lasts = "replacement" }, watch = { is = "callback", args.link.freed = "always" } }
    store_option = { rest = ["int value"] }
"#;

#[test]
fn a_family_needs_a_fact_for_each_pointer_that_outlives_its_call() {
    rules(
        Shims,
        FAMILY,
        &[
            (
                "store = \"new\"",
                "store = \"out\"",
                "say whether this member is \"new\" or \"borrowed\"",
            ),
            ("path = \"path\"", "path = \"flags\"", "`flags` must be a `string`"),
            ("-log", "/../log", "is no ending of a file's name"),
            ("has(flags, 2)", "has(flags, 3)", "must be one constant bit"),
            (
                "store_close.frees-if",
                "store_len.frees-if",
                "only for a function under a member's `free`",
            ),
            ("store_stop.interrupts", "store_len.interrupts", "takes only its member"),
            ("store_stop.interrupts", "bound.interrupts", "need a member of a `family`"),
            ("measure = \"store_len\"", "measure = \"store_close\"", "both must take one member"),
            (", value = -1", "", "which makes the library copy that"),
            ("len = \"len\" }", "kept-by = \"store\" }", "only together with a `context`"),
            (
                "{ is = \"context\", lasts = \"replacement\" }",
                "\"ignored\"",
                "a callback needs a `context`",
            ),
            (
                "lasts = \"replacement\"",
                "measure = \"store_len\"",
                "accepted are `kept-by`, `label`, `per`, `lasts`",
            ),
            ("parent = \"next\"", "message = \"next\"", "which function is to `allocate`"),
            ("int value", "double value", "is none of"),
            ("{ rest = [\"int value\"] }", "{}", "does not give the `rest`"),
        ],
    );
}
