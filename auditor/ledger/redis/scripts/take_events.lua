-- Leases the events that are due, each with its number of earlier attempts.
local now, expiry, limit = unpack(request)

local events = {}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', OUTBOX, '-inf', now, 'LIMIT', 0, limit)) do
  local _, _, body = load_finding(LISTS.anomalies, id)
  if body then
    redis.call('ZADD', OUTBOX, expiry, id)
    events[#events + 1] = {body, redis.call('HINCRBY', ATTEMPTS, id, 1) - 1}
  else
    redis.call('ZREM', OUTBOX, id)
  end
end
return reply(events)
