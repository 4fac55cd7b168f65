// What TensorFlow finds in tensorflow-plugins. A library there that offers a device cannot decline
// without failing `import tensorflow`. So this one has only entry points that cannot fail, and
// the adapter registers itself once it knows that it can.

#include "tensorflow/loader/loader.h"

#include <dlfcn.h>
#include <libgen.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

namespace {

void* load_adapter() {
  Dl_info self;
  char own_path[PATH_MAX] = "", path[2 * PATH_MAX] = "";
  if (dladdr(reinterpret_cast<void*>(load_adapter), &self) && realpath(self.dli_fname, own_path)) {
    std::snprintf(path, sizeof path, "%s/" KERMES_ADAPTER_FOLDER "/libkermes_tensorflow.so",
                  dirname(own_path));
  }
  return dlopen(path, RTLD_NOW);
}

}  // namespace

void* kermes::loader::from_adapter(const char* name) {
  void* adapter = load_adapter();
  return adapter ? dlsym(adapter, name) : nullptr;
}

extern "C" [[gnu::visibility("default")]] void TF_InitKernel() {
  void* start = kermes::loader::from_adapter("kermes_tensorflow_start");
  if (start) return reinterpret_cast<void (*)(void*)>(start)(load_adapter());
  std::fprintf(stderr, "kermes: TensorFlow runs without Kermes: %s. Reinstall Kermes\n", dlerror());
}
