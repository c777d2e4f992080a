#include "target/address_space.h"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace unspool::target {
namespace {

TEST(AddressSpace, AgreesWithAnArrayOfAddresses) {
  std::mt19937 random(1);
  std::shared_ptr<Module> modules[4];
  for (std::shared_ptr<Module>& module : modules) module = std::make_shared<Module>();
  for (int series = 0; series < 50; ++series) {
    AddressSpace space;
    std::vector<std::pair<std::shared_ptr<Module>, uint64_t>> model(120);
    std::set<uint64_t> versions = {space.version()};
    for (int step = 0; step < 30; ++step) {
      const uint64_t start = random() % 90;
      const Mapping mapping = {start, start + random() % 25, random(), modules[random() % 4]};
      space.map(mapping);
      for (uint64_t at = start; at < mapping.end; ++at) model[at] = {mapping.module, mapping.offset + at - start};
      ASSERT_EQ(versions.insert(space.version()).second, mapping.end > start);
      for (uint64_t at = 0; at < model.size(); ++at) {
        const Mapping* found = space.find(at);
        ASSERT_EQ(found != nullptr ? found->module : nullptr, model[at].first);
        ASSERT_EQ(found != nullptr ? found->offset_of(at) : 0, model[at].second);
      }
    }
  }
}

}  // namespace
}  // namespace unspool::target
