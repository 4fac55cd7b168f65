# Kermes::pjrt     Link to this: the header, and a run path on which dlopen finds libkermes.so.
# Kermes::plugin   The library itself, for $<TARGET_FILE:Kermes::plugin>.
# Kermes::command  The kermes command.

if(TARGET Kermes::pjrt)
  return()
endif()
get_filename_component(_kermes_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(Kermes::pjrt INTERFACE IMPORTED)
set_target_properties(Kermes::pjrt PROPERTIES
  INTERFACE_INCLUDE_DIRECTORIES "${_kermes_prefix}/include"
  INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}"
  INTERFACE_LINK_OPTIONS "LINKER:-rpath,${_kermes_prefix}/lib")

add_library(Kermes::plugin MODULE IMPORTED)
set_target_properties(Kermes::plugin PROPERTIES
  IMPORTED_LOCATION "${_kermes_prefix}/lib/libkermes.so")

add_executable(Kermes::command IMPORTED)
set_target_properties(Kermes::command PROPERTIES IMPORTED_LOCATION "${_kermes_prefix}/bin/kermes")

unset(_kermes_prefix)
