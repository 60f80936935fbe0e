-- The counts, how long the most overdue run has waited, and the size.
local now = request

local backlog = 0
for _, first in queues() do backlog = math.max(backlog, now - first) end

local stored, counts = redis.call('HGETALL', COUNTS), {}
for i = 1, #stored, 2 do
  local group, detail = stored[i]:match('^(%S+) (.*)')
  if group then counts[#counts + 1] = {group, detail, tonumber(stored[i + 1])} end
end
return reply({counts, backlog, tonumber(redis.call('HGET', COUNTS, 'bytes')) or 0})
