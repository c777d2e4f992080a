#pragma once

// RapidJSON's writer, for documents too large to hold. Strings are made printable, and are safe in a <script> element.

// RapidJSON 1.1 adds to a null pointer to see whether its empty stack has room.
#ifdef __clang__
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#endif
#include <rapidjson/prettywriter.h>
#ifdef __clang__
#pragma clang attribute pop
#endif

#include <array>
#include <concepts>
#include <cstdio>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "support/text.h"

namespace unspool {

// RapidJSON's stream. Without a file, it keeps the text. A write error stays in the file's error flag.
class JsonOutput {
 public:
  using Ch = char;

  explicit JsonOutput(std::FILE* file) : file_(file) {}

  const std::string& text() const { return text_; }

  void append(std::string_view json) {
    if (json.size() <= buffer_.size() - used_) {
      used_ += json.copy(buffer_.data() + used_, json.size());
    } else {
      Flush();
      write(json);
    }
  }

  // NOLINTBEGIN(readability-identifier-naming): RapidJSON calls these.
  void Put(char letter) {
    if (letter == '<') return append("\\u003c");
    if (used_ == buffer_.size()) Flush();
    buffer_[used_++] = letter;
  }

  void Flush() { write({buffer_.data(), std::exchange(used_, 0)}); }
  // NOLINTEND(readability-identifier-naming)

 private:
  void write(std::string_view json) {
    if (file_ != nullptr) {
      (void)std::fwrite(json.data(), 1, json.size(), file_);
    } else {
      text_ += json;
    }
  }

  std::FILE* file_;
  std::string text_;
  size_t used_ = 0;
  std::array<char, 1 << 15> buffer_;
};

// A value that is JSON already, and has no '<'. It cannot be the whole document.
struct RawJson {
  std::string_view text;
};

template <class Writer>
class BasicJsonWriter {
 public:
  explicit BasicJsonWriter(std::FILE* file = nullptr) : output_(file) {
    if constexpr (requires { writer_.SetIndent(' ', 2); }) {
      writer_.SetIndent(' ', 2).SetFormatOptions(rapidjson::kFormatSingleLineArray);
    }
  }

  const std::string& text() const { return output_.text(); }

  void value(std::string_view text) {
    const std::string safe = printable(text);
    writer_.String(safe.data(), static_cast<rapidjson::SizeType>(safe.size()));
  }
  void value(std::same_as<bool> auto flag) { writer_.Bool(flag); }
  void value(std::signed_integral auto number) { writer_.Int64(number); }
  void value(uint64_t number) { writer_.Uint64(number); }
  void value(std::floating_point auto number) { writer_.Double(number); }
  void value(std::nullptr_t) { writer_.Null(); }

  // RapidJSON adds only the separator: it would copy the text one character at a time.
  void value(RawJson json) {
    writer_.RawValue("", 0, rapidjson::kObjectType);
    output_.append(json.text);
  }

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
