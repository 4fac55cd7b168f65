#include "commands/npy.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "support/arithmetic.h"
#include "support/error.h"

namespace kermes::commands {
namespace {

using ir::ElementType;

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kHeaderAlignment = 64;

// NumPy's name for a type, without its byte order.
std::string code_of(ElementType type) {
  char kind = 'V';
  if (type == ElementType::Bool) {
    kind = 'b';
  } else if (ir::is_complex(type)) {
    kind = 'c';
  } else if (!ir::is_narrow(type) && type != ElementType::BF16) {
    kind = ir::is_float(type) ? 'f' : ir::is_signed(type) ? 'i' : 'u';
  }
  return cat(kind, ir::byte_size(type));
}

std::string name_of(std::string_view code) {
  for (int i = 0; i <= static_cast<int>(ElementType::C128); ++i) {
    if (code[0] != 'V' && code == code_of(ElementType(i))) return to_string(ElementType(i));
  }
  return cat('\'', code, '\'');
}

struct Header {
  std::string_view code;
  bool is_big_endian = false, is_fortran = false;
  ir::Dims dims;
  std::string_view data;
};

class HeaderReader {
 public:
  explicit HeaderReader(std::string_view file) : file_(file) {}

  Header read(std::string_view contents) {
    constexpr size_t kLengthAt = kMagic.size() + 2;
    if (!contents.starts_with(kMagic)) invalid_argument(file_, " is not a .npy file");
    require(contents.size() >= kLengthAt + sizeof(uint32_t));
    int version = static_cast<uint8_t>(contents[kMagic.size()]);
    if (version < 1 || version > 3)
      invalid_argument(file_, ": .npy version ", version, " is unknown");
    size_t length = 0, length_bytes = version == 1 ? 2 : 4;
    std::memcpy(&length, &contents[kLengthAt], length_bytes);
    contents.remove_prefix(kLengthAt + length_bytes);
    require(length <= contents.size());
    dictionary_ = contents.substr(0, length);

    std::string_view type = value("descr");
    if (type[0] == '[') invalid_argument(file_, " holds a structured array");
    type = type.substr(1, type.find(type[0], 1) - 1);
    require(type.size() >= 2 && type.size() <= 16);
    return {type.substr(1), type[0] == '>', value("fortran_order").starts_with("True"), shape(),
            contents.substr(length)};
  }

 private:
  void require(bool holds) const {
    if (!holds) invalid_argument(file_, ": its .npy header is cut short or damaged");
  }

  // From where the value of `key` starts, to the end of the header.
  std::string_view value(std::string_view key) const {
    size_t at = dictionary_.find_first_not_of(": ", dictionary_.find(':', dictionary_.find(key)));
    require(at != std::string_view::npos);
    return dictionary_.substr(at);
  }

  ir::Dims shape() const {
    ir::Dims dims;
    std::string_view rest = value("shape");
    require(rest[0] == '(');
    while (true) {
      rest.remove_prefix(std::min(rest.find_first_not_of("(, L"), rest.size()));
      if (rest.starts_with(')')) return dims;
      auto [end, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), dims.emplace_back());
      require(error == std::errc());
      rest.remove_prefix(end - rest.data());
    }
  }

  std::string_view file_, dictionary_;
};

std::string from_fortran_order(std::string_view data, const ir::Type& type) {
  int64_t size = type.size(), width = ir::byte_size(type.element);
  std::string bytes(data.size(), '\0');
  for (int64_t from = 0; from < size; ++from) {
    int64_t to = 0;
    for (int64_t rest = from; int64_t extent : type.dims) {
      to = to * extent + rest % extent;
      rest /= extent;
    }
    std::memcpy(&bytes[to * width], &data[from * width], width);
  }
  return bytes;
}

}  // namespace

Array read_npy(std::string_view file, std::string_view contents, const ir::Type& type) {
  Header header = HeaderReader(file).read(contents);
  bool is_type = header.code == code_of(type.element) ||
                 (type.element == ElementType::F8E5M2 && header.code == "f1");
  if (!is_type || header.dims != type.dims) {
    invalid_argument(file, " holds ", name_of(header.code), header.dims, ", but its parameter is ",
                     type);
  }
  if (std::ssize(header.data) != type.bytes()) {
    invalid_argument(file, " has ", header.data.size(), " bytes of data, but ", type, " needs ",
                     type.bytes());
  }

  std::string bytes =
      header.is_fortran ? from_fortran_order(header.data, type) : std::string(header.data);
  if (header.is_big_endian) {
    int width = ir::byte_size(ir::real_type(type.element));
    for (auto at = bytes.begin(); at != bytes.end(); at += width) std::reverse(at, at + width);
  }
  if (type.element == ElementType::Bool) {
    for (char& byte : bytes) byte = static_cast<char>(byte != 0);
  } else if (ir::is_narrow(type.element)) {
    for (char& byte : bytes)
      byte = static_cast<char>(byte & ((1 << ir::bit_width(type.element)) - 1));
  }
  return {type, std::move(bytes)};
}

std::string write_npy(const Array& array) {
  const ir::Type& type = array.type;
  std::string header = cat("{'descr': '", ir::byte_size(type.element) == 1 ? '|' : '<',
                           code_of(type.element), "', 'fortran_order': False, 'shape': (",
                           join(type.dims), type.rank() == 1 ? "," : "", ")}");
  constexpr int64_t kPrefix = kMagic.size() + 4;
  int64_t length = round_up(kPrefix + std::ssize(header) + 1, kHeaderAlignment) - kPrefix;
  header.resize(length - 1, ' ');
  return cat(kMagic, '\1', '\0', char(length % 256), char(length / 256), header, '\n', array.bytes);
}

}  // namespace kermes::commands
