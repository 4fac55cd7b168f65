// An array in a memory. The handle outlives its contents, which go when it is deleted or donated.
// Safe to use from any thread.
#pragma once

#include <mutex>

#include "ir/type.h"
#include "pjrt/device.h"
#include "pjrt/layout.h"

struct PJRT_Buffer {
 public:
  using Contents = kermes::runtime::Buffer;

  PJRT_Buffer(kermes::pjrt::Memory& memory, std::shared_ptr<const kermes::ir::Type> type,
              Contents contents, kermes::pjrt::LayoutPtr layout = nullptr)
      : memory_(memory),
        type_(std::move(type)),
        layout_(std::move(layout)),
        contents_(std::move(contents)) {}

  kermes::pjrt::Memory& memory() const { return memory_; }
  PJRT_Device& device() const { return *memory_.device; }
  const kermes::ir::Type& type() const { return *type_; }
  const kermes::pjrt::LayoutPtr& layout() const { return layout_; }
  bool is_deleted() const;
  // For a caller who sees the bytes. Throws Unimplemented if the layout would mislead.
  Contents raw_contents() const;

  // These three throw InvalidArgument once the contents are gone.
  Contents contents() const;
  std::unique_ptr<PJRT_Buffer> copy_to(kermes::pjrt::Memory& memory) const;
  // While there is an external reference the memory stays as it is, whatever the buffer's fate.
  void add_external_reference();
  void drop_external_reference();

  bool release();  // Lets go of the contents. False if they were gone already.
  void restore(Contents contents);

 private:
  void require_contents() const;

  kermes::pjrt::Memory& memory_;
  std::shared_ptr<const kermes::ir::Type> type_;  // Shared, so that a run's results copy no shapes.
  kermes::pjrt::LayoutPtr layout_;
  mutable std::mutex mutex_;
  Contents contents_;
  std::vector<std::shared_ptr<kermes::runtime::Memory>> external_references_;
};
