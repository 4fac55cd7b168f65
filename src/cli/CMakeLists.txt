find_package(CLI11 CONFIG REQUIRED)

kermes_glob(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(kermes ${sources})
target_link_libraries(kermes PRIVATE
  kermes_support sim_machine kermes_self_contained
  CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS} pthread)
target_compile_definitions(kermes PRIVATE KERMES_VERSION="${PROJECT_VERSION}")
# The parser's templates dominate the build, and nothing here is hot.
target_compile_options(kermes PRIVATE -O0)
install(TARGETS kermes DESTINATION bin)
