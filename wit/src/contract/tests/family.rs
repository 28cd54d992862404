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
            ("store_stop.interrupts", "bound.interrupts", "takes only its member"),
            ("measure = \"store_len\"", "measure = \"store_close\"", "both must take one member"),
            (", value = -1", "", "which makes the library copy that"),
            ("len = \"len\" }", "kept-by = \"store\" }", "`kept-by` is the \"context\" of a call"),
            (
                "lasts = \"replacement\"",
                "measure = \"store_len\"",
                "accepted are `label`, `per`, `lasts`",
            ),
            ("parent = \"next\"", "message = \"next\"", "which function is to `allocate`"),
            ("int value", "double value", "there is no type `double`"),
            ("{ rest = [\"int value\"] }", "{}", "does not give the `rest`"),
        ],
    );
}

const DESCRIBED: &str = r#"
    [drop-in]
    family.Object = { is = "shared", free = ["object_free"] }
    structs.Image = { fields.pixels = { is = "array", len = "width" }, ensures = "width >= 0" }
    structs.Link.fields.next = { is = "array", len = 1, optional = true }
    [drop-in.functions]
    object_new = { args.label = "string", returns = "new" }
    object_set = { setting = ["key"], args.label = "string" }
    object_name.returns = { is = "array", len = 4, utf8 = true }
    draw.args.image = "in"
    walk.args.link = "in"
    total.args = { bytes = { is = "input", len = "count", on-demand = true }, sizes = { is = "input", len = "count" } }
    scan.args.rows = { is = "rows", count = "count", len = 8 }
    chain.cases = [{ requires = "filters != null", args.filters = { is = "in", to = "Size" } }]
"#;

#[test]
fn described_members_and_structs_take_only_what_can_be_repeated_and_checked() {
    rules(
        Shims,
        DESCRIBED,
        &[
            ("[\"key\"]", "[\"kye\"]", "`kye`"),
            ("setting = [\"key\"]", "stable = true", "takes only a shared member"),
            ("setting = [\"key\"]", "restarts = 1", "`restarts` only for a moving one"),
            ("setting = [\"key\"]", "retains = true", "only with a fixed member"),
            ("setting = [\"key\"]", "detaches = true", "with `save` and `load`"),
            ("returns = \"new\"", "returns = \"borrowed\"", "a described one is always new"),
            (
                "is = \"shared\"",
                "is = \"shared\", save = \"name\"",
                "`save` and `load` go together",
            ),
            ("len = 4, utf8", "len = \"bound(4)\", utf8", "the guest would have a say"),
            (
                "fields.pixels = { is = \"array\", len = \"width\" }, ",
                "",
                "say what this pointer is",
            ),
            ("image = \"in\"", "image = \"in-out\"", "only if it `owns` them"),
            ("width >= 0", "height >= 0", "`height`"),
            ("len = \"count\" } }", "len = \"count\", on-demand = true } }", "only one input"),
            ("count = \"count\", ", "", "rows need a `count`"),
            ("to = \"Size\"", "to = \"Sise\"", "there is no type `Sise`"),
        ],
    );
}
