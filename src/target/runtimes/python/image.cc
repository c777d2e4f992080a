#include "target/runtimes/python/image.h"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "binary/function_symbols.h"
#include "target/runtimes/python/interpreter.h"
#include "target/runtimes/python/layouts.h"

namespace unspool::target::python {
namespace {

constexpr std::string_view eval_function = "_PyEval_EvalFrameDefault";

// GCC puts the entry of a function's cold part right after its own. Unlike a function, that part starts within a frame.
AddressRange find_cold_part(binary::Binary& binary, uint64_t function) {
  const std::optional<Fde> hot = binary.find_fde(function);
  if (!hot) return {};
  FdeReader reader(binary.eh_frame(), hot->offset);
  Fde next;
  Row at_entry;
  Row at_next;
  if (!reader.next(next) || next.start != hot->start || !reader.next(next) ||
      binary.find_row(function, at_entry).error != TableError::none ||
      binary.find_row(next.start, at_next).error != TableError::none ||
      (at_next.cfa.is_offset_from(at_entry.cfa.base) && at_next.cfa.offset == at_entry.cfa.offset)) {
    return {};
  }
  return {next.start, next.end - next.start};
}

unsigned minor_version_of(const ElfImage& image) {
  const auto has = [&](std::string_view name) { return binary::find_export(image, name).has_value(); };
  VersionSigns signs = {0, has("PyIter_Send"), has("PyFrame_GetCode"), has("PyConfig_Read")};
  if (const std::optional<uint64_t> address = binary::find_export(image, "Py_Version"))
    image.bytes_from(*address).read(*address, signs.py_version);
  return signs.minor();
}

class Image final : public RuntimeImage {
 public:
  explicit Image(Build build) : build_(std::move(build)) {}

  std::unique_ptr<Runtime> start(uint64_t bias) const override { return std::make_unique<Interpreter>(moved_by(bias)); }

  TickLayout tick_layout(uint64_t bias) const override {
    static_assert(sizeof(PythonLayout) <= sizeof(TickLayout::words));
    const std::optional<PythonLayout> layout = moved_by(bias).layout;
    TickLayout result = {layout ? tick_of_python : tick_of_none};
    if (layout) std::memcpy(result.words, &*layout, sizeof *layout);
    return result;
  }

 private:
  Build moved_by(uint64_t bias) const {
    Build moved = build_;
    for (AddressRange& part : moved.eval_function) part.start += bias;
    if (moved.layout) moved.layout->interpreters += bias;
    return moved;
  }

  Build build_;
};

}  // namespace

std::shared_ptr<const RuntimeImage> find_image(binary::Binary& binary) {
  const ElfImage& image = binary.image();
  const std::optional<uint64_t> eval = binary::find_export(image, eval_function);
  if (!eval) return nullptr;
  Build build = {{AddressRange{*eval, binary::size_of_export(image, eval_function)}, find_cold_part(binary, *eval)}};
  const std::optional<uint64_t> runtime = binary::find_export(image, "_PyRuntime");
  const unsigned minor = minor_version_of(image);
  if (runtime && binary.machine() != EM_386)
    build.layout = find_layout(minor, image.bytes_from(*runtime).moved_to(*runtime));
  build.why_unknown = binary.machine() == EM_386
                          ? "a 32-bit CPython is not supported"
                          : fmt::format("this is CPython 3.{}{}, and 3.{} to 3.{} are supported", minor,
                                        minor < oldest_minor ? " or older" : "", oldest_minor, newest_minor);
  return std::make_shared<Image>(std::move(build));
}

}  // namespace unspool::target::python
