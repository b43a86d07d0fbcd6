-- Reaches most parts of the interpreter. Nothing printed depends on addresses or on the clock.

-- Closures, recursion, varargs and tail calls.
local function counter(step)
  local total = 0
  return function() total = total + step; return total end
end
local by3, by5 = counter(3), counter(5)
for _ = 1, 100 do by3(); by5() end
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local function down(n, sum) if n == 0 then return sum end return down(n - 1, sum + n) end
local function spread(...) return select("#", ...), select(-1, ...) end
print(by3(), by5(), fib(20), down(5000, 0), spread(table.unpack({ 1, nil, 3, 4 }, 1, 4)))

-- Numbers.
print(7 // 2, -7 // 2, 7 % -3, 7.5 % 2, 2 ^ 10, 1 / 0, math.maxinteger + 1 == math.mininteger, 5 & 3 | 8 ~ 1, 1 << 63 >> 62)
print(math.floor(-3.5), math.tointeger(2 ^ 53), math.fmod(-7, 3), math.ult(1, -1), tonumber("0x1p4"), tonumber("z", 36), "10" + 1)
print(("%.10f %.10f %.10f %.10f"):format(math.sqrt(2), math.sin(1), math.exp(1), math.log(10, 2)))
math.randomseed(42)

-- Strings.
local text = ("the quick brown fox jumps over the lazy dog "):rep(20)
local counts, words = {}, {}
for word in text:gmatch("%a+") do counts[word] = (counts[word] or 0) + 1 end
for word, count in pairs(counts) do words[#words + 1] = word .. "=" .. count end
table.sort(words)
print(table.concat(words, ","))
print(text:gsub("(%w+) (%w+)", function(a, b) return b:upper() .. a:reverse() end):sub(1, 60))
print(("f(a(b)c)d"):match("%b()"), ("x = 1e3"):find("%f[%d]%d+"), ("abc"):byte(1, -1))
print(("%5d|%-8s|%08.3f|%x|%q|%g|%a|%c"):format(42, "left", math.pi, 48879, "a\n\0b", 1e100, 0.75, 65))
print(string.unpack("<i3 z d s2", string.pack("<i3 z d s2", -5, "zero", 2.5, "counted")))
print(utf8.char(72, 228, 8364, 128512), utf8.len("häß€"), utf8.codepoint("€"))

-- Errors, which are longjmp.
print(pcall(error, "plain", 0))
print(pcall(function() local t; return t.field end))
print(pcall(function() return 1 // 0 end))
print(xpcall(error, function(e) return e.code + 1 end, { code = 41 }))
print(load("return +"))
local caught = 0
for i = 1, 300 do
  if not pcall(function() if i % 3 == 0 then error(i) end end) then caught = caught + 1 end
end
local function nest() return assert(pcall(nest)) end
print(caught, (pcall(nest)))
print(pcall(function()
  local _ <close> = setmetatable({}, { __close = function(_, e) print("closed by", e) end })
  error("unwinding", 0)
end))

-- Coroutines.
local function permutations(items, n)
  if n <= 1 then return coroutine.yield(items) end
  for i = 1, n do
    items[n], items[i] = items[i], items[n]
    permutations(items, n - 1)
    items[n], items[i] = items[i], items[n]
  end
end
local hash = 0
for p in coroutine.wrap(function() permutations({ 1, 2, 3, 4, 5, 6 }, 6) end) do hash = (hash * 31 + p[1] * p[4]) % 1000003 end
local across = coroutine.create(function(a) return pcall(function() error(coroutine.yield(a + 1), 0) end) end)
print(hash, coroutine.resume(across, 1))
print(coroutine.resume(across, "thrown after a yield"))
print(coroutine.status(across), coroutine.resume(across))

-- Tables and metatables.
local numbers = {}
for i = 1, 2000 do numbers[i] = math.random(1000000) end
table.sort(numbers, function(a, b) return a > b end)
table.insert(numbers, 2, table.remove(numbers))
print(numbers[1], numbers[2], numbers[1000], #table.move(numbers, 1, 10, 1, {}))
local Vector = {}
Vector.__index = Vector
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
Vector.__add = function(a, b) return vector(a.x + b.x, a.y + b.y) end
Vector.__lt = function(a, b) return a.x < b.x end
Vector.__tostring = function(v) return ("(%d, %.2f)"):format(v.x, v.y) end
local sum = vector(0, 0)
for i = 1, 1000 do sum = sum + vector(i, 1 / i) end
print(sum, sum < vector(1, 1))
local composite, primes = {}, 0
for n = 2, 20000 do
  if composite[n] then goto continue end
  primes = primes + 1
  for multiple = n * n, 20000, n do composite[multiple] = true end
  ::continue::
end
print(primes)

-- The compiler, dumped code and hooks.
local lines = {}
for i = 1, 200 do lines[i] = ("x = (x * %d + %d) %% 65521"):format(i, i * i) end
local compiled = assert(load("local x = ... " .. table.concat(lines, " ") .. " return x"))
local calls = 0
debug.sethook(function() calls = calls + 1 end, "c")
print(compiled(1), load(string.dump(compiled, true))(2))
debug.sethook()
print(calls, debug.getinfo(fib, "S").linedefined, debug.traceback("trace"))

-- The collector, in both modes.
local function tree(depth) return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) } end
local function size(node) return node[1] and 1 + size(node[1]) + size(node[2]) or 1 end
for _, mode in ipairs({ "generational", "incremental" }) do
  collectgarbage(mode)
  local weak, finalised, nodes = setmetatable({}, { __mode = "k" }), 0, 0
  for i = 1, 20 do
    weak[setmetatable({}, { __gc = function() finalised = finalised + 1 end })] = i
    nodes = nodes + size(tree(8))
  end
  collectgarbage()
  collectgarbage()
  print(mode, nodes, finalised, next(weak))
end
