#include "pjrt/arguments.h"

namespace kermes::pjrt {

void throw_null(std::string_view name) { misuse(name, " is null"); }

void throw_null_list(std::string_view name, size_t size) {
  misuse(name, " is null, but its size is ", size);
}

void throw_too_small(std::string_view name, size_t size, size_t whole) {
  misuse(name, "->struct_size is ", size, ", but the struct has ", whole,
         " bytes. Set it to the header's _STRUCT_SIZE for the struct");
}

}  // namespace kermes::pjrt
