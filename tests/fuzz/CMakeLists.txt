# A project of its own, as libFuzzer needs Clang. tools/fuzz.py builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(kermes_fuzz LANGUAGES CXX)
include(../../cmake/targets.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(src ${CMAKE_CURRENT_SOURCE_DIR}/../../src)
set(checks -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

kermes_glob(sources ${src}/support ${src}/ir ${src}/expand ${src}/import ${src}/partition ${src}/passes)
add_executable(fuzz_readers readers.cc ${sources})
target_include_directories(fuzz_readers PRIVATE ${src})
target_compile_definitions(fuzz_readers PRIVATE _GLIBCXX_ASSERTIONS)
target_compile_options(fuzz_readers PRIVATE ${checks} -O1 -gline-tables-only)
target_link_options(fuzz_readers PRIVATE ${checks} -static-libstdc++ -static-libgcc)
target_precompile_headers(fuzz_readers PRIVATE
  <algorithm> <cmath> <deque> <functional> <memory> <span> <string> <unordered_map> <variant>)
