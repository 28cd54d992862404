use super::Part::{Methods, Shims};
use super::{Contract, library, recipe, rules};
use crate::safe_crate;

const SQUASH: &str = r#"
    [functions.squash]
    args.src = { is = "input", len = "src_len" }
    args.dst = { is = "output", len = "dst_len", written = "return / 2 + LIMIT - sizeof(Size)" }

    [drop-in.functions.squash]
"#;

#[test]
fn methods_and_shims_share_the_rules_of_arithmetic() {
    for part in [Methods, Shims] {
        rules(
            part,
            SQUASH,
            &[
                (
                    "LIMIT",
                    "LIMTI",
                    "`LIMTI` is no constant, and no parameter whose value is known at that point; did you mean `LIMIT`?",
                ),
                ("/ 2", "/ 0", "a divisor must be a positive constant"),
                ("/ 2", "/ -2", "a divisor must be a positive constant"),
                ("LIMIT", "null", "an integer is needed"),
                ("LIMIT", "(return == null)", "a pointer or `null` is needed"),
                ("sizeof(Size)", "sizeof(Object)", "no type `Object` with a size"),
                ("sizeof(Size)", "sizeof(1)", "`sizeof` takes the name of a type"),
                ("return / 2", "return = 2", "an assignment has no value"),
            ],
        );
    }
}

#[test]
fn a_method_may_call_the_guest() {
    let text = r#"
        functions.codec_step.before = ["codec->avail_in = bound(flush)"]
    "#;
    rules(
        Methods,
        text,
        &[
            ("bound(flush)", "bound()", "it takes 1 arguments"),
            ("bound(flush)", "bound(codec)", "an integer is needed"),
            ("bound(flush)", "1 / flush", "a divisor must be a positive constant"),
            ("bound(flush)", "codec->avail_in(1)", "only a function pointer can be called"),
            ("codec->avail_in", "codec->avail", "`Codec` has no field `avail`"),
            ("codec->avail_in", "flush", "only a field or a static can be assigned to"),
            (" = bound", " + bound", "an assignment or a call is needed"),
        ],
    );
}

#[test]
fn a_shim_computes_without_the_guest() {
    let text = r#"
        [drop-in.functions]
        bound.returns.value = "len + 8"
        measure = { args.size = "out", tells.width = "size->width" }
        ratio.requires = "1"
        name = { returns = "string", ensures = "return != null || 1 / id" }
        total.args.sizes = { is = "input", len = "bound(count) * width" }
        total.args.bytes = { is = "input", len = "sum(sizes)" }
    "#;
    rules(
        Shims,
        text,
        &[
            (
                "returns.value = \"len + 8\"",
                "pure = true",
                "the guest would have a say through `bound`",
            ),
            ("len + 8", "bound(len)", "the guest would have a say through `bound`"),
            ("bound(count)", "bound()", "`bound` takes 1 arguments"),
            ("bound(count)", "return", "`return` is no constant"),
            ("* width", "* depth", "`depth` is no constant"),
            ("sum(sizes)", "sum(count)", "`count` is not an array of integers"),
            ("size->width", "size->depth", "`Size` has no field `depth`"),
            ("size->width", "size->width(1)", "a shim can read only a parameter or its fields"),
            ("requires = \"1\"", "requires = \"scale\"", "only integers can be computed with"),
        ],
    );
}

#[test]
fn a_constant_is_exact_or_refused() {
    let text = r#"drop-in.functions.bound.fault = "(7 - LIMIT) / 2 * (FAST < SLOW)""#;
    let (interface, recipe) = (library::interface(), recipe(text));
    let shims = Contract::check(&interface, &recipe).shims.unwrap().shims;
    let shim = shims[interface.function_index("bound").unwrap()].as_ref().unwrap();
    assert!(
        matches!(&shim.table, crate::contract::shims::Table::Function(it) if it.facts.fault == Some(-46))
    );
    rules(
        Shims,
        text,
        &[
            ("/ 2", "/ (2 - 2)", "has no constant value"),
            ("/ 2", "* 0xffffffffffffffff * 0xffffffffffffffff", "has no constant value"),
        ],
    );
}

#[test]
fn a_method_checks_the_operations_that_can_overflow() {
    let code = |written: &str| {
        let interface = library::interface();
        let recipe = recipe(&SQUASH.replace("return / 2", written));
        let methods = Contract::check(&interface, &recipe).methods.unwrap();
        let files = safe_crate::generate(&methods, "x", "");
        files.into_iter().find(|file| file.path == "src/methods.rs").unwrap().text
    };
    assert!(!code("return * src_len").contains("checked_"));
    let overflowing = code("src_len * dst_len");
    assert!(overflowing.contains("checked_mul") && !overflowing.contains("saturating_"));
}
