#include "binary/wanted_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <libdeflate.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "binary/elf32.h"
#include "support/clock.h"
#include "support/untrusted_path.h"

namespace unspool::binary {
namespace {

using Kind = Candidate::Kind;

// A time in the future comes from another machine's clock, and says nothing.
bool is_after_mapping(const timespec& time, const LiveMapping& mapping) {
  return mapping.mapped_ns != 0 && now_ns(CLOCK_REALTIME) - to_ns(time) < now_ns() - mapping.mapped_ns;
}

bool has_other_generation(const Descriptor& file, const LiveMapping& mapping) {
  long generation = 0;
  return mapping.generation != 0 && ioctl(file.get(), FS_IOC_GETVERSION, &generation) == 0 &&
         static_cast<uint32_t>(generation) != mapping.generation;
}

// For a mapping on overlayfs, many kernels report the inode of the file in its layer. stat() may add the layer's number
// in the top bits, and after a copy-up it keeps giving the inode of the lower file. In that last case the path in the
// process's own root has to do, provided that the file there is older than the mapping.
bool is_mapped_file(const Descriptor& file, const struct stat& status, Kind kind, const LiveMapping& mapping) {
  constexpr uint64_t below_layer_number = (uint64_t{1} << 48) - 1;
  const bool has_changed = is_after_mapping(status.st_ctim, mapping);
  if (status.st_ino != mapping.inode) {
    if (!is_on_file_system(file, {OVERLAYFS_SUPER_MAGIC})) return false;
    if ((status.st_ino & below_layer_number) != mapping.inode)
      return kind == Kind::own_root && mapping.mapped_ns != 0 && !has_changed;
  }
  if (has_other_generation(file, mapping)) return false;
  // The status also changes when a file is renamed or deleted, and a writer can set the modification time back.
  return !has_changed || (!is_after_mapping(status.st_mtim, mapping) && mapping.is_still_mapped());
}

Match compare(const Binary& binary, const struct stat& status, Kind kind, const RecordedMapping& mapping) {
  const bool is_newer = to_ns(status.st_mtim) > mapping.recording_unix_ns;
  if (mapping.machine && binary.machine() != mapping.machine &&
      (binary.machine() != EM_386 || mapping.machine != EM_X86_64))
    return Match::changed;
  if (status.st_ino == mapping.inode && !is_newer) return Match::same;
  // A loader maps a code segment whole, so a mapping that holds none is of another file.
  const Region mapped = {nullptr, mapping.size, mapping.offset};
  const auto is_mapped = [&](const CodeSegment& code) { return mapped.contains(code.offset, code.size); };
  if (std::ranges::none_of(binary.code_segments(), is_mapped)) return Match::changed;
  // The user vouches for a sysroot, whose files are copies with times of their own.
  return kind != Kind::sysroot && (is_newer || mapping.is_from_another_system) ? Match::changed : Match::unchecked;
}

Match compare(const ElfFile& file, const FoundFile& found, Kind kind, const WantedFile& wanted) {
  if (wanted.build_id.empty()) {
    if (std::holds_alternative<LiveMapping>(wanted.otherwise)) return Match::same;  // checked before it was loaded
    if (const auto* recorded = std::get_if<RecordedMapping>(&wanted.otherwise))
      return compare(*found.binary, found.status, kind, *recorded);
    if (const auto* checksum = std::get_if<Checksum>(&wanted.otherwise)) {
      const Region& bytes = file.file().bytes();
      return libdeflate_crc32(0, bytes.data, bytes.size) == checksum->value ? Match::same : Match::other_build;
    }
  }
  return is_same_build(file.build_id(), wanted.build_id) ? Match::same : Match::other_build;
}

bool has_contents(const ElfFile& file, Contents contents) {
  switch (contents) {
    case Contents::code: return file.has_code();
    case Contents::dwarf: return file.has_dwarf();
    case Contents::symbols: return file.has_full_symbols();
    case Contents::any: break;
  }
  return true;
}

// Most processes share our root, and their files need no descriptor of it.
bool is_our_root(const Descriptor& root) {
  constexpr unsigned fields = STATX_INO | STATX_MNT_ID;
  struct statx theirs = {};
  struct statx ours = {};
  return statx(root.get(), "", AT_EMPTY_PATH, fields, &theirs) == 0 && statx(AT_FDCWD, "/", 0, fields, &ours) == 0 &&
         (theirs.stx_mask & fields) == fields && theirs.stx_mnt_id == ours.stx_mnt_id && theirs.stx_ino == ours.stx_ino;
}

Match load(const Candidate& candidate, const WantedFile& wanted, FoundFile& found) {
  std::shared_ptr<const FileBytes> bytes =
      FileBytes::load(Descriptor(fcntl(found.descriptor.get(), F_DUPFD_CLOEXEC, 0)));
  if (!bytes) return errno == ENOMEM ? Match::no_memory : Match::unreadable;
  if (bytes->bytes().matches(0, ELFMAG "\1")) bytes = widen_x86_file(bytes->bytes());
  if (!bytes) return Match::is_32_bit;
  RootedPath location = candidate.location;
  if (candidate.kind == Kind::proc_link) location.path = wanted.path;
  if (!location.root && wanted.contents == Contents::code) location.root = wanted.root;  // for its debug files
  if (location.root && is_our_root(*location.root)) location.root = nullptr;
  if (wanted.contents == Contents::code) {
    found.binary = Binary::of(bytes, std::move(location));
  } else {
    found.file = ElfFile::of(bytes, std::move(location));
  }
  if (!found.binary && !found.file) return Match::unreadable;
  const ElfFile& file = found.binary ? *found.binary : *found.file;
  // A binary runs without its section headers. Among files with its build id, only they tell it from its debug file.
  if (file.is_cut_short() && (!found.binary || candidate.kind == Kind::by_build_id)) return Match::cut_short;
  const Match match = compare(file, found, candidate.kind, wanted);
  return match > Match::unchecked || has_contents(file, wanted.contents) ? match : Match::missing;
}

Match check(const Candidate& candidate, const WantedFile& wanted, FoundFile& found) {
  if (!found.descriptor || fstat(found.descriptor.get(), &found.status) != 0) {
    if (errno == ELOOP) return Match::foreign_link;
    const bool exists = errno == EACCES || errno == ENODEV;
    return exists && wanted.contents == Contents::code ? Match::unreadable : Match::missing;
  }
  if (const auto* live = std::get_if<LiveMapping>(&wanted.otherwise); live != nullptr && wanted.build_id.empty()) {
    if (!is_mapped_file(found.descriptor, found.status, candidate.kind, *live)) return Match::changed;
    if (live->is_loaded(found.status)) return Match::same;
  }
  return load(candidate, wanted, found);
}

}  // namespace

FoundFile open_candidate(const Candidate& candidate, const WantedFile& wanted) {
  FoundFile found = {.path = candidate.location.path, .descriptor = candidate.location.open()};
  found.match = check(candidate, wanted, found);
  if (!found) return {found.match, found.path};
  return found;
}

std::string why_not_read(const FoundFile& found) {
  switch (found.match) {
    case Match::no_memory: return fmt::format("{} is not read, since there is no memory to map it", found.path);
    case Match::foreign_link: return fmt::format("{} is not read, since {}", found.path, behind_foreign_link);
    case Match::cut_short: return fmt::format("{} is not used: it is cut short", found.path);
    default: return "";
  }
}

std::string padded_build_id(std::string build_id) {
  constexpr size_t digits = 40;
  build_id.resize(digits, '0');
  return build_id;
}

bool is_same_build(const std::string& one, const std::string& other) {
  return one == other || one == padded_build_id(other) || other == padded_build_id(one);
}

}  // namespace unspool::binary
