#include "profile/query/declarations.h"

#include "support/text.h"

namespace unspool::profile {

std::vector<Declaration> find_declarations(const Profile& profile, FrameNames& names) {
  std::vector<Declaration> declarations;
  std::vector<NameId> ambiguous;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const Function& function = profile.functions[id];
    if (function.file == no_id) continue;
    const NameId name = names.of_function(id);
    declarations.resize(names.all().size());
    Declaration& known = declarations[name];
    if (known.file == no_id) known = {function.file, function.line};
    if (known.line != function.line) known.line = 0;
    if (base_name(profile.files[known.file]) != base_name(profile.files[function.file])) ambiguous.push_back(name);
  }
  declarations.resize(names.all().size());
  for (const NameId name : ambiguous) declarations[name] = {};
  return declarations;
}

}  // namespace unspool::profile
