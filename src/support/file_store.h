// A folder of small files that many processes share, and that forgets the least recently used.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kermes {

// Nothing here throws, and all is safe from any thread: what cannot be written is absent later.
// A reader sees a whole file or none, unless the machine crashed, so contents need a checksum.
class FileStore {
 public:
  // Uses a folder under `root` that is this user's alone. With an empty root, it stores nothing.
  FileStore(const std::string& root, int64_t capacity_bytes);
  FileStore(const FileStore&) = delete;
  FileStore& operator=(const FileStore&) = delete;
  ~FileStore();

  explicit operator bool() const { return folder_ >= 0; }

  std::optional<std::string> read(const std::string& name) const;
  void write(const std::string& name, std::string_view contents) const;

 private:
  bool make_room(int64_t blocks) const;
  int64_t remove_oldest(int64_t blocks_to_keep) const;

  std::string path_;
  int folder_ = -1;
  int64_t capacity_blocks_;
};

}  // namespace kermes
