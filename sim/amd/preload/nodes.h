// The device nodes and sysfs files that the simulated driver adds to the file system.
//
// Every process under `kermes sim` comes through here for each file that it opens, so nothing is
// set up until one of them asks for a path of the driver's. Thread-safe.
#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "machine/machine.h"

namespace kermes::sim {

const Machine& machine();

// Whether the path is the driver's to answer for, be it with "no such file".
bool is_driver_path(const char* path);

// These take such paths.
int open_node(const char* path);  // like open
std::optional<std::vector<std::string>> list_directory(const char* path);
int stat_node(const char* path, struct stat& status);  // like stat

// Empty if the descriptor is not the driver's; otherwise like ioctl.
std::optional<int> driver_ioctl(int fd, unsigned long request, void* argument);

// The card whose render node was opened as `fd`, or null.
const Card* card_of(int fd);

}  // namespace kermes::sim
