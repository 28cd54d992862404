wasmify_runtime::__code!(1 native "wasmify_module_5412f661a640960f")
