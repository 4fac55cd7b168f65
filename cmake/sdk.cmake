# The archive for clients without Python: what the wheel holds, and the means to build against it.

include(CMakePackageConfigHelpers)
set(generated ${CMAKE_BINARY_DIR}/sdk)
configure_file(${CMAKE_CURRENT_LIST_DIR}/sdk/kermes.pc.in ${generated}/kermes.pc @ONLY)
write_basic_package_version_file(${generated}/KermesConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)

set(sdk_only COMPONENT sdk EXCLUDE_FROM_ALL)
install(FILES ${CMAKE_BINARY_DIR}/src/pjrt/include/pjrt_c_api.h DESTINATION include ${sdk_only})
install(FILES ${generated}/kermes.pc DESTINATION lib/pkgconfig ${sdk_only})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/sdk/KermesConfig.cmake ${generated}/KermesConfigVersion.cmake
  DESTINATION lib/cmake/Kermes ${sdk_only})
install(FILES LICENSE DESTINATION . ${sdk_only})
install(DIRECTORY docs DESTINATION . ${sdk_only})
install(DIRECTORY examples/c DESTINATION examples ${sdk_only})

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME kermes-sdk-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_DIRECTORY ${generated})
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_CMAKE_PROJECTS
  ${CMAKE_BINARY_DIR} kermes Unspecified /
  ${CMAKE_BINARY_DIR} kermes sdk /)
include(CPack)
