#include "support/protobuf.h"

#include <algorithm>
#include <cstring>

#include "support/error.h"

namespace kermes::protobuf {
namespace {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

[[noreturn]] void malformed() {
  invalid_argument("Got bytes that are not a serialised protocol buffer");
}

std::string_view take(std::string_view& bytes, uint64_t count) {
  if (count > bytes.size()) malformed();
  std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

uint64_t take_varint(std::string_view& bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    auto byte = static_cast<uint8_t>(take(bytes, 1)[0]);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  malformed();
}

std::string_view take_payload(std::string_view& bytes, uint64_t wire_type) {
  switch (wire_type) {
    case kVarint: {
      std::string_view rest = bytes;
      take_varint(rest);
      return take(bytes, bytes.size() - rest.size());
    }
    case kFixed64:
      return take(bytes, 8);
    case kDelimited:
      return take(bytes, take_varint(bytes));
    case kFixed32:
      return take(bytes, 4);
    default:
      malformed();
  }
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes += static_cast<char>(value);
}

}  // namespace

Message::Message(std::string_view bytes) {
  while (!bytes.empty()) {
    uint64_t tag = take_varint(bytes);
    fields_.emplace_back(tag >> 3, take_payload(bytes, tag & 7));
  }
}

bool Message::has(int number) const {
  return std::ranges::any_of(fields_, [&](const auto& field) { return field.first == number; });
}

std::string_view Message::bytes(int number) const {
  std::string_view last;
  for (const auto& [found, payload] : fields_) {
    if (found == number) last = payload;
  }
  return last;
}

int64_t Message::integer(int number) const {
  std::string_view payload = bytes(number);
  return payload.empty() ? 0 : take_varint(payload);
}

float Message::real(int number) const {
  float value = 0;
  std::string_view payload = bytes(number);
  if (!payload.empty()) std::memcpy(&value, take(payload, sizeof(value)).data(), sizeof(value));
  return value;
}

std::vector<std::string_view> Message::strings(int number) const {
  std::vector<std::string_view> items;
  for (const auto& [found, payload] : fields_) {
    if (found == number) items.push_back(payload);
  }
  return items;
}

std::vector<int64_t> Message::integers(int number) const {
  std::vector<int64_t> items;
  for (std::string_view payload : strings(number)) {
    while (!payload.empty()) items.push_back(take_varint(payload));
  }
  return items;
}

std::string Message::concatenated(int number) const {
  std::string all;
  for (std::string_view payload : strings(number)) all += payload;
  return all;
}

std::string_view field(std::string_view message, int number) {
  return Message(message).bytes(number);
}

std::optional<int64_t> integer_field(std::string_view message, int number) {
  std::string_view payload = field(message, number);
  if (payload.empty()) return std::nullopt;
  return take_varint(payload);
}

std::string encode(int number, int64_t value) {
  return varint(number << 3 | kVarint) + varint(value);
}

std::string encode(int number, std::string_view bytes) {
  return cat(varint(number << 3 | kDelimited), varint(bytes.size()), bytes);
}

}  // namespace kermes::protobuf
