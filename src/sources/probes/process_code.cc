#include "sources/probes/process_code.h"

#include <link.h>

#include <algorithm>

#include "binary/function_symbols.h"
#include "sources/preloaded/sampler_ring.h"
#include "target/address_space.h"
#include "target/live_memory.h"
#include "unwind/arch/architectures.h"
#include "unwind/bytes/cursor.h"

namespace unspool::sources::probes {
namespace {

// A mapping starts at a page, which may be before its segment does.
}  // namespace

ProcessCode::ProcessCode(pid_t pid, target::ModuleStore& store) : tid_(target::find_live_thread(pid)) {
  const std::string program = target::read_program_path(tid_);
  for (target::MappingInfo& mapping : target::read_mappings(tid_)) {
    if (!mapping.executable || !mapping.path.starts_with('/') || is_sampler(mapping.path)) continue;
    const std::shared_ptr<target::Module> module = store.find(tid_, mapping);
    if (module == nullptr || !module->binary || module->binary->machine() != HostArch::elf_machine) continue;
    const std::optional<uint64_t> bias =
        target::Mapping{mapping.start, mapping.end, mapping.offset, module}.load_bias();
    if (!bias) continue;
    const ElfImage& image = module->binary->image();
    const std::optional<uint64_t> hook =
        image.is_program() ? binary::find_export(image, "_dl_debug_state") : std::nullopt;
    if (hook) {
      loader_ = modules_.size();
      loader_hook_ = *hook;
      if (const std::optional<uint64_t> state = binary::find_export(image, "_r_debug")) loader_state_ = *state + *bias;
    }
    const bool is_program = mapping.path == program;
    modules_.push_back({std::move(mapping), module.get(), *bias, is_program});
  }
}

std::optional<uint64_t> ProcessCode::read_word(uint64_t address) const {
  return target::LiveMemory(tid_).read_value<uint64_t>(address);
}

bool ProcessCode::is_loading() const {
  if (!loader_state_) return false;
  const std::optional<uint64_t> libraries = read_word(*loader_state_ + offsetof(r_debug, r_map));
  const std::optional<uint64_t> state = read_word(*loader_state_ + offsetof(r_debug, r_state));
  return libraries && state && (*libraries == 0 || (*state & UINT32_MAX) != r_debug::RT_CONSISTENT);
}

bool ProcessCode::has_started() const { return !modules_.empty() && (!loader_ || (loader_state_ && !is_loading())); }

bool ProcessCode::any_imports(std::initializer_list<std::string_view> names) const {
  return std::ranges::any_of(modules_, [&](const LoadedModule& module) {
    return std::ranges::any_of(names,
                               [&](std::string_view name) { return binary::imports(module.binary().image(), name); });
  });
}

// A static program's imports do not tell.
bool ProcessCode::may_run_programs() const {
  return !loader_ || any_imports({"execve", "execv", "execvp", "execvpe", "execl", "execle", "execlp", "fexecve",
                                  "execveat", "posix_spawn", "posix_spawnp", "system", "popen"});
}

std::optional<uint64_t> ProcessCode::ifunc_target_of(const LoadedModule& module, uint64_t resolver) const {
  const SectionTable& sections = module.binary().sections();
  for (uint64_t i = 0; i < sections.size(); ++i) {
    const Section section = sections.at(i);
    for (Cursor entries(section.header.sh_type == SHT_RELA ? section.bytes : Region());
         entries.remaining() >= sizeof(Elf64_Rela);) {
      const auto entry = entries.read<Elf64_Rela>();
      if (ELF64_R_SYM(entry.r_info) != 0 || static_cast<uint64_t>(entry.r_addend) != resolver) continue;
      if (const std::optional<uint64_t> chosen = read_word(entry.r_offset + module.bias)) return *chosen - module.bias;
    }
  }
  return std::nullopt;
}

}  // namespace unspool::sources::probes
