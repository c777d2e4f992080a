#include "target/runtimes/v8/image.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "binary/function_symbols.h"
#include "target/runtimes/v8/engine.h"

namespace unspool::target::v8 {
namespace {

// A variable that is zero has no bytes in the file.
std::optional<uint32_t> exported_integer(const ElfImage& image, std::string_view name) {
  const std::optional<uint64_t> address = binary::find_export(image, name);
  uint32_t value = 0;
  if (address) image.bytes_from(*address).read(*address, value);
  return address ? std::optional(value) : std::nullopt;
}

// Options such as pointer compression change the layout within a version.
bool matches_debug_constants(const ElfImage& image, const Layout& layout) {
  const auto is = [&](std::string_view name, uint32_t expected) {
    return exported_integer(image, name).value_or(expected) == expected;
  };
  return is("v8dbg_TaggedSize", 8) && is("v8dbg_SmiShiftSize", 31) &&
         is("v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", layout.types.shared_info) &&
         is("v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE", layout.types.bytecode) &&
         is("v8dbg_type_Code__CODE_TYPE", layout.types.code) && is("v8dbg_CodeKindBaseline", layout.baseline_kind) &&
         is("v8dbg_class_JSFunction__shared__SharedFunctionInfo", layout.closure_shared);
}

// Gives the reason if it fails.
std::string choose_layout(const binary::Binary& binary, uint32_t major, uint32_t minor, Build& build) {
  const auto* layout =
      std::ranges::find_if(layouts, [&](const Layout& one) { return one.major == major && one.minor == minor; });
  if (binary.machine() != EM_X86_64) return "V8 is supported only on x86-64";
  if (layout == layouts.end())
    return fmt::format("this is V8 {}.{}, and those of Node 18, 20, 22 and 24 are supported", major, minor);
  if (!matches_debug_constants(binary.image(), *layout)) return "this V8 was built with other options than Node's";
  build.builtins = Builtins(build.blob, *layout);
  if (build.builtins.empty()) return "V8's builtins were not found, which from Node 24 takes its symbol table";
  build.layout = layout;
  return "";
}

class Image final : public RuntimeImage {
 public:
  explicit Image(Build build) : build_(std::move(build)) {}

  std::unique_ptr<Runtime> start(uint64_t bias) const override { return std::make_unique<Engine>(build_, bias); }

  // The words are a V8TickLayout.
  TickLayout tick_layout(uint64_t /*bias*/) const override {
    return build_.layout != nullptr ? TickLayout{tick_of_v8, {build_.layout->closure_shared}} : TickLayout();
  }

 private:
  Build build_;
};

}  // namespace

std::shared_ptr<const RuntimeImage> find_image(binary::Binary& binary) {
  const std::optional<uint32_t> major = exported_integer(binary.image(), "_ZN2v88internal7Version6major_E");
  const std::optional<uint32_t> minor = exported_integer(binary.image(), "_ZN2v88internal7Version6minor_E");
  if (!major && !binary::find_export(binary.image(), "v8dbg_SmiTag")) return nullptr;
  Build build = {EmbeddedBlob::find(binary)};
  build.why_unknown =
      major && minor ? choose_layout(binary, *major, *minor, build) : "this V8 does not export its version";
  return std::make_shared<Image>(std::move(build));
}

}  // namespace unspool::target::v8
