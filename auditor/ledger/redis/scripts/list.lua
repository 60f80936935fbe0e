-- Filters a bounded stretch of a list, newest first; listing.py gives the form of a line.
-- Returns what matched, and the position to go on from, or '' at the end.
local before, name, first, limit, rows, search = unpack(request)
local list = LISTS[name]
local stretch = (#rows > 0 or search) and 2000 or limit

local function matches(line)
  local _, split = line:find('\n\n', 1, true)
  for _, row in ipairs(rows) do
    local at = line:find(row, 1, true)
    if not at or at >= split then return false end
  end
  return not search or line:find(search, split + 1, true)
end

local function position(line)
  return line:match('^[^\n]*')
end

local lines =
  redis.call('ZREVRANGEBYLEX', list.listed, '(' .. before, '[' .. first, 'LIMIT', 0, stretch)
local found = {}
for _, line in ipairs(lines) do
  if matches(line) then
    local _, _, body = load_finding(list, position(line):sub(17))
    found[#found + 1] = body and {position(line), body}
    if #found == limit then return reply({found, ''}) end
  end
end
return reply({found, #lines == stretch and position(lines[#lines]) or ''})
