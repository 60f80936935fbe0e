-- Stores each result whose lease still holds, and says which did.
local now, outbox, stream_length, commits = unpack(request)

local function record(run, known, id, line, group, body)
  if not add_finding(LISTS.anomalies, id, line, group, body) then return end
  remove_finding(LISTS.suspects, id)
  table.insert(run.anomalies, id)
  redis.call('XADD', STREAM, 'MAXLEN', stream_length, '*', 'anomaly', body)
  if outbox and not known then redis.call('ZADD', OUTBOX, now, id) end
end

local stored = {}
for i, commit in ipairs(commits) do
  local field, token, lines, replaced, memo, verdict, reason, due, anomalies, suspects =
    unpack(commit)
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
    if suspects then replace_suspects(field, suspects) end
    save_run(run)
  end
end
return reply(stored)
