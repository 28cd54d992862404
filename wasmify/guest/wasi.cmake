# Makes CMake build for the sandbox. The tools beside this file add every flag themselves.

# CMake knows WASI only from version 3.31, and Generic serves as well: static libraries, no host.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR wasm32)
# CMake clears the plain variable once it has read this file.
set(UNIX 1 CACHE INTERNAL "")
set(WASI 1)

set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/wasm32-wasip1-clang")
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/bin/wasm32-wasip1-clang++")
set(CMAKE_ASM_COMPILER "${CMAKE_C_COMPILER}")
set(CMAKE_AR "${CMAKE_CURRENT_LIST_DIR}/bin/wasm32-wasip1-ar" CACHE FILEPATH "")
set(CMAKE_RANLIB "${CMAKE_CURRENT_LIST_DIR}/bin/wasm32-wasip1-ranlib" CACHE FILEPATH "")

# Libraries and headers come only from this build, which holds the other crates' output too.
get_filename_component(CMAKE_FIND_ROOT_PATH "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
