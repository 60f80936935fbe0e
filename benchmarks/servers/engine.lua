-- An engine that costs next to nothing, in the reference protocol. It lies only when asked to.
-- A run whose id begins with "live" is running until its stream ends; any other has completed.

local cjson = require("cjson")
local PADDING = string.rep("x", 230)
local started, ended = 0, {}
local reads, told_at, delays = 0, {}, {}

local function now()
    ngx.update_time()
    return ngx.now()
end

local function record(id, padding)
    local status = id:sub(1, 4) == "live" and not ended[id] and "running" or "completed"
    return ('{"run_id":"%s","status":"%s","steps":[],"output":"%s"}'):format(id, status, padding)
end

local function reply(body, code)
    ngx.status = code or 200
    ngx.header.content_length = #body
    ngx.print(body)
end

local function new_id(prefix)
    started = started + 1
    return prefix .. started
end

-- Each frame is its own chunk or WebSocket frame, and every `every`th has a status.
local function stream(socket, id, wrap, goodbye)
    local args = ngx.req.get_uri_args()
    local size, every, pause = tonumber(args.size), tonumber(args.every), tonumber(args.pause)
    local function frame(rest) return wrap(('{"run_id":"%s",%s}'):format(id, rest)) end
    local token = frame('"type":"token","text":"a few words from a language model"')
    local progress = frame('"type":"progress","step":"draft"')
    local sent = 0
    for _ = 1, tonumber(args.bursts) do
        local burst = {}
        for i = 1, size do
            burst[i] = sent % every == 0 and progress or token
            sent = sent + 1
        end
        if not socket:send(burst) then return end
        ngx.sleep(pause)
    end
    ended[id] = true
    socket:send(frame('"type":"finished","status":"completed"') .. goodbye)
end

local function events(id)
    local socket = ngx.req.socket(true)
    socket:send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
        .. "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
    local function chunk(data) return ("%x\r\ndata: %s\n\n\r\n"):format(#data + 8, data) end
    stream(socket, id, chunk, "0\r\n\r\n")
end

local function websocket()
    local key = ngx.var.http_sec_websocket_key .. "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    local socket = ngx.req.socket(true)
    socket:send("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        .. "Sec-WebSocket-Accept: " .. ngx.encode_base64(ngx.sha1_bin(key)) .. "\r\n\r\n")
    -- The subscription is masked, so its id comes in the query too.
    socket:receive(socket:receive(2):byte(2) - 128 + 4)
    local function text(data) return string.char(0x81, #data) .. data end
    stream(socket, ngx.var.arg_id, text, "\x88\x02\x03\xe8")
end

local function store(id)
    reads = reads + 1
    if told_at[id] then
        delays[#delays + 1], told_at[id] = now() - told_at[id], nil
    end
    reply(record(id, PADDING))
end

local function execute()
    local id = new_id("done-")
    if ngx.var.arg_timed then told_at[id] = now() end
    local lies = ngx.var.arg_lie_every and started % ngx.var.arg_lie_every == 0
    reply(lies and record(id, PADDING):gsub("completed", "failed") or record(id, PADDING))
end

local function list()
    local rows = {}
    for i = 1, 1000 do rows[i] = record("live-row-" .. i, "") end
    reply('{"runs":[' .. table.concat(rows, ",") .. "]}")
end

-- What the store saw since this was last asked.
local function stats()
    reply(cjson.encode({ reads = reads, delays = delays }))
    reads, told_at, delays = 0, {}, {}
end

local ROUTES = {
    { "^/store/runs/(.+)", store },
    { "^/runs/execute$", execute },
    { "^/runs/(live%-large)$", function(id) reply(record(id, string.rep("x", 1e6))) end },
    { "^/runs/([^/]+)$", function(id) reply(record(id, PADDING)) end },
    { "^/runs/([^/]+)/events$", events },
    { "^/stream$", websocket },
    { "^/stats$", stats },
    { "^/runs$", function()
        if ngx.req.get_method() == "GET" then return list() end
        reply(record(new_id("live-"), PADDING), 202)
    end },
    { "^/(.*)", function(name) reply(record(name, PADDING)) end },
}

return function()
    local path = ngx.var.uri
    for _, route in ipairs(ROUTES) do
        local found = path:match(route[1])
        if found then return route[2](found) end
    end
end
