//! Prints each public item in a file of rustdoc's JSON. Auto traits count, since they are promises too.

use std::error::Error;

/// Marks the impls of the traits in `__private`, which rustdoc lists under the public types.
const HIDDEN: [&str; 6] =
    ["runtime::canonical::", "runtime::rust::", "scalar::Core", "::Owner", "::OWNED", "::Scalar"];

fn main() -> Result<(), Box<dyn Error>> {
    let file = std::env::args_os().nth(1).ok_or("usage: list-api FILE.json")?;
    let api = public_api::Builder::from_rustdoc_json(file).omit_blanket_impls(true).build()?;
    let items = api.items().map(ToString::to_string);
    items.filter(|item| !HIDDEN.iter().any(|it| item.contains(it))).for_each(|it| println!("{it}"));
    Ok(())
}
