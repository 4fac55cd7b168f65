#include "import/hlo/locations.h"

#include "import/limits.h"
#include "support/text.h"

namespace kermes::import::hlo {
namespace {

using protobuf::Message;

// These tables count from 1.
std::string_view entry(const std::vector<std::string_view>& table, int64_t id) {
  return id >= 1 && id <= std::ssize(table) ? table[id - 1] : "";
}

std::string file_and_line(std::string_view file, int64_t line) {
  return file.empty() ? "" : cat(file.substr(0, kMaxPathSize), ':', line);
}

}  // namespace

Locations::Locations(const Message& stack_frame_index) {
  enum { kFileNames = 1, kFileLocations = 3, kStackFrames = 4 };
  files_ = stack_frame_index.strings(kFileNames);
  positions_ = stack_frame_index.strings(kFileLocations);
  frames_ = stack_frame_index.strings(kStackFrames);
}

std::string Locations::frame(int64_t id) const {
  enum { kFileLocationId = 1, kFileNameId = 1, kLine = 3 };
  Message position(entry(positions_, Message(entry(frames_, id)).integer(kFileLocationId)));
  return file_and_line(entry(files_, position.integer(kFileNameId)), position.integer(kLine));
}

ir::Location Locations::read(std::string_view op_metadata) {
  enum { kOpType = 1, kOpName = 2, kSourceFile = 3, kSourceLine = 4, kStackFrameId = 15 };
  auto [found, is_new] = known_.try_emplace(op_metadata);
  if (!is_new) return found->second;
  Message metadata(op_metadata);
  std::string text = file_and_line(metadata.bytes(kSourceFile), metadata.integer(kSourceLine));
  if (text.empty()) text = frame(metadata.integer(kStackFrameId));
  // TensorFlow, which alone gives a type, often names a file of its own. Its node says more.
  std::string_view node = metadata.bytes(kOpName).substr(0, kMaxPathSize);
  if (metadata.has(kOpType) && !node.empty()) {
    text = text.empty() ? cat(node) : cat(text, " (", node, ')');
  }
  if (!text.empty()) found->second = std::make_shared<const std::string>(std::move(text));
  return found->second;
}

}  // namespace kermes::import::hlo
