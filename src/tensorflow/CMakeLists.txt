# The adapter links nothing of TensorFlow's, and of Kermes only the helpers: it loads libkermes.so.
file(GLOB sources CONFIGURE_DEPENDS *.cc kernels/*.cc)
add_library(kermes_tensorflow MODULE ${sources})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(kermes_tensorflow PROPERTIES LINK_DEPENDS ${exports})
target_link_libraries(kermes_tensorflow PRIVATE
  kermes_support kermes_self_contained pjrt_c_api ${CMAKE_DL_LIBS})
target_link_options(kermes_tensorflow PRIVATE LINKER:--version-script=${exports})

add_library(kermes_loader MODULE loader/loader.cc loader/profiler.cc)
target_link_libraries(kermes_loader PRIVATE kermes_self_contained pjrt_c_api ${CMAKE_DL_LIBS})
target_include_directories(kermes_loader PRIVATE ${PROJECT_SOURCE_DIR}/src)
add_dependencies(kermes_loader kermes_tensorflow)

# TensorFlow loads all that is in site-packages/tensorflow-plugins. The wheel puts the loader there.
# A development build has it beside the adapter, and the Makefile puts a link there.
if(SKBUILD)
  install(TARGETS kermes_tensorflow DESTINATION lib)
  install(TARGETS kermes_loader DESTINATION ${SKBUILD_PLATLIB_DIR}/tensorflow-plugins)
  target_compile_definitions(kermes_loader PRIVATE KERMES_ADAPTER_FOLDER="../kermes/native/lib")
else()
  target_compile_definitions(kermes_loader PRIVATE KERMES_ADAPTER_FOLDER=".")
endif()
