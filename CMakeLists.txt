cmake_minimum_required(VERSION 3.25)
include(cmake/toolchain.cmake)
project(kermes VERSION 0.1.0 LANGUAGES C CXX)
include(cmake/targets.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE -O2)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_compile_options(
  -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -Wno-free-nonheap-object
  -ffunction-sections -fdata-sections)
add_link_options(-B${KERMES_TOOLCHAIN}/bin -fuse-ld=lld LINKER:--gc-sections)

include(cmake/sanitize.cmake)

# What ships carries its own C++ runtime, hidden from the process that loads it. GCC's built-in
# link command replaces conda's, which adds a run path into the toolchain.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -dumpspecs OUTPUT_VARIABLE specs)
string(REGEX MATCH "\\*link_command:\n[^\n]*(\n[^\n]+)*" link_command "${specs}")
file(WRITE ${CMAKE_BINARY_DIR}/link.specs "${link_command}\n")
add_library(kermes_self_contained INTERFACE)
target_link_options(kermes_self_contained INTERFACE -specs=${CMAKE_BINARY_DIR}/link.specs
  -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL LINKER:--no-undefined)

# build/native is laid out as it is in the Python package, where it is kermes/native.
set(KERMES_NATIVE ${CMAKE_BINARY_DIR}/native)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${KERMES_NATIVE}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${KERMES_NATIVE}/lib)

option(KERMES_TESTS "Build the unit tests" ON)
if(KERMES_TESTS)
  enable_testing()
  find_package(GTest CONFIG REQUIRED)
endif()

find_package(nlohmann_json CONFIG REQUIRED)
add_subdirectory(src)
add_subdirectory(sim/amd)
include(cmake/package.cmake)
include(cmake/sdk.cmake)
if(KERMES_TESTS)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/sim)
  add_subdirectory(sim/nvidia)
endif()
