//! For each rule, objects written in assembly that break that one alone.

use wasmify_sfi_testing::zig;
use wasmify_sfi_verifier::Rule::{self, *};
use wasmify_sfi_verifier::{Violation, verify};

use crate::guest::in_parallel;

const ACCEPTED: &str = include_str!("accepted.s");
const LOAD: &str = "movl %gs:8(%edi,%esi,4), %eax";
const END: &str = ".section .note.GNU-stack";

/// A rule, a text in the accepted module, and what takes its place. `@@` stands for that text.
const CASES: &[(Rule, &str, &str)] = &[
    (Objects, END, ".section .init_array,\"aw\"; .quad leaf; @@"),
    (Objects, END, ".text; nop; @@"),
    (Objects, END, ".section .rodata.cst8,\"aM\",@progbits,8; .quad 1; @@"),
    (Objects, "\"ax\"", "\"awx\""),
    (Symbols, "leaf:", ".globl memcpy; .hidden memcpy; memcpy: @@"),
    (Symbols, "leaf:", ".globl f_0123456789abcdef; f_0123456789abcdef: @@"),
    (
        Symbols,
        "leaf:",
        ".weak f_0123456789abcdef; .hidden f_0123456789abcdef; f_0123456789abcdef: @@",
    ),
    (Symbols, "callq leaf", "callq system"),
    (Relocations, LOAD, "@@; .reloc .-3, R_X86_64_PC32, constant"),
    (Relocations, LOAD, "movabsq $constant, %rax"),
    (Relocations, LOAD, "movq constant@GOTPCREL(%rip), %rax"),
    (Descriptor, "3, 0 # version", "2, 0 #"),
    (Descriptor, "3, 0 # version", "3, 1 << 31 #"),
    (Descriptor, "65536, 131072", "65536, 1 << 33"),
    (Descriptor, "value_types, 1,", "value_types, 99,"),
    (Descriptor, "value_types, 1,", "constant, 3,"),
    (Descriptor, ".byte 0", ".byte 8"),
    (Descriptor, "main, 1, main", "main, 2, main"),
    (Descriptor, "__stop_wasmify_code_0123456789abcdef", "last"),
    (Descriptor, "new_records, 1", "new_records + 1, 1"),
    (Instructions, LOAD, "syscall"),
    (Instructions, LOAD, "int $0x80"),
    (Instructions, LOAD, "wrgsbase %rdi"),
    (Instructions, LOAD, "movl %edi, %gs"),
    (Instructions, LOAD, "wrpkru"),
    (Instructions, LOAD, "std"),
    (Instructions, LOAD, "rep movsb"),
    (Instructions, LOAD, "ldmxcsr %gs:(%edi)"),
    (Instructions, LOAD, "maskmovdqu %xmm0, %xmm1"),
    (Instructions, LOAD, "vpgatherdd %xmm0, %gs:(%edi,%xmm1), %xmm2"),
    (Instructions, LOAD, "btq %rax, %gs:(%edi)"),
    (Instructions, LOAD, "lock incl %gs:(%edi)"),
    (Instructions, LOAD, "movl %fs:(%edi), %eax"),
    (Instructions, LOAD, ".byte 0x65, 0x3e; movl (%edi), %eax"),
    (Instructions, LOAD, "paddb %mm0, %mm1"),
    (Instructions, "jmp leaf", ".byte 0x66; @@"),
    (Instructions, "retq # leaf", "retq $8"),
    (Instructions, ".p2align 4 # padding", "xorl %eax, %eax"),
    (Level, LOAD, "lzcntl %edi, %eax"),
    (Level, "callq leaf", "callq modern"),
    (Memory, LOAD, "movl 8(%edi), %eax"),
    (Memory, LOAD, "movl (%rdi), %eax"),
    (Memory, LOAD, "movl %gs:8(%rdi), %eax"),
    (Memory, LOAD, "movl %gs:-8, %eax"),
    (Memory, LOAD, "movl (%esp), %eax"),
    (Constants, "movups constant(%rip), %xmm0", "movups %xmm0, constant(%rip)"),
    (Constants, "movups constant(", "movups constant+1("),
    (Constants, "movups constant(", "movups functions("),
    (Constants, "movups constant(", "movups leaf("),
    (State, " 24(%rbp)", "25(%rbp)"),
    (State, " 24(%rbp)", "-72(%rbp)"),
    (State, " 24(%rbp)", "(%rbp,%rax)"),
    (State, "addq -72(%rbp)", "addq -64(%rbp)"),
    (State, "addq -72(%rbp)", "addq -88(%rbp)"),
    (Pointers, LOAD, "movb $0, %bpl"),
    (Pointers, LOAD, "movq %rbp, %rax"),
    (Pointers, LOAD, "leaq 8(%rsp), %rax"),
    (Pointers, LOAD, "xchgq %rax, %rsp"),
    (Pointers, LOAD, "movl %gs:(%ebp), %eax"),
    (Frame, "-128(%rsp)", "-129(%rsp)"),
    (Frame, "-128(%rsp)", "(%rsp)"),
    (Frame, "-128(%rsp)", "-128(%rsp,%rax)"),
    (Frame, "%rdi, 8(%rsp)", "%rdi, 9(%rsp)"),
    (Stack, "retq # leaf", "pushq %rax; .cfi_def_cfa_offset 16; retq"),
    (Stack, "jmp leaf", "pushq %rax; .cfi_def_cfa_offset 16; @@"),
    (
        Stack,
        LOAD,
        "subq $40000, %rsp; .cfi_def_cfa_offset 40008; addq $40000, %rsp; .cfi_def_cfa_offset 8",
    ),
    (Stack, LOAD, "popq %rax; .cfi_def_cfa_offset 0; pushq %rax; .cfi_def_cfa_offset 8"),
    (
        Stack,
        "callq leaf",
        "pushq %rax; .cfi_def_cfa_offset 40; @@; popq %rax; .cfi_def_cfa_offset 32",
    ),
    (Stack, "callq leaf", "je last"),
    (StackCheck, "cmpq -80(%rbp), %rsp", "cmpq -80(%rbp), %rax"),
    (StackCheck, "cmpq -80(%rbp), %rsp\n\tjb overflow", ""),
    (SavedRegisters, LOAD, "movb $0, %bh"),
    (SavedRegisters, "movl %edi, %ebx", "movl %edi, %r12d"),
    (SavedRegisters, "popq %rbx", "popq %rcx"),
    (Control, "retq # leaf", "jmp .-4"),
    (Control, "retq # leaf", "nop"),
    (Control, "jmp leaf", "jmp leaf+6"),
    (Control, "callq leaf", "callq constant"),
    (Control, "callq leaf", "callq *%rdi"),
    (Control, "callq leaf", "callq *8(%rbp)"),
    (Control, "callq leaf", "callq *-72(%rbp)"),
    (Control, "callq leaf", "je clamp"),
    (Control, "callq leaf", "je jump"),
    (Control, "movl %ebx, %esi", "movl %ebx, %ecx"),
    (Control, "jb overflow", "jb last"),
    (Control, "jmp leaf", "jmpq *-24(%rbp)"),
    (Control, ".quad leaf, overflow", ".quad leaf, first"),
    (Control, "main, 1, main", "main, 1, first"),
    (Tables, "cmovbl %edi, %ecx", "movl %edi, %ecx"),
    (Tables, "cmovbl %edi, %ecx", "cmovll %edi, %ecx"),
    (Tables, "cmovbl %edi, %ecx", "jae first; movl %edi, %ecx"),
    (Tables, "cmpl %ecx, %edi", "cmpl %ecx, %esi"),
    (Tables, "movl $1, %ecx", "movl $2, %ecx"),
    (Tables, "second - jumps", "leaf - jumps"),
    (Tables, ".quad leaf, overflow", ".quad leaf, 0"),
    (Types, "cmovneq %r11, %rax", "nop"),
    (Types, "cmpl $0, 16(", "cmpl $-1, 16("),
    (Types, ".long 0, -1", ".long 1, -1"),
    (Unwinding, ".cfi_def_cfa_offset 32", ".cfi_def_cfa_offset 40"),
    (Unwinding, ".cfi_offset %rbx, -16", ".cfi_offset %rip, -16"),
    (Unwinding, ".cfi_offset %rbx, -16", ".cfi_def_cfa_register %rbx"),
    (Unwinding, ".cfi_offset %rbx, -16", ".cfi_personality 0x1b, leaf"),
];

fn assembled(text: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let [source, object] = ["module.s", "module.o"].map(|name| folder.path().join(name));
    std::fs::write(&source, text).unwrap();
    let mut clang = zig("clang");
    clang.args(["-target", "x86_64-unknown-linux-gnu", "-c", "-o"]).args([&object, &source]);
    let output = clang.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    std::fs::read(object).unwrap()
}

#[test]
fn each_rule_is_enforced() {
    verify(&[assembled(ACCEPTED)]).unwrap();
    let wrong = in_parallel(CASES, |(rule, old, new)| {
        assert_eq!(ACCEPTED.matches(old).count(), 1, "{old}");
        match verify(&[assembled(&ACCEPTED.replace(old, &new.replace("@@", old)))]) {
            Err(Violation { rule: broken, .. }) if broken == *rule => None,
            other => Some(format!("`{new}` breaks {rule:?}, and gives {other:?}\n")),
        }
    });
    let wrong: String = wrong.into_iter().flatten().collect();
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_damaged_object_gets_a_verdict_and_no_panic() {
    let (object, mut random) = (assembled(ACCEPTED), fastrand::Rng::with_seed(1));
    let refused = (0..50_000).filter(|_| {
        let mut damaged = object.clone();
        for _ in 0..random.usize(1..4) {
            damaged[random.usize(..object.len())] =
                [0, 0x7f, 0x80, 0xff, random.u8(..)][random.usize(..5)];
        }
        verify(&[damaged]).is_err()
    });
    assert!(refused.count() > 10_000);
}
