#include "symbols/code_lister.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "binary/demangle.h"
#include "binary/disassembly.h"
#include "support/clock.h"
#include "support/failure.h"
#include "symbols/function_names.h"
#include "symbols/module_lines.h"
#include "symbols/source_finder.h"

namespace unspool::symbols {
namespace {

using binary::Match;
using profile::ListedCode;
using profile::no_id;

std::string why_no_instructions(const profile::Module& module, const binary::FoundFile& found) {
  if (module.path.starts_with('['))
    return fmt::format("No instructions are shown, as the recorded {} is not that of this system.", module.path);
  std::string reason = binary::why_not_read(found);
  if (found.match == Match::other_build || found.match == Match::changed) {
    reason = fmt::format("{} has changed since the recording (by its {})", found.path,
                         found.match == Match::changed ? "time or size" : "build id");
  } else if (reason.empty()) {
    reason = fmt::format("{} {}", module.path, found.match == Match::missing ? "is not found" : "cannot be read");
  }
  return fmt::format("No instructions are shown: {}.{}", reason,
                     module.build_id.empty() ? "" : " Give the folder of the recorded file with --debug-dir.");
}

bool has_segments_of(const binary::Binary& binary, const profile::Module& module) {
  return std::ranges::equal(binary.code_segments(), module.segments, [](const auto& own, const auto& recorded) {
    return own.offset == recorded.offset && own.size == recorded.size && own.address == recorded.address;
  });
}

bool is_too_costly(const binary::ElfFile& file, const profile::ListingLimits& limits) {
  const Section info = file.debug_section("info");
  const bool is_compressed = (info.header.sh_flags & SHF_COMPRESSED) != 0 || info.name.starts_with(".z");
  return is_compressed && info.bytes.size > limits.compressed_debug_bytes;
}

// Disassembles the functions of one binary, which is module 0 of the builder's profile.
class Disassembler {
 public:
  Disassembler(binary::Binary& binary, FunctionNames& names, profile::Builder& builder)
      : binary_(binary), names_(names), builder_(builder) {}

  std::vector<ListedCode> list(std::span<const uint64_t> offsets, uint64_t most_bytes) {
    std::map<uint64_t, ListedCode> by_offset;
    for (const uint64_t offset : offsets) {
      const std::optional<uint64_t> address = binary_.code_address(offset);
      const std::optional<uint64_t> start = address ? start_of_function(*address) : std::nullopt;
      if (!start || !binary_.image().code_at(*address).contains(*start)) continue;
      const auto [entry, is_new] = by_offset.try_emplace(offset - (*address - *start));
      const Region bytes = is_new ? code_of_function(*start) : Region();
      if (bytes.empty() || bytes.size > most_bytes) continue;
      most_bytes -= bytes.size;
      entry->second = disassemble(bytes, entry->first);
    }
    std::vector<ListedCode> listed;
    for (auto& [offset, code] : by_offset) {
      if (code.size > 0) listed.push_back(std::move(code));
    }
    return listed;
  }

 private:
  std::optional<uint64_t> start_of_function(uint64_t address) {
    const binary::Symbol* symbol = names_.symbol_at(address);
    return symbol != nullptr ? symbol->start : binary_.function_start(address);
  }

  Region code_of_function(uint64_t start) {
    constexpr uint64_t longest_unsized = 1 << 16;
    const binary::Symbol* symbol = names_.symbol_at(start);
    const std::optional<Fde> fde = binary_.find_fde(start);
    uint64_t size = symbol != nullptr ? symbol->size : (fde ? fde->end - start : 0);
    if (size == 0) {
      while (size < longest_unsized && start_of_function(start + size) == start) ++size;
    }
    return binary_.image().code_at(start).from(start, size);
  }

  ListedCode disassemble(const Region& bytes, uint64_t offset) {
    ListedCode code = {{offset, bytes.size, bytes.address}, name_at(bytes.address)};
    for (uint64_t address = bytes.address; bytes.contains(address);) {
      auto [text, length, target, is_system_call, is_indirect_call] =
          binary::disassemble(binary_.machine(), bytes, address);
      if (target != 0 && (!bytes.contains(target) || target == bytes.address) && start_of_function(target))
        text += fmt::format(" <{}>", name_at(target));
      code.instructions.push_back(
          {offset + (address - bytes.address), std::move(text), no_id, is_system_call, is_indirect_call});
      address += length;
    }
    return code;
  }

  // As reports name the function, and then the suffix of a clone or a cold part.
  std::string name_at(uint64_t address) {
    const profile::FunctionId named = names_.find(address, builder_);
    const profile::FunctionId function = named != no_id ? named : nameless_function(0, binary_, address, builder_);
    std::string name = builder_.profile().functions[function].name;
    const binary::Symbol* symbol = names_.symbol_at(address);
    // A stub's extent includes any padding before it.
    if (symbol == nullptr || name.ends_with("@plt")) return name;
    const std::string_view unversioned = symbol->name.substr(0, symbol->name.find('@'));
    const std::string_view suffix = unversioned.substr(binary::without_clone_suffixes(unversioned).size());
    if (!symbol->is_go && !name.ends_with(suffix)) name += suffix;
    return address == symbol->start ? name : fmt::format("{}+{:#x}", name, address - symbol->start);
  }

  binary::Binary& binary_;
  FunctionNames& names_;
  profile::Builder& builder_;
};

// Sorted. Those of samples lead to the checksums of their files also where no code is listed.
std::vector<uint64_t> addresses_to_locate(const profile::Module& module, std::span<const uint64_t> offsets,
                                          const std::vector<ListedCode>& listed) {
  std::vector<uint64_t> addresses;
  for (const uint64_t offset : offsets) {
    if (const std::optional<uint64_t> address = address_of(module, offset)) addresses.push_back(*address);
  }
  for (const ListedCode& code : listed) {
    for (const auto& instruction : code.instructions)
      addresses.push_back(code.address + (instruction.offset - code.offset));
  }
  std::ranges::sort(addresses);
  return addresses;
}

void set_locations(std::vector<ListedCode>& listed, std::span<const SourceQuery> queries) {
  for (ListedCode& code : listed) {
    for (profile::ListedInstruction& instruction : code.instructions) {
      const uint64_t address = code.address + (instruction.offset - code.offset);
      instruction.location = std::ranges::lower_bound(queries, address, {}, &SourceQuery::address)->location;
    }
  }
}

auto source_reader(BuildFacts build, const std::vector<std::string>& folders) {
  return [build = std::move(build), folders](const std::string& path, uint32_t last_line) {
    return find_source(path, last_line, build, folders);
  };
}

std::vector<std::string> notes_on(const profile::Module& module, const binary::FoundFile& found) {
  if (!found) return {why_no_instructions(module, found)};
  std::vector<std::string> notes;
  if (module.build_id.empty())
    notes.push_back(fmt::format("{} has no build id, so it is checked only by its time and size.", found.path));
  if (!binary::has_mnemonics(found.binary->machine())) {
    notes.emplace_back(
        "Only x86 is disassembled. Each instruction is its word in hex, and its effect on general registers and the "
        "flow of control; 'objdump -d' gives mnemonics at the same addresses.");
  }
  return notes;
}

}  // namespace

CodeLister::CodeLister(std::shared_ptr<binary::FileFinder> finder, std::vector<std::string> source_folders)
    : finder_(std::move(finder)), source_folders_(std::move(source_folders)) {
  for (std::string& folder : source_folders_) {
    std::error_code error;
    if (!std::filesystem::is_directory(folder, error)) throw Failure("--source-dir '{}' is not a folder", folder);
    // The user vouches for the links on the way to it, but not for those in it.
    folder = std::filesystem::canonical(folder, error);
  }
}

void CodeLister::add_binary(std::shared_ptr<binary::Binary> binary) {
  if (binary && !binary->build_id().empty()) binaries_.push_back(std::move(binary));
}

binary::FoundFile CodeLister::find_binary(const profile::Module& module, uint64_t recorded_unix_ns) const {
  binary::WantedFile wanted = {.path = module.path, .build_id = module.build_id};
  if (!module.segments.empty()) {
    const profile::Segment& code = module.segments.front();
    wanted.otherwise =
        binary::RecordedMapping{.offset = code.offset, .size = code.size, .recording_unix_ns = recorded_unix_ns};
  }
  binary::FoundFile found = finder_->find_binary(wanted);
  if (found && module.build_id.empty() &&
      (!found.binary->build_id().empty() || !has_segments_of(*found.binary, module)))
    return {Match::changed, found.path};
  if (found) return found;
  const auto known = std::ranges::find_if(binaries_, [&](const auto& binary) {
    return binary::is_same_build(binary->build_id(), module.build_id) && !binary->file().was_overwritten();
  });
  found.binary = known != binaries_.end() ? *known : finder_->find_or_download_binary(wanted);
  if (found.binary) found.match = Match::same;
  return found;
}

profile::Listing CodeLister::operator()(const profile::Profile& profile, profile::ModuleId id,
                                        std::span<const uint64_t> offsets, const profile::ListingLimits& limits) const {
  const profile::Module& module = profile.modules[id];
  BuildFacts build = {.recorded_unix_ns = profile.run.sampled_from_unix_ns() + profile.run.duration_ns};
  if (module.kind != profile::ModuleKind::file)
    return {.read_source = source_reader(std::move(build), source_folders_)};
  const binary::FoundFile found = find_binary(module, build.recorded_unix_ns);
  if (found.descriptor) build.built_unix_ns = to_ns(found.status.st_mtim);
  binary::Binary* binary = found.binary.get();
  std::optional<binary::ElfFile> debug_file;
  if (binary == nullptr || !binary->has_dwarf())
    debug_file = finder_->find_debug_file(module.path, module.build_id, binary);

  profile::Listing listing = {.notes = notes_on(module, found)};
  profile::Builder builder;
  ModuleFiles files = {builder.module(module), binary, debug_file ? &*debug_file : binary};
  if (files.dwarf_file != nullptr && is_too_costly(*files.dwarf_file, limits)) files.dwarf_file = nullptr;
  FunctionNames names(files.module, binary, debug_file);
  if (binary != nullptr) listing.code = Disassembler(*binary, names, builder).list(offsets, limits.code_bytes);

  std::vector<SourceQuery> queries;
  for (const uint64_t address : addresses_to_locate(module, offsets, listing.code))
    queries.push_back({address, names.find(address, builder)});
  find_lines(files, queries, builder, *finder_, &build.checksums);
  set_locations(listing.code, queries);
  listing.names = std::move(builder.profile());
  listing.read_source = source_reader(std::move(build), source_folders_);
  return listing;
}

}  // namespace unspool::symbols
