#include "pjrt/concatenate.h"

#include "pjrt/buffer.h"

namespace kermes::pjrt {

void concatenate(ConcatenateArgs& args) {
  const PJRT_Buffer& first = *args.pieces[0].buffer;
  auto type = std::make_shared<const ir::Type>(first.type().element,
                                               ir::Dims(args.dims.begin(), args.dims.end()));
  std::vector<runtime::Piece> pieces;
  for (const auto& [buffer, offset, bytes] : args.pieces) {
    pieces.push_back({buffer->contents(), offset, bytes});
  }
  bool is_whole = pieces.size() == 1 && pieces[0].bytes == first.type().bytes();
  runtime::Buffer contents =
      is_whole ? pieces[0].buffer : first.memory().store().concatenate(pieces);
  KERMES_CHECK(contents.memory->bytes() == type->bytes());
  args.result = new PJRT_Buffer(first.memory(), std::move(type), std::move(contents));
}

}  // namespace kermes::pjrt
