-- Leases the most overdue runs, but for those pinned to `others`, who were live at `looked`.
local replica, expected, limit, now, expiry, token, others, looked = unpack(request)

-- What is left of a shard is not judged until the gap for its loss is on record.
if mark_of(replica) < expected then return reply({}) end

local function is_anothers(owner)
  local joined, name = owner:match('^(%S+) (.*)')
  return joined and name ~= replica and (others[owner] or tonumber(joined) > looked)
end

local waiting = {}
for owner, first in queues() do
  if first <= now and not is_anothers(owner) then
    local from, to = '[' .. owner .. '\0', '(' .. ticket(owner, now, '\255')
    for _, text in ipairs(redis.call('ZRANGEBYLEX', DUE, from, to, 'LIMIT', 0, limit)) do
      local _, due, field = read_ticket(text)
      waiting[#waiting + 1] = {due = due, field = field}
    end
  end
end
table.sort(waiting, function(a, b) return a.due < b.due end)

local leases = {}
for i = 1, math.min(limit, #waiting) do
  local run = load_run(waiting[i].field)
  if run then
    run.lease, run.due, run.wanted, run.awaits = token, expiry, false, false
    save_run(run)
    leases[#leases + 1] = {run.field, run.lines, run.memo}
  end
end
return reply(leases)
