execute_process(
  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/toolchain.py pjrt
  OUTPUT_VARIABLE headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
# Clients of the SDK find the main header by its bare name, and so does Kermes.
configure_file(${headers}/xla/pjrt/c/pjrt_c_api.h include/pjrt_c_api.h COPYONLY)
add_library(pjrt_c_api INTERFACE)
target_include_directories(pjrt_c_api SYSTEM INTERFACE
  ${CMAKE_CURRENT_BINARY_DIR}/include ${headers})

# The library's other entry points are in commands/.
kermes_glob(sources ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src/commands)
add_library(kermes_plugin MODULE ${sources})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(kermes_plugin PROPERTIES OUTPUT_NAME kermes LINK_DEPENDS ${exports})
target_compile_definitions(kermes_plugin PRIVATE KERMES_VERSION="${PROJECT_VERSION}")
target_link_libraries(kermes_plugin PRIVATE
  kermes_runtime kermes_self_contained pjrt_c_api nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# Never unloaded: its threads may outlive a client's dlclose.
target_link_options(kermes_plugin PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete)
add_dependencies(kermes_plugin rocr)
install(TARGETS kermes_plugin DESTINATION lib)
