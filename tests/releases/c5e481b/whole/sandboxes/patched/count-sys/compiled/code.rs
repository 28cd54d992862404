wasmify_runtime::__code!(1 native "wasmify_module_b5ae35efc5996808")
