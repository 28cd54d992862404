# The exception that C++ throws. Compiled code refers to it and never defines it.
.globl __cpp_exception
.tagtype __cpp_exception i64
__cpp_exception:
