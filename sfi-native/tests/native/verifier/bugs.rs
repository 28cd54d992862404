//! Deliberate bugs in the translator. Each changes the text that it gives to LLVM or to the assembler.

use wasmify_sfi_verifier::Rule;

use super::{compiled_with, verdict};

fn broken_by(bug: &str) -> Option<Rule> {
    let folder = tempfile::tempdir().unwrap();
    verdict(&compiled_with(bug, folder.path())).err().map(|violation| violation.rule)
}

#[test]
fn without_a_bug_the_sample_is_accepted() {
    assert_eq!(broken_by(""), None);
}

macro_rules! caught {
    ($($name:ident: $rule:ident, $bug:literal;)*) => {$(
        #[test]
        fn $name() {
            assert_eq!(broken_by($bug), Some(Rule::$rule));
        }
    )*};
}

caught! {
    a_dropped_gs: Memory, r"s/ addrspace\(256\)//g";
    an_address_without_its_zero_extension: Memory, r"s/(%gs:[0-9]*\()%e(..)\)/\1%r\2)/";
    an_index_without_its_zero_extension: Tables, "s/cmovbl %r10d, %eax/cmovbq %r10, %rax/";
    a_skipped_type_check: Types, "s/cmovneq %r11, %rax;//";
    a_type_check_of_the_wrong_entry: Types, r"s/40\(%r11,%rax,4\)/44(%r11,%rax,4)/";
    a_clobbered_state_pointer: Pointers, r"s/movb \$\$([0-9]+), %al/movl $$\1, %ebp/";
    a_state_pointer_that_llvm_may_use: Unwinding, r#"s/"frame-pointer"="reserved"//"#;
    a_global_on_top_of_the_stack_limit: State, r"s/movl \$0, [0-9]+\(%rbp\)/movl $0, -80(%rbp)/";
    a_missing_stack_check: StackCheck, r"/cmpq -80\(%rbp\), %rsp/,+1d";
    a_jump_table_without_its_clamp: Tables, r"s/cmovbl \$2/movl $2/";
    a_jump_table_with_a_bound_too_large: Tables, r"s/movl \$\$5,/movl $$6,/";
    an_argument_from_the_callers_frame: Frame, r"s/mov [0-9]+\(%rbp\), \$0/mov 200(%rsp), $0/";
    a_register_that_is_not_put_back: SavedRegisters, r"s/popq\t%rbx/popq\t%rcx/";
    a_call_of_the_c_library: Symbols, r"s/callq \*-24\(%rbp\)/callq memmove/";
    new_instructions_for_old_cpus: Level, "s/x86-64-v2/x86-64-v3/";
    too_few_cells: State, "s/i64 65536, i64 4294967296, i64 [0-9]+/i64 65536, i64 4294967296, i64 5/";
}
