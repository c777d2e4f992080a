#pragma once

// The little of SQLite that recordings and stores need. Every error is a Failure that names the file.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

struct sqlite3;
struct sqlite3_stmt;
struct sqlite3_value;

namespace unspool::store {

class Statement;

// For one thread at a time.
class Database {
 public:
  enum class Access : uint8_t {
    write,
    read,
    read_alone,  // takes no lock and neither reads nor creates any file beside the database
  };

  // `path` is absolute and exists. Errors call the file `name`, which `option` gave, if that is not null.
  Database(const std::string& path, Access access, std::string name, const char* option = "-o");

  Database(Database&& other) noexcept;

  void execute(const char* sql);
  bool try_execute(const char* sql);

  // It is compiled once, and lasts as long as the database.
  Statement& prepared(const std::string& sql);

  // Keeps all that `work` writes or, if that throws, none of it.
  void transact(const std::function<void()>& work);

  // Whether the file was renamed or removed since it was opened.
  bool has_moved();

  [[noreturn]] void fail() const;
  [[noreturn]] void fail_as_damaged(std::string_view cause) const;

 private:
  friend class Statement;

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<std::string, std::shared_ptr<Statement>> prepared_;
  Access access_;
  std::string name_;
  const char* option_;
};

struct Blob {
  std::string_view bytes;
};

class Statement {
 public:
  Statement(Database& database, const char* sql);

  // Runs the statement with one value for each parameter. An empty optional is NULL.
  template <class... Values>
  void run(const Values&... values) {
    query(values...);
  }

  // The same, and true if there is a first row. The values must last until the last row has been read.
  template <class... Values>
  bool query(const Values&... values) {
    reset();
    [[maybe_unused]] int parameter = 0;
    (bind(++parameter, values), ...);
    return next_row();
  }

  // The same as run(), for the values of several tuples in turn.
  void run_on_rows(const auto& rows) {
    reset();
    int parameter = 0;
    for (const auto& row : rows) std::apply([&](const auto&... values) { (bind(++parameter, values), ...); }, row);
    next_row();
  }

  // Runs a statement that calls the SQL function take_row(COLUMNS, ?) for each row. Within `take`, the columns below
  // are that function's arguments. A recording's samples take a quarter less time this way than by next_row().
  void scan(const std::function<void()>& take);

  bool next_row();
  bool is_null(int column) const;
  std::string_view text(int column) const;  // valid until the next row

  // Empty if the value has another type. It is inline because GCC returns an optional through a stalling load.
  std::optional<int64_t> integer(int column) const {
    int64_t number = 0;
    return read_integer(column, number) ? std::optional(number) : std::nullopt;
  }

 private:
  sqlite3_value* cell_at(int column) const;
  bool read_integer(int column, int64_t& number) const;
  void reset();
  void bind(int parameter, uint64_t value);
  void bind(int parameter, std::nullopt_t value);
  void bind(int parameter, std::string_view value);
  void bind(int parameter, Blob value);

  template <class Value>
  void bind(int parameter, const std::optional<Value>& value) {
    value ? bind(parameter, *value) : bind(parameter, std::nullopt);
  }

  Database& database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> handle_;
  sqlite3_value** arguments_ = nullptr;  // during a scan
};

}  // namespace unspool::store
