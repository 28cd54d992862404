wasmify_runtime::__code!(1 native "wasmify_module_2c98a9f27e60f6c2")
