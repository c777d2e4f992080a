#include "library/permanent_modules.h"

#include <new>
#include <span>

namespace unspool::library {

void Module::measure() {
  code = {};
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    const Elf64_Phdr load = image.segment(i);
    if (load.p_type != PT_LOAD || (load.p_flags & PF_X) == 0) continue;
    if (code.end == 0) code.start = load.p_vaddr + image.bias();
    code.end = load.p_vaddr + load.p_filesz + image.bias();
  }
  program_entry = image.is_program() ? image.entry() : 0;
}

void Module::find_tables() { new (&eh_frame) FrameTable(find_eh_frame(image)); }

const Module* PermanentModules::find(uint64_t address) const {
  const unsigned count = count_.load(std::memory_order_relaxed);
  for (unsigned i = 0; i < count; ++i) {
    if (ready_[i].load(std::memory_order_acquire) && modules_[i].code.contains(address)) return &modules_[i];
  }
  return nullptr;
}

const Module* PermanentModules::add(const Module& measured) {
  unsigned slot = count_.load(std::memory_order_relaxed);
  do {
    if (slot == capacity) return nullptr;
  } while (!count_.compare_exchange_weak(slot, slot + 1, std::memory_order_relaxed));
  Module& module = modules_[slot];
  module = measured;
  module.find_tables();
  if (!module.eh_frame.is_indexed()) build_index(module.eh_frame);
  ready_[slot].store(true, std::memory_order_release);
  return &module;
}

// Nobody waits for the index: a table without one is searched by a pass.
void PermanentModules::build_index(FrameTable& table) {
  if (index_in_use_.exchange(1, std::memory_order_acquire) != 0) return;
  index_size_ += static_cast<unsigned>(table.build_index({index_ + index_size_, index_capacity - index_size_}));
  index_in_use_.store(0, std::memory_order_release);
}

}  // namespace unspool::library
