-- Anomalies and suspects. Each of the two lists is a hash by id, and a sorted set of lines.
local LISTS = {
  anomalies = {by_id = ANOMALIES, listed = LISTED},
  suspects = {by_id = SUSPECTS, listed = SUSPECTS_LISTED},
}

-- A finding's line in the sorted set, its name in COUNTS, and its JSON.
local function load_finding(list, id)
  local stored = redis.call('HGET', list.by_id, id)
  if stored then return cmsgpack.unpack(stored) end
end

local function count_finding(line, group, body, amount)
  count(group, amount)
  count('bytes', amount * footprint(2 * #line + #body))
end

-- False if the list already has the id.
local function add_finding(list, id, line, group, body)
  if redis.call('HSETNX', list.by_id, id, cmsgpack.pack(line, group, body)) == 0 then
    return false
  end
  redis.call('ZADD', list.listed, 0, line)
  count_finding(line, group, body, 1)
  return true
end

local function remove_finding(list, id)
  local line, group, body = load_finding(list, id)
  if not line then return end
  redis.call('HDEL', list.by_id, id)
  redis.call('ZREM', list.listed, line)
  count_finding(line, group, body, -1)
end

-- The ids of a run's suspects, some of which may since have been proven. They are not in the run's
-- record, because a replica of an older release, saving that record, would lose them.
local function suspects_of(field)
  local stored = redis.call('HGET', SUSPECTED, field)
  return stored and cmsgpack.unpack(stored) or {}
end

local function replace_suspects(field, suspects)
  local before, ids = suspects_of(field), {}
  for _, id in ipairs(before) do remove_finding(LISTS.suspects, id) end
  for _, suspect in ipairs(suspects) do
    local proven = redis.call('HEXISTS', ANOMALIES, suspect[1]) == 1
    if not proven and add_finding(LISTS.suspects, unpack(suspect)) then
      ids[#ids + 1] = suspect[1]
    end
  end
  if #ids > 0 then
    redis.call('HSET', SUSPECTED, field, cmsgpack.pack(ids))
  elseif #before > 0 then
    redis.call('HDEL', SUSPECTED, field)
  end
end

