// The primitives of MLIR bytecode. Every read is checked, and throws InvalidArgument.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

namespace kermes::import::bytecode {

class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(std::string_view file) : file_(file.data()), rest_(file) {}

  struct Flagged {
    uint64_t value;
    bool flag;
  };

  bool done() const { return rest_.empty(); }
  uint8_t byte() { return bytes(1)[0]; }
  std::string_view bytes(uint64_t size);
  std::string_view terminated_string();
  uint64_t varint();
  int64_t signed_varint();
  Flagged flagged_varint();

  // The length of a list. Each entry takes a byte or more, which bounds what it may allocate.
  uint64_t count();

  Cursor take(uint64_t size);  // Splits off the next `size` bytes.
  std::pair<int, Cursor> section();

  // Looks up an index that was read here.
  template <typename Table>
  auto& entry(Table& table, uint64_t index) const {
    require(index < std::size(table), "an index is outside its table");
    return table[index];
  }

  void require(bool holds, const char* fault) const;

 private:
  int64_t offset() const { return rest_.data() - file_; }

  const char* file_ = nullptr;
  std::string_view rest_;
};

}  // namespace kermes::import::bytecode
