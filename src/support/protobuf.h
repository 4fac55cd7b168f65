// Protocol buffers' wire format, for XLA's messages. A protobuf runtime would clash with a
// client's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kermes::protobuf {

// A field's bytes, or none if it is absent. Both throw InvalidArgument for a malformed message.
std::string_view field(std::string_view message, int number);
// Also reads the first integer of a packed list.
std::optional<int64_t> integer_field(std::string_view message, int number);

// A message's fields, found in one pass. They point into its bytes, and one that is absent reads as
// zero or empty. Whatever is malformed throws InvalidArgument.
class Message {
 public:
  explicit Message(std::string_view bytes);

  bool has(int number) const;
  std::string_view bytes(int number) const;
  int64_t integer(int number) const;
  float real(int number) const;
  Message message(int number) const { return Message(bytes(number)); }

  // Lists. Those of numbers may be packed or not.
  std::vector<std::string_view> strings(int number) const;
  std::vector<int64_t> integers(int number) const;
  std::string concatenated(int number) const;  // The bytes of numbers that have a fixed width.

 private:
  std::vector<std::pair<uint64_t, std::string_view>> fields_;
};

// One encoded field. A message is its fields' concatenation, and a list repeats a field.
std::string encode(int number, int64_t value);
std::string encode(int number, std::string_view bytes);

}  // namespace kermes::protobuf
