#include "library/registered_tables.h"

#include <algorithm>
#include <cerrno>

#include "library/code_caches.h"
#include "library/loader.h"
#include "library/range_map.h"
#include "library/system.h"

namespace unspool::library {
namespace {

// An entry for each FDE, because the code of two tables may be interleaved.
constinit RangeMap functions;

// The bytes from an FDE's CIE to its own end, as the data of an entry.
struct FdeLocation {
  uint64_t cie = 0;
  uint32_t offset = 0;
  uint32_t size = 0;

  using Data = decltype(RangeMap::Entry::data);
  Data pack() const { return {cie, uint64_t{offset} << 32 | size}; }
  static FdeLocation unpack(const Data& data) {
    return {data[0], static_cast<uint32_t>(data[1] >> 32), static_cast<uint32_t>(data[1])};
  }

  FrameSection section() const { return {memory_at(cie, size)}; }
};

// A table comes with no size, and may be damaged, so each page is probed before it is read.
class TableReader {
 public:
  explicit TableReader(uint64_t table) : next_(table), readable_{page_of(table), page_of(table)} {}

  // The next FDE that covers any code. At the end of the table, is_damaged() says why.
  bool next(RangeMap::Entry& entry) {
    constexpr uint32_t longest = 1 << 30;
    for (uint32_t length = 0; read(next_, length);) {
      is_damaged_ = length != 0;
      const uint64_t start = next_;
      uint32_t to_cie = 0;
      if (length < 4 || length > longest || !read(start + 4, to_cie) || to_cie > longest) return false;
      next_ += 4 + length;
      if (to_cie == 0) continue;
      const FdeLocation location = {start + 4 - to_cie, to_cie - 4, to_cie + length};
      Fde fde;
      if (to_cie < 4 || !probe(location.cie, next_) ||
          location.section().parse_fde(location.offset, fde) != TableError::none || fde.end >> 62 != 0) {
        return false;
      }
      entry = {fde.start, fde.end, location.pack()};
      if (fde.start != 0 && fde.start != fde.end) return true;
    }
    is_damaged_ = true;
    return false;
  }

  bool is_damaged() const { return is_damaged_; }

 private:
  bool read(uint64_t address, uint32_t& value) {
    return probe(address, address + sizeof value) && memory_at(address, sizeof value).read(address, value);
  }

  bool probe(uint64_t start, uint64_t end) {
    while (start < readable_.start && is_readable(readable_.start - page_size)) readable_.start -= page_size;
    while (end > readable_.end && is_readable(readable_.end)) readable_.end += page_size;
    return readable_.start <= start && start < end && end <= readable_.end;
  }

  uint64_t next_;
  LoadedRange readable_;
  bool is_damaged_ = false;
};

// Calls `change` with each function's entry until it returns false, then forgets the rules of all their code.
template <class Change>
bool change_functions(uint64_t table, Change change) {
  LoadedRange code = {UINT64_MAX, 0};
  TableReader reader(table);
  bool is_done = true;
  for (RangeMap::Entry entry; is_done && reader.next(entry);) {
    is_done = change(entry);
    code = {std::min(code.start, entry.start), std::max(code.end, entry.end)};
  }
  if (code.end != 0) code_caches.erase(code.start, code.end);
  return is_done;
}

[[gnu::noinline]] bool is_sound(uint64_t table) {
  TableReader reader(table);
  for (RangeMap::Entry entry; reader.next(entry);) {
  }
  return !reader.is_damaged();
}

}  // namespace

int register_table(uint64_t table) {
  if (!is_sound(table)) return EINVAL;
  const bool is_added = change_functions(table, [](const RangeMap::Entry& entry) {
    RangeMap::Entry old;
    if (RangeMap::Slot* slot = functions.find_by_start(entry.start, old)) slot->release();
    return functions.insert(entry);
  });
  if (is_added) return 0;
  unregister_table(table);
  return ENOMEM;
}

void unregister_table(uint64_t table) {
  change_functions(table, [](const RangeMap::Entry& entry) {
    RangeMap::Entry found;
    RangeMap::Slot* slot = functions.find_by_start(entry.start, found);
    if (slot != nullptr && found.data[0] == entry.data[0] && found.data[1] == entry.data[1]) slot->release();
    return true;
  });
}

bool is_registered_code(uint64_t address) {
  RangeMap::Entry entry;
  return functions.find(address, entry) != nullptr;
}

TableError find_registered_fde(uint64_t address, FrameSection& section, Fde& fde) {
  RangeMap::Entry entry;
  if (functions.find(address, entry) == nullptr) return TableError::not_covered;
  const FdeLocation location = FdeLocation::unpack(entry.data);
  section = location.section();
  const TableError error = section.parse_fde(location.offset, fde);
  return error == TableError::none && !fde.covers(address) ? TableError::bad_pointer : error;
}

}  // namespace unspool::library
