wasmify_runtime::__code!(1 native "wasmify_module_9ec835cdcc6c3324")
