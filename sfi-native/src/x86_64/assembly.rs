//! Completes LLVM's assembly with what LLVM cannot express. The verifier checks the result.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::address::in_32_bits;
use super::control::{Expansion, stack_check};
use crate::error::{Error, Result};

/// The start of the symbols that stand for expansions. No other has it.
const STAND_IN: &str = "wasmify.call.";

/// What has to be done to one file's assembly.
#[derive(Debug)]
pub struct Completion {
    /// The function that raises a stack overflow.
    overflow: String,
    /// Each expansion, with the number that its symbol ends in.
    expansions: BTreeMap<Expansion, usize>,
}

impl Completion {
    /// The sources that decide what a completion does.
    pub const SOURCES: [&str; 3] =
        [include_str!("assembly.rs"), include_str!("address.rs"), include_str!("control.rs")];

    pub fn new(overflow: String) -> Self {
        Self { overflow, expansions: BTreeMap::new() }
    }

    /// A symbol for LLVM to call, in the place of this expansion.
    pub fn stand_in(&mut self, expansion: Expansion) -> String {
        let next = self.expansions.len();
        format!("@{STAND_IN}{}", self.expansions.entry(expansion).or_insert(next))
    }

    /// Narrows addresses, expands calls, and has each function that makes calls check the stack.
    pub fn apply(&self, assembly: &str) -> Result<String> {
        let expansions: BTreeMap<_, _> = self
            .expansions
            .iter()
            .map(|(it, number)| (format!("{STAND_IN}{number}"), it))
            .collect();
        let (mut finished, mut unchecked) = (String::with_capacity(assembly.len()), None);
        for line in assembly.lines() {
            // Only instructions and directives are indented.
            let words = line.strip_prefix('\t').map(|it| it.split_once('\t').unwrap_or((it, "")));
            let (name, operands) = words.unwrap_or(("", ""));
            if name == "callq"
                && !operands.starts_with('*')
                && let Some(start) = unchecked.take()
            {
                finished.insert_str(start, &stack_check(&self.overflow));
            }
            match (expansions.get(operands), operands.split_once("%gs:")) {
                // LLVM lets the linker merge its constants, and makes tables of jumps writable.
                _ if name == ".section" && operands.starts_with(".rodata.") => {
                    finished.push_str("\t.section .rodata\n")
                }
                (Some(_), _) if name.starts_with('.') => {}
                (Some(Expansion { setup, target }), _) => {
                    _ = match name {
                        "callq" | "jmp" => writeln!(finished, "\t{setup} {name} *{target}"),
                        _ => {
                            writeln!(finished, "\t{name} 1f; jmp 2f; 1: {setup} jmp *{target}; 2:")
                        }
                    };
                }
                (None, Some((before, rest))) if !name.starts_with('.') => {
                    let unexpected = || Error::Compiler(format!("unexpected instruction: {line}"));
                    let (name, rest) = (name.replace("movabs", "mov"), in_32_bits(rest));
                    _ = writeln!(finished, "\t{name} {before}%gs:{}", rest.ok_or_else(unexpected)?);
                }
                _ => finished.extend([line, "\n"]),
            }
            if name == ".cfi_startproc" {
                unchecked = Some(finished.len());
            }
        }
        Ok(finished)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn completed(line: &str) -> Result<String> {
        let finished = Completion::new("@full".to_owned()).apply(&format!("\t{line}"))?;
        Ok(finished.trim().to_owned())
    }

    #[test]
    fn the_addresses_of_memory_become_32_bits_wide() {
        for (before, after) in [
            ("movl\t%gs:-8(%rax,%r9,4), %ecx", "movl %gs:-8(%eax,%r9d,4), %ecx"),
            ("addq\t%rdx, %gs:(,%rbp,8)", "addq %rdx, %gs:0(,%ebp,8)"),
            ("movabsl\t%gs:4294967300, %eax", "movl %gs:4(,%eiz), %eax"),
            ("incb\t%gs:-1", "incb %gs:-1(,%eiz)"),
            ("movl\t8(%rsp), %ecx", "movl\t8(%rsp), %ecx"),
            (".ascii\t\"%gs:(%rax)\"", ".ascii\t\"%gs:(%rax)\""),
        ] {
            assert_eq!(completed(before).unwrap(), after);
        }
    }

    #[test]
    fn an_address_that_cannot_be_narrowed_is_refused() {
        for line in ["movl\t%gs:name(%rip), %eax", "incl\t%gs:(%rsp)", "incl\t%gs:(%eax)"] {
            assert!(completed(line).is_err(), "{line}");
        }
    }
}
