-- What every script for a shard begins with. docs/replicas.md lists the keys.
local RUNS, FIELDS, DUE, AGES, ANOMALOUS, COUNTS, MARKS = unpack(KEYS, 1, 7)
local SUSPECTS, SUSPECTS_LISTED, SUSPECTED = unpack(KEYS, 8, 10)
local ANOMALIES, LISTED, OUTBOX, ATTEMPTS, STREAM = unpack(KEYS, 11, 15)
local request = cmsgpack.unpack(ARGV[1])

local counted = {}

-- Runs are counted as "verdict reason", anomalies as "kind known" or "kind ", memory as "bytes".
-- Suspects are counted as anomalies are, with "suspect:" in front.
local function count(name, amount)
  counted[name] = (counted[name] or 0) + amount
end

local function reply(value)
  for name, amount in pairs(counted) do
    if amount ~= 0 then redis.call('HINCRBY', COUNTS, name, amount) end
  end
  return cmsgpack.pack(value)
end

-- The memory that some text takes, with the allocator's rounding and its entries in the indexes.
local function footprint(length)
  return math.floor(length * 1.125) + 300
end

local function earlier(a, b)
  return a and b and math.min(a, b) or a or b
end

-- The last mark that a replica left here. If the runs alone have gone, by eviction, none counts.
local function mark_of(replica)
  if redis.call('HEXISTS', RUNS, '') == 0 then return 0 end
  return tonumber(redis.call('ZSCORE', MARKS, replica)) or 0
end

-- DUE is ordered by its members' bytes: a queue for each owner, '' being anyone, by due time.
local function ticket(owner, due, field)
  return owner .. '\0' .. struct.pack('>d', due > 0 and due or 0) .. field
end

local function read_ticket(text)
  local owner = text:match('^%Z*')
  return owner, struct.unpack('>d', text, #owner + 2), text:sub(#owner + 10)
end

-- Iterates over the queues: each one's owner, and its earliest due time.
local function queues()
  local from = '-'
  return function()
    local head = redis.call('ZRANGEBYLEX', DUE, from, '+', 'LIMIT', 0, 1)[1]
    if not head then return nil end
    local owner, due = read_ticket(head)
    from = '[' .. owner .. '\1'
    return owner, due
  end
end

-- Where a run stands in the indexes and counts.
local function standing(run, stored)
  return {
    ticket = run.due and ticket(run.owner, run.due, run.field),
    ages = run.verdict == 'anomaly' and ANOMALOUS or AGES,
    touched = run.touched,
    group = run.verdict .. ' ' .. run.reason,
    size = footprint(#stored + 3 * #run.field),
  }
end

-- While a run is leased, `due` is the end of the lease. `wanted` and `awaits` are the earliest due
-- time appended since it was last leased, and whether a claim was.
local function load_run(field)
  local stored = redis.call('HGET', RUNS, field)
  if not stored then return nil end
  local run = {field = field}
  run.verdict, run.reason, run.touched, run.due, run.owner, run.lease, run.wanted, run.awaits,
    run.anomalies, run.memo, run.lines = cmsgpack.unpack(stored)
  run.was = standing(run, stored)
  return run
end

local function save_run(run)
  local stored = cmsgpack.pack(
    run.verdict, run.reason, run.touched, run.due, run.owner, run.lease, run.wanted, run.awaits,
    run.anomalies, run.memo, run.lines)
  local was, is = run.was or {}, standing(run, stored)
  redis.call('HSET', RUNS, run.field, stored)
  if was.ticket ~= is.ticket then
    if was.ticket then redis.call('ZREM', DUE, was.ticket) end
    if is.ticket then redis.call('ZADD', DUE, 0, is.ticket) end
  end
  if was.ages ~= is.ages or was.touched ~= is.touched then
    if was.ages and was.ages ~= is.ages then redis.call('ZREM', was.ages, run.field) end
    redis.call('ZADD', is.ages, is.touched, run.field)
  end
  if run.was then count(was.group, -1) else redis.call('ZADD', FIELDS, 0, run.field) end
  count(is.group, 1)
  count('bytes', is.size - (was.size or 0))
end

