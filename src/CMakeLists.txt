# Each layer uses only those above it, and tools/layers.py checks that.
kermes_layer(support)
kermes_layer(ir kermes_support)
kermes_layer(expand kermes_ir)
kermes_layer(import kermes_expand)
kermes_layer(partition kermes_ir)
kermes_layer(passes kermes_expand)
kermes_layer(plan kermes_ir)
kermes_layer(kernel kermes_ir)
kermes_layer(cost kermes_plan kermes_kernel)
kermes_layer(schedule kermes_cost)
kermes_layer(codegen kermes_kernel)
kermes_layer(compiler kermes_import kermes_partition kermes_passes kermes_schedule kermes_codegen)
kermes_layer(runtime kermes_compiler)
target_include_directories(kermes_runtime SYSTEM PRIVATE ${KERMES_TOOLCHAIN}/include)
target_link_libraries(kermes_runtime PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# Stored machine code is tied to this digest of the file that generated it.
target_link_options(kermes_compiler INTERFACE LINKER:--build-id=fast)
kermes_glob(cuda_sources runtime/cuda)
set_source_files_properties(${cuda_sources} PROPERTIES
  COMPILE_OPTIONS "-isystem;${KERMES_CUDA_INCLUDE}")
kermes_glob(tcp_sources runtime/collectives/tcp)
set_source_files_properties(${tcp_sources} PROPERTIES
  COMPILE_OPTIONS "-isystem;${KERMES_ASIO}/include")

add_subdirectory(pjrt)
include(${PROJECT_SOURCE_DIR}/cmake/llvm.cmake)
target_link_libraries(kermes_codegen PRIVATE kermes_llvm)
target_link_libraries(kermes_compiler PRIVATE kermes_llvm)  # For its checksum.
# Its time goes into LLVM's own code, and LLVM's headers compile much faster like this.
target_compile_options(kermes_codegen PRIVATE -O1)
set_source_files_properties(codegen/amdgpu/ocml.cc PROPERTIES
  COMPILE_DEFINITIONS KERMES_OCML_PATH="${KERMES_TOOLCHAIN}/lib/amdgcn/bitcode/ocml.bc")
set_source_files_properties(codegen/nvptx/libdevice.cc PROPERTIES
  COMPILE_DEFINITIONS KERMES_LIBDEVICE_PATH="${KERMES_CUDA}/nvvm/libdevice/libdevice.10.bc")

add_subdirectory(cli)
add_subdirectory(tensorflow)
