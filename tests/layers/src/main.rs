//! `layers ROOT DOC` checks the source under the folder `ROOT` against the tables in the file `DOC`.

use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [root, doc] = &args[..] else {
        eprintln!("usage: layers ROOT DOC");
        return ExitCode::from(2);
    };
    let tables = match std::fs::read_to_string(doc) {
        Ok(text) => wasmify_layers::tables(&text),
        Err(error) => {
            eprintln!("cannot read {doc}: {error}");
            return ExitCode::FAILURE;
        }
    };
    if tables.is_empty() {
        eprintln!("{doc} has no heading of the form \"Layers of `FOLDER`\"");
        return ExitCode::FAILURE;
    }
    let problems = wasmify_layers::check(root.as_ref(), &tables);
    for problem in &problems {
        println!("{problem}");
    }
    if problems.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
