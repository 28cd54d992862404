-- The requests, failures and bytes of each section of a site, from its log.
local log = ...

local by_name, sections = {}, {}
for line in log:gmatch("[^\n]+") do
  local name, status, bytes = line:match("^%S+ %S+ %d+ %u+ /(%a+)%S* (%d+) (%d+)")
  local section = by_name[name]
  if not section then
    section = { name = name, requests = 0, failures = 0, bytes = 0 }
    by_name[name], sections[#sections + 1] = section, section
  end
  section.requests = section.requests + 1
  section.bytes = section.bytes + tonumber(bytes)
  if tonumber(status) >= 400 then
    section.failures = section.failures + 1
  end
end

table.sort(sections, function(a, b)
  return a.bytes > b.bytes or a.bytes == b.bytes and a.name < b.name
end)
local lines = {}
for rank, it in ipairs(sections) do
  local failed = 100 * it.failures / it.requests
  lines[rank] = ("%-16s %5d %5.1f%% %d"):format(it.name, it.requests, failed, it.bytes)
end
return table.concat(lines, "\n")
