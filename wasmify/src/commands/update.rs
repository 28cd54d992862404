//! `wasmify update`: generates all that a project has again, and lists what has changed.

use std::env;

use anyhow::Result;

use super::change::Change;
use crate::cli::UpdateArgs;
use crate::console;
use crate::files::paths::shown;
use crate::output::inventory::Inventory;
use crate::output::runtime;
use crate::project::lock;
use crate::update::Update;

pub fn run(args: &UpdateArgs) -> Result<()> {
    console::start();
    if !args.crates.is_empty() {
        return super::upgrade::run(args);
    }
    let here = env::current_dir()?;
    let root = runtime::project_root(&here.join(runtime::FOLDER)).unwrap_or(&here).to_owned();
    let inventory = Inventory::of_project(&root)?;
    if inventory.is_empty() {
        return console::result(&format!(
            "wasmify has generated nothing in {}, so there is nothing to update\n",
            root.display()
        ));
    }
    let applied = Update::default().carry_out(&root, &inventory)?;
    let mut change = Change::default();
    if root.join(lock::FILE).exists() {
        change.make_room(&root)?;
        change.vendor(&root)?;
    }
    change.commit()?;
    let changed = applied.commit();
    let lines: String = changed.iter().map(|it| format!("Updated {}\n", shown(it))).collect();
    console::result(if lines.is_empty() { "Everything is up to date\n" } else { &lines })
}
