-- Calls, tables, strings and garbage collection.
local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end
local function size(node)
  return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end
local words = {}
for round = 1, 60 do
  for i = 1, 2000 do words[i] = string.format("%x-%d", i * 2654435761 % 65536, round) end
  table.sort(words)
  assert(size(tree(14)) == 32767 and #table.concat(words):gsub("%d+", "n") > 0)
end
