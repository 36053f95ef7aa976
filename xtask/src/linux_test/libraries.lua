-- Reaches most of Lua's libraries, and the loops that gcc has made with SVE.
print(...)
local values, seed = {}, 1
for index = 1, 300 do
  seed = (seed * 1103515245 + 12345) % 2147483648
  values[index] = seed % 1000
end
table.sort(values)
print(table.concat(table.move(values, 1, 40, 1, {}), " "), select("#", table.unpack(values)))

for length = 0, 300, 37 do
  local text = ("Vector é"):rep(40):sub(1, length)
  print(text:upper(), text:lower():reverse(), text:byte(1, -1))
  print(string.pack("<i16s2d", -length, text, length / 7):byte(1, -1))
end
print(("one two  three"):gsub("(%w+) +(%w+)", "%2-%1"), utf8.char(72, 228, 8364, 128512))

for _, name in ipairs { "sin", "cos", "tan", "exp", "log", "sqrt", "atan", "floor" } do
  print(name, ("%a %.17g"):format(math[name](0.7), math[name](123.456)))
end
print(2 ^ 0.5, 7 // -2, 7.5 % -2, 1 << 63, 1 / 0, math.tointeger(2 ^ 53), tonumber("0x1.8p3"))
math.randomseed(42)
print(math.random(1000), math.random(), os.date("!%Y-%m-%d %H:%M", 1e9))

local squares = coroutine.wrap(function() for n = 1, 3 do coroutine.yield(n * n) end end)
print(squares(), squares(), squares(), pcall(error, "thrown"))
local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
print(load(string.dump(function(a, b) return a .. b end))("dump", "ed"), depth(2000))
setmetatable({}, { __gc = function() print("collected") end })
collectgarbage()
io.stderr:write(#("x"):rep(200):rep(1000), "\n")
os.exit(3, true)
