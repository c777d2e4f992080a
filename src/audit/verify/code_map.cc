#include "audit/verify/code_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "support/text.h"

namespace unspool::verify {

std::shared_ptr<const CodeLayout> CodeMap::read_layout(Stepper& stepper, pid_t thread,
                                                       std::shared_ptr<const CodeLayout> last) {
  std::vector<target::MappingInfo> reported = stepper.mappings(thread);
  std::erase_if(reported, [](const target::MappingInfo& mapping) { return !mapping.executable; });
  const auto identity = [](const target::MappingInfo& mapping) {
    return std::tie(mapping.start, mapping.end, mapping.offset, mapping.inode, mapping.path);
  };
  if (last && (reported.empty() || std::ranges::equal(reported, last->reported, {}, identity, identity))) return last;
  auto layout = std::make_shared<CodeLayout>();
  for (const target::MappingInfo& mapping : reported) {
    layout->space.map({mapping.start, mapping.end, mapping.offset, modules_.find(thread, mapping)});
  }
  layout->reported = std::move(reported);
  return layout;
}

std::vector<uint64_t> CodeMap::find_function(const CodeLayout& layout, const std::string& name) {
  std::vector<uint64_t> starts;
  for (const target::MappingInfo& mapping : layout.reported) {
    const target::Module* module = layout.space.find(mapping.start)->module.get();
    if (module == nullptr || !module->binary) continue;
    const auto [found, is_new] = found_functions_.try_emplace({module, name});
    if (is_new) found->second = symbols_of(*module).starts_of(name);
    for (const uint64_t linked : found->second) {
      const uint64_t offset =
          module->binary->image().code_at(linked).from(linked).data - module->binary->file().bytes().data;
      if (offset - mapping.offset < mapping.end - mapping.start)
        starts.push_back(mapping.start + offset - mapping.offset);
    }
  }
  return starts;
}

std::string CodeMap::function_name(const FileAddress& at) {
  if (at.module == nullptr) return "[no file]";
  const std::string file = printable(base_name(at.module->path));
  if (const std::string name = symbols_of(*at.module).name_at(at.address); !name.empty())
    return fmt::format("{} ({})", printable(name), file);
  const std::optional<uint64_t> start = at.binary().function_start(at.address);
  return start ? fmt::format("{}+{:#x}", file, *start) : fmt::format("code without a name or an FDE ({})", file);
}

const binary::SymbolTable& CodeMap::symbols_of(const target::Module& module) {
  if (const auto known = symbols_.find(&module); known != symbols_.end()) return known->second;
  return symbols_.try_emplace(&module, module.binary.get(), finder_.find_symbol_file(*module.binary)).first->second;
}

}  // namespace unspool::verify
