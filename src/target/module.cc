#include "target/module.h"

#include <utility>

#include "support/text.h"

namespace unspool::target {

bool Module::is_jitdump() const { return base_name(path).starts_with("jit-") && path.ends_with(".dump"); }

bool has_module(const MappingInfo& mapping) {
  return !mapping.path.empty() && (mapping.path != binary::vdso_path || mapping.end > UINT32_MAX);
}

std::shared_ptr<Module> ModuleFactory::make(const std::string& path, const std::string& build_id,
                                            std::shared_ptr<binary::Binary> binary) {
  Module module = {next_index_++, path, binary ? binary->build_id() : build_id, std::move(binary), next_key_base_};
  if (module.binary) next_key_base_ += module.binary->file().bytes().size + 1;
  return std::make_shared<Module>(std::move(module));
}

}  // namespace unspool::target
