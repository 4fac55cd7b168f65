#include "runtime/hsa/copier.h"

#include "kernel/builder.h"

namespace kermes::runtime::hsa {
namespace {

constexpr int64_t kLongestCopy = 1 << 28;  // In elements, for one launch.

// A thread copies one element. It checks no bound: the launch cuts the last workgroup short.
kernel::Kernel copy_kernel(ir::ElementType element) {
  constexpr int kThreads = 256;
  kernel::Builder builder(cat("copy_", element), ir::ElementType::I32);
  kernel::ArrayRef to = builder.argument("to", element, kLongestCopy);
  kernel::ArrayRef from = builder.argument("from", element, kLongestCopy);
  ir::Index group = builder.group_id(kLongestCopy / kThreads);
  ir::Index offset = group * kThreads + builder.thread_id(kThreads);
  builder.store(to, offset, builder.load(from, offset));
  return builder.finish();
}

Piece whole(const LoadedKernel& kernel) {
  const auto& code = static_cast<const CodeObject&>(kernel);
  return {code.packet(), code.argument_bytes()};
}

}  // namespace

std::vector<Piece> Copier::pieces(int64_t bytes, bool is_word_aligned) {
  bool words = is_word_aligned && bytes % 4 == 0;
  ir::ElementType element = words ? ir::ElementType::U32 : ir::ElementType::U8;
  KernelPtr& kernel = words ? of_words_ : of_bytes_;
  if (!kernel) kernel = backend_.load(backend_.target().generate(copy_kernel(element)));

  std::vector<Piece> pieces;
  int64_t size = ir::byte_size(element);
  for (Piece piece = whole(*kernel); piece.offset < bytes; piece.offset += kLongestCopy * size) {
    piece.packet.grid_size_x = std::min(kLongestCopy, (bytes - piece.offset) / size);
    pieces.push_back(piece);
  }
  return pieces;
}

// A plan's buffer that is a whole number of words also starts at one.
std::vector<Piece> Copier::pieces(const Command& command) {
  if (command.kernel) return {whole(*command.kernel)};
  return pieces(command.bytes, /*is_word_aligned=*/true);
}

}  // namespace kermes::runtime::hsa
