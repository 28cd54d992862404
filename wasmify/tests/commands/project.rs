//! A user's folder, with tiny -sys crates in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::SystemTime;

use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

pub const ADD_C: &str = "int add(int a, int b) { return a + b; }\n";
pub const ADD_RS: &str = "pub fn add(a: i32, b: i32) -> i32;";

/// The start of a `wasmify.toml` with which a project needs no Wasmtime.
pub const NATIVE_ONLY: &str = "backend = 'native'\ntargets = ['x86_64-unknown-linux-gnu']\n";

/// All projects share this, so the crates that a test builds need names of their own.
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/..");

pub struct Project(TempDir);

pub struct Ran {
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    pub fn new() -> Project {
        Project(tempfile::Builder::new().prefix("my projé ").tempdir().unwrap())
    }

    /// A project with the crate `tiny-sys`, which defines `add`.
    pub fn tiny() -> Project {
        let project = Project::new();
        project.sys_crate("tiny-sys", ADD_C, ADD_RS);
        project
    }

    /// A program whose manifest ends with `dependencies`.
    pub fn program(name: &str, dependencies: &str, main: &str) -> Project {
        let project = Project::new();
        let package = format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\n");
        project.write("Cargo.toml", &format!("{package}[dependencies]\n{dependencies}\n"));
        project.write("src/main.rs", main);
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn append(&self, name: &str, text: &str) {
        self.write(name, &(self.read(name) + text));
    }

    /// Writes a crate that compiles `c`, does not tell cargo so, and declares `externs`.
    pub fn sys_crate(&self, folder: &str, c: &str, externs: &str) {
        let name = folder.rsplit('/').next().unwrap();
        let manifest = format!(
            "[package]\nname = '{name}'\nversion = '1.2.3'\nedition = '2021'\nlicense = 'MIT'\n\
             [build-dependencies]\ncc = '1'\n[features]\nextra = []\n"
        );
        self.write(&format!("{folder}/Cargo.toml"), &manifest);
        let script = r#"fn main() { cc::Build::new().file("c/tiny.c").compile("tiny"); }"#;
        self.write(&format!("{folder}/build.rs"), script);
        self.write(&format!("{folder}/c/tiny.c"), c);
        self.write(&format!("{folder}/src/lib.rs"), &format!("extern \"C\" {{ {externs} }}\n"));
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wasmify"));
        command.current_dir(self.0.path()).env("CARGO_TARGET_DIR", TARGET).args(args);
        command
    }

    /// Runs cargo in the project.
    pub fn cargo(&self, args: &[&str]) -> Output {
        let mut cargo = Command::new("cargo");
        cargo.env("CARGO_TARGET_DIR", TARGET);
        cargo.current_dir(self.0.path()).args(args).output().unwrap()
    }

    #[track_caller]
    pub fn succeeds(&self, args: &[&str]) -> Ran {
        expect(0, self.command(args).output().unwrap())
    }

    /// Expects exit status 1, each of `words` in the message, and nothing on stdout.
    #[track_caller]
    pub fn fails(&self, args: &[&str], words: &[&str]) {
        let Ran { stdout, stderr } = expect(1, self.command(args).output().unwrap());
        assert_eq!(stdout, "");
        assert_says(&stderr, words);
    }

    pub fn inspect(&self, out: &str) -> Value {
        serde_json::from_str(&self.succeeds(&["inspect", out, "--json"]).stdout).unwrap()
    }

    /// The versions of a crate in the lock file.
    pub fn locked(&self, name: &str) -> Vec<String> {
        let lock: toml::Table = self.read("Cargo.lock").parse().unwrap();
        let packages = lock["package"].as_array().unwrap().iter();
        let named = packages.filter(|it| it["name"].as_str() == Some(name));
        named.map(|it| it["version"].as_str().unwrap().to_owned()).collect()
    }

    /// The bytes of each file.
    pub fn contents(&self) -> Contents {
        self.snapshot("").into_iter().map(|(name, (bytes, _))| (name, bytes)).collect()
    }

    #[track_caller]
    pub fn assert_holds(&self, expected: &Contents) {
        let now = self.contents();
        let names = now.keys().chain(expected.keys());
        let different: Vec<_> =
            names.filter(|name| now.get(*name) != expected.get(*name)).collect();
        assert!(different.is_empty(), "{different:?}");
    }

    /// The bytes and the modification time of each file under a folder.
    pub fn snapshot(&self, folder: &str) -> Snapshot {
        let root = self.path(folder);
        let entry = |path: &Path| {
            let modified = path.metadata().unwrap().modified().unwrap();
            (path.strip_prefix(&root).unwrap().to_owned(), (fs::read(path).unwrap(), modified))
        };
        let files = WalkDir::new(&root).into_iter().map(Result::unwrap);
        files.filter(|file| file.file_type().is_file()).map(|file| entry(file.path())).collect()
    }
}

pub type Contents = BTreeMap<PathBuf, Vec<u8>>;
pub type Snapshot = BTreeMap<PathBuf, (Vec<u8>, SystemTime)>;

#[track_caller]
pub fn expect(status: i32, output: Output) -> Ran {
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    assert_eq!(output.status.code(), Some(status), "{stderr}");
    Ran { stdout, stderr }
}

#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no `{word}` in:\n{text}");
    }
}

/// The names of the functions that `inspect` reports as bound.
pub fn bound(report: &Value) -> Vec<&str> {
    let functions = report["functions"].as_array().unwrap().iter();
    functions.filter(|f| f["bound"] == true).map(|f| f["name"].as_str().unwrap()).collect()
}
