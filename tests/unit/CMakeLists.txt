foreach(layer support ir import partition passes plan kernel schedule cost codegen compiler runtime)
  kermes_unit_tests(${layer} kermes_${layer})
endforeach()
target_link_libraries(support_test PRIVATE GTest::gmock)
set_source_files_properties(support/options_page.cc PROPERTIES
  COMPILE_DEFINITIONS KERMES_OPTIONS_PAGE="${PROJECT_SOURCE_DIR}/docs/options.md")
set_source_files_properties(cost/products.cc cost/streams.cc PROPERTIES
  COMPILE_DEFINITIONS KERMES_TIMINGS="${CMAKE_CURRENT_SOURCE_DIR}/cost")
target_link_libraries(partition_test PRIVATE kermes_import)
target_link_libraries(schedule_test PRIVATE kermes_codegen)
# The inline maths is tested by compiling and running it.
target_link_libraries(codegen_test PRIVATE kermes_schedule)

# Three tests make LLVM fail, and a compiler that has failed is abandoned: see codegen/pipeline.cc.
set_tests_properties(codegen PROPERTIES ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)

# These tests make their kernels with the toolchain's llc, llvm-mc and lld.
kermes_unit_tests(sim_isa sim_isa ${CMAKE_DL_LIBS})
target_compile_definitions(sim_isa_test PRIVATE KERMES_TOOLCHAIN="${KERMES_TOOLCHAIN}")

# Generated GPU code is run by the simulator's interpreter.
target_sources(codegen_test PRIVATE sim_isa/card.cc)
target_link_libraries(codegen_test PRIVATE sim_isa)
target_compile_definitions(codegen_test PRIVATE KERMES_TOOLCHAIN="${KERMES_TOOLCHAIN}")

# It loads the library as any C client does.
kermes_unit_tests(pjrt pjrt_c_api kermes_support ${CMAKE_DL_LIBS})
target_compile_definitions(pjrt_test PRIVATE KERMES_PLUGIN="$<TARGET_FILE:kermes_plugin>")
set_source_files_properties(pjrt/program.cc PROPERTIES
  COMPILE_DEFINITIONS KERMES_STORED="${PROJECT_SOURCE_DIR}/tests/stored")
add_dependencies(pjrt_test kermes_plugin)
add_test(NAME pjrt_on_cards
  COMMAND kermes sim gfx1100:2 -- $<TARGET_FILE:pjrt_test> --gtest_filter=ProgramTest.*:DevicesTest.*)
set_tests_properties(pjrt PROPERTIES ENVIRONMENT KERMES_BACKEND=host)
set_tests_properties(pjrt_on_cards PROPERTIES
  ENVIRONMENT "KERMES_BACKEND=amd;KERMES_ALLOCATOR=platform")
