-- Puts an event off, or removes it, if this shard has it.
local id, retry_at = unpack(request)

if retry_at then
  redis.call('ZADD', OUTBOX, 'XX', retry_at, id)
else
  redis.call('ZREM', OUTBOX, id)
  redis.call('HDEL', ATTEMPTS, id)
end
return reply(true)
