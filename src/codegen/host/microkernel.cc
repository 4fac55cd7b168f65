#include "codegen/host/microkernel.h"

#include <llvm/IR/InlineAsm.h>

#include "support/text.h"

namespace kermes::codegen::host {
namespace {

// The first three are changed, so each is an output too.
constexpr std::string_view kLeft = "$0", kRight = "$1", kTrips = "$2", kSums = "$6", kAdds = "$7";
constexpr std::string_view kConstraints = "=&r,=&r,=&r,0,1,2,r,r,~{memory},~{flags}";

constexpr int64_t kLineBytes = 64, kLinesAhead = 12;

// The sums take the first vector registers, row by row. Then come a row of the right, a factor
// from the left, and a product.
class Assembly {
 public:
  explicit Assembly(const kernel::Microkernel& tile)
      : t_(tile), x_(*tile.instruction), word_(byte_size(x_.sum)), sums_(tile.rows * tile.vectors) {
    for (int i = 0; i < sums_; ++i) {
      if (t_.prefetches_sums) line("prefetcht0", {stored(i)});
      line("vxorps", {vector(i), vector(i), vector(i)});
    }
    skip_unless(kTrips, [&] { loop(); });
    skip_unless(kAdds, [&] {
      for (int i = 0; i < sums_; ++i) line(addition(), {stored(i), vector(i), vector(i)});
    });
    for (int i = 0; i < sums_; ++i) line("vmovups", {vector(i), stored(i)});
  }

  const std::string& text() const { return text_; }

  std::string constraints() const {
    std::string all(kConstraints);
    for (int i = 0; i < sums_ + t_.vectors + (x_.accumulates ? 1 : 2); ++i)
      all += cat(",~{", vector(i).substr(1), '}');
    return all;
  }

 private:
  void loop() {
    std::string top = new_label();
    text_ += cat(".p2align 5\n", top, ":\n");
    for (int k = 0; k < t_.unroll; ++k) step(k);
    // Vectors as wide as a cache line outrun the processor's own prefetching from L2.
    for (int i = 0; x_.vector_bytes == kLineBytes && i < t_.unroll * t_.vectors; ++i)
      line("prefetcht0", {at(kRight, (kLinesAhead + i) * kLineBytes)});
    line("addq", {cat("$$", t_.unroll * t_.depth_step * word_), std::string(kLeft)});
    line("addq", {cat("$$", t_.unroll * t_.vectors * x_.vector_bytes), std::string(kRight)});
    text_ += cat("decq ", kTrips, "\njnz ", top, '\n');
  }

  void step(int k) {
    std::string factor = vector(sums_ + t_.vectors), product = vector(sums_ + t_.vectors + 1);
    for (int v = 0; v < t_.vectors; ++v)
      line("vmovups", {at(kRight, (k * t_.vectors + v) * x_.vector_bytes), vector(sums_ + v)});
    for (int row = 0; row < t_.rows; ++row) {
      line(word_ == 8 ? "vbroadcastsd" : "vbroadcastss",
           {at(kLeft, (row * t_.row_step + k * t_.depth_step) * word_), factor});
      for (int v = 0; v < t_.vectors; ++v) {
        std::string sum = vector(row * t_.vectors + v);
        line(x_.mnemonic, {vector(sums_ + v), factor, x_.accumulates ? sum : product});
        if (!x_.accumulates) line(addition(), {product, sum, sum});
      }
    }
  }

  void skip_unless(std::string_view operand, llvm::function_ref<void()> body) {
    std::string after = new_label();
    text_ += cat("testq ", operand, ", ", operand, "\njle ", after, '\n');
    body();
    text_ += after + ":\n";
  }

  std::string new_label() { return cat(".Ltile${:uid}_", labels_++); }
  std::string_view addition() const {
    return is_integer(x_.sum) ? "vpaddd" : word_ == 8 ? "vaddpd" : "vaddps";
  }
  std::string vector(int number) const {
    return (x_.vector_bytes == 64 ? "%zmm" : "%ymm") + std::to_string(number);
  }
  static std::string at(std::string_view base, int64_t bytes) { return cat(bytes, '(', base, ')'); }
  std::string stored(int sum) const {
    return at(kSums, sum / t_.vectors * t_.pitch * word_ + sum % t_.vectors * x_.vector_bytes);
  }
  void line(std::string_view mnemonic, const std::vector<std::string>& operands) {
    text_ += cat(mnemonic, ' ', join(operands), '\n');
  }

  const kernel::Microkernel& t_;
  const kernel::LaneProduct& x_;
  int word_, sums_, labels_ = 0;
  std::string text_;
};

}  // namespace

void emit_microkernel(LlvmBuilder& b, const kernel::Microkernel& tile, LlvmValues operands) {
  llvm::Type* word = b.getInt64Ty();
  llvm::SmallVector<llvm::Value*> words;
  for (llvm::Value* operand : operands) words.push_back(b.CreateZExt(operand, word));
  auto* type = llvm::FunctionType::get(llvm::StructType::get(word, word, word),
                                       std::vector(words.size(), word), false);
  Assembly assembly(tile);
  b.CreateCall(
       llvm::InlineAsm::get(type, assembly.text(), assembly.constraints(), /*hasSideEffects=*/true),
       words)
      ->setDoesNotThrow();
}

}  // namespace kermes::codegen::host
