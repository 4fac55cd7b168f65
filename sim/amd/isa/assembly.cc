#include "isa/assembly.h"

#include <algorithm>
#include <charconv>

#include "isa/half.h"
#include "isa/registers.h"
#include "isa/stop.h"

namespace kermes::sim::isa {
namespace {

bool strip(std::string_view& text, std::string_view prefix, std::string_view suffix = "") {
  if (!text.starts_with(prefix) || !text.substr(prefix.size()).ends_with(suffix)) return false;
  text = text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
  return true;
}

std::optional<int64_t> parse_integer(std::string_view text) {
  const bool negative = strip(text, "-");
  const int base = strip(text, "0x") ? 16 : 10;
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return negative ? -value : value;
}

bool parse_number(std::string_view text, Operand& operand) {
  strip(text, "lit(", ")");  // marks a literal that could have been an inline constant
  if (const auto integer = parse_integer(text)) {
    operand.kind = text.starts_with("0x") ? Operand::kLiteral : Operand::kInteger;
    operand.integer = *integer;
    return true;
  }
  if (text.find('.') == std::string_view::npos) return false;
  operand.kind = Operand::kReal;
  return std::from_chars(text.begin(), text.end(), operand.real).ptr == text.end();
}

bool parse_named(std::string_view text, Operand& operand) {
  static constexpr struct {
    std::string_view name;
    uint32_t index;
  } kPairs[] = {{"vcc", kVcc}, {"exec", kExec}, {"flat_scratch", kFlatScratch},
                {"m0", kM0},   {"null", kNull}, {"src_scc", kScc}};
  if (text == "src_shared_base" || text == "src_private_base") {
    operand.kind = Operand::kInteger;
    operand.integer = text == "src_shared_base" ? kLdsAperture : kScratchAperture;
    return true;
  }
  const bool high = strip(text, "", "_hi");
  const bool single = high || strip(text, "", "_lo") || text == "m0";
  for (const auto& pair : kPairs) {
    if (text != pair.name) continue;
    operand.kind = Operand::kSgpr;
    operand.index = pair.index + high;
    operand.count = single ? 1 : 2;
    return true;
  }
  operand.kind = Operand::kOff;
  return text == "off";
}

bool parse_register(std::string_view text, Operand& operand) {
  static constexpr struct {
    std::string_view prefix;
    Operand::Kind kind;
    uint32_t first;
  } kFiles[] = {{"v", Operand::kVgpr, 0},
                {"a", Operand::kVgpr, kFirstAgpr},
                {"s", Operand::kSgpr, 0},
                {"ttmp", Operand::kSgpr, kTtmp}};
  if (strip(text, "", ".l")) operand.part = Part::Low;
  if (strip(text, "", ".h")) operand.part = Part::High;
  for (const auto& file : kFiles) {
    if (!strip(text, file.prefix)) continue;
    const size_t colon = strip(text, "[", "]") ? text.find(':') : std::string_view::npos;
    const auto first = parse_integer(text.substr(0, colon));
    const auto last = parse_integer(text.substr(colon + 1));
    if (!first || !last) return false;
    operand.kind = file.kind;
    operand.index = file.first + *first;
    operand.count = *last - *first + 1;
    return true;
  }
  return false;
}

std::optional<Operand> parse_operand(std::string_view text) {
  Operand operand;
  if (parse_number(text, operand)) return operand;
  operand.negate = strip(text, "-") || strip(text, "neg(", ")");
  operand.absolute = strip(text, "|", "|");
  operand.sign_extend = strip(text, "sext(", ")");
  if (parse_number(text, operand) || parse_register(text, operand) || parse_named(text, operand)) {
    return operand;
  }
  return std::nullopt;
}

Modifier parse_modifier(std::string_view text) {
  const size_t end = std::min(text.find_first_of(":("), text.size());
  std::string_view value = text.substr(end);
  if (!strip(value, ":[", "]") && !strip(value, "(", ")")) strip(value, ":");
  return {std::string(text.substr(0, end)), std::string(value)};
}

}  // namespace

bool Operand::is_constant() const { return kind == kSgpr ? index == kNull : kind != kVgpr; }

uint64_t Operand::constant(Format format) const {
  if (kind == kReal) {
    if (is_64_bit(format)) return std::bit_cast<uint64_t>(real);
    if (format == Format::F16 || format == Format::F16Pair) return Half(real).bits;
    return std::bit_cast<uint32_t>(static_cast<float>(real));
  }
  if (kind == kLiteral && integer >> 32 == 0) {
    if (format == Format::F64) return integer << 32;
    if (format == Format::I64) return static_cast<int32_t>(integer);
  }
  return integer;
}

const Operand& Assembly::operand(size_t position) const {
  if (position >= operands.size()) unsupported("these operands");
  return operands[position];
}

std::optional<std::string_view> Assembly::modifier(std::string_view key) const {
  for (const Modifier& modifier : modifiers) {
    if (modifier.name == key) return modifier.value;
  }
  return std::nullopt;
}

int64_t Assembly::number(std::string_view key, int64_t otherwise) const {
  return parse_integer(modifier(key).value_or("")).value_or(otherwise);
}

std::vector<int64_t> Assembly::list(std::string_view key) const {
  std::vector<int64_t> items;
  for (std::string_view item : split(modifier(key).value_or(""), ", ")) {
    items.push_back(parse_integer(item).value_or(0));
  }
  return items;
}

uint32_t Assembly::bits(std::string_view key, uint32_t otherwise) const {
  const std::vector<int64_t> items = list(key);
  uint32_t result = 0;
  for (size_t i = 0; i < items.size(); ++i) result |= items[i] << i;
  return items.empty() ? otherwise : result;
}

bool Assembly::has_word(std::string_view word) const {
  return std::ranges::count(split(name, "_"), word) > 0;
}

Assembly parse_assembly(std::string_view text) {
  Assembly assembly;
  if (const size_t join = text.find("::"); join != std::string_view::npos) {
    assembly.dual.push_back(parse_assembly(text.substr(join + 2)));
    text = text.substr(0, join);
  }
  for (std::string_view token : split(text, " \t,")) {
    if (assembly.name.empty()) {
      for (const char* suffix : {"_dpp", "_sdwa", "_e32", "_e64"}) {
        assembly.vop1_or_vop2 |= strip(token, "", suffix);
      }
      assembly.name = strip(token, "v_dual_") ? "v_" : "";
      assembly.name += token;
    } else if (const auto operand = parse_operand(token)) {
      assembly.operands.push_back(*operand);
    } else {
      assembly.modifiers.push_back(parse_modifier(token));
    }
  }
  return assembly;
}

bool is_one_of(std::string_view name, std::string_view names) {
  for (size_t at = names.find(name); at != std::string_view::npos; at = names.find(name, at + 1)) {
    const size_t end = at + name.size();
    if ((at == 0 || names[at - 1] == ' ') && (end == names.size() || names[end] == ' '))
      return true;
  }
  return false;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  size_t start = 0;
  int depth = 0;
  for (size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || (depth == 0 && separators.find(text[i]) != std::string_view::npos)) {
      if (i > start) pieces.push_back(text.substr(start, i - start));
      start = i + 1;
    } else {
      depth += (text[i] == '[' || text[i] == '(') - (text[i] == ']' || text[i] == ')');
    }
  }
  return pieces;
}

}  // namespace kermes::sim::isa
