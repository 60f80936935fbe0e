-- The first few runs in a range of fields.
local first, last = unpack(request)

local runs = {}
for _, field in ipairs(redis.call('ZRANGEBYLEX', FIELDS, first, last, 'LIMIT', 0, 200)) do
  local run = load_run(field)
  if run then
    local bodies = {}
    for _, id in ipairs(run.anomalies) do
      local _, _, body = load_anomaly(id)
      bodies[#bodies + 1] = body
    end
    runs[#runs + 1] = {field, run.lines, run.verdict, run.reason, bodies}
  end
end
return reply(runs)
