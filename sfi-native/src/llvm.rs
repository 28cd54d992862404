//! Runs LLVM on one file, unless its object is there already.

use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};
use wasmify_sfi_runtime::abi::MAX_FRAME;

use crate::cpu::{self, Completion};
use crate::error::{Error, Result, unsupported};

const COMPILE: &[&str] = &[
    "-S",
    "-O2",
    "-fPIC",
    "-ffp-contract=off",
    "-fno-addrsig",
    "-fno-verbose-asm",
    "-Wno-override-module",
    "-Werror=frame-larger-than",
    // The module has been through these passes once, with more to go on. A second time they cost
    // time and registers, and they narrow the locals that the translator has widened.
    // `function-attrs` would drop the code after a call that never returns, where the verifier needs some.
    "-mllvm",
    "-disable-lsr",
    "-mllvm",
    "-opt-disable=aggressive-instcombine,bdce,constraint-elimination,correlated-propagation,dse,\
     function-attrs,gvn,indvars,instcombine,ipsccp,jump-threading,licm,loop-deletion,loop-distribute,loop-idiom,\
     loop-load-elim,loop-rotate,loop-unroll,loop-unroll-full,loop-vectorize,memcpyopt,\
     mldst-motion,reassociate,sccp,simple-loop-unswitch,slp-vectorizer,speculative-execution,\
     vector-combine",
];

/// The compiler, and where its results are kept.
pub struct Llvm<'a> {
    /// Makes a command that runs clang 22.
    pub clang: &'a (dyn Fn() -> Command + Sync),
    /// A folder for the objects, which only this clang may write to. An object is named after all
    /// that decides its contents, and is reused if it is there and whole.
    pub objects: &'a Path,
    /// Is told how many objects have been begun, and how many there are.
    pub progress: &'a (dyn Fn(usize, usize) + Sync),
}

impl Llvm<'_> {
    /// The object for a file of functions.
    pub(crate) fn code(&self, text: &str, completion: &Completion) -> Result<PathBuf> {
        self.object(&[text, &format!("{completion:?}")], || {
            let assembly = self.run("ir", COMPILE, text)?;
            self.run("assembler", &["-c"], &completion.apply(&String::from_utf8_lossy(&assembly))?)
        })
    }

    /// The object for a file that has only data.
    pub(crate) fn data(&self, text: &str) -> Result<PathBuf> {
        self.object(&[text], || self.run("ir", &["-c", "-fPIC", "-fno-addrsig"], text))
    }

    fn object(&self, inputs: &[&str], make: impl FnOnce() -> Result<Vec<u8>>) -> Result<PathBuf> {
        let steps = [&[include_str!("llvm.rs")][..], &Completion::SOURCES, inputs].concat();
        let digest = steps.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
        let name: String = digest[..16].iter().map(|byte| format!("{byte:02x}")).collect();
        let path = self.objects.join(format!("{name}.o"));
        // An object ends in a digest of itself and its name, which a linker does not read.
        let seal = |object: &[u8]| Sha256::new_with_prefix(&name).chain_update(object).finalize();
        let found = std::fs::read(&path).unwrap_or_default();
        if found.split_last_chunk::<32>().is_none_or(|(object, end)| *seal(object) != *end) {
            let mut object = make()?;
            object.extend(seal(&object));
            let mut file = tempfile::NamedTempFile::new_in(self.objects)?;
            file.write_all(&object)?;
            file.persist(&path).map_err(|failure| failure.error)?;
        }
        Ok(path)
    }

    fn run(&self, language: &str, flags: &[&str], input: &str) -> Result<Vec<u8>> {
        let mut source = tempfile::tempfile()?;
        source.write_all(input.as_bytes())?;
        source.rewind()?;
        let mut clang = (self.clang)();
        clang.args(["--no-default-config", "-target", cpu::TRIPLE]).args(flags);
        let output = clang.args(["-x", language, "-", "-o", "-"]).stdin(source).output()?;
        let messages = String::from_utf8_lossy(&output.stderr);
        match output.status.success() {
            true => Ok(output.stdout),
            false if messages.contains("-Wframe-larger-than") => unsupported(format_args!(
                "functions that need more than {MAX_FRAME} bytes of native stack"
            )),
            false => Err(Error::Compiler(format!("{}\n{}", output.status, messages.trim_end()))),
        }
    }
}
