# A stand-in for NVIDIA's libcuda, which tests find through LD_LIBRARY_PATH.

kermes_glob(sources driver ptx)
add_library(cuda_stand_in SHARED ${sources})
target_include_directories(cuda_stand_in PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(cuda_stand_in SYSTEM PRIVATE ${KERMES_CUDA_INCLUDE})
target_compile_options(cuda_stand_in PRIVATE -O1 -frounding-math)
target_link_libraries(cuda_stand_in PRIVATE kermes_self_contained)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stand-in)

# NVIDIA's own assembler and stub library, where the tests look for them.
file(CREATE_LINK ${KERMES_CUDA}/bin/ptxas ${CMAKE_CURRENT_BINARY_DIR}/ptxas SYMBOLIC)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/stub)
file(CREATE_LINK ${KERMES_CUDA}/targets/x86_64-linux/lib/stubs/libcuda.so
  ${CMAKE_CURRENT_BINARY_DIR}/stub/libcuda.so.1 SYMBOLIC)
