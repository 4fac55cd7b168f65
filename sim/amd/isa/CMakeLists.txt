# The interpreter of GPU machine code. dispatch.h is its whole interface.
kermes_glob(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(sim_isa STATIC ${sources})
target_include_directories(sim_isa PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_include_directories(sim_isa SYSTEM PRIVATE ${KERMES_TOOLCHAIN}/include)
# Lane loops must vectorise, and must round exactly where they say.
target_compile_options(sim_isa PRIVATE
  -ffp-contract=off -fno-math-errno -fno-trapping-math)

execute_process(
  COMMAND ${KERMES_TOOLCHAIN}/bin/llvm-config --link-static --libfiles amdgpudisassembler
  OUTPUT_VARIABLE disassembler OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(disassembler)
target_link_libraries(sim_isa PRIVATE
  ${disassembler} ${KERMES_TOOLCHAIN}/lib/libz.a ${KERMES_TOOLCHAIN}/lib/libzstd.a
  pthread ${CMAKE_DL_LIBS})
