-- Removes a bounded number of runs, by age and then by size. Returns the losses among them, and
-- whether there may be more to remove.
local runs_before, anomalies_before, size, stream_length = unpack(request)
local STEP, MAX_MARKS, SAMPLE = 500, 4096, 20

local bytes, forgotten = unpack(redis.call('HMGET', COUNTS, 'bytes', 'forgotten'))
bytes, forgotten = tonumber(bytes) or 0, tonumber(forgotten) or 0
local removed, pending, events, anomalies = 0, 0, 0, 0
local suspected = redis.call('HRANDFIELD', SUSPECTED, SAMPLE)

local function too_large()
  return bytes + (counted.bytes or 0) > size
end

local function remove_anomaly(id)
  remove_finding(LISTS.anomalies, id)
  redis.call('HDEL', ATTEMPTS, id)
  events = events + redis.call('ZREM', OUTBOX, id)
end

local function remove_run(run, for_size)
  redis.call('HDEL', RUNS, run.field)
  redis.call('ZREM', FIELDS, run.field)
  if run.was.ticket then redis.call('ZREM', DUE, run.was.ticket) end
  for _, id in ipairs(run.anomalies) do remove_anomaly(id) end
  if #suspected > 0 then replace_suspects(run.field, {}) end
  count(run.was.group, -1)
  count('bytes', -run.was.size)
  forgotten = math.max(forgotten, run.touched)
  if run.verdict == 'pending' then pending = pending + 1 end
  if for_size then anomalies = anomalies + #run.anomalies end
end

-- With no time given, it goes on for as long as the shard is too large.
local function remove_oldest(ages, before)
  if not before and not too_large() then return end
  local upto = before and string.format('(%.17g', before) or '+inf'
  local fields = redis.call('ZRANGEBYSCORE', ages, '-inf', upto, 'LIMIT', 0, STEP - removed)
  for _, field in ipairs(fields) do
    if not before and not too_large() then return end
    redis.call('ZREM', ages, field)
    local run = load_run(field)
    if run then remove_run(run, not before) end
    removed = removed + 1
  end
end

-- A replica of an older release prunes a run and leaves its suspects.
for _, field in ipairs(suspected) do
  if redis.call('HEXISTS', RUNS, field) == 0 then replace_suspects(field, {}) end
end

remove_oldest(AGES, runs_before)
remove_oldest(ANOMALOUS, anomalies_before)
remove_oldest(AGES)
remove_oldest(ANOMALOUS)
if removed > 0 then redis.call('HSET', COUNTS, 'forgotten', forgotten) end
redis.call('XTRIM', STREAM, 'MAXLEN', stream_length)
redis.call('XTRIM', STREAM, 'MINID', string.format('%.0f', math.max(0, anomalies_before * 1000)))
redis.call('ZREMRANGEBYRANK', MARKS, 0, -MAX_MARKS - 1)
return reply({{pending, events, anomalies}, removed == STEP})
