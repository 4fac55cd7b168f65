#include <algorithm>
#include <map>

#include "ptx/memory.h"
#include "ptx/program.h"

namespace ptx {
namespace {

using Text = std::string_view;
using Texts = std::vector<std::string>;

constexpr Word kUnwritten = 0xfff8'dead'ffc0'dead;  // NaN, and far from any address.

Texts split(Text text, Text separators) {
  Texts parts;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != Text::npos;) {
    at += parts.emplace_back(text.substr(at, text.find_first_of(separators, at) - at)).size();
  }
  return parts;
}

std::string without_comments(Text text) {
  std::string rest;
  for (const std::string& line : split(text, "\n")) rest += line.substr(0, line.find("//")) + ' ';
  std::ranges::replace(rest, '\t', ' ');
  return rest;
}

// At the commas that are outside braces.
Texts split_operands(Text text) {
  Texts operands(text.find_first_not_of(' ') != Text::npos);
  for (bool in_braces = false; char c : text) {
    if (c == '{' || c == '}') in_braces = c == '{';
    if (c == ',' && !in_braces) {
      operands.emplace_back();
    } else if (c != ' ') {
      operands.back() += c;
    }
  }
  return operands;
}

Kind kind_of(const Instruction& x) {
  static const std::map<Text, Kind> kinds = {{"ld", Kind::Load},     {"st", Kind::Store},
                                             {"atom", Kind::Atomic}, {"bra", Kind::Branch},
                                             {"ret", Kind::Return},  {"exit", Kind::Return},
                                             {"bar", Kind::Barrier}, {"mma", Kind::Multiply}};
  if (auto known = kinds.find(x.name[0]); known != kinds.end()) return known->second;
  if (x.name[0] == "shfl" && x.has("sync") && x.has("bfly")) return Kind::Shuffle;
  if (x.name[0] == "vote" && x.has("sync") && x.has("ballot")) return Kind::Ballot;
  if (x.name[0] == "cp" && x.has("wait_all")) return Kind::AwaitCopies;
  if (x.name[0] == "cp" && x.has("shared") && x.operands.size() == 3) return Kind::StartCopy;
  if (x.name[0] == "mov" && x.operands[0].size() > 1) return Kind::Unpack;
  if (x.name[0] == "mov" && x.operands[1].size() > 1) return Kind::Pack;
  return Kind::Compute;
}

Space space_of(const Instruction& x) {
  if (x.has("param")) return Space::Parameter;
  if (x.has("shared")) return Space::Shared;
  if (x.has("local")) return Space::Local;
  if (x.has("global")) return Space::Global;
  throw Unreadable("a generic address: " + x.text);
}

class Reader {
 public:
  explicit Reader(GlobalMemory& memory) : memory_(memory) {
    define("%tid.x", 0);
    define("%ctaid.x", 0);
  }

  Program read(Text source) {
    std::string text = without_comments(source);
    size_t entry = text.find(".entry"), body = text.find('{', entry);
    if (body == Text::npos) throw Unreadable("there is no entry");
    for (const std::string& statement : split(text.substr(0, entry), ";")) declare(statement);
    read_signature(split(text.substr(entry, body - entry), " (),"));
    for (const std::string& statement : split(text.substr(body), ";")) read_statement(statement);
    for (const auto& [at, label] : branches_) program_.code[at].distance = labels_.at(label) - at;
    return std::move(program_);
  }

 private:
  int define(const std::string& name, Word value) {
    auto [at, is_new] = registers_.try_emplace(name, program_.initial_registers.size());
    if (is_new) program_.initial_registers.push_back(value);
    return at->second;
  }

  void declare(const std::string& statement) {
    Texts words = split(statement, " []={},");
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (*word == ".version") program_.version = 10 * std::stoi(word[1]) + word[1].back() - '0';
      if (*word == ".target") program_.target = std::stoi(word[1].substr(3));
      if (*word == ".func") throw Unreadable("a function that was not inlined");
      // What follows is `.align N .b8 name[size] = {bytes}`.
      if (*word == ".shared") define(word[4], kSharedBase);
      if (*word == ".local") {
        define(word[4], 0);
        program_.local_bytes = std::stoul(word[5]);
      }
      if (*word == ".global") {
        std::vector<uint8_t> bytes(std::stoul(word[5]));
        std::transform(word + 6, words.end(), bytes.begin(), [](auto& n) { return std::stoi(n); });
        Word address = program_.globals.emplace_back(memory_.allocate(bytes.size()));
        memory_.write(address, bytes.data(), bytes.size());
        define(word[4], address);
      }
    }
  }

  void read_signature(const Texts& words) {
    program_.entry = words[1];
    for (auto word = words.begin() + 2; word != words.end(); ++word) {
      if (*word == ".param" && word[1] != ".u64") throw Unreadable("a parameter of " + word[1]);
      if (*word == ".reqntid") program_.required_threads = std::stoi(word[1]);
      if (std::isalpha(word->front())) define(*word, sizeof(Word) * program_.parameters++);
    }
  }

  // Scopes are ignored: those in the compiler's output hold only short-lived registers.
  void read_statement(Text text) {
    text.remove_prefix(std::min(text.find_first_not_of(" {}"), text.size()));
    if (text.empty()) return;
    std::string first(text.substr(0, text.find(' ')));
    if (first.ends_with(':')) {
      labels_[first.substr(0, first.size() - 1)] = static_cast<int>(program_.code.size());
      return read_statement(text.substr(first.size()));
    }
    if (first.starts_with('.')) return declare(std::string(text));

    Instruction x{.text = std::string(text)};
    if (first.starts_with('@')) {
      x.runs_if = first[1] != '!';
      x.guard = register_of(first.substr(x.runs_if ? 1 : 2));
      text.remove_prefix(text.find_first_not_of(' ', first.size()));
      first = text.substr(0, text.find(' '));
    }
    read_name(first, x);
    for (const std::string& operand : split_operands(text.substr(first.size()))) {
      if (x.name[0] == "bra") {
        branches_.emplace_back(program_.code.size(), operand);
      } else {
        read_operand(operand, x);
      }
    }
    x.kind = kind_of(x);
    if (x.kind == Kind::Compute) decode_arithmetic(x);
    if (x.kind == Kind::Load || x.kind == Kind::Store || x.kind == Kind::Atomic) {
      x.space = space_of(x);
    }
    program_.code.push_back(std::move(x));
  }

  static void read_name(Text name, Instruction& x) {
    x.name = split(name, ".");
    for (const std::string& part : x.name) {
      if (part == "pred") x.types.emplace_back('b', 1);
      if (part == "s16x2" || part == "u16x2") x.types.emplace_back('b', 32);
      if (Text("busf").find(part[0]) != Text::npos && part.size() > 1 &&
          part.find_first_not_of("0123456789", 1) == Text::npos) {
        x.types.emplace_back(part[0], std::stoi(part.substr(1)));
      }
    }
  }

  void read_operand(const std::string& text, Instruction& x) {
    Texts parts = split(text, "{},[]+");
    bool has_offset = text.starts_with('[') && parts.size() == 2;
    x.offsets.push_back(has_offset ? std::stoll(parts[1]) : 0);
    if (has_offset) parts.pop_back();
    std::vector<int>& registers = x.operands.emplace_back();
    for (const std::string& part : parts) registers.push_back(register_of(part));
  }

  int register_of(const std::string& text) {
    if (text.starts_with("0f") || text.starts_with("0d")) {
      return define(text, std::stoull(text.substr(2), nullptr, 16));
    }
    if (std::isdigit(text[0]) || text[0] == '-') return define(text, std::stoull(text, nullptr, 0));
    if (text.find_first_of(".|!") != Text::npos && !registers_.contains(text)) {
      throw Unreadable("an unknown operand: " + text);
    }
    return define(text, kUnwritten);
  }

  GlobalMemory& memory_;
  Program program_;
  std::map<std::string, int> registers_, labels_;
  std::vector<std::pair<size_t, std::string>> branches_;
};

}  // namespace

bool Instruction::has(std::string_view modifier) const {
  return std::ranges::find(name, modifier) != name.end();
}

Program read_program(std::string_view text, GlobalMemory& memory) {
  return Reader(memory).read(text);
}

}  // namespace ptx
