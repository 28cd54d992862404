wasmify_runtime::__code!(1 native "wasmify_module_953204bdec029ad6")
