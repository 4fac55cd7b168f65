#include "compiler/dump_folder.h"

#include <unistd.h>

#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "support/error.h"

namespace kermes::compiler {
namespace {

void check(std::error_code error, const std::string& path) {
  if (!error) return;
  fail(ErrorCode::FailedPrecondition, "dump_dir: cannot write ", path, ": ", error.message());
}

void make_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  check(error, path);
}

void write_file(const std::string& path, std::string_view contents) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  bool written = file && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  if (file && std::fclose(file) != 0) written = false;
  if (!written) check({errno, std::generic_category()}, path);
}

std::string padded(int number, size_t digits) {
  std::string text = to_string(number);
  return std::string(digits - std::min(digits, text.size()), '0') + text;
}

}  // namespace

DumpFolder::DumpFolder(const std::string& root) {
  static std::atomic<int> programs = 0;
  if (root.empty()) return;
  path_ = cat(root, '/', getpid(), '-', padded(programs++, 4));
  make_folder(path_);
}

void DumpFolder::add_name(std::string_view name) {
  std::string named = cat(path_, '-');
  for (unsigned char c : name.substr(0, 100)) named += std::isalnum(c) ? static_cast<char>(c) : '_';
  // An earlier process with our id may have left that name, and then the number alone will do.
  if (std::rename(path_.c_str(), named.c_str()) == 0) path_ = named;
}

void DumpFolder::write_stage(std::string_view file, std::string_view contents) {
  write_file(cat(path_, '/', padded(stages_++, 2), '-', file), contents);
}

void DumpFolder::write_kernel(std::string_view file, std::string_view contents) const {
  make_folder(cat(path_, "/kernels"));
  write_file(cat(path_, "/kernels/", file), contents);
}

}  // namespace kermes::compiler
