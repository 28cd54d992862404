# A module that the verifier accepts. Each case of rules.rs changes one place in it.

	.section wasmify_code_0123456789abcdef,"ax",@progbits
overflow:
	.cfi_startproc
	movb $10, %al
	callq *-64(%rbp)
	.cfi_endproc

leaf:
	.cfi_startproc
	movl %gs:8(%edi,%esi,4), %eax
	movq %rax, -128(%rsp)
	addq -72(%rbp), %rax
	movq %rax, 24(%rbp)
	movups constant(%rip), %xmm0
	movl $0x90050f90, %ecx
	retq # leaf
	.cfi_endproc
	.p2align 4 # padding

modern:
	.cfi_startproc
	vpaddd %ymm0, %ymm0, %ymm0
	jmp leaf
	.cfi_endproc

main:
	.cfi_startproc
	cmpq -80(%rbp), %rsp
	jb overflow
	pushq %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	subq $16, %rsp
	.cfi_def_cfa_offset 32
	movq %rdi, 8(%rsp)
	movl %edi, %ebx
	movl $1, %ecx
	cmpl %ecx, %edi
clamp:
	cmovbl %edi, %ecx
	leaq jumps(%rip), %rdx
	movslq (%rdx,%rcx,4), %rcx
	addq %rdx, %rcx
	movl %ebx, %esi
jump:
	jmpq *%rcx
first:
	callq leaf
	callq *-24(%rbp)
second:
	movl $1, %eax
	cmpl %eax, %r10d
	cmovbl %r10d, %eax
	leaq functions(%rip), %r11
	cmpl $0, 16(%r11,%rax,4)
	movq (%r11,%rax,8), %rax
	leaq overflow(%rip), %r11
	cmovneq %r11, %rax
	callq *%rax
	addq $16, %rsp
	.cfi_def_cfa_offset 16
	popq %rbx
	.cfi_def_cfa_offset 8
last:
	retq # main
	.cfi_endproc

	.section .rodata
	.p2align 4
jumps:
	.long first - jumps, second - jumps
value_types:
	.byte 0
constant:
	.quad 1, 2

	.section .data.rel.ro,"aw"
	.p2align 3
functions:
	.quad leaf, overflow
	.long 0, -1
types:
	.quad value_types, 1, value_types, 0, value_types, 0, value_types, 0
old_records:
	.quad leaf, 0, 0, main, 1, main
new_records:
	.quad modern, 0, 0
exits:
	.quad 0, 0

	.globl wasmify_module_0123456789abcdef
wasmify_module_0123456789abcdef:
	.quad 3, 0 # version and origin
	.quad __start_wasmify_code_0123456789abcdef, __stop_wasmify_code_0123456789abcdef
	.quad 65536, 131072 # memory
	.quad 2, 2, -1 # cells, words and start
	.quad types, 2
	.rept 7
	.quad types, 0
	.endr
	.quad old_records, 2, exits, 2
	.quad new_records, 1, exits, 2

	.section .note.GNU-stack,"",@progbits
