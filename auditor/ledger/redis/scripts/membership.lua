-- Applies a change to the membership, and returns it. fleet.py says what it all means.
local FLEET, REPLICAS, GAPS, MARKS = unpack(KEYS)
local change = cmsgpack.unpack(ARGV[1])
local time = redis.call('TIME')
local now = time[1] + time[2] / 1e6

-- A replica must not say that it has flushed facts which a failover has just lost.
local held = change.member and (tonumber(redis.call('ZSCORE', MARKS, change.member[1])) or 0)
if held and held < change.mark then
  return redis.error_reply('LOST the last write is gone, as after a failover')
end

if change.identity then redis.call('HSET', FLEET, 'identity', change.identity) end
if change.caller_key then redis.call('HSETNX', FLEET, 'caller_key', change.caller_key) end
for _, span in ipairs(change.add) do redis.call('SADD', GAPS, span) end
for _, span in ipairs(change.remove) do redis.call('SREM', GAPS, span) end
if #change.add + #change.remove > 0 then
  redis.call('HSET', FLEET, 'edition', change.new_edition)
end
for _, name in ipairs(change.gone) do redis.call('HDEL', REPLICAS, name) end
if change.member then
  local name, record = unpack(change.member)
  redis.call('HSET', REPLICAS, name, cmsgpack.pack({record, now}))
end

local members = {}
for i, stored in ipairs(redis.call('HVALS', REPLICAS)) do members[i] = cmsgpack.unpack(stored) end
local caller_key, edition = unpack(redis.call('HMGET', FLEET, 'caller_key', 'edition'))
edition = edition or ''
local gaps = edition == change.known_edition and {} or redis.call('SMEMBERS', GAPS)
return cmsgpack.pack({now, members, caller_key or '', edition, gaps})
