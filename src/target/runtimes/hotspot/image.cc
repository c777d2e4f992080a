#include "target/runtimes/hotspot/image.h"

#include "binary/function_symbols.h"
#include "target/runtimes/hotspot/virtual_machine.h"

namespace unspool::target::hotspot {
namespace {

class Image final : public RuntimeImage {
 public:
  Image(const Exports& exports, uint16_t machine) : exports_(exports), machine_(machine) {}

  std::unique_ptr<Runtime> start(uint64_t bias) const override {
    Exports moved = exports_;
    for (uint64_t& address : moved) address += bias;
    return std::make_unique<VirtualMachine>(moved, machine_);
  }

 private:
  Exports exports_;
  uint16_t machine_;
};

}  // namespace

std::shared_ptr<const RuntimeImage> find_image(binary::Binary& binary) {
  Exports exports = {};
  for (size_t i = 0; i < exports.size(); ++i) {
    const std::optional<uint64_t> address = binary::find_export(binary.image(), export_names[i]);
    if (!address) return nullptr;
    exports[i] = *address;
  }
  return std::make_shared<Image>(exports, binary.machine());
}

}  // namespace unspool::target::hotspot
