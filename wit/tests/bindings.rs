//! Recipes against a small interface: what is generated, and what is refused.

use wasmify_wit::interface::{Function, Interface, Param, Pointer, Scalar, Signature, Type};
use wasmify_wit::recipe::Recipe;
use wasmify_wit::{Contract, Form, safe_crate, wit};

const SQUASH: &str = r#"
    statuses.negative = { failed = "return < 0" }

    [functions.squash]
    status = "negative"
    args.src = { is = "input", len = "src_len" }
    args.dst = { is = "output", len = "dst_len", written = "return", bound = "src_len + 8" }
"#;

fn interface() -> Interface {
    let int = || Type::Scalar(Scalar::I32);
    let bytes = |mutable| {
        Type::Pointer(Box::new(Pointer {
            to: Type::Scalar(Scalar::Char),
            mutable,
            reference: false,
        }))
    };
    let function = |name: &str, params: Vec<(&str, Type)>| {
        let params = params.into_iter().map(|(name, ty)| Param { name: name.into(), ty }).collect();
        let signature = Ok(Signature { params, result: int(), variadic: false });
        Function { name: name.into(), symbol: name.into(), docs: String::new(), signature }
    };
    let squash =
        vec![("src", bytes(false)), ("src_len", int()), ("dst", bytes(true)), ("dst_len", int())];
    let absent = Function { signature: Err("undefined".into()), ..function("absent", vec![]) };
    let functions =
        vec![function("squash", squash), absent, function("type", vec![("list", int())])];
    Interface { functions, ..Interface::default() }
}

fn recipe(text: &str) -> Recipe {
    toml::from_str(text).unwrap()
}

#[test]
fn generated_code_reads_as_expected() {
    let (interface, recipe) = (interface(), recipe(SQUASH));
    let methods = Contract::check(&interface, &recipe).methods.unwrap();
    let files = safe_crate::generate(&methods, "squash", "squash");
    let text = |path: &str| &files.iter().find(|file| file.path == path).unwrap().text;
    insta::assert_snapshot!("methods", text("src/methods.rs"));
    insta::assert_snapshot!("functions", text("src/raw/functions.rs"));
    insta::assert_snapshot!("wit", wit::generate(&interface, "squash")[1].text);
}

#[test]
fn a_function_without_an_entry_gets_a_hint() {
    let (interface, recipe) = (interface(), Recipe::default());
    let hint = r#"args.src = { is = "input", len = "src_len" }, args.dst = { is = "output", len = "dst_len" }"#;
    assert_eq!(
        Contract::check(&interface, &recipe).methods.unwrap().form("squash"),
        Form::Hint(hint.into())
    );
}

#[test]
fn a_recipe_that_does_not_fit_says_where_and_why() {
    let cases = [
        (
            "functions.squash]",
            "functions.sqash]",
            "functions.sqash: the library declares no function `sqash`; did you mean `squash`?",
        ),
        ("args.dst =", "args.dts =", "it has no parameter `dts`"),
        (
            "len = \"dst_len\"",
            "len = \"src_len\"",
            "`src_len` is the length of an array, and cannot be anything else too",
        ),
        ("src_len + 8", "return", "args.dst: bound = \"return\": `return` is no constant"),
        ("src_len + 8", "8 / src_len", "a divisor must be a positive constant"),
        ("src_len + 8", "absent()", "`absent` is not bound: undefined"),
        ("is = \"input\",", "is = \"input\", free = \"f\",", "args.src: `free` means nothing here"),
        (
            "is = \"input\",",
            "is = \"input\", kept-by = \"dst\",",
            "`kept-by` must name another parameter that is a handle",
        ),
        ("status = \"negative\"", "status = \"negativ\"", "did you mean `negative`?"),
        ("status = \"negative\"", "name = \"view\"", "there is a method `view` already"),
        ("status = \"negative\"", "name = \"f() {} fn g\"", "cannot be a method's name"),
        ("is = \"input\"", "is = \"rows\"", "args.src: it does not point to pointers"),
        ("is = \"input\"", "is = \"strings\"", "only a result or a callback's parameter"),
        ("status = \"negative\"", "before = [\"src_len->x = 1\"]", "needs a pointer to a struct"),
    ];
    for (old, new, expected) in cases {
        let (interface, recipe) = (interface(), recipe(&SQUASH.replace(old, new)));
        let problems = Contract::check(&interface, &recipe).methods.err().expect(new);
        assert!(problems.len() == 1 && problems[0].contains(expected), "{problems:?}");

        let shipped = recipe.shipped();
        assert_eq!(Contract::check(&interface, &shipped).methods.unwrap().skipped.len(), 1);
    }
}

#[test]
fn a_comment_from_the_source_stays_a_comment() {
    let (mut interface, recipe) = (interface(), recipe(SQUASH));
    interface.functions[0].docs =
        "a */ fn evil() {} /*\r\n```\nb\rfn evil() {}\u{202e}\n````".into();
    let methods = Contract::check(&interface, &recipe).methods.unwrap();
    for file in safe_crate::generate(&methods, "x", "") {
        assert!(
            file.text
                .lines()
                .all(|line| !line.contains("evil") || line.trim_start().starts_with("/// "))
        );
        assert!(!file.text.contains(['\r', '\u{202e}']));
        assert_eq!(file.text.contains("evil"), file.text.contains("/// `````text"));
    }
}
