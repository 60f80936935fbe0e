-- Stores each result whose lease still holds, and says which did.
local now, outbox, stream_length, commits = unpack(request)

local function record(run, id, kind, known, line, body)
  local group = kind .. (known and ' known' or ' ')
  if redis.call('HSETNX', ANOMALIES, id, cmsgpack.pack(line, group, body)) == 0 then return end
  table.insert(run.anomalies, id)
  redis.call('ZADD', LISTED, 0, line)
  redis.call('XADD', STREAM, 'MAXLEN', stream_length, '*', 'anomaly', body)
  if outbox and not known then redis.call('ZADD', OUTBOX, now, id) end
  count(group, 1)
  count('bytes', anomaly_size(line, body))
end

local stored = {}
for i, commit in ipairs(commits) do
  local field, token, lines, replaced, memo, verdict, reason, due, anomalies = unpack(commit)
  local run = load_run(field)
  stored[i] = run ~= nil and run.lease == token
  if stored[i] then
    run.lines = replaced and lines .. run.lines:sub(replaced + 1) or run.lines .. lines
    if lines ~= '' or verdict == 'anomaly' then run.touched = math.max(run.touched, now) end
    if verdict == 'anomaly' or run.verdict == 'anomaly' then
      verdict, reason = 'anomaly', ''
    elseif run.awaits then
      verdict, reason = 'pending', ''
    end
    run.verdict, run.reason, run.memo, run.due = verdict, reason, memo, earlier(due, run.wanted)
    run.lease, run.wanted, run.awaits = false, false, false
    for _, anomaly in ipairs(anomalies) do record(run, unpack(anomaly)) end
    save_run(run)
  end
end
return reply(stored)
