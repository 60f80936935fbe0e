-- Adds facts, and leaves the replica's new mark. If its last mark is not here, the shard has lost
-- writes: nothing is done, and the mark that is here goes back, for the replica to record a gap.
local replica, expected, mark, touched, entries = unpack(request)

local held = mark_of(replica)
if held < expected then
  local time = redis.call('TIME')
  return reply({held, 0, time[1] + time[2] / 1e6})
end
if held == 0 and redis.call('HSETNX', RUNS, '', 'present') == 1 then
  redis.call('UNLINK', unpack(KEYS, 2, #KEYS - 1)) -- all but the stream
end
-- Never lower: a call that timed out may run after the one that repeats it. And first, since a
-- Redis that is out of memory refuses only a script that has not begun to write.
redis.call('ZADD', MARKS, 'GT', mark, replica)

for _, entry in ipairs(entries) do
  local field, lines, due, owner, awaits = unpack(entry)
  local run = load_run(field) or {
    field = field, verdict = 'pending', reason = '', touched = touched, owner = '',
    anomalies = {}, memo = '', lines = '',
  }
  run.lines = run.lines .. lines
  run.touched = math.max(run.touched, touched)
  run.owner = owner or run.owner
  if run.lease then
    run.wanted, run.awaits = earlier(run.wanted, due), run.awaits or awaits
  else
    run.due = earlier(run.due, due)
  end
  if awaits and run.verdict ~= 'anomaly' then run.verdict, run.reason = 'pending', '' end
  save_run(run)
end
return reply({mark, tonumber(redis.call('HGET', COUNTS, 'forgotten')) or 0, 0})
