// The folder under dump_dir that receives the stages of one compilation.
#pragma once

#include <string>
#include <string_view>

namespace kermes::compiler {

// Failing to write throws FailedPrecondition: whoever asked for a dump wants to know.
class DumpFolder {
 public:
  // Makes "<root>/<process id>-<number>". An empty root turns dumping off.
  explicit DumpFolder(const std::string& root);

  explicit operator bool() const { return !path_.empty(); }

  // Appends the program's name to the folder's, once that is known.
  void add_name(std::string_view name);
  // Numbered, so that a listing shows the stages in order.
  void write_stage(std::string_view file, std::string_view contents);
  // Into kernels/. May be called from many threads at once.
  void write_kernel(std::string_view file, std::string_view contents) const;

 private:
  std::string path_;
  int stages_ = 0;
};

}  // namespace kermes::compiler
