#include <cxxabi.h>
#include <exception>

// Takes an exception that would have left the module. std::terminate prints the type and message
// of the exception that is being handled, and traps.
extern "C" [[noreturn]] void wasmify_uncaught(void *exception) {
    __cxxabiv1::__cxa_begin_catch(exception);
    std::terminate();
}
