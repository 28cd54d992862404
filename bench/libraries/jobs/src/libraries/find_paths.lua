-- The cost of the cheapest path from a corner of a square map to each cell of its last row.
local terrain = ...
local side = math.tointeger(math.sqrt(#terrain))

local Heap = {}
Heap.__index = Heap

function Heap:push(item)
  local at = #self + 1
  while at > 1 and self[at // 2].cost > item.cost do
    self[at] = self[at // 2]
    at = at // 2
  end
  self[at] = item
end

function Heap:pop()
  local top, last = self[1], table.remove(self)
  local at, count = 1, #self
  while 2 * at <= count do
    local child = 2 * at
    if child < count and self[child + 1].cost < self[child].cost then
      child = child + 1
    end
    if last.cost <= self[child].cost then
      break
    end
    self[at] = self[child]
    at = child
  end
  if count > 0 then
    self[at] = last
  end
  return top
end

local steps = { { 1, 0 }, { -1, 0 }, { 0, 1 }, { 0, -1 } }
local costs, open = { 0 }, setmetatable({}, Heap)
open:push({ x = 0, y = 0, cost = 0 })
while #open > 0 do
  local here = open:pop()
  for _, step in ipairs(steps) do
    local x, y = here.x + step[1], here.y + step[2]
    if x >= 0 and x < side and y >= 0 and y < side then
      local cell = y * side + x + 1
      local cost = here.cost + terrain:byte(cell)
      if cost < (costs[cell] or math.huge) then
        costs[cell] = cost
        open:push({ x = x, y = y, cost = cost })
      end
    end
  end
end
return table.concat(costs, " ", #terrain - side + 1, #terrain)
