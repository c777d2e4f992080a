-- Errors and coroutines are longjmps.
local words = {}
for i = 1, 12 do words[i] = string.format("%g", 1.5 ^ (i * 7 % 12)) end
table.sort(words, function(left, right) return #left < #right end)
assert(not pcall(error, table.concat(words):gsub("%d", "x")))
local counter = coroutine.wrap(function() for i = 1, 3 do coroutine.yield(i) end end)
assert(counter() + counter() == 3)
