-- Calls, tables, floats, strings and the collector. Prints a checksum of each.
local function fibonacci(n)
  if n < 2 then return n end
  return fibonacci(n - 1) + fibonacci(n - 2)
end

local function sorted(count)
  local values, seed = {}, 1
  for index = 1, count do
    seed = (seed * 1103515245 + 12345) % 2147483648
    values[index] = seed
  end
  table.sort(values, function(a, b) return a < b end)
  return values[count // 2]
end

local function mandelbrot(size)
  local inside = 0
  for row = 1, size do
    for column = 1, size do
      local x, y, steps = 0.0, 0.0, 0
      while steps < 50 and x * x + y * y <= 4 do
        x, y, steps = x * x - y * y + 3 * column / size - 2, 2 * x * y + 2 * row / size - 1, steps + 1
      end
      if steps == 50 then inside = inside + 1 end
    end
  end
  return inside
end

local function words(count)
  local parts, counts, distinct = {}, {}, 0
  for index = 1, count do parts[index] = string.format("w%x", index * index % 1009) end
  for word in table.concat(parts, " "):gmatch("%S+") do
    if not counts[word] then distinct = distinct + 1 end
    counts[word] = (counts[word] or 0) + 1
  end
  return distinct
end

local function tree(depth)
  if depth == 0 then return {} end
  return { tree(depth - 1), tree(depth - 1) }
end

local function nodes(root)
  return root[1] and 1 + nodes(root[1]) + nodes(root[2]) or 1
end

print(fibonacci(28), sorted(40000), mandelbrot(200), words(80000), nodes(tree(16)))
