#include "profile/query/declarations.h"

#include "support/text.h"

namespace unspool::profile {

using profile::no_id;

std::vector<Declaration> find_declarations(const Profile& profile, Labels& labels) {
  std::vector<Declaration> declarations;
  std::vector<LabelId> ambiguous;
  for (FunctionId id = 0; id < profile.functions.size(); ++id) {
    const Function& function = profile.functions[id];
    if (function.file == no_id) continue;
    const LabelId label = labels.of_function(id);
    declarations.resize(labels.all().size());
    Declaration& known = declarations[label];
    if (known.file == no_id) known = {function.file, function.line};
    if (known.line != function.line) known.line = 0;
    if (base_name(profile.files[known.file]) != base_name(profile.files[function.file])) ambiguous.push_back(label);
  }
  declarations.resize(labels.all().size());
  for (const LabelId label : ambiguous) declarations[label] = {};
  return declarations;
}

}  // namespace unspool::profile
