wasmify_runtime::__code!(1 native "wasmify_module_1c2ec6a26f0fcabe")
