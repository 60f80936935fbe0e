-- For wrk. Arguments: method, target, how many runs to go round (for %d in the target), and the
-- mean pause between one connection's requests in milliseconds. SERIAL in a header becomes a number
-- of 16 digits, so that no two requests are alike.

local requests, sent, pause, traced = {}, 0, 0, false

function init(args)
    for run = 1, tonumber(args[3]) do
        local body = args[1] == "POST" and "{}" or nil
        requests[run] = wrk.format(args[1], args[2]:format(run), nil, body)
    end
    traced = requests[1]:find("SERIAL")
    pause = tonumber(args[4])
    if pause == 0 then delay = nil end
end

function request()
    sent = sent + 1
    local text = requests[sent % #requests + 1]
    return traced and text:gsub("SERIAL", ("%016x"):format(sent)) or text
end

function delay()
    return math.random(pause / 2, pause * 3 / 2)
end

function done(summary)
    local errors = summary.errors
    local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
    io.write(("%d %d\n"):format(summary.requests, failed))
end
