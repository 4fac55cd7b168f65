#include "runtime/profile/profile.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>

#include "runtime/process/open_at_exit.h"

namespace kermes::runtime {
namespace {

struct OpenProfiles {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Profile>> by_folder;
  int opened = 0;
};

OpenProfiles& open_profiles() {
  static auto* profiles = new OpenProfiles;
  return *profiles;
}

void write_profile(Profile& profile) { profile.write(); }
using UnwrittenProfiles = OpenAtExit<Profile, write_profile>;

void write_file(const std::string& path, std::string_view contents) {
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  bool written = file && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  if (file && std::fclose(file) != 0) written = false;
  if (!written) fail(ErrorCode::FailedPrecondition, std::strerror(errno));
}

}  // namespace

std::shared_ptr<Profile> Profile::open(const std::string& folder) {
  // Absolute, as the process may have moved by the time that it ends.
  std::error_code error;
  std::filesystem::path place = std::filesystem::absolute(folder, error);
  if (!error) std::filesystem::create_directories(place, error);
  if (error) {
    fail(ErrorCode::FailedPrecondition, "profile_dir: cannot make ", folder, ": ", error.message());
  }

  OpenProfiles& profiles = open_profiles();
  std::lock_guard lock(profiles.mutex);
  std::weak_ptr<Profile>& open = profiles.by_folder[place];
  if (std::shared_ptr<Profile> profile = open.lock()) return profile;
  auto made = std::make_shared<Profile>(place / cat(getpid(), '-', profiles.opened++));
  open = made;
  return made;
}

Profile::Profile(std::string path) : path_(std::move(path)) { UnwrittenProfiles::add(*this); }

Profile::~Profile() {
  UnwrittenProfiles::remove(*this);
  write();
}

// A program's number is that of its row for copies, which those of its kernels follow.
int Profile::add_program(const std::string& name, const std::vector<plan::Fusion>& fusions,
                         const DeviceInfo& device) {
  std::lock_guard lock(mutex_);
  report_.devices[device.hardware_id] = device.kind;
  int program = static_cast<int>(report_.rows.size());
  report_.rows.push_back({.device = device.hardware_id, .program = name, .kernel = "copy"});
  for (const plan::Fusion& fusion : fusions) {
    std::vector<ir::Type> results = ir::types_of(fusion.body->results);
    report_.rows.push_back({.device = device.hardware_id,
                            .program = name,
                            .kernel = fusion.name,
                            .result = cat(results.at(0), results.size() > 1 ? ", ..." : ""),
                            .source = fusion.location ? *fusion.location : ""});
  }
  return program;
}

void Profile::record(int program, std::span<const plan::Step> steps,
                     std::span<const Interval> intervals) {
  std::chrono::duration<double> now = std::chrono::steady_clock::now() - opened_;
  double origin = now.count() - intervals.back().end;
  std::lock_guard lock(mutex_);
  for (size_t i = 0; i < intervals.size(); ++i) {
    const auto* launch = std::get_if<plan::Launch>(&steps[i % steps.size()].action);
    report_.add({.row = launch ? program + 1 + launch->fusion : program,
                 .start = origin + intervals[i].start,
                 .seconds = intervals[i].seconds()});
  }
}

void Profile::record(int program, const std::string& collective,
                     std::chrono::duration<double> took) {
  std::chrono::duration<double> start = std::chrono::steady_clock::now() - opened_ - took;
  std::lock_guard lock(mutex_);
  auto [row, is_new] = collective_rows_.try_emplace({program, collective}, report_.rows.size());
  if (is_new) {
    const ProfileReport::Row& copies = report_.rows[program];
    report_.rows.push_back(
        {.device = copies.device, .program = copies.program, .kernel = collective});
  }
  report_.add({.row = row->second, .start = start.count(), .seconds = took.count()});
}

void Profile::write() noexcept try {
  if (getpid() != owner_) return;
  std::lock_guard lock(mutex_);
  if (report_.launches.empty()) return;
  write_file(path_ + ".txt", report_.table());
  write_file(path_ + ".trace.json", report_.trace());
  log(LogLevel::Info, "wrote the profile ", path_, ".txt");
} catch (const std::exception& error) {
  log(LogLevel::Warning, "profile_dir: cannot write ", path_, ".*: ", error.what());
}

}  // namespace kermes::runtime
