// All the files in sysfs that tell of the simulated cards.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "machine/machine.h"

namespace kermes::sim {

// Whether the path is one that the simulated machine answers for, be it with "no such file".
bool is_sysfs_path(std::string_view path);

// From each file's whole path to its text.
std::map<std::string, std::string> sysfs_files(const Machine& machine);

}  // namespace kermes::sim
