-- The first few runs in a range of fields.
local first, last = unpack(request)

local function bodies(list, ids)
  local found = {}
  for _, id in ipairs(ids) do
    local _, _, body = load_finding(list, id)
    found[#found + 1] = body
  end
  return found
end

local runs = {}
for _, field in ipairs(redis.call('ZRANGEBYLEX', FIELDS, first, last, 'LIMIT', 0, 200)) do
  local run = load_run(field)
  if run then
    runs[#runs + 1] = {
      field, run.lines, run.verdict, run.reason,
      bodies(LISTS.anomalies, run.anomalies), bodies(LISTS.suspects, suspects_of(field)),
    }
  end
end
return reply(runs)
