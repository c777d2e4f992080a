#include "sources/core/core_modules.h"

#include <elf.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cstring>
#include <deque>
#include <map>
#include <set>

#include "support/clock.h"
#include "support/failure.h"
#include "support/text.h"

namespace unspool::sources::core {
namespace {

using binary::Binary;

constexpr uint64_t page_size = 4096;
constexpr size_t most_images = 8192;

// One load of a file.
struct Image {
  std::string path;
  uint64_t start = 0;
  uint64_t size = 0;                // in memory; 0 without `first_page`
  std::vector<uint8_t> first_page;  // empty unless the core has it, and it has ELF's headers
  std::vector<const MappedFile*> mappings;

  ElfImage headers() const {
    ElfImage image;
    const bool is_elf = ElfImage::from_file({first_page.data(), first_page.size()}, image) == ElfError::none;
    return is_elf ? image : ElfImage();
  }
};

std::vector<Elf64_Phdr> loads_of(const ElfImage& image) {
  std::vector<Elf64_Phdr> loads;
  for (unsigned i = 0; i < image.segment_count(); ++i) {
    if (image.segment(i).p_type == PT_LOAD) loads.push_back(image.segment(i));
  }
  return loads;
}

// For gcore, which gives no permissions for what it leaves out. Several segments may share a page of the file, so the
// mapping must also be at the code's place, unless it is a second mapping far from the rest, as V8 makes.
bool holds_code(const Image& image, const MappedFile& mapping) {
  const std::vector<Elf64_Phdr> loads = loads_of(image.headers());
  return std::ranges::any_of(loads, [&](const Elf64_Phdr& load) {
    const uint64_t bias = image.start - (loads[0].p_vaddr - loads[0].p_offset);
    return (load.p_flags & PF_X) != 0 && load.p_offset < mapping.offset + (mapping.end - mapping.start) &&
           mapping.offset < load.p_offset + load.p_filesz &&
           (mapping.start - image.start >= image.size ||
            mapping.start - mapping.offset == bias + load.p_vaddr - load.p_offset);
  });
}

// Whether a loader would map one of the file's code segments just so, with pages of 4, 16 or 64 KB.
bool fits(const Binary& binary, const MappedFile& mapping) {
  for (const binary::CodeSegment& code : binary.code_segments()) {
    for (const uint64_t page : {page_size, 4 * page_size, 16 * page_size}) {
      const uint64_t end = (code.offset + code.size + page - 1) / page * page;
      if (mapping.offset == code.offset / page * page && mapping.end - mapping.start == end - mapping.offset)
        return true;
    }
  }
  return false;
}

class ModuleMapper {
 public:
  ModuleMapper(const CoreBytes& bytes, const CoreFile& core, CoreMemory& memory, const FileSearch& search)
      : bytes_(bytes), core_(core), memory_(memory), search_(search) {}

  target::AddressSpace map() {
    list_images();
    for (const Image& image : images_) map_image(image);
    for (const Image& image : images_) add_class_archive(image);
    std::shared_ptr<target::Module> unknown;
    if (core_.files.empty()) {
      search_.warn("The core has no list of mapped files, so each stack ends at its first frame.");
      unknown = factory_.make("[unknown]", "", nullptr);
    }
    for (const Segment& segment : core_.segments) {
      if (segment.start == core_.vdso) {
        code_.push_back({segment.start, segment.end, 0, read_vdso(segment)});
      } else if ((segment.flags & PF_X) != 0 && range_at(core_.files, segment.start) == nullptr) {
        code_.push_back({segment.start, segment.end, segment.start, unknown});
      }
    }
    std::ranges::sort(code_, {}, &target::Mapping::start);  // so that each is appended
    target::AddressSpace space;
    for (const target::Mapping& mapping : code_) space.map(mapping);
    return space;
  }

 private:
  // A mapping belongs to the last header of its file below it, or else to the first above it.
  void list_images() {
    std::map<std::string_view, Image*> by_path;
    std::set<const Image*> binaries;
    for (const MappedFile& mapping : core_.files) {
      Image*& image = by_path[mapping.path];
      const bool is_inside = image != nullptr && mapping.start - image->start < image->size;
      std::vector<uint8_t> page = is_inside ? std::vector<uint8_t>() : read_first_page(mapping);
      if (image == nullptr || (!page.empty() && !image->first_page.empty())) {
        target::MappingInfo named = {.end = mapping.end};
        named.set_path(mapping.path);
        image = &images_.emplace_back(Image{named.path});
      }
      image->mappings.push_back(&mapping);
      if (!page.empty() || is_executable(*image, mapping)) binaries.insert(image);
      if (binaries.size() > most_images)
        throw Failure("'{}' has more than {} binaries, the limit", bytes_.path(), most_images);
      if (page.empty()) continue;
      image->start = mapping.start;
      image->first_page = std::move(page);
      if (const std::vector<Elf64_Phdr> loads = loads_of(image->headers()); !loads.empty())
        image->size = loads.back().p_vaddr + loads.back().p_memsz - (loads[0].p_vaddr - loads[0].p_offset);
    }
  }

  std::vector<uint8_t> read_first_page(const MappedFile& mapping) {
    if (mapping.offset != 0) return {};
    std::vector<uint8_t> page(page_size);
    const Region bytes = memory_.read(mapping.start, page);
    return bytes.size == page_size && bytes.matches(mapping.start, ELFMAG) ? page : std::vector<uint8_t>();
  }

  bool is_executable(const Image& image, const MappedFile& mapping) const {
    const Segment* segment = range_at(core_.segments, mapping.start);
    return segment != nullptr ? (segment->flags & PF_X) != 0 : holds_code(image, mapping);
  }

  void map_image(const Image& image) {
    std::vector<const MappedFile*> code;
    for (const MappedFile* mapping : image.mappings) {
      if (is_executable(image, *mapping)) code.push_back(mapping);
    }
    if (code.empty()) return;
    const Region id = image.headers().build_id();
    std::shared_ptr<target::Module> module = factory_.make(image.path, to_hex({id.data, id.size}), nullptr);
    if (image.path.empty() || module->holds_generated_code()) {
      module = nullptr;
    } else if (!module->is_jitdump()) {
      // Without a build id, each load is checked by itself.
      std::shared_ptr<target::Module>& known = modules_[{image.path, module->build_id}];
      if (!known || module->build_id.empty())
        known = factory_.make(image.path, module->build_id, find(image, module->build_id, code));
      module = known;
    }
    for (const MappedFile* mapping : code) code_.push_back({mapping->start, mapping->end, mapping->offset, module});
    if (!module || !module->binary) return;
    if (image.path.ends_with("/libjvm.so")) virtual_machine_ = module;
    for (const MappedFile* mapping : image.mappings)
      memory_.add_file(*mapping, {module->binary, &module->binary->file()});
  }

  std::shared_ptr<Binary> find(const Image& image, const std::string& build_id,
                               const std::vector<const MappedFile*>& code) const {
    const bool has_go_id = image.headers().has_go_build_id();
    const binary::WantedFile wanted = {
        .path = image.path,
        .build_id = build_id,
        .otherwise = binary::RecordedMapping{.size = UINT64_MAX,
                                             .machine = core_.machine,
                                             .recording_unix_ns = has_go_id ? UINT64_MAX : bytes_.modified_unix_ns()}};
    const binary::FoundFile found = search_.finder.find_binary(wanted);
    std::shared_ptr<Binary> binary = found.binary;
    if (!binary && !build_id.empty()) binary = search_.finder.find_or_download_binary(wanted);
    if (binary && binary->machine() == core_.machine) {
      if (!build_id.empty()) return binary;
      const bool is_alike = image.first_page.empty()
                                ? std::ranges::any_of(code, [&](const MappedFile* one) { return fits(*binary, *one); })
                                : has_first_page(*binary, image);
      if (is_alike && has_go_id) return binary;
      if (is_alike && predates_core(found.path, found.status)) {
        search_.warn(fmt::format("{} is used unchecked: the core has no build id for it.", found.path));
        return binary;
      }
    }
    search_.warn(fmt::format("{}{} {}, so stacks end there. --sysroot or --debug-dir can lead to the right file.",
                             image.path, build_id.empty() ? "" : fmt::format(" (build id {})", build_id),
                             describe(found.match)));
    return nullptr;
  }

  static const char* describe(binary::Match match) {
    if (match == binary::Match::missing) return "is missing";
    if (match == binary::Match::other_build) return "is now of another build";
    return match == binary::Match::changed || match <= binary::Match::unchecked ? "differs, or is newer than the core"
                                                                                : "cannot be read";
  }

  static bool has_first_page(const Binary& binary, const Image& image) {
    const Region start = binary.file().bytes().from(0, page_size);
    return std::memcmp(start.data, image.first_page.data(), start.size) == 0;
  }

  // Packages keep old modification times, so the time of the status counts. The user vouches for a sysroot.
  bool predates_core(const std::string& path, const struct stat& status) const {
    return (!search_.sysroot.empty() && path.starts_with(search_.sysroot)) ||
           to_ns(status.st_ctim) <= bytes_.modified_unix_ns();
  }

  // The names of the JDK's own methods are in its classes.jsa, which a core leaves out. That has no build id, but comes
  // with the libjvm.so beside it.
  void add_class_archive(const Image& image) {
    if (!virtual_machine_ || !image.path.ends_with(".jsa") || image.mappings[0]->path != image.path) return;
    const std::string_view name = base_name(image.path);
    const std::string& library = virtual_machine_->path;
    if (image.path != library.substr(0, library.rfind('/') + 1).append(name)) return;
    const auto location = virtual_machine_->binary->location().sibling(name);
    Descriptor file = location.open();
    struct stat status = {};
    const bool is_usable = file && fstat(file.get(), &status) == 0 && predates_core(location.path, status);
    const std::shared_ptr<const FileBytes> contents = is_usable ? FileBytes::load(std::move(file)) : nullptr;
    if (!contents) return search_.warn(image.path + " is missing or newer than the core, so Java frames lack names.");
    for (const MappedFile* mapping : image.mappings) memory_.add_file(*mapping, contents);
  }

  std::shared_ptr<target::Module> read_vdso(const Segment& segment) {
    constexpr uint64_t largest = 1 << 20;
    const std::string path(binary::vdso_path);
    std::vector<uint8_t> bytes(std::min(largest, segment.end - segment.start));
    if (memory_.read(segment.start, bytes).size != bytes.size()) return factory_.make(path, "", nullptr);
    return factory_.make(path, "", Binary::of(std::make_shared<FileBytes>(std::move(bytes)), {nullptr, path}));
  }

  const CoreBytes& bytes_;
  const CoreFile& core_;
  CoreMemory& memory_;
  const FileSearch& search_;
  target::ModuleFactory factory_;
  std::deque<Image> images_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<target::Module>> modules_;  // by path and build id
  std::vector<target::Mapping> code_;
  std::shared_ptr<target::Module> virtual_machine_;
};

}  // namespace

target::AddressSpace map_modules(const CoreBytes& bytes, const CoreFile& core, CoreMemory& memory,
                                 const FileSearch& search) {
  return ModuleMapper(bytes, core, memory, search).map();
}

}  // namespace unspool::sources::core
