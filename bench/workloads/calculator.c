// A branchy program for profile-guided optimisation: it makes up expressions, then scans, parses and evaluates them.
// Usage: calculator SEED ROUNDS. It prints a checksum.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { text_size = 1 << 16, variable_count = 26, evaluations = 12 };

enum kind { end, number, variable, add, subtract, multiply, divide, less, both, choose, otherwise, opening, closing };

struct node {
  enum kind kind;
  uint64_t value;
  const struct node *left, *right, *third;
};

struct parser {
  const char* next;
  enum kind token;
  uint64_t value;
  struct node* free_node;
};

static uint64_t seed;

static unsigned below(unsigned limit) {
  seed = seed * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(seed >> 33) % limit;
}

static char* make_up(char* out, int depth) {
  if (depth == 0 || below(10) == 0) {
    if (below(8) != 0) {
      *out++ = (char)('a' + below(variable_count));
    } else {
      for (unsigned digits = 1 + below(4); digits > 0; --digits) *out++ = (char)('0' + below(10));
    }
    return out;
  }
  const char sign = "++++++++++++---****/<&?"[below(23)];
  *out++ = '(';
  out = make_up(out, depth - 1);
  if (below(16) == 0) *out++ = ' ';
  *out++ = sign;
  out = make_up(out, depth - 1);
  if (sign == '?') {
    *out++ = ':';
    out = make_up(out, depth - 1);
  }
  *out++ = ')';
  return out;
}

static enum kind kind_of_sign(char sign) {
  switch (sign) {
    case '+': return add;
    case '-': return subtract;
    case '*': return multiply;
    case '/': return divide;
    case '<': return less;
    case '&': return both;
    case '?': return choose;
    case ':': return otherwise;
    case '(': return opening;
    case ')': return closing;
    default: return end;
  }
}

static void scan(struct parser* parser) {
  while (*parser->next == ' ') ++parser->next;
  const char letter = *parser->next++;
  if (letter >= '0' && letter <= '9') {
    parser->token = number;
    parser->value = (uint64_t)(letter - '0');
    while (*parser->next >= '0' && *parser->next <= '9') parser->value = parser->value * 10 + (*parser->next++ - '0');
  } else if (letter >= 'a' && letter <= 'z') {
    parser->token = variable;
    parser->value = (uint64_t)(letter - 'a');
  } else {
    parser->token = kind_of_sign(letter);
  }
}

static void expect(struct parser* parser, enum kind token) {
  if (parser->token != token) {
    fprintf(stderr, "calculator: unexpected token before %.20s\n", parser->next);
    exit(1);
  }
  scan(parser);
}

static const struct node* parse(struct parser* parser) {
  struct node* node = parser->free_node++;
  if (parser->token == number || parser->token == variable) {
    *node = (struct node){.kind = parser->token, .value = parser->value};
    scan(parser);
    return node;
  }
  expect(parser, opening);
  node->left = parse(parser);
  node->kind = parser->token;
  scan(parser);
  node->right = parse(parser);
  if (node->kind == choose) {
    expect(parser, otherwise);
    node->third = parse(parser);
  }
  expect(parser, closing);
  return node;
}

static uint64_t evaluate(const struct node* node, const uint64_t* variables) {
  if (node->kind == number) return node->value;
  if (node->kind == variable) return variables[node->value];
  const uint64_t left = evaluate(node->left, variables);
  if (node->kind == choose) return evaluate(left != 0 ? node->right : node->third, variables);
  if (node->kind == both && left == 0) return 0;
  const uint64_t right = evaluate(node->right, variables);
  switch (node->kind) {
    case add: return left + right;
    case subtract: return left - right;
    case multiply: return left * right;
    case divide: return right == 0 ? 0 : left / right;
    case less: return left < right;
    default: return right != 0;
  }
}

int main(int count, char** arguments) {
  if (count != 3) return 2;
  seed = strtoull(arguments[1], NULL, 10);
  static char text[text_size];
  static struct node nodes[text_size];
  uint64_t variables[variable_count] = {1, 2, 3};
  uint64_t checksum = 0;
  for (long rounds = strtol(arguments[2], NULL, 10); rounds > 0; --rounds) {
    *make_up(text, 7) = '\0';
    struct parser parser = {.next = text, .free_node = nodes};
    scan(&parser);
    const struct node* root = parse(&parser);
    for (int i = 0; i < evaluations; ++i) {
      checksum = checksum * 31 + evaluate(root, variables);
      variables[below(variable_count)] = checksum >> 40;
    }
  }
  printf("%llx\n", (unsigned long long)checksum);
  return 0;
}
