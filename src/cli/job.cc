#include "cli/job.h"

#include <dlfcn.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "cli/installation.h"
#include "support/error.h"

namespace kermes::cli {
namespace {

struct Close {
  void operator()(FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<FILE, Close>;

[[noreturn]] void cannot(std::string_view verb, const std::string& path) {
  fail(ErrorCode::FailedPrecondition, "cannot ", verb, ' ', path, ": ", std::strerror(errno));
}

}  // namespace

void Job::require_success() const {
  if (!problems.empty()) throw std::runtime_error(join(problems, "\n"));
}

std::unique_ptr<commands::Commands> load_commands() {
  void* plugin = dlopen(plugin_path().c_str(), RTLD_LAZY);
  void* entry = plugin ? dlsym(plugin, "kermes_commands") : nullptr;
  if (!entry) fail(ErrorCode::FailedPrecondition, "the plugin does not load: ", dlerror());
  commands::Commands* library = reinterpret_cast<decltype(&kermes_commands)>(entry)();
  if (!library) throw std::bad_alloc();
  return std::unique_ptr<commands::Commands>(library);
}

std::unique_ptr<commands::Commands> load_commands_with_device() {
  std::unique_ptr<commands::Commands> library = load_commands();
  Job job;
  library->open_device(job);
  job.require_success();
  return library;
}

std::string read_file(const std::string& path) {
  OpenFile file(std::fopen(path.c_str(), "rb"));
  if (!file) cannot("read", path);
  std::string contents;
  char piece[1 << 16];
  while (size_t size = std::fread(piece, 1, sizeof(piece), file.get()))
    contents.append(piece, size);
  if (std::ferror(file.get())) cannot("read", path);
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  OpenFile opened(path == "-" ? nullptr : std::fopen(path.c_str(), "wb"));
  FILE* file = path == "-" ? stdout : opened.get();
  bool written = file && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  if (!written || std::fflush(file) != 0) cannot("write", path);
}

}  // namespace kermes::cli
