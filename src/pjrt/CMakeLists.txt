# The header is copied into the build so that its path, which ccache hashes, is the same whichever
# Python environment it came from.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c [[
from importlib.metadata import files
print(*(path.locate() for path in files("xla-cpu-pjrt") if path.name == "pjrt_c_api.h"), end="")]]
  OUTPUT_VARIABLE header COMMAND_ERROR_IS_FATAL ANY)
file(COPY ${header} DESTINATION include NO_SOURCE_PERMISSIONS)
add_library(pjrt_c_api INTERFACE)
target_include_directories(pjrt_c_api SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/include)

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
