use super::{RECIPE, config, rewriter};

#[test]
fn a_garbled_recipe_gives_rust_or_an_error() {
    let mut random = fastrand::Rng::with_seed(9);
    let words: Vec<_> =
        RECIPE.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_').collect();
    let fitting = (0..300).filter(|_| {
        let mut text = words.clone();
        let (at, other) = (random.usize(..words.len()), words[random.usize(..words.len())]);
        let (name, end) =
            (other.trim_end_matches(|c: char| !c.is_alphanumeric()), text[at].chars().last());
        let replaced = format!("{name}{}", end.unwrap());
        text[at] = &replaced;
        config(&text.concat())
    });
    assert!(config(RECIPE) && (1..300).contains(&fitting.count()));
}

#[test]
fn a_garbled_module_gives_a_valid_one_or_an_error() {
    let wasm = wat::parse_str(include_str!("../../../fuzz/seeds/rewriter.wat")).unwrap();
    let mut random = fastrand::Rng::with_seed(9);
    let rewritten = (0..1000).filter(|_| {
        let mut garbled = wasm.clone();
        garbled[random.usize(8..wasm.len())] = random.u8(..8);
        rewriter(&garbled)
    });
    assert!(rewriter(&wasm) && (1..1000).contains(&rewritten.count()));
}
