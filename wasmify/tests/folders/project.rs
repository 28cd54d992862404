//! A user's folder, and the sandbox that is built from it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use quote::ToTokens;
use serde_json::Value;
use tempfile::TempDir;
use wasmtime::{Config, Engine, Linker, Module, Store, Val, ValType};

/// A user's folder, whose path has a space and an accent.
pub struct Project(TempDir);

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Project {
        let project = Project(tempfile::Builder::new().prefix("my projé ").tempdir().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text.as_bytes()));
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Returns stdout and stderr.
    #[track_caller]
    pub fn run(&self, status: i32, args: &[&str]) -> [String; 2] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wasmify"));
        let output = command.current_dir(&self.0).args(args).output().unwrap();
        let text = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert_eq!(output.status.code(), Some(status), "{}", text[1]);
        text
    }

    /// Builds into `out`. Returns each function's name, with its reason if it is not bound.
    #[track_caller]
    pub fn build(&self, source: &str) -> Vec<String> {
        self.run(0, &["build", source, "--out", "out"]);
        let report: Value =
            serde_json::from_str(&self.run(0, &["inspect", "out", "--json"])[0]).unwrap();
        let functions = report["functions"].as_array().unwrap().iter().map(|function| {
            let reason = function["reason"].as_str().map(|reason| format!(": {reason}"));
            format!("{}{}", function["name"].as_str().unwrap(), reason.unwrap_or_default())
        });
        let mut functions: Vec<String> = functions.collect();
        functions.sort();
        functions
    }

    #[track_caller]
    pub fn refuses(&self, source: &str, words: &[&str]) {
        let [_, message] = self.run(1, &["build", source, "--out", "out"]);
        for word in words {
            assert!(message.contains(word), "no `{word}` in:\n{message}");
        }
        assert!(!self.path("out").exists());
    }

    /// Calls the module directly, which saves compiling the generated crate.
    pub fn call(&self, function: &str, args: &[i32]) -> i32 {
        let engine = Engine::new(Config::new().wasm_wide_arithmetic(true)).unwrap();
        let module = Module::new(&engine, fs::read(self.path("out/module.wasm")).unwrap()).unwrap();
        let (mut store, mut linker) = (Store::new(&engine, ()), Linker::new(&engine));
        linker.define_unknown_imports_as_traps(&module).unwrap();
        let instance = linker.instantiate(&mut store, &module).unwrap();
        let ending = format!("#{}", function.replace('_', "-"));
        let name = module.exports().find(|export| export.name().ends_with(&ending)).unwrap().name();
        let function = instance.get_func(&mut store, name).unwrap();
        // Pointers have 64 bits.
        let ty = function.ty(&store);
        let typed = |(ty, &arg): (ValType, &i32)| match ty {
            ValType::I64 => Val::I64(arg.into()),
            _ => Val::I32(arg),
        };
        let (args, mut result) = (Vec::from_iter(ty.params().zip(args).map(typed)), [Val::I32(0)]);
        function.call(&mut store, &args, &mut result).unwrap();
        result[0].unwrap_i32()
    }

    /// The generated crate's source.
    pub fn generated(&self) -> String {
        let files = walkdir::WalkDir::new(self.path("out/src")).into_iter().map(Result::unwrap);
        let files = files.filter(|file| file.file_type().is_file());
        files.map(|file| fs::read_to_string(file.path()).unwrap()).collect()
    }

    /// The type and the value of a generated constant.
    pub fn constant(&self, name: &str) -> Option<String> {
        let source = self.generated();
        let line = source.lines().find(|line| line.starts_with(&format!("pub const {name}:")))?;
        let item: syn::ItemConst = syn::parse_str(line).unwrap();
        let parts = [item.ty.to_token_stream(), item.expr.to_token_stream()];
        Some(parts.map(|part| part.to_string().replace(' ', "")).join(" "))
    }
}
