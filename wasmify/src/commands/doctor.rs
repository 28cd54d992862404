//! `wasmify doctor`: what the toolchain has, what it lacks, and how to get that.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, json};
use wasmify_runtime::__private::tool;

use crate::cache;
use crate::toolchain::{self, ToolStatus};

pub fn run(install: bool, json: bool) -> Result<ExitCode> {
    let tools = toolchain::status(install)?;
    let ready = tools.iter().all(|tool| tool.version.is_some() || !tool.required);
    let stripes = tool::stripes();
    if json {
        let mpk = stripes.map(|(backend, found)| {
            let entry =
                json!({ "stripes": found.as_ref().unwrap_or(&0), "problem": found.as_ref().err() });
            (backend.to_owned(), entry)
        });
        let mpk = Map::from_iter(mpk);
        let report = json!({ "ready": ready, "cache": cache::dir()?, "tools": tools, "mpk": mpk });
        println!("{report:#}");
    } else {
        tools.iter().for_each(print);
        println!();
        for (backend, found) in stripes {
            match found {
                Ok(count) => println!("mpk on {backend}: pools can have {count} stripes"),
                Err(why) => {
                    println!("mpk on {backend}: no stripes, so pools have guard regions: {why}")
                }
            }
        }
        println!("cache: {}", cache::dir()?.display());
    }
    if ready {
        return Ok(ExitCode::SUCCESS);
    }
    let missing = tools.iter().filter(|tool| tool.required && tool.version.is_none());
    let missing: Vec<_> = missing.map(|tool| tool.name).collect();
    eprintln!("error: `wasmify build` cannot work without {}", missing.join(", "));
    Ok(ExitCode::FAILURE)
}

fn print(tool: &ToolStatus) {
    let state = match (&tool.version, tool.required) {
        (Some(_), _) => "ok",
        (None, true) => "MISSING",
        (None, false) => "optional",
    };
    let version = tool.version.as_deref().unwrap_or("-");
    println!("{state:<9} {:<10} {version:<10} {}", tool.name, tool.purpose);
    for line in tool.problem.iter().flat_map(|problem| problem.lines()) {
        println!("{:<9} {line}", "");
    }
}
