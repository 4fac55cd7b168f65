// Protocol buffers' wire format, for the few fields of XLA's messages that the C API passes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kermes::protobuf {

// A field's bytes, or none if it is absent. Both throw InvalidArgument for a malformed message.
std::string_view field(std::string_view message, int number);
// Also reads the first integer of a packed list.
std::optional<int64_t> integer_field(std::string_view message, int number);

// One encoded field. A message is its fields' concatenation, and a list repeats a field.
std::string encode(int number, int64_t value);
std::string encode(int number, std::string_view bytes);

}  // namespace kermes::protobuf
