#pragma once

// RapidJSON's writer, for documents too large to hold. Strings are made printable, and are safe in a <script> element.

#include <rapidjson/prettywriter.h>

#include <concepts>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "support/text.h"

namespace unspool {

// RapidJSON's stream. Without a file, it keeps the text. A write error stays in the file's error flag.
struct JsonOutput {
  using Ch = char;

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these.
  void Put(char letter) {
    if (letter == '<') {
      text += "\\u003c";
    } else {
      text += letter;
    }
    if (text.size() >= 1 << 16) Flush();
  }

  void Flush() {
    if (file == nullptr) return;
    (void)std::fwrite(text.data(), 1, text.size(), file);
    text.clear();
  }
  // NOLINTEND(readability-identifier-naming)

  std::FILE* file = nullptr;
  std::string text;
};

// A value that is JSON already.
struct RawJson {
  std::string_view text;
};

template <class Writer>
class BasicJsonWriter {
 public:
  explicit BasicJsonWriter(std::FILE* file = nullptr) : output_{file} {
    if constexpr (requires { writer_.SetIndent(' ', 2); }) {
      writer_.SetIndent(' ', 2).SetFormatOptions(rapidjson::kFormatSingleLineArray);
    }
  }

  const std::string& text() const { return output_.text; }

  void value(std::string_view text) {
    const std::string safe = printable(text);
    writer_.String(safe.data(), static_cast<rapidjson::SizeType>(safe.size()));
  }
  void value(std::same_as<bool> auto flag) { writer_.Bool(flag); }
  void value(std::signed_integral auto number) { writer_.Int64(number); }
  void value(uint64_t number) { writer_.Uint64(number); }
  void value(std::floating_point auto number) { writer_.Double(number); }
  void value(std::nullptr_t) { writer_.Null(); }
  void value(RawJson json) { writer_.RawValue(json.text.data(), json.text.size(), rapidjson::kObjectType); }

  template <class Value>
  void value(const std::optional<Value>& maybe) {
    maybe ? value(*maybe) : value(nullptr);
  }

  // An object, whose fields the function writes.
  void value(const std::invocable auto& write_fields) {
    writer_.StartObject();
    write_fields();
    writer_.EndObject();
  }

  template <class... Values>
  void tuple(const Values&... values) {
    writer_.StartArray();
    (value(values), ...);
    writer_.EndArray();
  }

  // Takes names and values in turn.
  template <class Value, class... More>
  void fields(std::string_view name, const Value& content, const More&... more) {
    value(name);
    value(content);
    if constexpr (sizeof...(more) > 0) fields(more...);
  }

  void object(const auto&... names_and_values) {
    value([&] { fields(names_and_values...); });
  }

  // A field with an element for each row. The function returns that, or writes it.
  template <class Element = std::identity>
  void array(std::string_view name, const auto& rows, Element element = {}) {
    value(name);
    writer_.StartArray();
    for (const auto& row : rows) {
      if constexpr (std::is_void_v<decltype(std::invoke(element, row))>) {
        std::invoke(element, row);
      } else {
        value(std::invoke(element, row));
      }
    }
    writer_.EndArray();
  }

 private:
  JsonOutput output_;
  Writer writer_{output_};
};

using JsonWriter = BasicJsonWriter<rapidjson::Writer<JsonOutput>>;
using IndentingJsonWriter = BasicJsonWriter<rapidjson::PrettyWriter<JsonOutput>>;

}  // namespace unspool
