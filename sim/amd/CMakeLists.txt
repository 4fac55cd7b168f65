# The simulated card. It shares no code with src/.

add_subdirectory(isa)

# What the `kermes sim` command and the preload library must agree on.
kermes_glob(sources machine)
add_library(sim_machine STATIC ${sources})
target_include_directories(sim_machine PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sim_machine PRIVATE nlohmann_json::nlohmann_json)

kermes_glob(sources driver preload)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map)
add_library(kermes_sim SHARED ${sources})
target_include_directories(kermes_sim SYSTEM PRIVATE
  ${KERMES_TOOLCHAIN}/include ${KERMES_TOOLCHAIN}/include/libdrm)
target_link_libraries(kermes_sim PRIVATE
  sim_isa sim_machine kermes_self_contained ${CMAKE_DL_LIBS} pthread)
target_link_options(kermes_sim PRIVATE LINKER:--version-script=${exports})
set_target_properties(kermes_sim PROPERTIES LINK_DEPENDS ${exports})
install(TARGETS kermes_sim DESTINATION lib)
