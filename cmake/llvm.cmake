# The target kermes_llvm: LLVM's X86, AMDGPU and NVPTX code generators and lld's ELF driver, all
# static. The packages' own CMake targets would bring in shared libraries.

execute_process(
  COMMAND ${KERMES_TOOLCHAIN}/bin/llvm-config --link-static --libfiles
    x86codegen x86asmparser amdgpucodegen nvptxcodegen runtimedyld lto dtlto option debuginfodwarf
  OUTPUT_VARIABLE llvm_archives OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives UNIX_COMMAND "${llvm_archives}")

add_library(kermes_llvm INTERFACE)
target_include_directories(kermes_llvm SYSTEM INTERFACE ${KERMES_TOOLCHAIN}/include)
# An assertion in one of its headers would end the process that loaded the plugin.
target_compile_definitions(kermes_llvm INTERFACE NDEBUG)
target_link_libraries(kermes_llvm INTERFACE
  ${KERMES_TOOLCHAIN}/lib/liblldELF.a ${KERMES_TOOLCHAIN}/lib/liblldCommon.a ${llvm_archives}
  ${KERMES_TOOLCHAIN}/lib/libz.a ${KERMES_TOOLCHAIN}/lib/libzstd.a pthread dl rt)
