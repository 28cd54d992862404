//! Lua 5.4, with a fresh state for each script.

use mlua::Lua;

fn run(script: &str, input: &[u8]) -> Vec<u8> {
    let lua = Lua::new();
    let input = lua.create_string(input).unwrap();
    lua.load(script).call::<String>(input).unwrap().into()
}

pub fn summarise(log: &[u8]) -> Vec<u8> {
    run(include_str!("summarise.lua"), log)
}

pub fn find_paths(terrain: &[u8]) -> Vec<u8> {
    run(include_str!("find_paths.lua"), terrain)
}
