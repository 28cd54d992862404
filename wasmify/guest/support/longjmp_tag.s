# The exception that longjmp throws. Compiled code refers to it and never defines it.
.globl __c_longjmp
.tagtype __c_longjmp i64
__c_longjmp:
